"""A sweep's result. Its rows are the variants, each measured at its top layer and compared with the first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from iostrata_server.analysis.configuration.writing import configuration_for
from iostrata_server.analysis.contention.table import total_metric_of
from iostrata_server.analysis.contention.totals import totals_by_round
from iostrata_server.analysis.entries import entry_at
from iostrata_server.analysis.findings.applied_settings import stack_as_built
from iostrata_server.analysis.findings.layers import (
    added_rounds_findings,
    completion_only_findings,
    small_region_findings,
)
from iostrata_server.analysis.findings.sweeps import sweep_findings
from iostrata_server.analysis.findings.unlike import withdraw, withdraw_across_fio_versions
from iostrata_server.analysis.layouts.findings import layout_finding
from iostrata_server.analysis.layouts.ranking import rank
from iostrata_server.analysis.load_curves import load_curves
from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.objectives.capacity import analyse_search
from iostrata_server.analysis.objectives.judging import has_open_objective, with_objectives
from iostrata_server.analysis.observations import Observations
from iostrata_server.analysis.recommendation import Contest, Scores, overall, recommend
from iostrata_server.analysis.result import (
    Recommendation,
    Result,
    Row,
    RowKey,
    SweepResult,
    TrialResult,
)
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS
from iostrata_server.analysis.sync import sync_measurement
from iostrata_server.analysis.table import Entry, result_with, rounds_to_add, row_of
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER, Metric, longer_wait
from iostrata_server.analysis.tuning.table import analyse_tuning
from iostrata_server.analysis.variant import analyse_variant
from iostrata_server.analysis.wording import METRIC_NAMES
from iostrata_spec.findings import Finding
from iostrata_spec.planning.loads import ALL_CLIENTS
from iostrata_spec.planning.plan import Plan, PlannedVariant
from iostrata_spec.workloads.rates import set_rates
from iostrata_spec.workloads.workload import Workload

SYNC = "Sync alone"


def analyse_run(observed: Observations) -> Result:
    result = _analyse_by_mode(observed)
    findings = [*result.findings, *completion_only_findings(result)]
    findings += small_region_findings(observed.plan) if result.rows else ()
    findings.sort(key=lambda finding: finding.is_minor and finding.tone == "invalid")
    return result.model_copy(update={"findings": findings})


def _analyse_by_mode(observed: Observations) -> Result:
    plan = observed.plan
    if plan.searches_load:
        return analyse_search(observed)
    if plan.knobs:
        return analyse_tuning(observed)
    if plan.dimensions:
        return analyse_sweep(observed)
    return with_objectives(analyse_variant(plan.baseline, observed), observed)


def analyse_sweep(observed: Observations) -> Result:
    plan, metrics = observed.plan, _primary_metrics(observed.plan)
    details = [analyse_variant(variant, observed) for variant in plan.planned_variants]
    cells = [(variant, workload) for workload in metrics for variant in plan.planned_variants]
    tabled = [_entry_and_row(variant, workload, details[variant.index], observed) for variant, workload in cells]
    entries, rows = [entry for entry, _ in filter(None, tabled)], [row for _, row in filter(None, tabled)]
    paced, by_p99 = _paced_alike(plan), _limited_in_p99(observed)
    result = result_with(rows, entries, metrics, observed.standard, has_rounds=True, paced=paced, by_p99=by_p99)
    result.syncs = list({sync.step: sync for detail in details for sync in detail.syncs}.values())
    result.trials = [
        observed.memo.get(("shown", trial.step, trial.key.workload), trial, partial(_shown_in_sweep, trial, observed))
        for trial in observed.measurements
    ]
    result.trials += [
        trial.shown_under(entry.name)
        for entry in entries
        if entry.key.workload in (SYNC, ALL_CLIENTS)
        for trial in entry.measurements
    ]
    _add_won_back(result, details, plan)
    same_as = _equal_variants(observed)
    _withdraw_equal(result, same_as)
    unlike = list(withdraw_across_fio_versions(result))
    result = with_objectives(result, observed)
    # A faster sync is bought from the application, so neither end is best.
    contests = [] if plan.sync else _contests(result, observed, entries, same_as)
    recommendations = [] if plan.layouts else list(_recommendations(result, contests, len(same_as)))
    answer: list[Finding] = []
    if plan.layouts and contests:
        whole = overall(contests) if contests[1:] else contests[0]
        result.ranking = rank(result.workloads, details, whole, observed)
        answer = list(layout_finding(result.ranking, whole, contests))
    result.sweep = SweepResult(
        dimensions=plan.dimensions,
        variants=plan.variants,
        recommendations=recommendations,
        curves=list(load_curves(plan, result.rows, entries, observed.standard)),
        p99_limit_us=plan.p99_limit_us,
    )
    result.findings = [
        *answer,
        *result.findings,
        *unlike,
        *sweep_findings(result, result.sweep, details),
        *added_rounds_findings(observed.standard),
    ]
    for overall_best in (advice for advice in recommendations[:1] if advice.status == "best"):
        winner = plan.planned_variants[overall_best.variants[0]].build
        result.configuration = configuration_for(plan.baseline.build, winner)
    to_recommend = max((advice.rounds_to_add or 0 for advice in recommendations), default=0)
    result.rounds_to_add = to_recommend or rounds_to_add(result.changes)
    if plan.layouts:
        result.rounds_to_add = FEWEST_TRIALS if any(layout.is_open for layout in result.ranking) else None
    if not result.rounds_to_add and has_open_objective(result.objectives):
        result.rounds_to_add = FEWEST_TRIALS
    return result


def _equal_variants(observed: Observations) -> dict[int, int]:
    """By variant, the first whose stack the kernel made the same."""
    stacks = {}
    for variant in observed.plan.one_variant_per_build:
        read_back = observed.read_back(variant)
        as_built = partial(stack_as_built, variant, read_back)
        stacks[variant.build_index] = observed.memo.get(("as built", variant.build_index), read_back, as_built)
    first: dict[tuple[str, int], int] = {}
    same_as = {}
    for variant in observed.plan.planned_variants:
        if stack := stacks[variant.build_index]:
            earliest = first.setdefault((stack, variant.load_index), variant.index)
            if earliest != variant.index:
                same_as[variant.index] = earliest
    return same_as


def _withdraw_equal(result: Result, same_as: Mapping[int, int]) -> None:
    """What differs between them is noise. The first of them stands for all."""
    repeats = {row.layer for row in result.rows if row.variant in same_as}
    for row in result.rows:
        if row.variant is not None and row.variant in same_as:
            row.same_as, row.won_back_percent = same_as[row.variant], None
            row.set_against(None)
    for change in result.changes:
        if change.layer in repeats:
            withdraw(change)


def _primary_metrics(plan: Plan) -> dict[str, Metric]:
    if plan.baseline.has_only_clients:
        alike_totals = {(total_metric_of(own), own.workloads[0].mean_block_bytes) for own in plan.planned_variants}
        return {ALL_CLIENTS: total_metric_of(plan.baseline) if len(alike_totals) == 1 else "bw_bytes_per_s"}
    metrics: dict[str, Metric] = {SYNC: "bw_bytes_per_s"} if plan.sync else {}
    for index, workload in enumerate(plan.baseline.own_workloads):
        # Requests of different sizes can be compared only by their bytes.
        alike = {(load[index].mean_block_bytes, load[index].primary_metric) for load in plan.loads}
        metrics[workload.name] = workload.primary_metric if len(alike) == 1 else "bw_bytes_per_s"
    return metrics


def _paced_alike(plan: Plan) -> list[str]:
    """The workloads that ask the same of every variant. Latency at different loads would favour the lightest."""

    def pace(workload: Workload) -> tuple[object, ...]:
        return *set_rates(workload).items(), workload.think_us, workload.jobs, workload.mean_block_bytes

    return [
        workload.name
        for index, workload in enumerate(plan.baseline.own_workloads)
        if all(load[index].is_paced and pace(load[index]) == pace(workload) for load in plan.loads)
    ]


def _limited_in_p99(observed: Observations) -> list[str]:
    """The workloads whose p99 has an objective, and is therefore what the user wants low."""
    objectives = [own for own in observed.objectives if own.metric.endswith("p99_us")]
    return [own.name for own in observed.plan.baseline.own_workloads if any(one.applies_to(own) for one in objectives)]


def _entry_and_row(
    variant: PlannedVariant, workload: str, detail: Result, observed: Observations
) -> tuple[Entry, Row] | None:
    """None until the variant has been measured."""
    against = observed.plan.baseline.label if variant.index else None
    if observed.plan.sync and workload == SYNC:
        key = RowKey(workload=SYNC, variant=variant.index)
        rates = [sync_measurement(sync, key) for sync in detail.syncs if sync.bytes_per_s]
        entry = Entry(key, variant.label, variant.label, against, rates)
        row = row_of(entry, "bw_bytes_per_s") if rates else None
    else:
        top = variant.build.top
        own = entry_at(variant, top, workload, observed)
        entry = Entry(own.key, variant.label, variant.label, against, own.measurements)
        row = detail.row(top.key, workload)
    named = {"layer": entry.name, "title": entry.title, "against": against, "variant": variant.index}
    return (entry, row.model_copy(update=named)) if row else None


def _shown_in_sweep(trial: Measurement, observed: Observations) -> TrialResult:
    """A trial of a reference has no row in a sweep's table, and is named in full."""
    step = observed.steps[trial.step]
    variant = observed.plan.variant_of(step)
    point = variant.point(step.point)
    is_top = point is variant.build.top and not point.signature
    return trial.shown_under(variant.label if is_top else f"{point.title}, with {variant.label}")


