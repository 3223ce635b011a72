"""A ranking as the cells of a text table, for the terminal and for Markdown."""

from collections.abc import Iterator, Sequence
from typing import get_args

from iostrata_server.analysis.layouts.ranked import LayoutFigure, LayoutState, Ranked
from iostrata_server.analysis.wording import amount, signed
from iostrata_spec.units import format_duration, format_size

STATES: tuple[LayoutState, ...] = get_args(LayoutState)
RANKING_HEADINGS = ("#", "Layout", "Usable", "Survives", "Workload", *map(str.capitalize, STATES), "A rebuild takes")
RANKING_NOTE = (
    "Survives: disk failures, whichever disks they are. Percentages are against the same layout when healthy, and ? "
    "marks one that the trials cannot tell from none. A rebuild is projected to one whole disk, beside that workload."
)


def _cell(figure: LayoutFigure | None) -> str:
    if figure is None or figure.value is None:
        return "no valid trial" if figure else "–"
    text = amount(figure.metric, figure.value)
    if figure.change_percent is not None:
        text += f" ({signed(figure.change_percent)}{'?' * (figure.verdict not in ('better', 'worse'))})"
    return f"{text}, objective {figure.objectives}" if figure.objectives else text


def ranking_cells(ranking: Sequence[Ranked]) -> Iterator[list[str]]:
    """A line for each layout and workload."""
    for layout in ranking:
        place = "out" if layout.ruled_out else str(layout.rank)
        first = [place, layout.title, format_size(layout.usable_bytes), str(layout.failures_survived)]
        for workload in dict.fromkeys(figure.workload for figure in layout.figures):
            by_state = {figure.state: figure for figure in layout.figures if figure.workload == workload}
            seconds = by_state["rebuilding"].rebuild_seconds if "rebuilding" in by_state else None
            figures = (_cell(by_state.get(state)) for state in STATES)
            yield [*first, workload, *figures, format_duration(seconds) if seconds else "–"]
            first = [""] * len(first)
