"""A diagnosis's layers as rows of text, for the terminal, the page and Markdown alike."""

from collections.abc import Iterator

from iostrata_spec.diagnosis.reasons import Reasons
from iostrata_spec.diagnosis.report import LayerFigures, LayerRow, LayerTable, Probe, TableRow
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.tails import DIRECTIONS
from iostrata_spec.units import format_size
from iostrata_spec.wording import duration, number, rate, some


def table_of(layers: list[LayerRow], window: Window, reasons: Reasons) -> LayerTable:
    span, letters = window.span, [direction[0] for direction in window.directions]
    traced = any(figures.p99_us or figures.why_no_p99 for layer in layers for figures in (layer.read, layer.write))
    probed = any(layer.probe and layer.probe.reads for layer in layers)
    headings = [
        heading
        for letter in letters
        for heading in (f"{letter}/s", "rate", "size", f"{letter}_await", "own", *["p99"] * traced)
    ]
    by_id, shown = {layer.id: layer for layer in layers}, set()

    def rows(layer: LayerRow, branch: str, trunk: str) -> Iterator[TableRow]:
        if layer.id in shown:
            yield TableRow(layer=layer.id, branch=branch, cells=[])
            return
        shown.add(layer.id)
        cells = [
            cell for own in map(layer.figures, window.directions) for cell in _with_sizes(own, cells_of(own, traced))
        ]
        cells.append("" if layer.in_flight is None else f"{layer.in_flight:.1f}")
        yield TableRow(layer=layer.id, branch=branch, cells=[*cells, *(_probe_cells(layer.probe) if probed else ())])
        for lower in layer.on:
            is_last = lower == layer.on[-1]
            yield from rows(by_id[lower], trunk + ("└─" if is_last else "├─"), trunk + ("  " if is_last else "│ "))

    legend = f"Means over {span}. “own” is the part of a layer's await that is not spent beneath it."
    if window.recording.has_one_await:
        tool = window.recording.read_from or "This iostat"
        legend += f" {tool} gives one await for reads and writes together, so both show it."
    legend += " “probe” is the median of the direct reads, and “adds” is that less the median beneath." * probed
    return LayerTable(
        headings=[*headings, "in flight", *["probe", "adds"] * probed],
        rows=list(rows(layers[0], "", "")),
        legend=legend,
        unknowns=list(_unknowns(layers, probed, reasons)),
    )


def _own(figures: LayerFigures) -> str:
    if figures.own_us is None:
        return f"≥ {duration(figures.own_at_least_us)}" if figures.own_at_least_us else "?"
    if figures.own_within_us and figures.own_us < figures.own_within_us:
        return f"< {duration(figures.own_us + figures.own_within_us)}"
    return duration(figures.own_us) if figures.own_us else "0"


def _time(microseconds: float | None) -> str:
    return duration(microseconds) if microseconds else "?"


def cells_of(figures: LayerFigures, traced: bool) -> list[str]:
    if not figures.iops:
        return ["" if figures.iops is None else "0", "", "", *[""] * traced]
    p99 = _time(figures.p99_us) if figures.p99_us or figures.why_no_p99 else ""
    return [number(figures.iops), _time(figures.await_us), _own(figures), *[p99] * traced]


def _with_sizes(figures: LayerFigures, cells: list[str]) -> list[str]:
    moved = figures.bytes_per_s
    sizes = [rate(moved), format_size(moved / figures.iops)] if moved and figures.iops else ["", ""]
    return [cells[0], *sizes, *cells[1:]]


def _probe_cells(probe: Probe | None) -> tuple[str, str]:
    if not probe or not probe.reads:
        return "", ""
    if probe.adds_us is None or not probe.interval_us:
        return _time(probe.median_us), "?"
    noise_us = probe.interval_us[1] - probe.interval_us[0]
    is_noise = probe.adds_us < noise_us and probe.adds_us != probe.median_us
    return _time(probe.median_us), f"< {duration(probe.adds_us + noise_us)}" if is_noise else duration(probe.adds_us)


def _unknowns(layers: list[LayerRow], probed: bool, reasons: Reasons) -> Iterator[str]:
    devices: dict[tuple[str, str], dict[str, None]] = {}
    for layer in layers:
        busy = [figures for direction in DIRECTIONS if (figures := layer.figures(direction)).iops]
        whys = [("Own time", figures.why_unknown) for figures in busy]
        whys += [("p99", figures.why_no_p99) for figures in busy]
        if probed and layer.probe and layer.probe.reads:
            whys.append(("Added probe time", layer.probe.why_unknown))
        for column, reason in whys:
            if reason:
                said = "as the findings above explain" if reason in reasons.given else reason
                devices.setdefault((column, said), {})[layer.device] = None
    for (column, reason), named in devices.items():
        reasons.given.add(reason)
        yield f"{column} of {some(list(named))}: {reason}."
