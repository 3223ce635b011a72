"""From a run's trials to its result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from iostrata_server.analysis.checks import failed_check, failed_checks
from iostrata_server.analysis.comparison import compare_layers
from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.figures import latency_curve, merged_histograms, percentiles_us, pooled
from iostrata_server.analysis.findings import find
from iostrata_server.analysis.result import Convergence, Ideal, Result, Row, TrialResult, WorkloadResult
from iostrata_server.analysis.slow_members import (
    SLOW_MEMBER,
    Suspicion,
    evidence_text,
    slow_member_findings,
    suspicions,
)
from iostrata_server.analysis.sync import SyncEvidence, analyse_sync
from iostrata_server.analysis.sync_findings import sync_findings
from iostrata_server.analysis.unlike import withdraw_across_fio_versions
from iostrata_spec.layers.base import Reported
from iostrata_spec.plan import Plan, Step
from iostrata_spec.points import Point
from iostrata_spec.steady_state import is_steady
from iostrata_spec.workload import Workload

# Raise it with any change that alters a result, so that stored output is read and analysed again.
ANALYSIS_VERSION = 4


@dataclass(frozen=True)
class Observations:
    """All that a run's hosts reported."""

    trials: Sequence[Evidence]
    # By step: what the kernel reported of a layer, and the passes on the way to steady state.
    settings: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    passes: Mapping[int, list[float]] = field(default_factory=dict)
    syncs: Sequence[SyncEvidence] = ()
    _by_build: dict[int, dict[str, Reported]] = field(default_factory=dict, init=False)

    @cached_property
    def _judged_alone(self) -> dict[int, TrialResult]:
        return {trial.index: _judge(trial, self.read_back(trial.plan)) for trial in self.trials}

    @cached_property
    def slow_members(self) -> list[Suspicion]:
        return suspicions(trial for trial in self.trials if self._judged_alone[trial.index].valid)

    @cached_property
    def judged(self) -> dict[int, TrialResult]:
        judged = self._judged_alone
        for sighting in (seen for found in self.slow_members if found.is_certain for seen in found.sightings):
            plan, checks = sighting.trial.plan, judged[sighting.trial.index].checks
            if all(check.code != SLOW_MEMBER for check in checks):
                checks.append(failed_check(SLOW_MEMBER, evidence_text(sighting, plan, self.read_back(plan))))
        return judged

    def read_back(self, plan: Plan) -> Mapping[str, Reported]:
        """By layer, what the kernel last reported of the plan's current build."""
        if not self._by_build:
            for index, settings in self.settings.items():
                step = plan.steps[index]
                self._by_build.setdefault(plan.variants[step.variant].build, {})[step.layers[0]] = settings
        return self._by_build.get(plan.variants[plan.variant].build, {})


def _belongs(step: Step, plan: Plan) -> bool:
    """To the plan's current variant. A reference that builds have in common is measured once for them all."""
    if step.confirming or step.variant == plan.variant:
        return not step.confirming
    signature = plan.at(step).point(step.point).signature
    if signature is None or all(point.signature != signature for point in plan.build.points):
        return False
    return plan.sync is not None or plan.variants[step.variant].load == plan.variants[plan.variant].load


def analyse_variant(plan: Plan, observed: Observations) -> Result:
    trials = [trial for trial in observed.trials if _belongs(trial.step, plan)]
    judged = {trial.index: observed.judged[trial.index] for trial in trials}
    passes = {index: values for index, values in observed.passes.items() if _belongs(plan.steps[index], plan)}
    groups: dict[tuple[str | None, int | None], list[Evidence]] = {}
    for trial in trials:
        if not trial.step.control:
            groups.setdefault((trial.step.point, trial.step.workload), []).append(trial)
    changes, drifts = compare_layers(
        judged.values(),
        {point.key: point.against for point in plan.build.points if point.against},
        {workload.name: workload.primary_metric for workload in plan.workloads},
        plan.threshold_percent,
    )
    result = Result(
        workloads=[WorkloadResult(name=each.name, primary_metric=each.primary_metric) for each in plan.workloads],
        threshold_percent=plan.threshold_percent,
        rows=[
            _row(point, workload, groups[point.key, index], judged)
            for index, workload in enumerate(plan.workloads)
            for point in plan.build.points
            if (point.key, index) in groups
        ],
        changes=changes,
        drifts=drifts,
        convergence=[_convergence(plan, index, values) for index, values in sorted(passes.items())],
        trials=list(judged.values()),
    )
    _relate_rows(result, plan)
    result.syncs = [analyse_sync(each, result) for each in observed.syncs if each.plan.build is plan.build]
    suspected = [
        found for found in observed.slow_members if any(seen.trial.index in judged for seen in found.sightings)
    ]
    slow = list(slow_member_findings(suspected, plan, observed.read_back(plan)))
    result.findings = [
        *withdraw_across_fio_versions(result),
        *sync_findings(result, plan),
        *find(result, plan, {each.index: each for each in trials}, observed.read_back(plan), slow),
    ]
    return result


