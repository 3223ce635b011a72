"""What a search found, what that costs, and what limits the stack now."""

from collections.abc import Iterator, Sequence
from math import expm1

from iostrata_server.analysis.findings.changes import change_figures
from iostrata_server.analysis.findings.layers import check_findings
from iostrata_server.analysis.objectives.verdicts import outcome_of
from iostrata_server.analysis.result import ObjectiveAtRow, Result, TuningResult
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER
from iostrata_server.analysis.tuning.attempts import Attempted, history_of
from iostrata_server.analysis.tuning.limit import limit_finding
from iostrata_server.analysis.wording import METRIC_NAMES, amount, between, more_or_less, signed, within
from iostrata_spec.findings import Finding
from iostrata_spec.layers.network import MTU
from iostrata_spec.planning.run_definition import Tuning
from iostrata_spec.units import KIB
from iostrata_spec.wording import counted, some
from iostrata_spec.workloads.metrics import with_submission
from iostrata_spec.workloads.objectives import Objective

BARE, BEFORE, AFTER = "bare", "before", "after"
_LOOPBACK_MTU = 65536


def tuning_findings(
    result: Result,
    tuning: TuningResult,
    attempts: Sequence[Attempted],
    definition: Tuning,
    objectives: Sequence[tuple[Objective, ObjectiveAtRow]],
) -> Iterator[Finding]:
    is_confirmed = tuning.status == "confirmed"
    now = result.row(AFTER if is_confirmed else BEFORE, tuning.workload)
    steps = {trial.step for trial in result.trials if now and trial.layer == now.layer and trial.valid}
    current = [attempt for attempt in attempts if (own := attempt.of(tuning.workload)) and own.step in steps]
    quoted = result.model_copy(update={"trials": [trial for trial in result.trials if trial.layer in (BEFORE, AFTER)]})
    yield from check_findings(quoted, invalidating=True)
    yield from _answer(result, tuning)
    for setting in tuning.settings:
        if setting.gives_up:
            text = f"{setting.title} {setting.after_label} trades safety for speed: {setting.gives_up}."
            yield Finding(code="trade", tone="worse", text=text)
    if definition.rebuilt and tuning.status != "searching":
        text = f"This was measured on a stack that was rebuilt on spare disks, and not on yours. {definition.rebuilt}"
        yield Finding(code="rebuilt", text=text)
    if is_confirmed:
        yield from _other_workloads(result, tuning)
    if now and current and tuning.status not in ("searching", "unconfirmed"):
        yield from (_objective(objective, judged, is_confirmed) for objective, judged in objectives)
        yield limit_finding(result.row(BARE, tuning.workload), now, tuning, current, attempts)
        yield from _network(current[-1])
    if attempts and (drift := history_of(tuning, len(attempts[0].picks)).drift):
        moved = 100 * expm1(drift if tuning.metric in HIGHER_IS_BETTER else -drift)
        text = (
            f"The stack as it is moved by {signed(moved)} during the search. Fresh trials are made in pairs for that."
        )
        yield Finding(code="drift", tone="warning", text=text, figures={"change_percent": moved})
    yield from check_findings(quoted, invalidating=False)


