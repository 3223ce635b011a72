"""Measures a sweep's leaders again, since the leader among many is partly the luckiest."""

from collections.abc import Collection
from dataclasses import dataclass

from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_spec.planning.plan import Pass
from iostrata_spec.planning.rounds import Round


@dataclass(frozen=True)
class ConfirmLeaders:
    rounds: int
    variant_count: int

    def next(self, so_far: SoFar) -> list[Round]:
        recommendations = so_far.result.sweep.recommendations if so_far.result.sweep else []
        return self._rounds_of(
            {variant for advice in recommendations for variant in advice.finalists}, so_far.last_pass
        )

    def may_go_on(self, last_pass: Pass) -> bool:
        return not last_pass.confirming

    def likely(self, last_pass: Pass) -> list[Round]:
        return self._rounds_of({0, self.variant_count - 1}, last_pass)

    def _rounds_of(self, finalists: Collection[int], last_pass: Pass) -> list[Round]:
        if not finalists:
            return []
        first = last_pass.round + 1
        return [Round(number, tuple(sorted(finalists))) for number in range(first, first + self.rounds)]
