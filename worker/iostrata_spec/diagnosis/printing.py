"""A diagnosis as plain text: the causes, who waits for what, the layers, and then all else that was found."""

import textwrap
from collections.abc import Iterator

from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.findings import Finding
from iostrata_spec.wording import for_a_terminal

HEADINGS = {
    "cause": "Also found",
    "context": "Also seen",
    "setting": "Settings worth a look, whose cost was not measured",
}
_LEFT_ALIGNED = 2
_WIDTH = 110
WAIT_HEADINGS = ["Process", "Waiting for", "In", "On", "Threads"]


def as_text(diagnosis: Diagnosis) -> str:
    lines = [f"From {diagnosis.period}", ""] if diagnosis.period else []
    lines += [
        line for number, cause in enumerate(diagnosis.causes, 1) for line in (*_finding(cause, f"{number}. "), "")
    ]
    lines += [line for finding in diagnosis.findings if finding.group == "answer" for line in _wrapped(finding.text)]
    if diagnosis.waits:
        lines += ["", *_aligned([WAIT_HEADINGS, *wait_rows_of(diagnosis)], len(WAIT_HEADINGS) - 1)]
    lines += ["", *_aligned(rows_of(diagnosis), _LEFT_ALIGNED), *_legend(diagnosis)]
    for group, heading in HEADINGS.items():
        if findings := [own for own in diagnosis.findings if own.group == group and own not in diagnosis.causes]:
            lines += ["", heading, *(line for finding in findings for line in _finding(finding, "- "))]
    if any(finding.remedy for finding in diagnosis.findings):
        lines += ["", "After a change, watch again to see what it did."]
    # Names of devices, folders and cgroups are other people's text, and must not steer the terminal.
    return "\n".join(map(for_a_terminal, lines))


def _wrapped(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(
        text, _WIDTH, initial_indent=bullet, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _finding(finding: Finding, bullet: str) -> Iterator[str]:
    yield from _wrapped(finding.text, bullet)
    yield from _wrapped(finding.advice or "", " " * len(bullet))
    if finding.remedy:
        yield from [f"    On {finding.remedy.host}:"] * bool(finding.remedy.host)
        if finding.remedy.risk:
            yield from (f"    {line}" for line in _wrapped(f"Caution: {finding.remedy.risk}"))
        yield f"    To try (not tested here): {finding.remedy.command}"
        yield f"    To undo:                  {finding.remedy.undo}"


def rows_of(diagnosis: Diagnosis, with_tree: bool = True) -> list[list[str]]:
    """With the headings first."""
    layers = {layer.id: layer for layer in diagnosis.layers}
    rows = [["Layer", "Kind", *diagnosis.table.headings]]
    for row in diagnosis.table.rows:
        layer = layers[row.layer]
        cells = row.cells or [""] * len(diagnosis.table.headings)
        rows.append([row.branch * with_tree + layer.device, layer.title if row.cells else "(as above)", *cells])
    return rows


def wait_rows_of(diagnosis: Diagnosis) -> list[list[str]]:
    return [
        [f"{own.process} ({own.pid})", own.waits_for, own.call or "", own.file or "", f"{own.threads:.2f}"]
        for own in diagnosis.waits
    ]


def _aligned(rows: list[list[str]], left_aligned: int) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(widths[column]) if column < left_aligned else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        )
        yield "  ".join(cells).rstrip()


def _legend(diagnosis: Diagnosis) -> Iterator[str]:
    yield ""
    yield from _wrapped(diagnosis.table.legend)
    if diagnosis.table.unknowns:
        yield "Why some layers' own time is unknown (“?”) or only a lower bound (“≥”):"
    for unknown in diagnosis.table.unknowns:
        yield from _wrapped(unknown, "- ")
