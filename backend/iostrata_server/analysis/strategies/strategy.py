"""What a run asks of its strategy."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from iostrata_server.analysis.result import Result
from iostrata_spec.planning.plan import Pass
from iostrata_spec.planning.rounds import Round


@dataclass(frozen=True)
class SoFar:
    result: Result
    last_pass: Pass
    # Without the pauses of a resumed run.
    spent: timedelta
    is_told_to_finish: bool = False
    # How long the steps of those rounds took.
    first_round: timedelta = timedelta(0)
    last_round: timedelta = timedelta(0)


class Strategy(Protocol):
    def next(self, so_far: SoFar) -> list[Round]:
        """Asked whenever all the passes so far are done. An empty list ends the run."""

    def may_go_on(self, last_pass: Pass) -> bool:
        """Whether `next` might yet ask for more. If not, the run does not wait for the dashboard."""

    def likely(self, last_pass: Pass) -> list[Round]:
        """Stand-ins for what will follow, to estimate the run's time by."""


@dataclass(frozen=True)
class InTurn:
    """Each takes over once those before it are done. With none, the worker has every pass from the start."""

    strategies: Sequence[Strategy]

    def next(self, so_far: SoFar) -> list[Round]:
        asked = (own.next(so_far) for own in self.strategies if own.may_go_on(so_far.last_pass))
        return [] if so_far.last_pass.is_closing else next(filter(None, asked), [])

    def may_go_on(self, last_pass: Pass) -> bool:
        return not last_pass.is_closing and any(own.may_go_on(last_pass) for own in self.strategies)

    def likely(self, last_pass: Pass) -> list[Round]:
        going_on = self.strategies if self.may_go_on(last_pass) else ()
        return [one for own in going_on if own.may_go_on(last_pass) for one in own.likely(last_pass)]


class KeepTheBestUp:
    def next(self, so_far: SoFar) -> list[Round]:
        recommendations = so_far.result.sweep.recommendations if so_far.result.sweep else []
        best = next((variant for advice in recommendations for variant in advice.variants), 0)
        return [Round(so_far.last_pass.round + 1, only_variant=best, is_closing=True)]

    def may_go_on(self, last_pass: Pass) -> bool:
        return True

    def likely(self, last_pass: Pass) -> list[Round]:
        return []
