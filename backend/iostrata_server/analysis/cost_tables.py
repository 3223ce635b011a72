"""What rows cost in CPU time, and where a request over a network goes, for the terminal and for Markdown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iostrata_server.analysis.layer_cost import Division, LayerCost
from iostrata_spec.wording import duration


class CostTable(NamedTuple):
    heads: list[str]
    lines: list[list[str]]
    notes: Sequence[str] = ()


def cost_tables(costs: Sequence[tuple[str, LayerCost]], is_sweep: bool) -> Iterator[CostTable]:
    """Each cost comes with its row's title. What a sweep's row adds is against a layer that its table does not show."""
    whose = "Whole host's CPU" if any(cost.is_whole_host for _, cost in costs) else "CPU"
    heads = [f"{whose} for a request", "Time", "95% interval", "Adds", "95% interval"][: 3 if is_sweep else None]
    if lines := [[title, *_cpu_cells(cost)][: len(heads)] for title, cost in costs if cost.cpu_us is not None]:
        yield CostTable(heads, lines)
    for title, cost in costs:
        if cost.division and not is_sweep:
            heads = [f"A request to {title}", "Time", "Adds", "CPU", "Adds"]
            yield CostTable(heads, _division_cells(cost.division), cost.division.notes)


def _time(us: float | None) -> str:
    return "–" if us is None else f"{'−' * (us < 0)}{duration(abs(us))}"


def _added(us: float | None) -> str:
    return "" if us is None else f"{'+' * (us >= 0)}{_time(us)}"


def _cpu_cells(cost: LayerCost) -> list[str]:
    """Its CPU time for a request and what it adds, each followed by its interval."""
    whole, added = cost.cpu_interval_us or (), cost.added_cpu_interval_us or ()
    return [
        _time(cost.cpu_us),
        " to ".join(map(_time, whole)),
        _added(cost.added_cpu_us),
        " to ".join(map(_added, added)),
    ]


def _division_cells(division: Division) -> list[list[str]]:
    """For each part: its title, its time and its CPU time, each followed by what it adds."""
    return [
        [part.title.capitalize(), _time(part.us), _added(part.added_us), _time(part.cpu_us), _added(part.added_cpu_us)]
        for part in division.parts
    ]
