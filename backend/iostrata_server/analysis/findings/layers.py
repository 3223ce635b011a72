"""The sentences at the top of a result, most important first. Each follows from a rule."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.analysis.checks.catalogue import FailedCheck
from iostrata_server.analysis.checks.starving import is_starved
from iostrata_server.analysis.findings.applied_settings import adjustment_findings
from iostrata_server.analysis.findings.causes import causes
from iostrata_server.analysis.findings.changes import change_figures, change_findings, losses_first, no_layer_costs
from iostrata_server.analysis.result import Result, Row, TrialResult
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, Standard
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.figures import Metric, lacks_submission
from iostrata_server.analysis.wording import METRIC_NAMES, amount, signed, span
from iostrata_spec.diagnosis.findings.members import SLOW_MEMBER
from iostrata_spec.findings import Finding
from iostrata_spec.planning.launch_warnings import small_region_warning
from iostrata_spec.planning.plan import Plan, PlannedVariant
from iostrata_spec.wording import counted, duration, some
from iostrata_spec.workloads.steady_state import MOST_PASSES

# The figure that is shown has allowed for these, so only the trial itself tells of them.
_CORRECTED = ("iops-understated",)
# These may say why a figure is what it is. They do not put it in doubt.
_EXPLAINING = ("core-saturated", "tcp-retransmits")


def layer_findings(
    result: Result,
    variant: PlannedVariant,
    evidence: Mapping[int, Evidence],
    settings: Mapping[str, Mapping[str, str]],
    slow: Sequence[Finding],
) -> list[Finding]:
    """`slow` are the findings about slow members, which come first."""
    primary = [change for change in result.changes if change.primary]
    counted_trials: dict[tuple[str, str], list[Evidence]] = defaultdict(list)
    for trial in result.trials:
        # The counters cannot give a cause for one of several workloads.
        if trial.valid and not trial.control and variant.runs_alone(trial.workload):
            counted_trials[trial.layer, trial.workload].append(evidence[trial.step])
    held_back = {finding.workload for finding in slow if finding.code == SLOW_MEMBER}
    explained = {
        (row.layer, row.workload): list(causes(row, trials, settings, row.workload in held_back))
        for row in result.rows
        if (trials := counted_trials[row.layer, row.workload])
    }
    findings = [*slow, *check_findings(result, invalidating=True)]
    if primary and all(variant.point(change.layer).warm for change in primary):  # memory's figure must not lead
        findings += (own for own in plain_figures(result) if not variant.point(own.layer).warm)
    if not primary and not variant.plan.sync:
        findings += plain_figures(result)
    if not (variant.plan.sync or variant.plan.has_scenarios):
        findings += no_layer_costs(primary, result)
    told = change_findings(sorted(primary, key=losses_first), result)
    for finding in (own for own in told if not own.is_minor):
        findings += [finding, *explained.pop((finding.layer or "", finding.workload or ""), [])]
    findings += [*_drifts(result), *(finding for causes in explained.values() for finding in causes)]
    findings += (own for own in told if own.is_minor)
    findings += adjustment_findings(variant, settings)
    return [
        *findings,
        *steady_state_findings(result),
        *check_findings(result, invalidating=False),
        *unchecked_findings(result),
    ]


def check_findings(result: Result, invalidating: bool) -> Iterator[Finding]:
    """One for each check and workload, however many trials failed it."""
    failures: dict[tuple[str, str], list[tuple[TrialResult, FailedCheck]]] = {}
    for trial in result.trials:
        for check in () if is_starved(trial.layer, trial.checks) else trial.checks:  # its remedy's finding says so
            if check.invalidates == invalidating and check.code not in (SLOW_MEMBER, *_CORRECTED):
                failures.setdefault((check.code, trial.workload), []).append((trial, check))
    row_titles = {row.layer: row.title for row in result.rows}
    valid = Counter((trial.layer, trial.workload) for trial in result.trials if trial.valid and not trial.control)
    for (code, workload), failed in failures.items():
        trial, check = failed[0]
        names = Counter(failing.layer for failing, _ in failed)
        # What enough other trials outweigh cannot overturn the answer.
        if invalidating:
            is_minor = all(valid[name, workload] >= max(FEWEST_TRIALS, count) for name, count in names.items())
        else:
            is_minor = code in _EXPLAINING or all(2 * count < valid[name, workload] for name, count in names.items())
        titles = some([row_titles.get(name, name) for name in names], "; ")
        where = f"{counted(len(failed), 'trial')} of {workload} ({titles})"
        yield Finding(
            code=code,
            tone="invalid" if invalidating else "warning",
            text=f"{check.title} in {where}. {check.evidence}{' Not counted.' if invalidating else ''}",
            workload=workload,
            layer=trial.layer,
            step=trial.step,
            figures={"trials": len(failed)},
            is_minor=is_minor,
        )


def added_rounds_findings(standard: Standard) -> Iterator[Finding]:
    if looks := standard.added_looks:
        confidence = 100 * (1 - standard.alpha)
        text = f"Rounds were added {'once' if looks == 1 else f'{looks} times'} after the results had been seen, "
        text += f"so each verdict needs {confidence:.6g}% confidence. The intervals shown are still 95%."
        figures = {"additions": looks, "confidence_percent": confidence}
        yield Finding(code="added-rounds", text=text, figures=figures)


def _drifts(result: Result) -> Iterator[Finding]:
    for drift in result.drifts:
        if drift.moved and drift.interval_percent and (row := result.row(drift.layer, drift.workload)):
            yield Finding(
                code="drift",
                tone="warning",
                text=f"{row.title} itself moved by {signed(drift.change_percent)} ({span(drift.interval_percent)}) "
                f"on {drift.workload} within a round. Changes no larger than that are inconclusive.",
                workload=drift.workload,
                layer=drift.layer,
                figures=change_figures(drift.change_percent, drift.interval_percent),
            )


def plain_figures(result: Result) -> Iterator[Finding]:
    """What a paced workload got is not the most that a layer gives."""
    workloads = {workload.name: workload for workload in result.workloads}
    for row in result.rows:
        workload = workloads[row.workload]
        metric = workload.rate_metric or workload.primary_metric
        if metric not in row.figures:
            continue
        latencies = _latencies_to_tell(row)
        text = f"{row.title} gives {amount(metric, row.figures[metric])} on {row.workload}"
        text += ", which sets its own pace" * (workload.rate_metric is not None)
        told = " and ".join(f"a {METRIC_NAMES[name]} of {duration(row.figures[name])}" for name in latencies)
        if metric in latencies:  # fio's latency logs have no rate
            text = f"{row.title} has {told} on {row.workload}"
        elif told:
            text += f", at {told}"
        figures: dict[str, float] = {name: row.figures[name] for name in (metric, *latencies)}
        yield Finding(code="figure", text=f"{text}.", workload=row.workload, layer=row.layer, figures=figures)


def _latencies_to_tell(row: Row) -> list[Metric]:
    """A write that is followed by a sync is done only when the sync is."""
    wanted: list[Metric] = ["lat_mean_us"]
    if row.overlaps_fsync is False:  # fio could not time the syncs
        wanted = []
    elif row.limiting_mean == "sync_mean_us":
        wanted = ["sync_mean_us", "sync_p99_us"]
    elif "sync_mean_us" in row.figures:
        wanted = ["lat_mean_us", "sync_mean_us"]
    elif "read_lat_mean_us" in row.figures:
        wanted = ["read_lat_mean_us", "write_lat_mean_us"]
    return [metric for metric in wanted if metric in row.figures]


def steady_state_findings(result: Result) -> Iterator[Finding]:
    for curve in result.convergence:
        if not curve.steady and len(curve.values) >= MOST_PASSES:
            text = f"{curve.title} did not reach steady state on {curve.workload} in {MOST_PASSES} passes."
            yield Finding(code="not-steady", tone="warning", text=text, workload=curve.workload, layer=curve.layer)


def small_region_findings(plan: Plan) -> Iterator[Finding]:
    warnings = (small_region_warning(variant) for variant in plan.planned_variants)
    for text in list(filter(None, warnings))[:1]:
        yield Finding(code="small-region", tone="warning", text=f"{text} A larger one may give other figures.")


def completion_only_findings(result: Result) -> Iterator[Finding]:
    if rows := [row for row in result.rows if lacks_submission(row.figures)]:
        names = list(dict.fromkeys(row.workload for row in rows))
        text = f"On {some(names, '; ')}, a row with no p99 latency has percentiles of completion alone. They leave out "
        text += "submission, so the whole wait may be far longer. To measure it, "
        text += "run again on an up-to-date worker." if rows[0].key.layers else "give fio lat_percentiles=1."
        yield Finding(code="completion-only", tone="warning", text=text)


def unchecked_findings(result: Result) -> Iterator[Finding]:
    if unchecked := [trial for trial in result.trials if trial.valid and not trial.cross_checked]:
        yield Finding(
            code="not-cross-checked",
            tone="warning",
            text=f"For {counted(len(unchecked), 'trial')} it is unknown whether the I/O reached a device: "
            "the bottom of the stack has no kernel counters, as on tmpfs, NFS or ZFS, or its iostats is 0.",
            workload=unchecked[0].workload,
            layer=unchecked[0].layer,
            step=unchecked[0].step,
        )
