"""One objective against the valid trials of one row."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import cast

import scipy

from iostrata_server.analysis.checks.rates import shortfalls
from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.result import ObjectiveAtRow, Row
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, ObjectiveVerdict
from iostrata_server.analysis.trials.figures import (
    TOP_BUCKET_US,
    Metric,
    as_measured,
    of_direction,
    percentiles_us,
    with_sync,
)
from iostrata_server.analysis.wording import METRIC_NAMES, amount, percent, spelled
from iostrata_spec.tails import FEWEST_FOR_P99
from iostrata_spec.wording import duration
from iostrata_spec.workloads.metrics import completion_of, with_submission
from iostrata_spec.workloads.objectives import Objective
from iostrata_spec.workloads.rates import set_rates
from iostrata_spec.workloads.workload import Workload

WORST_FIRST: tuple[ObjectiveVerdict, ...] = ("missed", "undecided", "met")

_TAIL = 0.01
# fio gives the middle of a bucket, which is a 64th of its value wide.
_HALF_BUCKET = 1 / 128
_STRADDLES = "its confidence interval includes the limit"
_TOO_FEW_TRIALS = f"an interval needs {spelled(FEWEST_TRIALS)} valid trials"


def judge(objective: Objective, workload: Workload, row: Row, valid: Sequence[Measurement]) -> ObjectiveAtRow:
    """A limit on latency is held against the whole wait: with submission, and the longer of a write and its sync."""
    metric = as_measured(with_submission(objective.metric), workload)
    waits = with_sync(metric) if workload.calls_fsync else (metric,)
    judged = [_judge_wait(objective, wait, workload, row, valid) for wait in waits]
    # The longer wait is over a limit as soon as either is, and under it only if both are.
    deciding_first = WORST_FIRST if objective.at_most else WORST_FIRST[::-1]
    return min(judged, key=lambda wait: (deciding_first.index(wait.verdict), -(wait.value or 0)))


def wants_more_trials(judged: ObjectiveAtRow) -> bool:
    """It is undecided for a reason that more of the same trials can remove."""
    return judged.too_few_requests or judged.reason in (_STRADDLES, _TOO_FEW_TRIALS)


def outcome_of(limited: Metric, judged: ObjectiveAtRow) -> str:
    """What follows its verdict in a sentence, such as ", with a p99 sync time of 4 ms"."""
    if judged.reason:
        return f", since {judged.reason}"
    if not (judged.value and judged.metric):
        return ""
    syncs_decided = judged.metric.startswith("sync") and not limited.startswith("sync")
    return f", with {f'a {METRIC_NAMES[judged.metric]} of ' if syncs_decided else ''}{amount(limited, judged.value)}"


def _judge_wait(
    objective: Objective, metric: Metric, workload: Workload, row: Row, valid: Sequence[Measurement]
) -> ObjectiveAtRow:
    completion = completion_of(metric)
    if completion != metric and _pooled(valid, completion) and not all(trial.histograms.get(metric) for trial in valid):
        return _by_completion(objective, _judge_metric(objective, completion, workload, row, valid), valid)
    return _judge_metric(objective, metric, workload, row, valid)


def _by_completion(objective: Objective, judged: ObjectiveAtRow, valid: Sequence[Measurement]) -> ObjectiveAtRow:
    """With percentiles of completion alone, the whole wait is known only to lie between two bounds."""
    if not (judged.metric and judged.value and judged.interval) or judged.reason not in (None, _STRADDLES):
        return judged.model_copy(update={"value": None, "interval": None})
    completion_us, metric = judged.value, judged.metric
    most_us = max(_longest_p99_us(trial, metric) for trial in valid)
    judged.interval = (judged.interval[0], max(judged.interval[1], most_us))
    judged.value, judged.verdict = None, "undecided"
    _by_interval(objective, judged, judged.interval)
    judged.reason = f"its p99 is at least {duration(completion_us)} and at most {duration(judged.interval[1])}: "
    judged.reason += "fio kept percentiles of completion alone, without submission"
    return judged


def _longest_p99_us(trial: Measurement, completion: Metric) -> float:
    """Half of the slowest 1% may be slow to complete. By Markov's inequality, no more than the other half can have
    taken 200 times the mean to submit."""
    histogram = trial.histograms.get(completion)
    mean_us = trial.figures.get(cast(Metric, completion.replace("clat_p99", "lat_mean")))
    if not histogram or not mean_us:
        return TOP_BUCKET_US
    least_completion_us = fmean(list(histogram), list(histogram.values())) / 1000 * (1 - _HALF_BUCKET)
    (slow_us,) = percentiles_us(histogram, [100 - 100 * _TAIL / 2])
    return slow_us * (1 + _HALF_BUCKET) + max(0, mean_us - least_completion_us) / (_TAIL / 2)


def _judge_metric(
    objective: Objective, metric: Metric, workload: Workload, row: Row, valid: Sequence[Measurement]
) -> ObjectiveAtRow:
    judged = ObjectiveAtRow(
        layer=row.layer,
        title=row.title,
        metric=metric,
        value=row.figures.get(metric),
        interval=row.intervals.get(metric),
        verdict="undecided",
    )
    histogram = _pooled(valid, metric)
    if not valid:
        judged.reason = "it has no valid trial"
        return judged
    is_untimed = metric.startswith("sync") and row.overlaps_fsync is False
    if metric.endswith("p99_us") and not is_untimed:
        judged.interval = _p99_interval_us(histogram, judged.interval)
    if _ran_another_load(valid):
        judged.reason = "fio ran another load than the workload states"
    elif short := short_of_its_rate(workload, row, valid):
        judged.verdict, judged.reason = "missed", short
    elif judged.value is None and max(histogram, default=0) / 1000 >= TOP_BUCKET_US:
        judged.reason = "its p99 is 17.1 s or more, which is beyond fio's range"
        judged.verdict = "missed" if objective.at_most and objective.at_most < TOP_BUCKET_US else "undecided"
    elif is_untimed:
        judged.reason = "this fio cannot time libaio's fsync, so use the psync engine"
    elif judged.value is None:
        judged.reason = "fio did not measure that"
    elif judged.interval is None:
        judged.too_few_requests = is_tail = metric.endswith("p99_us")
        needed = f"a p99 needs {FEWEST_FOR_P99} requests, and it has {histogram.total()}"
        judged.reason = needed if is_tail else _TOO_FEW_TRIALS
    else:
        _by_interval(objective, judged, judged.interval)
        if judged.verdict != "missed" and objective.at_most and histogram:
            _by_held_back(objective.at_most, judged, histogram, _requests_per_s(workload, metric, row), workload)
    return judged


def short_of_its_rate(workload: Workload, row: Row, valid: Sequence[Measurement]) -> str:
    """Empty if it kept up."""
    if _ran_another_load(valid):
        return ""
    seconds = max(_pooled(valid, "lat_p99_us").total(), _pooled(valid, "clat_p99_us").total()) / row.figures["iops"]
    return ", and ".join(shortfalls(workload, row.figures, seconds, len(valid)))


def _ran_another_load(trials: Sequence[Measurement]) -> bool:
    return any(check.code == "other-load" for trial in trials for check in trial.checks)


def _pooled(trials: Sequence[Measurement], metric: Metric) -> Counter[int]:
    pooled: Counter[int] = Counter()
    for trial in trials:
        pooled.update(trial.histograms.get(metric, {}))
    return pooled


def _p99_interval_us(histogram: Counter[int], between_trials: tuple[float, float] | None) -> tuple[float, float] | None:
    """The ranks that the true p99 is 95% sure to be above, and below; and no tighter than the trials agree."""
    total = histogram.total()
    if total < FEWEST_FOR_P99:
        return None
    latencies = sorted(histogram)
    reached = list(accumulate(histogram[latency] for latency in latencies))

    def at_rank(rank: int) -> float:
        return (
            next(latency for latency, count in zip(latencies, reached, strict=True) if count >= min(rank, total)) / 1000
        )

    def rank(confidence: float) -> int:
        return math.ceil(scipy.special.bdtrik(confidence, total, 1 - _TAIL))

    low, high = at_rank(rank(0.05)) * (1 - _HALF_BUCKET), at_rank(rank(0.95) + 1) * (1 + _HALF_BUCKET)
    return (min(low, between_trials[0]), max(high, between_trials[1])) if between_trials else (low, high)


def _by_interval(objective: Objective, judged: ObjectiveAtRow, interval: tuple[float, float]) -> None:
    low, high = interval
    is_under, is_over = high <= objective.limit, low >= objective.limit
    if is_under or is_over:
        judged.verdict = "met" if (is_under if objective.at_most else is_over) else "missed"
    else:
        judged.reason = _STRADDLES


def _requests_per_s(workload: Workload, metric: Metric, row: Row) -> float:
    """That each job has scheduled, of those that the metric is of. It keeps its rate, or it would have missed."""
    if not set_rates(workload):
        return 0
    direction = {"read": "read", "write": "write", "sync": "write"}.get(metric.partition("_")[0])
    figures = of_direction(row.figures, direction, workload) if direction else row.figures
    return figures.get("iops", 0) / workload.jobs / (workload.sync_every if metric.startswith("sync") else 1)


def _by_held_back(
    limit_us: float, judged: ObjectiveAtRow, histogram: Mapping[int, int], per_s: float, workload: Workload
) -> None:
    """fio times a stall once, and then hurries the requests that it held back. An application waits for those too."""
    depth = workload.in_flight / workload.jobs
    over = {latency / 1000: count for latency, count in histogram.items() if latency / 1000 > limit_us}
    # A deep queue holds back nothing until it is full, and then all that is in it shares one stall.
    held = sum(count * max(0, (us - limit_us) / 1e6 * per_s - (depth - 1)) / depth for us, count in over.items())
    share = min(1, (sum(over.values()) + held) / sum(histogram.values()))
    if (
        held >= 1
        and share > _TAIL
        and (judged.verdict == "met" or (depth == 1 and held > _TAIL * sum(histogram.values())))
    ):
        # Only with one request in flight is it certain that a slow one held up the next.
        judged.verdict = "missed" if depth == 1 else "undecided"
        held_back = "held back" if depth == 1 else "may have held back"
        judged.reason = (
            f"stalls {held_back} scheduled requests, which puts {percent(100 * share)}% of all past the limit"
        )
