"""What limits the stack at the end of a search."""

from collections.abc import Sequence
from statistics import median

from iostrata_server.analysis.result import Row, TuningResult
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER
from iostrata_server.analysis.tuning.attempts import Attempted, history_of
from iostrata_server.analysis.tuning.hints import BUSY_CORE_PERCENT, FullQueue
from iostrata_server.analysis.tuning.history import BEYOND_THE_BARE, WORTH_CONFIRMING, score_of
from iostrata_server.analysis.tuning.objectives import is_short_of_its_rate
from iostrata_server.analysis.wording import amount
from iostrata_spec.findings import Finding

_AS_GOOD_AS_BARE = 0.9


def limit_finding(
    bare: Row | None, now: Row, tuning: TuningResult, current: Sequence[Attempted], attempts: Sequence[Attempted]
) -> Finding:
    """`now` is the stack as the search leaves it, and `current` are those of the `attempts` that measured it."""
    metric, name = tuning.metric, tuning.workload
    workloads = current[0].trial.variant.workloads
    workload = next((own for own in workloads if own.name == name), workloads[0])
    trials = [trial for attempt in current for trial in attempt.results if trial.workload == name]
    if workload.is_paced and metric in HIGHER_IS_BETTER and not is_short_of_its_rate(trials):
        text = f"{name} sets its own pace, which no setting can raise. Tune for its latency instead."
    elif bare and bare.figures.get(metric) and now.figures.get(metric):
        share = (now.figures[metric] / bare.figures[metric]) ** (1 if metric in HIGHER_IS_BETTER else -1)
        bare_figure = amount(metric, bare.figures[metric])
        if not _AS_GOOD_AS_BARE <= share < BEYOND_THE_BARE:
            text = f"{_limit(now, tuning, current, attempts)} Untuned, the bare devices give {bare_figure}."
        elif tuning.status == "confirmed":
            text = f"After tuning, the stack is about level with its untuned bare devices, which give {bare_figure}."
        else:
            text = f"The layers leave little to win: with none of them, the same workload gets {bare_figure}."
    else:
        text = _limit(now, tuning, current, attempts)
    return Finding(code="limit", text=text, workload=name, step=current[-1].trial.index)


def _limit(now: Row, tuning: TuningResult, current: Sequence[Attempted], attempts: Sequence[Attempted]) -> str:
    named = [attempt.counters.causes[0] for attempt in current if attempt.counters.causes]
    if 2 * len(named) > len(current):
        return f"This may be the limit now. {named[-1].text}"
    full = [attempt.counters.full_queues[0] for attempt in current if attempt.counters.full_queues]
    ruled_out = "no iSCSI queue was full, and " if current[0].counters.tightest_queues and not full else ""
    if 2 * len(full) > len(current):
        gains = _gains_with_it_lifted(full[-1], current[-1], now, tuning, attempts)
        if not gains:
            return f"A queue is full and may be the limit, but no trial lifted it. {full[-1]}"
        if median(gains) > max(WORTH_CONFIRMING, 2 * history_of(tuning, len(current[0].picks)).noise):
            return f"A queue is the limit now. {full[-1]}"
        ruled_out = "an iSCSI queue was full but deeper queues gained nothing, and "
    if (busy := median(attempt.trial.busiest_core_percent or 0 for attempt in current)) >= BUSY_CORE_PERCENT:
        return f"The CPU of {current[0].trial.step.host} may be the limit: a core was {busy:.0f}% busy."
    return f"Cannot name what limits it now: {ruled_out}no core of fio's host was saturated."


def _gains_with_it_lifted(
    queue: FullQueue, current: Attempted, now: Row, tuning: TuningResult, attempts: Sequence[Attempted]
) -> list[float]:
    """As logarithms, of each trial with room for more requests. It must have kept the current settings otherwise."""
    knobs, higher_is_better = current.trial.variant.plan.knobs, tuning.metric in HIGHER_IS_BETTER
    kept = {index: pick for index, pick in enumerate(current.picks) if pick and knobs[index].signal != "full-queue"}
    lifted = {
        attempt.trial.index
        for attempt in attempts
        if attempt.purpose != "bare" and all(attempt.picks[index] == pick for index, pick in kept.items())
        if (tightest := attempt.counters.tightest_queues.get(queue.layer)) and tightest.requests > queue.limit.requests
    }
    figures = [step.figure for step in tuning.steps if step.step in lifted and step.figure]
    level = now.figures.get(tuning.metric)
    return [score_of(figure, higher_is_better) - score_of(level, higher_is_better) for figure in figures if level]
