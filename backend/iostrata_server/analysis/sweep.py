"""A sweep's result. Its rows are the variants, each measured at its top layer and compared with the first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from iostrata_server.analysis.analyse import Observations, analyse_variant
from iostrata_server.analysis.applied_settings import stack_as_built
from iostrata_server.analysis.comparison import compare_layers
from iostrata_server.analysis.figures import Metric, pooled
from iostrata_server.analysis.recommendation import Scores, overall, recommend
from iostrata_server.analysis.result import (
    LoadCurve,
    Recommendation,
    Result,
    Row,
    SweepResult,
    TrialResult,
    WorkloadResult,
)
from iostrata_server.analysis.sweep_findings import sweep_findings
from iostrata_server.analysis.unlike import withdraw, withdraw_across_fio_versions
from iostrata_server.analysis.wording import METRIC_NAMES
from iostrata_spec.plan import Plan
from iostrata_spec.sweep import label_of
from iostrata_spec.sync_study import MEMBER_WORKLOAD_COUNT

SYNC = "Sync alone"


def analyse_sweep(plan: Plan, observed: Observations) -> Result:
    details = [analyse_variant(plan.of_variant(index), observed) for index in range(len(plan.variants))]
    labels, metrics = [variant.label for variant in plan.variants], _primary_metrics(plan)
    syncs = list({sync.step: sync for detail in details for sync in detail.syncs}.values())
    trials = [*_relabelled(plan, observed), *_syncs_as_trials(plan, details)]
    compared = [trial for trial in trials if trial.layer == labels[trial.variant] and not trial.confirming]
    same_as = _equal_variants(plan, observed)
    changes, _ = compare_layers(compared, dict.fromkeys(labels[1:], labels[0]), metrics, plan.threshold_percent)
    result = Result(
        workloads=[WorkloadResult(name=name, primary_metric=metric) for name, metric in metrics.items()],
        threshold_percent=plan.threshold_percent,
        rows=[row for name, metric in metrics.items() for row in _rows(plan, details, compared, name, metric)],
        changes=changes,
        drifts=[],
        trials=trials,
        syncs=syncs,
    )
    _withdraw_equal(result, same_as)
    unlike = list(withdraw_across_fio_versions(result))
    distinct = [trial for trial in trials if trial.variant not in same_as]
    result.sweep = SweepResult(
        dimensions=plan.dimensions,
        variants=plan.variants,
        # A faster sync is bought from the application, so neither end is best.
        recommendations=[] if plan.sync else list(_recommendations(plan, distinct, metrics, len(same_as))),
        curves=list(_curves(plan, result)),
        p99_limit_us=plan.p99_limit_us,
    )
    result.findings = [*unlike, *sweep_findings(result, result.sweep, details)]
    return result


def _equal_variants(plan: Plan, observed: Observations) -> dict[int, int]:
    """By variant, the first whose stack the kernel made the same."""
    first: dict[tuple[str, int], int] = {}
    stacks: dict[int, str | None] = {}
    same_as = {}
    for index, variant in enumerate(plan.variants):
        if variant.build not in stacks:
            own = plan.of_variant(index)
            stacks[variant.build] = stack_as_built(own, observed.read_back(own))
        if (stack := stacks[variant.build]) and first.setdefault((stack, variant.load), index) != index:
            same_as[index] = first[stack, variant.load]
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
    metrics: dict[str, Metric] = {SYNC: "bw_bytes_per_s"} if plan.sync else {}
    for index, workload in enumerate(plan.workloads[: -MEMBER_WORKLOAD_COUNT if plan.sync else None]):
        # Requests of different sizes can be compared only by their bytes.
        alike = {(load[index].block_size_bytes, load[index].primary_metric) for load in plan.loads}
        metrics[workload.name] = workload.primary_metric if len(alike) == 1 else "bw_bytes_per_s"
    return metrics


def _relabelled(plan: Plan, observed: Observations) -> Iterator[TrialResult]:
    for trial in observed.judged.values():
        own, label = plan.of_variant(trial.variant), plan.variants[trial.variant].label
        point = own.point(trial.layer)
        is_top = point is own.build.points[-1] and not point.signature
        yield trial.model_copy(update={"layer": label if is_top else f"{point.title}, with {label}"})


def _syncs_as_trials(plan: Plan, details: list[Result]) -> Iterator[TrialResult]:
    for index, detail in enumerate(details):
        for sync in detail.syncs:
            if sync.bytes_per_s:
                yield TrialResult(
                    step=sync.step,
                    layer=plan.variants[index].label,
                    workload=SYNC,
                    round=sync.round,
                    control=False,
                    variant=index,
                    started_ms=sync.curve[0][0],
                    ended_ms=sync.curve[-1][0],
                    valid=True,
                    figures={"bw_bytes_per_s": sync.bytes_per_s},
                    checks=[],
                    cross_checked=True,
                )


def _rows(plan: Plan, details: list[Result], trials: list[TrialResult], workload: str, metric: Metric) -> Iterator[Row]:
    tops = [detail.row(plan.of_variant(index).build.points[-1].key, workload) for index, detail in enumerate(details)]
    for index, (variant, top) in enumerate(zip(plan.variants, tops, strict=True)):
        against = plan.variants[0].label if index else None
        named = {"layer": variant.label, "title": variant.label, "against": against, "variant": index}
        if top:
            row = top.model_copy(update=named)
            row.set_against(tops[0] if index else None)
            if index and tops[0] and variant.load == 0:
                row.won_back_percent = _won_back(top, details[index], tops[0], details[0], metric)
            yield row
        elif own := [each.figures for each in trials if (each.variant, each.workload) == (index, workload)]:
            figures, intervals = pooled(own)
            counts = {"trials": len(own), "valid_trials": len(own)}
            yield Row.model_validate(
                named | counts | {"workload": workload, "figures": figures, "intervals": intervals}
            )


def _won_back(top: Row, detail: Result, first: Row, baseline: Result, metric: Metric) -> float | None:
    """Only where the baseline has a real loss that its geometry does not explain, against the very same trials."""
    reference, own = baseline.row(first.against, first.workload), detail.row(top.against, top.workload)
    change = next(
        (
            each
            for each in baseline.changes
            if each.primary and each.layer == first.layer and each.workload == first.workload
        ),
        None,
    )
    if not (change and change.verdict == "worse" and reference and reference == own and metric in top.figures):
        return None
    if any(row.ideal and row.ideal.geometry_percent < 0 for row in (top, first)):
        return None
    loss = reference.figures[metric] - first.figures[metric]
    return 100 * (top.figures[metric] - first.figures[metric]) / loss if loss > 0 else None


def _recommendations(
    plan: Plan, trials: list[TrialResult], metrics: Mapping[str, Metric], repeats: int
) -> Iterator[Recommendation]:
    labels = [variant.label for variant in plan.variants]
    scores: dict[tuple[str, bool], dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for trial in trials:
        if trial.valid and trial.layer == labels[trial.variant]:
            scores[trial.workload, trial.confirming][trial.variant][trial.round] = trial.figures[
                metrics[trial.workload]
            ]
    first: list[Scores] = [scores[name, False] for name in metrics]
    fresh: list[Scores] = [scores[name, True] for name in metrics]
    if len(metrics) > 1:
        what = "on the geometric mean of the workloads"
        yield recommend(None, what, labels, overall(first), overall(fresh), plan.threshold_percent, repeats)
    for (name, metric), own, again in zip(metrics.items(), first, fresh, strict=True):
        yield recommend(name, METRIC_NAMES[metric], labels, own, again, plan.threshold_percent, repeats)


def _curves(plan: Plan, result: Result) -> Iterator[LoadCurve]:
    settings = [each.setting if each.of_workloads else None for each in plan.dimensions]
    axis = next((settings.index(name) for name in ("depth", "jobs") if name in settings), None)
    if axis is None:
        return
    groups: dict[tuple[str, str], list[tuple[float, Row]]] = defaultdict(list)
    for row in result.rows:
        if row.variant is not None and row.same_as is None and {"iops", "lat_mean_us"} <= row.figures.keys():
            picks = plan.variants[row.variant].picks
            label = label_of(plan.dimensions, {index: pick for index, pick in enumerate(picks) if index != axis})
            groups[row.workload, label].append(((plan.dimensions[axis].numbers or [])[picks[axis]], row))
    for (workload, label), points in groups.items():
        rows = [row for _, row in sorted(points, key=lambda point: point[0])]
        # Kleinrock's power: past its peak, latency grows by a larger share than throughput does.
        peak = max(rows, key=lambda row: row.figures["iops"] / row.figures[row.limiting_mean])
        variants = [row.variant or 0 for row in rows]
        yield LoadCurve(
            workload=workload, label=label, variants=variants, knee=None if peak is rows[-1] else peak.variant
        )
