"""Whether a change is real: intervals on the logarithms of the trials, and Holm's correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

import scipy  # it loads `special` on first use, which spares most commands half a second

FEWEST_TRIALS = 3
ALPHA = 0.05
# An interval must clear zero by this much, or it would print as "0 to 12%" beside the word "worse".
_MARGIN = 0.005

Verdict = Literal[
    "better", "worse", "no-difference", "inconclusive", "too-few-trials", "no-valid-trials", "not-comparable"
]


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


def spread(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of their geometric mean."""
    if len(values) < FEWEST_TRIALS:
        return None
    estimate = paired([(1, value) for value in values])
    return math.exp(estimate.mean - estimate.half_width), math.exp(estimate.mean + estimate.half_width)


def verdict(estimate: Estimate, higher_is_better: bool, threshold_percent: float) -> Verdict:
    if estimate.trials < FEWEST_TRIALS:
        return "too-few-trials"
    if estimate.p_value >= ALPHA or abs(estimate.percent) <= threshold_percent:
        return "no-difference"
    return "better" if (estimate.mean > 0) == higher_is_better else "worse"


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


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which to believe, so that any false claim at all among them has a chance of at most 5%."""
    believed = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] >= ALPHA / (len(p_values) - rank):
            break
        believed[index] = True
    return believed
