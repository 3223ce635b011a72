"""Adds one round at a time, until every primary change is known closely enough."""

from dataclasses import dataclass
from datetime import timedelta

from iostrata_server.analysis.result import Change
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS
from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_spec.planning.plan import Pass
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.run_definition import MOST_ROUNDS, Precision


@dataclass(frozen=True)
class UntilPrecise:
    precision: Precision

    def next(self, so_far: SoFar) -> list[Round]:
        rounds = so_far.last_pass.round
        after_another = so_far.spent + so_far.spent / rounds
        if after_another > timedelta(minutes=self.precision.budget_minutes):
            return []
        # More rounds would not help a comparison whose trials are all invalid.
        changes = [change for change in so_far.result.changes if change.primary and change.trials]
        if rounds >= FEWEST_TRIALS and all(map(self._is_tight, changes)):
            return []
        return [Round(rounds + 1)]

    def _is_tight(self, change: Change) -> bool:
        if change.interval_percent is None:
            return False
        low, high = change.interval_percent
        return high - low <= 2 * self.precision.within_percent

    def may_go_on(self, last_pass: Pass) -> bool:
        return last_pass.round < MOST_ROUNDS and not last_pass.confirming

    def likely(self, last_pass: Pass) -> list[Round]:
        return []
