"""The sentences at the top of a result, most important first. Each follows from a rule."""

from collections.abc import Iterator, Mapping

from iostrata_server.analysis.applied_settings import adjustment_findings
from iostrata_server.analysis.causes import causes
from iostrata_server.analysis.checks import FailedCheck
from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.result import Change, Finding, Result, Row, TrialResult
from iostrata_server.analysis.wording import METRIC_NAMES, amount, counted, duration, percent, signed, some, span
from iostrata_spec.plan import Plan
from iostrata_spec.steady_state import MOST_PASSES


def find(
    result: Result, plan: Plan, evidence: Mapping[int, Evidence], settings: Mapping[str, Mapping[str, str]]
) -> list[Finding]:
    primary = [change for change in result.changes if change.primary]
    confirmed = sorted((each for each in primary if each.confirmed), key=lambda each: each.change_percent or 0)
    explained = {
        (row.layer, row.workload): list(causes(row, trial, result, plan, settings))
        for row in result.rows
        if (trial := evidence.get(_shown_trial(row, result) or -1))
    }
    findings = [*check_findings(result, invalidating=True)]
    for change in confirmed:
        findings += [*change_findings(change, result), *explained.pop((change.layer, change.workload), [])]
    findings += [*_drifts(result), *(finding for each in explained.values() for finding in each)]
    others = sorted((each for each in primary if not each.confirmed), key=lambda each: each.verdict == "no-difference")
    findings += [finding for change in others for finding in change_findings(change, result)]
    if not primary and not plan.sync:
        findings += plain_figures(result)
    findings += adjustment_findings(plan, settings)
    return [*findings, *_steady_state(result), *check_findings(result, invalidating=False), *_unchecked(result)]


def _shown_trial(row: Row, result: Result) -> int | None:
    """The row's last valid trial."""
    own = (each for each in reversed(result.trials) if (each.layer, each.workload) == (row.layer, row.workload))
    return next((each.step for each in own if each.valid and not each.control), None)


def check_findings(result: Result, invalidating: bool) -> Iterator[Finding]:
    """One for each check and workload, however many trials failed it."""
    failures: dict[tuple[str, str], list[tuple[TrialResult, FailedCheck]]] = {}
    for trial in result.trials:
        for check in trial.checks:
            if check.invalidates == invalidating:
                failures.setdefault((check.code, trial.workload), []).append((trial, check))
    for (code, workload), failed in failures.items():
        trial, check = failed[0]
        rows = {each.layer: result.row(each.layer, workload) for each, _ in failed}
        titles = some([row.title if row else key for key, row in rows.items()], "; ")
        where = f"{counted(len(failed), 'trial')} of {workload} ({titles})"
        yield Finding(
            code=code,
            tone="invalid" if invalidating else "warning",
            text=f"{check.title} in {where}. {check.evidence}{' Not counted.' if invalidating else ''}",
            workload=workload,
            layer=trial.layer,
            step=trial.step,
        )


def change_findings(change: Change, result: Result, repeat: str = "round") -> Iterator[Finding]:
    row, base = result.row(change.layer, change.workload), result.row(change.against, change.workload)
    if row is None or base is None or change.verdict == "not-comparable":
        return
    what = f"{METRIC_NAMES[change.metric]} on {change.workload}"
    value, interval = change.change_percent, change.interval_percent
    finding = Finding(code=change.verdict, tone="neutral", text="", workload=change.workload, layer=change.layer)
    if value is None:
        if base.valid_trials or not row.valid_trials:
            return
        finding.code, finding.tone = "reference-invalid", "warning"
        finding.text = f"What {row.title} costs in {what} is not known: its reference, {base.title}, is invalid."
        if base.device_side_estimate and change.estimate_percent is not None:
            estimate = amount(change.metric, base.device_side_estimate)
            finding.text += f" Estimate from the device's counters: {estimate}, "
            finding.text += f"which would make it {signed(change.estimate_percent)}."
    elif interval is None:
        trials = counted(change.trials, repeat)
        finding.text = (
            f"{row.title} shows {signed(value)} {what} against {base.title}. With {trials}, that may be noise."
        )
    elif change.confirmed:
        finding.tone = "worse" if value < 0 else "better"
        verb = f"costs {percent(-value)}% of" if value < 0 else f"gives {percent(value)}% more"
        added = row.added_latency_us or 0
        latency = f" and adds {duration(added)}" if added > 0 > value else ""
        finding.text = f"{row.title} {verb} {what} ({span(interval)}){latency}, against {base.title}."
    elif change.verdict == "no-difference":
        bound = percent(max(map(abs, interval)))
        finding.text = f"No difference found for {row.title} in {what}, within ±{bound}% of {base.title}."
    else:
        finding.code = "inconclusive"
        why = (
            "a drift of the bottom layer could account for it"
            if change.verdict == "inconclusive"
            else "among this many comparisons it may be chance"
        )
        finding.text = f"{row.title} shows {signed(value)} {what} against {base.title}, but {why}."
    yield finding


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
            )


def plain_figures(result: Result) -> Iterator[Finding]:
    metrics = {workload.name: workload.primary_metric for workload in result.workloads}
    for row in result.rows:
        if (value := row.figures.get(metrics[row.workload])) is not None:
            latency = (
                f", at a mean latency of {duration(row.figures['lat_mean_us'])}" if "lat_mean_us" in row.figures else ""
            )
            text = f"{row.title} gives {amount(metrics[row.workload], value)} on {row.workload}{latency}."
            yield Finding(code="figure", tone="neutral", text=text, workload=row.workload, layer=row.layer)


def _steady_state(result: Result) -> Iterator[Finding]:
    for each in result.convergence:
        if not each.steady and len(each.values) >= MOST_PASSES:
            text = f"{each.title} did not reach steady state on {each.workload} in {MOST_PASSES} passes."
            yield Finding(code="not-steady", tone="warning", text=text, workload=each.workload, layer=each.layer)


def _unchecked(result: Result) -> Iterator[Finding]:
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
