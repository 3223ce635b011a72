"""A diagnosis as plain text: the answer, the tree, and then what was found."""

import textwrap
from collections.abc import Iterator

from iostrata_spec.diagnosis.kinds import FOUND_KINDS
from iostrata_spec.diagnosis.report import Diagnosis, Figures, Finding, LayerRow
from iostrata_spec.units import format_duration
from iostrata_spec.wording import duration, number, some

_HEADINGS = {"cause": "Found", "context": "Also", "setting": "Settings worth a look, whose cost was not measured"}
_COLUMNS = ("Layer", "Kind", "r/s", "r_await", "own", "w/s", "w_await", "own", "in flight")
_LEFT_ALIGNED = 2
_WIDTH = 110


def as_text(diagnosis: Diagnosis) -> str:
    lines = [line for finding in diagnosis.findings if finding.group == "answer" for line in _wrapped(finding.text)]
    lines += ["", *_table(diagnosis), *_legend(diagnosis)]
    for group, heading in _HEADINGS.items():
        if findings := [finding for finding in diagnosis.findings if finding.group == group]:
            lines += ["", heading, *(line for finding in findings for line in _finding(finding))]
    # Names of devices, folders and cgroups are other people's text, and must not steer the terminal.
    return "\n".join("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)


def _wrapped(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(
        text, _WIDTH, initial_indent=bullet, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _finding(finding: Finding) -> Iterator[str]:
    yield from _wrapped(finding.text, "- ")
    if finding.remedy:
        yield f"    To try (not tested here): {finding.remedy.command}"
        yield f"    To undo:                  {finding.remedy.undo}"


def _cells(figures: Figures) -> tuple[str, str, str]:
    if not figures.iops:
        return "" if figures.iops is None else "0", "", ""
    if figures.own_us is not None and figures.own_within_us and figures.own_us < figures.own_within_us:
        own = f"< {duration(figures.own_us + figures.own_within_us)}"
    elif figures.own_us is not None:
        own = duration(figures.own_us) if figures.own_us else "0"
    else:
        own = f"≥ {duration(figures.own_at_least_us)}" if figures.own_at_least_us else "?"
    return number(figures.iops), duration(figures.await_us) if figures.await_us else "?", own


def _table(diagnosis: Diagnosis) -> Iterator[str]:
    layers, shown = {layer.id: layer for layer in diagnosis.layers}, set()

    def rows(layer: LayerRow, branch: str, trunk: str) -> Iterator[tuple[str, ...]]:
        if layer.id in shown:
            yield branch + layer.device, "(as above)"
            return
        shown.add(layer.id)
        kind = layer.settings.get("type") or FOUND_KINDS[layer.kind].title
        kind += f" ({level})" if (level := layer.settings.get("level")) else ""
        in_flight = "" if layer.in_flight is None else f"{layer.in_flight:.1f}"
        yield branch + layer.device, kind, *_cells(layer.read), *_cells(layer.write), in_flight
        for lower in layer.on:
            is_last = lower == layer.on[-1]
            yield from rows(layers[lower], trunk + ("└─" if is_last else "├─"), trunk + ("  " if is_last else "│ "))

    table = [_COLUMNS, *rows(diagnosis.layers[0], "", "")]
    widths = [max(len(row[column]) for row in table if column < len(row)) for column in range(len(_COLUMNS))]
    for row in table:
        cells = (
            cell.ljust(widths[column]) if column < _LEFT_ALIGNED else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        )
        yield "  ".join(cells).rstrip()


def _legend(diagnosis: Diagnosis) -> Iterator[str]:
    yield ""
    watched = format_duration(diagnosis.seconds)
    yield f"Means over {watched}. “own” is the part of a layer's await that is not spent beneath it."
    unknown: dict[str, dict[str, None]] = {}
    for layer in diagnosis.layers:
        for figures in (layer.read, layer.write):
            if figures.iops and figures.why_unknown:
                unknown.setdefault(figures.why_unknown, {})[layer.device] = None
    if unknown:
        yield "Where it is “?” or “≥”, counters cannot tell:"
    for reason, devices in unknown.items():
        yield from _wrapped(f"{some(list(devices))}: {reason}.", "- ")