def _add_won_back(result: Result, details: Sequence[Result], plan: Plan) -> None:
    metrics = {workload.name: workload.primary_metric for workload in result.workloads}
    for row in result.rows:
        variant = plan.planned_variants[row.key.variant]
        if variant.index and variant.load_index == 0 and not plan.has_scenarios:
            top = details[variant.index].row(variant.build.top.key, row.workload)
            first = details[0].row(plan.baseline.build.top.key, row.workload)
            if top and first:
                row.won_back_percent = _won_back(top, details[variant.index], first, details[0], metrics[row.workload])


def _won_back(top: Row, detail: Result, first: Row, baseline: Result, metric: Metric) -> float | None:
    """Only where the baseline has a real loss that its geometry does not explain, against the very same trials."""
    reference, own = baseline.row(first.against, first.workload), detail.row(top.against, top.workload)
    change = next(
        (
            change
            for change in baseline.changes
            if (change.layer, change.workload, change.metric) == (first.layer, first.workload, metric)
        ),
        None,
    )
    if not (change and change.verdict == "worse" and reference and own and metric in top.figures):
        return None
    if reference.figures != own.figures:
        return None
    if any(row.ideal and row.ideal.geometry_percent < 0 for row in (top, first)):
        return None
    loss = reference.figures[metric] - first.figures[metric]
    is_lost = loss > 0 if metric in HIGHER_IS_BETTER else loss < 0
    return 100 * (top.figures[metric] - first.figures[metric]) / loss if is_lost else None


