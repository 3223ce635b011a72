"""The result of a search for the highest load that meets the objectives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from iostrata_server.analysis.entries import entry_at
from iostrata_server.analysis.findings.layers import check_findings
from iostrata_server.analysis.objectives.judging import judge_all
from iostrata_server.analysis.objectives.verdicts import WORST_FIRST, outcome_of, short_of_its_rate
from iostrata_server.analysis.observations import Observations
from iostrata_server.analysis.result import Capacity, ObjectiveResult, Result, TriedLoad
from iostrata_server.analysis.statistics.estimates import ObjectiveVerdict
from iostrata_server.analysis.table import Entry, result_with, row_of
from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.analysis.wording import amount
from iostrata_spec.findings import Finding
from iostrata_spec.planning.load_ladder import offered_by
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.wording import counted
from iostrata_spec.workloads.rates import set_rates


def analyse_search(observed: Observations) -> Result:
    plan = observed.plan
    (point,) = plan.baseline.build.points
    tried = [variant for variant in plan.planned_variants if observed.measurements_at(variant, point)]
    tried.sort(key=lambda variant: offered_by(variant.subject_workloads).value)
    metrics: dict[str, Metric] = {
        workload.name: workload.primary_metric for workload in plan.baseline.subject_workloads
    }
    entries = {
        (variant.index, name): replace(
            entry_at(variant, point, name, observed), name=variant.label, title=variant.label, against=None
        )
        for name in metrics
        for variant in tried
    }
    rows = [row_of(entry, metrics[entry.key.workload]) for entry in entries.values()]
    result = result_with(rows, list(entries.values()), metrics, observed.standard, has_rounds=True)
    trials = (trial.shown_under(entry.name) for entry in entries.values() for trial in entry.measurements)
    result.trials = sorted(trials, key=lambda trial: trial.step)
    result.objectives = [objective for objective, _ in judge_all(result, observed) if objective.workload in metrics]
    loads = [_tried(variant, result, [entries[variant.index, name] for name in metrics]) for variant in tried]
    result.capacity = capacity = _capacity(loads, offered_by(plan.baseline.subject_workloads).metric)
    deciding = capacity.highest_met or capacity.lowest_not_met
    for objective in result.objectives:
        at_load = (row.verdict for row in objective.rows if deciding and row.layer == deciding.layer)
        objective.verdict = next(at_load, "undecided")
    # A search goes past the stack's rate on purpose.
    warnings = (found for found in check_findings(result, invalidating=False) if found.code != "rate-not-reached")
    result.findings = [
        _finding(capacity, f"The stack, in “{point.title}”," if point.loads else point.title),
        *check_findings(result, invalidating=True),
        *warnings,
    ]
    return result


def _tried(variant: PlannedVariant, result: Result, entries: Sequence[Entry]) -> TriedLoad:
    offered = offered_by(variant.subject_workloads)
    rated = [result.row(variant.label, workload.name) for workload in variant.subject_workloads if set_rates(workload)]
    figures = [row.figures[offered.metric] for row in rated if row and offered.metric in row.figures]
    faults = [*_short_workloads(variant, result, entries), *_unmet(variant.label, result.objectives)]
    if len(figures) < len(rated):
        faults.insert(0, ("undecided", "a workload has no valid trial", False))
    faults.sort(key=lambda fault: (WORST_FIRST.index(fault[0]), fault[2]))
    verdict, reason, too_few_requests = faults[0] if faults else ("met", None, False)
    return TriedLoad(
        variant=variant.index,
        layer=variant.label,
        offered=offered.value,
        reached=sum(figures) if len(figures) == len(rated) else None,
        trials=len(entries[0].measurements),
        verdict=verdict,
        too_few_requests=too_few_requests,
        reason=reason,
    )


# Its verdict, its reason, and whether it has too few requests.
_Fault = tuple[ObjectiveVerdict, str, bool]


def _short_workloads(variant: PlannedVariant, result: Result, entries: Sequence[Entry]) -> Iterator[_Fault]:
    """The load was not taken unless all of it was, whichever workloads the objectives are about."""
    for workload, entry in zip(variant.subject_workloads, entries, strict=True):
        row, valid = result.row(variant.label, workload.name), [trial for trial in entry.measurements if trial.valid]
        if row and valid and (short := short_of_its_rate(workload, row, valid)):
            yield "missed", f"{short} on {workload.name}" if len(entries) > 1 else short, False


def _unmet(layer: str, objectives: Sequence[ObjectiveResult]) -> Iterator[_Fault]:
    for objective in objectives:
        for row in (row for row in objective.rows if row.layer == layer and row.verdict != "met"):
            why = outcome_of(objective.metric, row)
            yield row.verdict, f"“{objective.title}” is {row.verdict}{why}", row.too_few_requests


def _capacity(loads: list[TriedLoad], metric: Metric) -> Capacity:
    before_a_miss = list(takewhile(lambda load: load.verdict != "missed", loads))
    met = next((load for load in reversed(before_a_miss) if load.verdict == "met"), None)
    above = loads[loads.index(met) + 1 :] if met else loads
    not_met = next((load for load in above if not load.too_few_requests), None)
    value = min(met.offered, met.reached or 0) if met else None
    return Capacity(metric=metric, loads=loads, highest_met=met, lowest_not_met=not_met, value=value)


def _finding(capacity: Capacity, layer_title: str) -> Finding:
    met, not_met = capacity.highest_met, capacity.lowest_not_met

    def outcome(load: TriedLoad) -> str:
        return f"With {amount(capacity.metric, load.offered)} offered, {load.reason}."

    if met is None or capacity.value is None:
        lowest = not_met or next(reversed(capacity.loads), None)
        is_missed = lowest is not None and lowest.verdict == "missed" and lowest is capacity.loads[0]
        text = f"Cannot tell how much {layer_title} can take: no load is shown to meet the objectives."
        if is_missed:
            text = f"{layer_title} misses the objectives even at the lowest load that was tried."
        text += f" {outcome(lowest)}" if lowest else ""
        return Finding(code="no-load-met", tone="worse" if is_missed else "neutral", text=text)
    held = amount(capacity.metric, capacity.value)
    is_bounded = not_met is not None and not_met.verdict == "missed"
    text = f"{layer_title} takes {'' if is_bounded else 'at least '}{held} and still meets the objectives, "
    text += f"in {counted(met.trials, 'trial')} with {amount(capacity.metric, met.offered)} offered. "
    text += outcome(not_met) if not_met else "No load that was tried missed them."
    figures = {capacity.metric: capacity.value, "offered": met.offered}
    return Finding(code="highest-load", tone="better", text=text, figures=figures)
