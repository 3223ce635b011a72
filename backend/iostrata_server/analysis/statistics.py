"""Whether a change is real: intervals on the logarithms of the trials, and Holm's correction."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import scipy  # it loads `special` on first use, which spares most commands half a second

from iostrata_spec.run_definition import MOST_ROUNDS

FEWEST_TRIALS = 3
ALPHA = 0.05
# An interval must clear zero by this much, or it would print as "0 to 12%" beside the word "worse".
_MARGIN = 0.005

# "No difference found" must rule out a change of this size, or of twice the threshold if that is more.
_RULED_OUT_PERCENT = 10

Verdict = Literal[
    "better",
    "worse",
    "no-difference",
    "too-little-evidence",
    "inconclusive",
    "too-few-trials",
    "no-valid-trials",
    "not-comparable",
]
SETTLED: tuple[Verdict, ...] = ("better", "worse", "no-difference")


def _percent(log_ratio: float) -> float:
    return 100 * math.expm1(min(log_ratio, 700))


@dataclass(frozen=True)
class Estimate:
    """Of the logarithm of new ÷ base."""

    mean: float
    standard_error: float
    degrees_of_freedom: float
    trials: int

    @property
    def percent(self) -> float:
        return _percent(self.mean)

    @cached_property
    def half_width(self) -> float:
        return float(scipy.special.stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2)) * self.standard_error

    @property
    def interval_percent(self) -> tuple[float, float] | None:
        if self.trials < FEWEST_TRIALS:
            return None
        return _percent(self.mean - self.half_width), _percent(self.mean + self.half_width)

    @property
    def p_value(self) -> float:
        beyond_margin = abs(self.mean) - _MARGIN
        if self.trials < FEWEST_TRIALS or beyond_margin <= 0:
            return 1
        if self.standard_error == 0:
            return 0
        return 2 * float(scipy.special.stdtr(self.degrees_of_freedom, -beyond_margin / self.standard_error))

    def with_trials(self, trials: int) -> "Estimate":
        """As it would be if that many trials had the same mean and spread."""
        return replace(
            self,
            standard_error=self.standard_error * math.sqrt(self.trials / trials),
            degrees_of_freedom=self.degrees_of_freedom * (trials - 1) / (self.trials - 1),
            trials=trials,
        )


def paired(pairs: Sequence[tuple[float, float]]) -> Estimate:
    """From (base, new) pairs, one for each round."""
    ratios = [math.log(new / base) for base, new in pairs]
    count, mean = len(ratios), fmean(ratios)
    variance = sum((ratio - mean) ** 2 for ratio in ratios) / max(1, count - 1)
    return Estimate(mean, math.sqrt(variance / count), count - 1, count)


def welch(base: Sequence[float], new: Sequence[float]) -> Estimate:
    """From trials that were not taken in pairs. It counts as many trials as the smaller side has."""
    first, second = (paired([(1, value) for value in side]) for side in (base, new))
    variance = first.standard_error**2 + second.standard_error**2
    divisor = sum(side.standard_error**4 / max(1, side.degrees_of_freedom) for side in (first, second))
    freedom = variance**2 / divisor if divisor else len(base) + len(new) - 2
    return Estimate(second.mean - first.mean, math.sqrt(variance), freedom, min(len(base), len(new)))


def by_round(base: Mapping[int, float], new: Mapping[int, float]) -> Estimate | None:
    """From every value of both sides. They are in pairs, unless a round has only one of them."""
    if not base or not new:
        return None
    if base.keys() != new.keys():
        return welch(list(base.values()), list(new.values()))
    return paired([(base[number], value) for number, value in new.items()])


def spread(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of their geometric mean."""
    if len(values) < FEWEST_TRIALS:
        return None
    estimate = paired([(1, value) for value in values])
    return math.exp(estimate.mean - estimate.half_width), math.exp(estimate.mean + estimate.half_width)


def verdict(estimate: Estimate, higher_is_better: bool, threshold_percent: float, level: float = ALPHA) -> Verdict:
    """`level` is the p-value to beat, which is lower for one of many comparisons."""
    if (interval := estimate.interval_percent) is None:
        return "too-few-trials"
    p_value = estimate.p_value if abs(estimate.percent) > threshold_percent else 1
    if p_value < level:
        return "better" if (estimate.mean > 0) == higher_is_better else "worse"
    if p_value >= ALPHA and max(map(abs, interval)) <= max(_RULED_OUT_PERCENT, 2 * threshold_percent):
        return "no-difference"
    return "too-little-evidence"


def trials_to_settle(estimate: Estimate, threshold_percent: float, level: float = ALPHA) -> int | None:
    """How many in all would give a verdict, if the mean and spread stayed. None when a run cannot have so many."""

    def settles(trials: int) -> bool:
        return verdict(estimate.with_trials(trials), True, threshold_percent, level) in SETTLED

    counts = range(estimate.trials + 1, MOST_ROUNDS + 1)
    found = bisect_left(counts, True, key=settles)
    return counts[found] if found < len(counts) else None


def explained_by_drift(change: Estimate, drift: Estimate, from_control: Estimate | None) -> bool:
    """Whether the bottom layer moved the same way, by enough to account for the change.

    A layer directly on the bottom one was measured between its two trials. `from_control` is its change from the
    later one, which it must also clear: that catches a drift too small to be sure of.
    """
    if drift.trials < FEWEST_TRIALS or (drift.mean > 0) != (change.mean > 0):
        return False
    if from_control and from_control.trials >= FEWEST_TRIALS:
        one_sided = (
            float(scipy.special.stdtrit(from_control.degrees_of_freedom, 1 - ALPHA)) * from_control.standard_error
        )
        if math.copysign(1, change.mean) * from_control.mean <= one_sided:
            return True
    largest_drift = abs(drift.mean) + (drift.half_width if drift.p_value < ALPHA else 0)
    return abs(change.mean) <= largest_drift


def holm_level(p_values: Sequence[float]) -> float:
    """Holm's correction. If the p-values under this are believed, any false claim has a chance of at most 5%."""
    for rank, p_value in enumerate(sorted(p_values)):
        if p_value >= (level := ALPHA / (len(p_values) - rank)):
            return level
    return ALPHA