def _contests(
    result: Result, observed: Observations, entries: Sequence[Entry], repeats: Collection[int]
) -> list[Contest]:
    """One for each workload. `repeats` are the variants that the kernel made equal to another."""
    labels = [variant.label for variant in observed.plan.variants]
    first = [trial for entry in entries for trial in entry.measurements]
    fresh = [trial for trial in observed.measurements if trial.confirming]
    if observed.plan.baseline.has_only_clients:
        fresh = totals_by_round(fresh, ALL_CLIENTS)
    neighbours = {own.name for own in observed.plan.baseline.workloads} - {
        own.name for own in observed.plan.baseline.subject_workloads
    }

    def scores(trials: Iterable[Measurement], workload: str, metric: Metric) -> Scores:
        found: dict[int, dict[int, float]] = defaultdict(dict)
        for trial in trials:
            is_entered = trial.valid and trial.key.workload == workload and trial.key.variant not in repeats
            if is_entered and metric in trial.figures:
                found[trial.key.variant][trial.round] = trial.figures[longer_wait(metric, trial.figures)]
        return found

    contests = []
    for workload in (own for own in result.workloads if own.name not in neighbours):
        by_rate = workload.primary_metric in HIGHER_IS_BETTER
        wait: Metric = "lat_p99_us" if workload.primary_metric.endswith("p99_us") else "lat_mean_us"
        metric = workload.primary_metric if by_rate else wait
        waits = {
            longer_wait(metric, row.figures) for row in result.rows if row.workload == workload.name and row.figures
        }
        either = f"{'p99' if metric == 'lat_p99_us' else 'mean'} wait (for the write or its sync)"
        what = METRIC_NAMES[workload.primary_metric] if len(waits) < 2 else either
        planned, again = (scores(trials, workload.name, metric) for trials in (first, fresh))
        contests.append(
            Contest(workload.name, what, labels, planned, again, observed.standard, higher_is_better=by_rate)
        )
    return contests


def _recommendations(result: Result, contests: Sequence[Contest], repeats: int) -> Iterator[Recommendation]:
    # Where a paced workload's wait is unknown, a tie says only that every variant kept its pace.
    untimed = {own.name for own in result.workloads if own.rate_metric == own.primary_metric}
    for contest in [overall(contests), *contests] if len(contests) > 1 else contests:
        objectives = [objective for objective in result.objectives if contest.workload in (None, objective.workload)]
        advice = recommend(contest, objectives, repeats)
        if not (contest.workload in untimed and advice.status == "tied"):
            yield advice
