"""Latency against IOPS as a sweep's depth or jobs rise, and where its knee is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from iostrata_server.analysis.result import LoadCurve, Row
from iostrata_server.analysis.statistics.estimates import Standard, by_round, verdict
from iostrata_server.analysis.table import Entry
from iostrata_spec.planning.plan import Plan
from iostrata_spec.planning.sweep import label_of


def load_curves(plan: Plan, rows: Sequence[Row], entries: Sequence[Entry], standard: Standard) -> Iterator[LoadCurve]:
    """Each row comes with its entry."""
    settings = [dimension.setting if dimension.of_workloads else None for dimension in plan.dimensions]
    axis = next((settings.index(name) for name in ("depth", "jobs") if name in settings), None)
    if axis is None:
        return
    loads = plan.dimensions[axis].numbers or []
    curves: dict[tuple[str, str], list[tuple[float, Row, Entry]]] = defaultdict(list)
    for row, entry in zip(rows, entries, strict=True):
        if row.variant is not None and row.same_as is None and {"iops", "lat_mean_us"} <= row.figures.keys():
            picks = plan.variants[row.variant].picks
            label = label_of(plan.dimensions, {index: pick for index, pick in enumerate(picks) if index != axis})
            curves[row.workload, label].append((loads[picks[axis]], row, entry))
    for (workload, label), points in curves.items():
        points.sort(key=lambda point: point[0])
        # Kleinrock's power: past its peak, latency grows by a larger share than throughput does.
        power = {row.key.variant: row.figures["iops"] / row.figures[row.limiting_mean] for _, row, _ in points}
        per_round = {row.key.variant: _power_by_round(row, entry) for _, row, entry in points}
        variants, peak = list(power), max(power, key=power.__getitem__)
        yield LoadCurve(
            workload=workload,
            label=label,
            variants=variants,
            knee=None if peak == variants[-1] else peak,
            knee_among=[
                variant for variant in variants if not _is_below(per_round[variant], per_round[peak], standard)
            ],
        )


def _power_by_round(row: Row, entry: Entry) -> dict[int, float]:
    latency, rounds = row.limiting_mean, entry.valid_rounds
    return {number: figures["iops"] / figures[latency] for number, figures in rounds.items() if figures.get(latency)}


def _is_below(power: dict[int, float], peak: dict[int, float], standard: Standard) -> bool:
    estimate = by_round(peak, power, standard.is_sequential)
    return estimate is not None and verdict(estimate, True, standard) == "worse"
