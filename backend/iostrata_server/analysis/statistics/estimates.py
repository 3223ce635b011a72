"""Whether a change is real: intervals on the logarithms of the trials, and Holm's correction."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Literal

import scipy  # it loads `special` on first use, which spares most commands half a second

from iostrata_spec.planning.rounds import FEWEST_ROUNDS
from iostrata_spec.planning.run_definition import MOST_ROUNDS

FEWEST_TRIALS = FEWEST_ROUNDS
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
ObjectiveVerdict = Literal["met", "missed", "undecided"]
SETTLED: tuple[Verdict, ...] = ("better", "worse", "no-difference")


# The confidence asked for after rounds are first added, as a share of ALPHA. It halves with each later addition.
_ADDED_LOOK_SHARE = 0.2

# Pocock's boundary for Student's test after every round from the third to the last that a run can have: at this level
# each time, some look errs in ALPHA of all runs. The power carries that to smaller shares. Both are from simulation.
_LEVEL_OF_EACH_LOOK = 0.0038
_POWER = 1.14


@dataclass(frozen=True)
class Standard:
    """What a change must pass to get a verdict."""

    threshold_percent: float
    # How often rounds were added after the results had been seen. Each such look is another chance of a false verdict.
    added_looks: int = 0
    # Whether more trials would come as added rounds, and so have a stricter level to pass.
    can_add_rounds: bool = False
    # The run may stop after any round, on what it has seen. That covers rounds that are added later, too.
    is_sequential: bool = False

    @property
    def alpha(self) -> float:
        return ALPHA * _ADDED_LOOK_SHARE * 0.5 ** (self.added_looks - 1) if self.added_looks else ALPHA

    @property
    def for_more_trials(self) -> "Standard":
        is_a_new_look = self.can_add_rounds and not self.is_sequential
        return replace(self, added_looks=self.added_looks + 1) if is_a_new_look else self


@lru_cache(4096)
def students_t(degrees_of_freedom: float, alpha: float) -> float:
    return float(scipy.special.stdtrit(degrees_of_freedom, 1 - alpha / 2))


def _percent(log_ratio: float) -> float:
    return 100 * math.expm1(min(log_ratio, 700))


@dataclass(frozen=True)
class Estimate:
    """Of the logarithm of new ÷ base."""

    mean: float
    standard_error: float
    degrees_of_freedom: float
    trials: int
    # Its intervals and its p-value hold at every round at once: Jennison and Turnbull's repeated confidence intervals.
    is_sequential: bool = False
    # How far the mean is from that of the pairs, which the standard error is of. Intervals are that much wider.
    slack: float = 0
    # Between the two figures that are shown, where those are not means of the trials: a row's p99 is that of all its
    # requests. This is then the change that is reported. The interval takes it in, and a verdict must hold for both.
    shown: float | None = None

    @property
    def _reported(self) -> float:
        return self.mean if self.shown is None else self.shown

    @property
    def percent(self) -> float:
        return _percent(self._reported)

    def between(self, base: float | None, new: float | None) -> "Estimate":
        """As it is reported beside these two figures."""
        return replace(self, shown=math.log(new / base)) if base and new else self

    @property
    def half_width(self) -> float:
        return self._half_width_at(ALPHA)

    def _half_width_at(self, alpha: float) -> float:
        level = _LEVEL_OF_EACH_LOOK * (alpha / ALPHA) ** _POWER if self.is_sequential else alpha
        return students_t(self.degrees_of_freedom, level) * self.standard_error + self.slack

    def largest_percent(self, alpha: float) -> float:
        """The far end of its interval at this level."""
        return max(map(abs, self._ends_percent(alpha)))

    def _ends_percent(self, alpha: float) -> tuple[float, float]:
        half_width = self._half_width_at(alpha)
        low, high = min(self.mean - half_width, self._reported), max(self.mean + half_width, self._reported)
        return _percent(low), _percent(high)

    @property
    def interval_percent(self) -> tuple[float, float] | None:
        if self.trials < FEWEST_TRIALS:
            return None
        return self._ends_percent(ALPHA)

    @cached_property
    def p_value(self) -> float:
        beyond_margin = abs(self.mean) - self.slack - _MARGIN
        is_shown_alike = math.copysign(1, self.mean) * self._reported > _MARGIN
        if self.trials < FEWEST_TRIALS or beyond_margin <= 0 or not is_shown_alike:
            return 1
        if self.standard_error == 0:
            return 0
        at_one_look = 2 * float(scipy.special.stdtr(self.degrees_of_freedom, -beyond_margin / self.standard_error))
        if not self.is_sequential:
            return at_one_look
        return min(1, ALPHA * math.pow(at_one_look / _LEVEL_OF_EACH_LOOK, 1 / _POWER))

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


def by_round(base: Mapping[int, float], new: Mapping[int, float], is_sequential: bool = False) -> Estimate | None:
    """From every value of both sides, so that it is the ratio of their two rows.

    Set rounds are in pairs, unless one has only one side. A run until settled replaces such a round, and gives some
    rows more rounds than others, so its evidence is the pairs alone.
    """
    if not base or not new:
        return None
    pairs = [(base[number], value) for number, value in new.items() if number in base]
    if base.keys() == new.keys():
        return replace(paired(pairs), is_sequential=is_sequential)
    unpaired = welch(list(base.values()), list(new.values()))
    if not is_sequential:
        return unpaired
    if not pairs:
        return replace(unpaired, trials=1)
    of_pairs = paired(pairs)
    return replace(of_pairs, mean=unpaired.mean, slack=abs(unpaired.mean - of_pairs.mean), is_sequential=True)


def spread(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of their geometric mean."""
    if len(values) < FEWEST_TRIALS:
        return None
    estimate = paired([(1, value) for value in values])
    return math.exp(estimate.mean - estimate.half_width), math.exp(estimate.mean + estimate.half_width)


