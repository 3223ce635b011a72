"""Tries one load after another, until two neighbours stand on either side of the objectives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from iostrata_server.analysis.result import Capacity, TriedLoad
from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_spec.planning.plan import Pass
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.run_definition import MOST_ROUNDS

_LEAP = 4
_LIKELY_LOADS = 9
_CURVE_BANDS = ((0.6, 0.85), (0.25, 0.6))
# A load this far over what the stack gave is short of its rate.
_JUST_TOO_MUCH = 1.06


@dataclass(frozen=True)
class SearchLoad:
    # By variant.
    offered: Sequence[float]
    # For a load that is undecided, and for the two between which the search ends.
    most_trials: int

    def next(self, so_far: SoFar) -> list[Round]:
        variant = self._next_variant(so_far.result.capacity) if so_far.result.capacity else None
        if variant is None:
            return []
        return [Round(so_far.last_pass.round + 1, only_variant=variant)]

    def _next_variant(self, capacity: Capacity) -> int | None:
        upper = capacity.lowest_not_met
        if upper and upper.verdict == "undecided" and upper.trials < self.most_trials:
            return upper.variant
        if upper and upper.reached is None:  # other loads would have no valid trial either
            return None
        beneath = [load for load in capacity.loads if upper is None or load.offered < upper.offered]
        lower = beneath[-1] if beneath else None
        low, high = lower.offered if lower else 0, upper.offered if upper else float("inf")
        if between := sorted(offered for offered in self.offered if low < offered < high):
            return self.offered.index(_most_telling(between, lower, upper))
        ends = (end.variant for end in (lower, upper) if end and end.trials < self.most_trials)
        return next(chain(ends, self._for_the_curve(capacity)), None)

    def _for_the_curve(self, capacity: Capacity) -> Iterator[int]:
        """Lighter loads, where the search has left a gap."""
        highest = capacity.highest_met.offered if capacity.highest_met else 0
        for lowest_share, highest_share in _CURVE_BANDS:
            band = [offered for offered in self.offered if lowest_share * highest < offered <= highest_share * highest]
            if band and not any(load.offered in band for load in capacity.loads):
                yield self.offered.index(sorted(band)[len(band) // 2])

    def may_go_on(self, last_pass: Pass) -> bool:
        return last_pass.round < MOST_ROUNDS

    def likely(self, last_pass: Pass) -> list[Round]:
        last = min(MOST_ROUNDS, _LIKELY_LOADS + 2 * (self.most_trials - 1))
        return [Round(number, only_variant=0) for number in range(last_pass.round + 1, last + 1)]


def _most_telling(between: Sequence[float], lower: TriedLoad | None, upper: TriedLoad | None) -> float:
    def at_most(wanted: float) -> float:
        return max((offered for offered in between if offered <= wanted), default=between[0])

    if upper is None:
        return at_most(_LEAP * lower.offered if lower else 0)
    reached = upper.reached or upper.offered
    if reached * _JUST_TOO_MUCH < upper.offered:  # what it gave is near the most that it can
        return at_most(reached)
    return between[len(between) // 2] if lower else at_most(upper.offered / _LEAP)