def _judge(trial: Evidence, read_back: Mapping[str, Reported]) -> TrialResult:
    checks = failed_checks(trial, read_back)
    return TrialResult(
        step=trial.index,
        layer=trial.step.point or "",
        workload=trial.workload.name,
        round=trial.step.round,
        control=trial.step.control,
        variant=trial.step.variant,
        confirming=trial.step.confirming,
        started_ms=trial.started_ms,
        ended_ms=trial.ended_ms,
        valid=not any(check.invalidates for check in checks),
        figures=trial.figures,
        checks=checks,
        cross_checked=any(not level.layers[0].on for level in trial.levels),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _row(point: Point, workload: Workload, trials: list[Evidence], judged: Mapping[int, TrialResult]) -> Row:
    valid = [trial for trial in trials if judged[trial.index].valid]
    reports = [trial.report for trial in valid if trial.report]
    figures, intervals = pooled([trial.figures for trial in valid])
    histograms = merged_histograms(reports, among=figures)
    for metric, histogram in histograms.items():
        (figures[metric],) = percentiles_us(histogram, [99])
    return Row(
        layer=point.key,
        title=point.title,
        workload=workload.name,
        against=point.against,
        trials=len(trials),
        valid_trials=len(valid),
        figures=figures,
        intervals=intervals,
        device_side_estimate=None if valid else _mean(_device_side(trial, judged[trial.index]) for trial in trials),
        latency_curve=latency_curve(histograms.get("clat_p99_us", {})),
        sync_curve=latency_curve(histograms.get("sync_p99_us", {})),
        sync_mean_us=figures.get("sync_mean_us"),
        overlaps_fsync=valid[-1].overlaps_fsync if valid else None,
        cpu_us_per_io=_mean(trial.cpu_us_per_io for trial in valid),
        cache_hit_percent=_mean(trial.cache_hit_percent for trial in valid),
    )


def _device_side(trial: Evidence, judged: TrialResult) -> float | None:
    """The reads that were real, over the same time. With almost none, the device was idle and shows nothing."""
    codes = {check.code for check in judged.checks if check.invalidates}
    arrived = trial.arrived(written=False)
    if codes != {"reads-not-from-device"} or trial.workload.writes or not arrived or arrived[0] < 0.001:
        return None
    return arrived[0] * trial.figures[trial.workload.primary_metric]


def _relate_rows(result: Result, plan: Plan) -> None:
    workloads = {workload.name: workload for workload in plan.workloads}
    for row in result.rows:
        if reference := result.row(row.against, row.workload):
            row.ideal = _ideal(row, reference, workloads[row.workload], result, plan)
    set_against_references(result)


def set_against_references(result: Result) -> None:
    for row in result.rows:
        row.set_against(result.row(row.against, row.workload))
    for change in result.changes:
        own, base = (result.row(key, change.workload) for key in (change.layer, change.against))
        if change.primary and own and base and base.device_side_estimate and change.metric in own.figures:
            change.estimate_percent = 100 * (own.figures[change.metric] / base.device_side_estimate - 1)


def _ideal(row: Row, together: Row, workload: Workload, result: Result, plan: Plan) -> Ideal | None:
    point, metric = plan.point(row.layer), workload.primary_metric
    layer, members = plan.stack[point.layers[0]], plan.point(together.layer).layers
    directly_on_members = [lower.id for lower in plan.stack.devices_beneath(layer)] == members
    cost = layer.request_cost(workload, plan.stack)
    has_geometry = point.against_one or layer.kind == "linear_lv"
    if not (has_geometry and directly_on_members and cost and metric in row.figures and metric in together.figures):
        return None
    one = result.row(point.against_one or point.against, row.workload)
    value = together.figures[metric] / cost
    return Ideal(
        value=value,
        reached_percent=100 * row.figures[metric] / value,
        geometry_percent=100 * (1 / cost - 1),
        members=len(members),
        times_one_member=row.figures[metric] / one.figures[metric] if one and metric in one.figures else None,
    )


def _convergence(plan: Plan, index: int, values: list[float]) -> Convergence:
    step = plan.steps[index]
    point, workload = plan.point(step.point), plan.workload_of(step)
    return Convergence(
        layer=point.key,
        title=point.title,
        workload=workload.name,
        metric=workload.primary_metric,
        values=values,
        steady=is_steady(values),
    )