def verdict(estimate: Estimate, higher_is_better: bool, standard: Standard, share: float = 1) -> Verdict:
    """One of many comparisons gets only a `share` of the standard's level."""
    if estimate.trials < FEWEST_TRIALS:
        return "too-few-trials"
    least_percent = min(abs(estimate.percent), abs(_percent(estimate.mean)))
    p_value = estimate.p_value if least_percent > standard.threshold_percent else 1
    if p_value < standard.alpha * share:
        return "better" if (estimate.mean > 0) == higher_is_better else "worse"
    ruled_out_percent = max(_RULED_OUT_PERCENT, 2 * standard.threshold_percent)
    if p_value >= ALPHA and estimate.largest_percent(standard.alpha) <= ruled_out_percent:
        return "no-difference"
    return "too-little-evidence"


def trials_to_settle(estimate: Estimate, standard: Standard, share: float = 1) -> int | None:
    """How many in all would give a verdict, if the mean and spread stayed. None when a run cannot have so many."""
    later_standard = standard.for_more_trials

    def settles(trials: int) -> bool:
        return verdict(estimate.with_trials(trials), True, later_standard, share) in SETTLED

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
        one_sided = students_t(from_control.degrees_of_freedom, 2 * ALPHA) * from_control.standard_error
        if math.copysign(1, change.mean) * from_control.mean <= one_sided:
            return True
    largest_drift = abs(drift.mean) + (drift.half_width if drift.p_value < ALPHA else 0)
    return abs(change.mean) <= largest_drift


def holm_share(p_values: Sequence[float], alpha: float) -> float:
    """Holm's correction. If the p-values under this share of `alpha` are believed, any false claim has that chance."""
    for rank, p_value in enumerate(sorted(p_values)):
        share = 1 / (len(p_values) - rank)
        if p_value >= alpha * share:
            return share
    return 1
