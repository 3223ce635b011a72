"""The sentences at the top of a result, most important first. Each follows from a rule."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from iostrata_server.analysis.checks.catalogue import FailedCheck
from iostrata_server.analysis.checks.starving import is_starved
from iostrata_server.analysis.findings.applied_settings import adjustment_findings
from iostrata_server.analysis.findings.causes import causes
from iostrata_server.analysis.findings.slow_members import SLOW_MEMBER
from iostrata_server.analysis.result import Change, Finding, Result, Row, TrialResult
from iostrata_server.analysis.statistics.estimates import Standard
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.analysis.wording import METRIC_NAMES, amount, between, percent, signed, span, would_settle
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.wording import counted, duration, some
from iostrata_spec.workloads.steady_state import MOST_PASSES


def layer_findings(
    result: Result,
    variant: PlannedVariant,
    evidence: Mapping[int, Evidence],
    settings: Mapping[str, Mapping[str, str]],
    slow: Sequence[Finding],
) -> list[Finding]:
    """`slow` are the findings about slow members, which come first."""
    primary = [change for change in result.changes if change.primary]
    confirmed = sorted(
        (change for change in primary if change.confirmed), key=lambda change: change.change_percent or 0
    )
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
    for change in confirmed:
        findings += [*change_findings(change, result), *explained.pop((change.layer, change.workload), [])]
    findings += [*_drifts(result), *(finding for causes in explained.values() for finding in causes)]
    others = sorted(
        (change for change in primary if not change.confirmed), key=lambda change: change.verdict == "no-difference"
    )
    findings += [finding for change in others for finding in change_findings(change, result)]
    if not primary and not variant.plan.sync:
        findings += plain_figures(result, [workload.name for workload in variant.workloads if workload.is_paced])
    findings += adjustment_findings(variant, settings)
    return [*findings, *_steady_state(result), *check_findings(result, invalidating=False), *unchecked_findings(result)]


def check_findings(result: Result, invalidating: bool) -> Iterator[Finding]:
    """One for each check and workload, however many trials failed it."""
    failures: dict[tuple[str, str], list[tuple[TrialResult, FailedCheck]]] = {}
    for trial in result.trials:
        for check in () if is_starved(trial.layer, trial.checks) else trial.checks:  # its remedy's finding says so
            if check.invalidates == invalidating and check.code != SLOW_MEMBER:
                failures.setdefault((check.code, trial.workload), []).append((trial, check))
    row_titles = {row.layer: row.title for row in result.rows}
    for (code, workload), failed in failures.items():
        trial, check = failed[0]
        names = dict.fromkeys(failing.layer for failing, _ in failed)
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
        )


def change_figures(value: float | None, interval: tuple[float, float] | None, **more: float | None) -> dict[str, float]:
    low, high = interval or (None, None)
    figures = {"change_percent": value, "low_percent": low, "high_percent": high, **more}
    return {name: figure for name, figure in figures.items() if figure is not None}


def change_findings(change: Change, result: Result, repeat: str = "round") -> Iterator[Finding]:
    row, base = result.row(change.layer, change.workload), result.row(change.against, change.workload)
    if row is None or base is None or change.verdict == "not-comparable":
        return
    what = f"{METRIC_NAMES[change.metric]} on {change.workload}"
    value, interval = change.change_percent, change.interval_percent
    finding = Finding(code=change.verdict, tone="neutral", text="", workload=change.workload, layer=change.layer)
    finding.figures = change_figures(value, interval, trials_needed=change.trials_needed)
    if value is None:
        if not base.valid_trials and row.valid_trials:
            yield _reference_invalid(change, row, base, what)
        return
    shows = f"{row.title} shows {signed(value)} {what} against {base.title}"
    if interval is None:
        finding.text = f"{shows}. With {counted(change.trials, repeat)}, that may be noise."
    elif change.confirmed:
        finding.tone = "worse" if value < 0 else "better"
        verb = f"costs {percent(-value)}% of" if value < 0 else f"gives {percent(value)}% more"
        finding.text = f"{row.title} {verb} {what} ({span(interval)})"
        if value < 0 and (row.added_sync_us or 0) > max(0, row.added_latency_us or 0):
            finding.figures["added_sync_us"] = added = row.added_sync_us or 0
            finding.text += f" and adds {duration(added)} to each sync"
        elif value < 0 < (added := row.added_latency_us or 0):
            finding.figures["added_latency_us"] = added
            finding.text += f" and adds {duration(added)}" + " to each request" * ("sync_mean_us" in row.figures)
        finding.text += f", against {base.title}."
    elif change.verdict == "no-difference":
        bound = percent(max(map(abs, interval)))
        finding.text = f"No difference found for {row.title} in {what}, within ±{bound}% of {base.title}."
    elif change.verdict == "inconclusive":
        finding.text = f"{shows}, but a drift of the bottom layer could account for it."
    else:
        finding.text = f"{shows} ({between(interval)}), {too_little_evidence(change, repeat)}"
    yield finding


def too_little_evidence(change: Change, repeat: str) -> str:
    """The end of a sentence that has given the change and its interval."""
    among = " among this many comparisons" if change.would_stand_alone else ""
    return f"which is too little evidence to tell{among}. {would_settle(change.trials_needed, repeat)}"


def _reference_invalid(change: Change, row: Row, base: Row, what: str) -> Finding:
    text = f"What {row.title} costs in {what} is not known: its reference, {base.title}, is invalid."
    finding = Finding(code="reference-invalid", tone="warning", text=text, workload=row.workload, layer=row.layer)
    if base.device_side_estimate and change.estimate_percent is not None:
        finding.figures = {"estimate": base.device_side_estimate, "estimate_percent": change.estimate_percent}
        finding.text += f" Estimate from the device's counters: {amount(change.metric, base.device_side_estimate)}, "
        finding.text += f"which would make it {signed(change.estimate_percent)}."
    return finding


def added_rounds_findings(standard: Standard) -> Iterator[Finding]:
    if looks := standard.added_looks:
        confidence = 100 * (1 - standard.alpha)
        text = f"Rounds were added {'once' if looks == 1 else f'{looks} times'} after the results had been seen, "
        text += f"so each verdict needs {confidence:.6g}% confidence. The intervals shown are still 95%."
        figures = {"additions": looks, "confidence_percent": confidence}
        yield Finding(code="added-rounds", tone="neutral", text=text, figures=figures)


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


def plain_figures(result: Result, paced: Container[str] = ()) -> Iterator[Finding]:
    """What the `paced` workloads got is not the most that a layer gives."""
    metrics = {workload.name: workload.primary_metric for workload in result.workloads}
    for row in result.rows:
        metric = metrics[row.workload]
        if metric not in row.figures:
            continue
        latencies = _latencies_to_tell(row)
        text = f"{row.title} gives {amount(metric, row.figures[metric])} on {row.workload}"
        text += ", which sets its own pace" * (row.workload in paced)
        if latencies:
            text += ", at " + " and ".join(
                f"a {METRIC_NAMES[name]} of {duration(row.figures[name])}" for name in latencies
            )
        figures: dict[str, float] = {name: row.figures[name] for name in (metric, *latencies)}
        yield Finding(
            code="figure", tone="neutral", text=f"{text}.", workload=row.workload, layer=row.layer, figures=figures
        )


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


def _steady_state(result: Result) -> Iterator[Finding]:
    for curve in result.convergence:
        if not curve.steady and len(curve.values) >= MOST_PASSES:
            text = f"{curve.title} did not reach steady state on {curve.workload} in {MOST_PASSES} passes."
            yield Finding(code="not-steady", tone="warning", text=text, workload=curve.workload, layer=curve.layer)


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
