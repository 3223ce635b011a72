"""Layouts in order, each with its figures healthy, degraded and rebuilding."""

from collections.abc import Iterator, Sequence
from math import comb
from statistics import geometric_mean, median

from iostrata_server.analysis.layouts.ranked import LayoutFigure, Ranked
from iostrata_server.analysis.objectives.judging import judge_rows
from iostrata_server.analysis.objectives.verdicts import WORST_FIRST
from iostrata_server.analysis.observations import Observations
from iostrata_server.analysis.recommendation import Contest, lead_of
from iostrata_server.analysis.result import Result, Row, WorkloadResult
from iostrata_server.analysis.statistics.estimates import SETTLED, Estimate, Verdict
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.planning.points import MeasuringPoint
from iostrata_spec.planning.topology import failures_survived
from iostrata_spec.wording import counted

# Metadata alone makes capacities differ by less than this.
_SAME_CAPACITY = 1.02


def has_more_room(one: Ranked, other: Ranked) -> bool:
    return one.usable_bytes > _SAME_CAPACITY * other.usable_bytes


def meets_all(layout: Ranked) -> bool:
    """It has objectives, and meets them in every state."""
    return {figure.objectives for figure in layout.figures} - {None} == {"met"}


def lead_and_verdict(contest: Contest, leader: Ranked, other: Ranked) -> tuple[Estimate | None, Verdict]:
    """Which two are compared follows from the results, so it must hold for any pair."""
    lead = lead_of(contest.scores, leader.variant, other.variant, contest.standard.is_sequential)
    return lead, contest.verdict(lead, 1 / comb(len(contest.labels), 2)) if lead else "too-few-trials"


def rank(
    workloads: Sequence[WorkloadResult], details: Sequence[Result], contest: Contest, observed: Observations
) -> list[Ranked]:
    """By what was asked for, and then by speed. Among those that meet every objective, capacity comes before speed."""
    layouts = [_layout(own, workloads, details[own.index], observed) for own in observed.plan.planned_variants]
    layouts = [layout for layout in layouts if layout.figures]

    def standing(layout: Ranked) -> tuple[int, ...]:
        verdicts = [figure.objectives for figure in layout.figures]
        roomier = sum(has_more_room(other, layout) for other in layouts) if meets_all(layout) else 0
        is_unmeasured = not contest.scores.get(layout.variant)
        return bool(layout.ruled_out), is_unmeasured, verdicts.count("missed"), verdicts.count("undecided"), roomier

    def slowness(layout: Ranked) -> float:
        score = geometric_mean(contest.scores.get(layout.variant, {}).values() or [1])
        return -score if contest.higher_is_better else score

    layouts = sorted(layouts, key=lambda layout: (standing(layout), slowness(layout)))
    head: Ranked | None = None
    for place, layout in enumerate(layouts, 1):
        is_level = head is not None and standing(head) == standing(layout)
        verdict = lead_and_verdict(contest, head, layout)[1] if head and is_level else "better"
        if head and verdict != "better":
            layout.rank = head.rank
            if verdict not in SETTLED and not layout.ruled_out:
                head.is_open = layout.is_open = True
        else:
            head, layout.rank = layout, place
    return layouts


def _layout(
    variant: PlannedVariant, workloads: Sequence[WorkloadResult], detail: Result, observed: Observations
) -> Ranked:
    *damaged, healthy = variant.build.points
    figures = [
        _figure(workload, point, row, detail, variant, observed)
        for workload in workloads
        for point in (healthy, *damaged)
        if (row := detail.row(point.key, workload.name))
    ]
    survived = failures_survived(variant.stack[healthy.layers[0]], variant.build.topology)
    assert variant.plan.layouts
    return Ranked(
        variant=variant.index,
        title=variant.label,
        rank=0,
        usable_bytes=variant.build.usable_bytes or 0,
        failures_survived=survived,
        has_array=bool(damaged),
        figures=figures,
        rebuild_seconds=max(filter(None, (figure.rebuild_seconds for figure in figures)), default=None),
        ruled_out=next(_shortfalls(survived, variant.plan.layouts.survive, figures), None),
        is_open=False,
    )


def _shortfalls(survived: int, wanted: int, figures: Sequence[LayoutFigure]) -> Iterator[str]:
    """Each follows the layout's name."""
    if survived < wanted:
        yield f"survives only {counted(survived, 'disk failure')}" if survived else "survives no disk failure"
    for figure in figures:
        if figure.objectives == "missed" and figure.state == "healthy":
            yield f"misses an objective on {figure.workload}"


def _figure(
    workload: WorkloadResult,
    point: MeasuringPoint,
    row: Row,
    detail: Result,
    variant: PlannedVariant,
    observed: Observations,
) -> LayoutFigure:
    metric, own_workload = workload.primary_metric, next(own for own in variant.workloads if own.name == workload.name)
    figure = LayoutFigure(
        workload=workload.name,
        state=point.damage or "healthy",
        metric=metric,
        trials=row.trials,
        valid_trials=row.valid_trials,
        value=row.figures.get(metric),
    )
    for change in detail.changes:
        if (change.layer, change.workload, change.metric) == (point.key, workload.name, metric):
            figure.change_percent, figure.interval_percent = change.change_percent, change.interval_percent
            figure.verdict = change.verdict
    objectives = (objective for objective in observed.objectives if objective.applies_to(own_workload))
    verdicts = [judged.verdict for objective in objectives for judged in judge_rows(objective, [row], observed)]
    figure.objectives = min(verdicts, key=WORST_FIRST.index, default=None)
    trials = (trial for trial in observed.measurements_at(variant, point) if trial.key.workload == workload.name)
    if (rates := observed.rebuild_rates(trials)) and (rate := median(rates)):
        figure.rebuild_seconds = _member_bytes(variant) / rate
    return figure


def _member_bytes(variant: PlannedVariant) -> int:
    """The whole of the disk that was failed."""
    member = variant.stack[variant.stack[variant.build.array or ""].on[-1]]
    sources = (layer for layer in (member, *variant.stack.all_beneath(member)) if not layer.on)
    return sum(variant.build.sizes[layer.id] or 0 for layer in sources)
