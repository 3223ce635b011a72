"""Each objective over a whole result, with its finding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from iostrata_server.analysis.entries import entry_at
from iostrata_server.analysis.objectives.verdicts import WORST_FIRST, judge, outcome_of, wants_more_trials
from iostrata_server.analysis.observations import Observations, row_key
from iostrata_server.analysis.result import ObjectiveAtRow, ObjectiveResult, Result, Row
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, ObjectiveVerdict
from iostrata_server.analysis.table import row_of
from iostrata_server.analysis.wording import METRIC_NAMES, amount
from iostrata_spec.findings import Finding
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.wording import some
from iostrata_spec.workloads.metrics import with_submission
from iostrata_spec.workloads.objectives import Objective

_TONES: dict[ObjectiveVerdict, Literal["worse", "neutral", "better"]] = {
    "missed": "worse",
    "undecided": "neutral",
    "met": "better",
}


def with_objectives(result: Result, observed: Observations) -> Result:
    if not observed.objectives:
        return result
    judged = judge_all(result, observed)
    findings = [finding for _, finding in sorted(judged, key=lambda pair: WORST_FIRST.index(pair[0].verdict))]
    objectives = [own for own, _ in judged]
    is_open = has_open_objective(objectives)
    return result.model_copy(
        update={
            "objectives": objectives,
            "findings": [*_in_all(objectives, observed), *findings, *result.findings],
            "rounds_to_add": result.rounds_to_add or (FEWEST_TRIALS if is_open else None),
        }
    )


def has_open_objective(objectives: Sequence[ObjectiveResult]) -> bool:
    return any(wants_more_trials(row) for own in objectives if own.verdict == "undecided" for row in own.rows)


def _in_all(objectives: Sequence[ObjectiveResult], observed: Observations) -> Iterator[Finding]:
    """Where one thing is held against several limits, the answer is about them all, and not about the first."""
    rows = [row for own in objectives for row in own.rows]
    if len(objectives) < 2 or len(rows) != len(objectives) or len({row.layer for row in rows}) > 1:
        return
    # While only a lower layer has been measured, the objectives' verdicts are not that layer's.
    if [row.verdict for row in rows] != [own.verdict for own in objectives]:
        return
    verdict = next(candidate for candidate in WORST_FIRST if any(own.verdict == candidate for own in objectives))
    deciding = [own for own in objectives if own.verdict == verdict]
    title, count = rows[0].title + _place_of(rows[0].layer, observed), len(objectives)
    every = "both its" if count == 2 else f"all {count} of its"
    share = f"{len(deciding)} of its {count}" if len(deciding) < count else every
    if verdict == "met":
        text = f"{title} meets {share} objectives."
    elif verdict == "missed":
        text = f"{title} misses {share} objectives: {some([_shortfall(own) for own in deciding], '; ')}."
    else:
        text = f"{title} leaves {share} objectives undecided."
    yield Finding(code="objectives", tone=_TONES[verdict], text=text)


def _place_of(layer_id: str, observed: Observations) -> str:
    """Such as " (/mnt, ext4 on vdb)". The title of a directory or a file does not say where it was measured."""
    variant = observed.plan.baseline
    layer = variant.stack.by_id.get(layer_id)
    if layer is None or layer.binds != "directory":
        return ""
    found = observed.read_back(variant).get(layer_id, {})
    device = None if "host disks" in found else found.get("host disk device")
    holder = " on ".join(filter(None, [found.get("filesystem"), device]))
    return f" ({', '.join(filter(None, [variant.build.bindings[layer_id], holder]))})"


def _shortfall(own: ObjectiveResult) -> str:
    row = own.rows[0]
    if row.reason or not (row.value and row.metric):
        return f"{own.title[0].lower()}{own.title[1:]}{outcome_of(own.metric, row)}"
    figure = amount(own.metric, row.value)
    if own.metric.endswith("_us"):
        figure = f"a {METRIC_NAMES[row.metric]} of {figure}"
    limit = (
        f"at most {amount(own.metric, own.at_most)}"
        if own.at_most
        else f"at least {amount(own.metric, own.at_least or 0)}"
    )
    return f"{own.workload} gets {figure}, and needs {limit}"


def judge_all(result: Result, observed: Observations) -> list[tuple[ObjectiveResult, Finding]]:
    workloads = [own for variant in observed.plan.planned_variants for own in variant.own_workloads]
    return [
        _judged(objective, name, result, observed)
        for objective in observed.objectives
        for name in dict.fromkeys(own.name for own in workloads if objective.applies_to(own))
    ]


def judge_rows(objective: Objective, rows: Sequence[Row], observed: Observations) -> Iterator[ObjectiveAtRow]:
    for row in rows:
        variant = observed.plan.planned_variants[row.key.variant]
        workload = next(own for own in variant.workloads if own.name == row.workload)
        point = next(point for point in variant.build.points if row_key(variant, point, row.workload) == row.key)
        trials = observed.measurements_at(variant, point)
        valid = [trial for trial in trials if trial.key.workload == row.workload and trial.valid and not trial.control]
        yield judge(objective, workload, row, valid)


def _tops(variant: PlannedVariant) -> list[str]:
    """The measuring points that an application would use: those with none above them, once they have settled."""
    points, stack = variant.build.points, variant.stack
    if variant.build.top.loads or variant.plan.sync:
        return [variant.build.top.key]
    covered = {lower.id for point in points for layer in point.layers for lower in stack.all_beneath(stack[layer])}
    return [point.key for point in points if not covered & set(point.layers) and not variant.phases_of(point)]


def _judged(
    objective: Objective, workload: str, result: Result, observed: Observations
) -> tuple[ObjectiveResult, Finding]:
    plan, rows = observed.plan, [row for row in result.rows if row.workload == workload]
    if not rows and plan.dimensions and plan.baseline.has_only_clients:  # such a sweep's rows are of the total
        entries = (entry_at(variant, variant.build.top, workload, observed) for variant in plan.planned_variants)
        named = (replace(own, name=(label := plan.variants[own.key.variant].label), title=label) for own in entries)
        rows = [row_of(entry, objective.metric) for entry in named if entry.measurements]
    is_of_layers = not (plan.dimensions or plan.has_scenarios or plan.sync)
    at_rows = {own.layer: own for own in judge_rows(objective, rows, observed)}
    deciding = [variant.label for variant in plan.variants] if plan.dimensions else _tops(plan.baseline)
    verdicts = {at_rows[name].verdict if name in at_rows else "undecided" for name in deciding}
    verdict = next(candidate for candidate in WORST_FIRST if candidate in verdicts)
    worst = next((at_rows[name] for name in deciding if name in at_rows and at_rows[name].verdict == verdict), None)
    first = _first_missed(worst, at_rows, rows) if worst and verdict == "missed" and is_of_layers else None
    bound = "at most" if objective.at_most else "at least"
    name = METRIC_NAMES[with_submission(objective.metric)]
    title = f"{name.replace('IOPS', 'rate')} of {bound} {amount(objective.metric, objective.limit)} on {workload}"
    own = ObjectiveResult(
        **objective.model_dump(include={"metric", "at_most", "at_least"}),
        workload=workload,
        job=workload,
        title=title[0].upper() + title[1:] if title[1:2].isalpha() else title,
        verdict=verdict,
        first_missed_at=first.layer if first else None,
        rows=list(at_rows.values()),
    )
    text = _of_variants(own) if plan.dimensions else _of_layers(own, worst, first, rows)
    if not is_of_layers and not plan.dimensions and worst:
        text = _of_scenarios(own, worst)
    figures = {"limit": objective.limit} | ({"value": worst.value} if worst and worst.value else {})
    return own, Finding(
        code=f"objective-{verdict}", tone=_TONES[verdict], text=text, workload=workload, figures=figures
    )


def _beneath(own: ObjectiveAtRow, rows: Sequence[Row]) -> str | None:
    return next(row.against for row in rows if row.layer == own.layer)


def _first_missed(top: ObjectiveAtRow, at_rows: dict[str, ObjectiveAtRow], rows: Sequence[Row]) -> ObjectiveAtRow:
    while (lower := at_rows.get(_beneath(top, rows) or "")) and lower.verdict == "missed":
        top = lower
    return top


def _of_layers(
    own: ObjectiveResult, top: ObjectiveAtRow | None, first: ObjectiveAtRow | None, rows: Sequence[Row]
) -> str:
    if top is None:
        return f"{own.title} is undecided, since the top of the stack has no trial."
    text = f"{own.title} is {own.verdict} at {top.title}{outcome_of(own.metric, top)}."
    lower = next((row for row in own.rows if first and row.layer == _beneath(first, rows)), None)
    if first and lower and lower.verdict == "met":
        return f"{text} It is first missed at {first.title}, and met at {lower.title}."
    if first and lower:
        return f"{text} Cannot tell whether it is first missed at {first.title}: it is undecided at {lower.title}."
    return f"{text} It is missed already at {first.title}." if first and first is not top else text


def _of_scenarios(own: ObjectiveResult, deciding: ObjectiveAtRow) -> str:
    text = f"{own.title} is {own.verdict} in “{deciding.title}”{outcome_of(own.metric, deciding)}."
    met = [f"“{row.title}”" for row in own.rows if row.verdict == "met"]
    return f"{text} It is met in {some(met)}." if met and own.verdict != "met" else text


def _of_variants(own: ObjectiveResult) -> str:
    groups = {verdict: [row.title for row in own.rows if row.verdict == verdict] for verdict in reversed(WORST_FIRST)}
    if own.rows[1:] and (titles := groups[own.verdict]) and len(titles) == len(own.rows):
        return f"{own.title} is {own.verdict} with {f'all {len(titles)}' if titles[2:] else 'both'} variants."
    parts = [f"{verdict} with {some(titles, '; ')}" for verdict, titles in groups.items() if titles]
    return f"{own.title} is {'. It is '.join(parts) or 'undecided, since no variant has a trial'}."