def _answer(result: Result, tuning: TuningResult) -> Iterator[Finding]:
    metric, what = tuning.metric, f"{METRIC_NAMES[tuning.metric]} on {tuning.workload}"
    before, after = (
        row.figures.get(metric) if (row := result.row(name, tuning.workload)) else None for name in (BEFORE, AFTER)
    )
    change = next((own for own in result.changes if own.primary and own.workload == tuning.workload), None)
    choices = len({tuple(step.picks) for step in tuning.steps if any(step.picks) and step.figure})
    settings = some([f"{own.title} {own.after_label}" for own in tuning.settings], "; ", 5)
    finding = Finding(code=tuning.status, text="", workload=tuning.workload)
    fresh = ""
    if change and change.change_percent is not None and change.interval_percent:
        fresh = f"{signed(change.change_percent)} ({between(change.interval_percent)}) in {change.trials} fresh pairs"
        finding.figures = change_figures(change.change_percent, change.interval_percent)
    if tuning.status == "confirmed" and before and after:
        span = f"from {amount(metric, before).removesuffix(' IOPS')} to {amount(metric, after).removesuffix(' IOPS')}"
        verb = "raises" if metric in HIGHER_IS_BETTER else "lowers"
        finding.code, finding.tone = "tuned", "better"
        finding.text = f"Changing {counted(len(tuning.settings), 'setting')} {verb} {what} {span}, which is {fresh}."
    elif tuning.status in ("searching", "unconfirmed"):
        state = "The search goes on" if tuning.status == "searching" else "The search was cut short"
        best = f"The best so far is {settings}. Fresh trials have not confirmed it, so no gain is quoted."
        finding.text = f"{state}. {best if settings else 'No change has stood out.'}"
    elif before is None:
        finding.text = f"Cannot tune: the stack as it is has no valid figure for {what}."
    elif tuning.status == "cannot-tell" and not any(any(step.picks) for step in tuning.steps):
        finding.text = f"Cannot tell whether anything helps {what}: the search ended before it could try "
        finding.text += "another setting and confirm it. Tune again, and give it more time."
    elif tuning.status == "cannot-tell" and not choices:
        finding.text = f"Cannot tell whether anything helps {what}: no trial of another setting was valid."
    elif tuning.status == "cannot-tell":
        shows = f"shows {fresh}, which is too little evidence" if fresh else "has too few valid fresh trials"
        finding.text = f"Cannot tell whether anything helps {what}. The best of {counted(choices, 'choice')} {shows}."
    elif not choices:
        finding.text = f"Nothing helped {what}: at {amount(metric, before)}, the stack is as good as its bare devices."
    else:
        outcome = f"The best showed {fresh}." if fresh else "None stood out from the noise."
        finding.text = f"Nothing helped {what}, of {counted(choices, 'choice')} of settings. {outcome}"
    yield finding


def _other_workloads(result: Result, tuning: TuningResult) -> Iterator[Finding]:
    for change in result.changes:
        if not change.primary or change.workload == tuning.workload or change.change_percent is None:
            continue
        value, what = change.change_percent, f"{METRIC_NAMES[change.metric]} on {change.workload}"
        finding = Finding(code="side-effect", text="", workload=change.workload, layer=AFTER)
        finding.figures = change_figures(value, change.interval_percent)
        if change.verdict in ("better", "worse"):
            finding.tone = "better" if change.verdict == "better" else "worse"
            gives = "It also gives" if change.verdict == "better" else "The cost is"
            finding.text = f"{gives} {more_or_less(change.metric, value)} on {change.workload}."
        elif change.verdict == "no-difference" and change.interval_percent:
            finding.text = f"It changes {what} by no more than {within(change.interval_percent)}."
        else:
            finding.text = f"Cannot tell what it does to {what}, which showed {signed(value)}."
        yield finding


def _objective(objective: Objective, judged: ObjectiveAtRow, is_tuned: bool) -> Finding:
    bound = f"{'at most' if objective.at_most else 'at least'} {amount(objective.metric, objective.limit)}"
    name, state = METRIC_NAMES[with_submission(objective.metric)], "After tuning" if is_tuned else "As it is"
    text = f"{state}, the objective for {name} of {bound} is {judged.verdict}{outcome_of(objective.metric, judged)}."
    tone = {"met": "better", "missed": "worse", "undecided": "neutral"}[judged.verdict]
    return Finding.model_validate({"code": f"objective-{judged.verdict}", "tone": tone, "text": text})


def _network(attempt: Attempted) -> Iterator[Finding]:
    """iostrata leaves the network as it is."""
    mtus = {int(own[MTU]) for own in attempt.counters.settings.values() if own.get(MTU, "").isdigit()} - {_LOOPBACK_MTU}
    if len(mtus) > 1:
        text = (
            f"The ends of the link have MTUs of {min(mtus)} and {max(mtus)}, so TCP uses the smaller. Make them equal."
        )
        yield Finding(code="mtu", tone="warning", text=text)
    elif mtus and max(mtus) <= 1500 and attempt.trial.workload.mean_block_bytes >= 64 * KIB:
        text = f"The link's MTU is {max(mtus)}. Jumbo frames, set on both hosts and every switch between them, would "
        text += "carry these large requests in a sixth of the packets. That was not measured."
        yield Finding(code="mtu", text=text)
