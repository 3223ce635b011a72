"""Measures what is still open, until every primary comparison has a verdict or the budget is spent."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from math import ceil

from iostrata_server.analysis.checks.turns import TURNS_DIFFER
from iostrata_server.analysis.result import Result
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS
from iostrata_server.analysis.strategies.open_cells import open_cells
from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_spec.planning.plan import Pass, Plan
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.run_definition import BUDGET_IN_FIRST_ROUNDS, MOST_ROUNDS, USUAL_ROUNDS, RunDefinition
from iostrata_spec.planning.turns import Cell, can_be_shortened, turn_cells

# The first settle a large loss. A small one needs more seconds of I/O for each start and ramp.
_SHORTEST_FIRST_TURN_S, _SHORTEST_TURN_S = 1, 2
# The requests that are in flight as the ramp ends count in full, which adds up to one latency's worth to a turn's IOPS.
_LATENCIES_IN_A_TURN = 40
_FEWEST_REQUESTS = 100
_LIKELY_TURNS = 6
_LIKELY_ROUNDS = 4
_NOT_STEADY = ("throughput-cliff", "throughput-drift")


@dataclass(frozen=True)
class UntilSettled:
    definition: RunDefinition
    plan: Plan

    @cached_property
    def _turn_cells(self) -> frozenset[Cell]:
        return turn_cells(self.plan, self.definition.fill)

    def next(self, so_far: SoFar) -> list[Round]:
        last = so_far.last_pass.round
        if not (cells := open_cells(self.plan, so_far.result)):
            return []
        only_turns = cells <= self._turn_cells
        # Each answer costs the worker a wait for the dashboard, so several rounds of turns are asked for at once.
        # Short ones must be enough by themselves to be checked against the first round.
        are_short = any(self._turn_runtime_s(cell.workload, so_far.result, last + 1) for cell in cells)
        first_look = 1 + FEWEST_TRIALS if are_short else FEWEST_TRIALS
        wanted = max(first_look - last, last // 6, 1) if only_turns else 1
        count = min(wanted, MOST_ROUNDS - last, self._rounds_left(so_far, only_turns))
        return self.rounds_of(cells, so_far.result, range(last + 1, last + 1 + count))

    def _rounds_left(self, so_far: SoFar, only_turns: bool) -> int:
        budget = timedelta(seconds=self.definition.budget_s or 0) or BUDGET_IN_FIRST_ROUNDS * so_far.first_round
        left = budget - so_far.spent
        if only_turns and so_far.last_pass.builds:  # how long turns take is not known yet
            fitting = FEWEST_TRIALS if left > timedelta(0) else 0
        else:
            like_the_next = so_far.last_round if only_turns or so_far.last_pass.builds else so_far.first_round
            fitting = left // max(like_the_next, timedelta(seconds=1))
        return max(fitting, 0 if self.definition.budget_s else FEWEST_TRIALS - so_far.last_pass.round, 0)

    def rounds_of(self, cells: frozenset[Cell], result: Result | None, numbers: range) -> list[Round]:
        runtimes = {index: self._turn_runtime_s(index, result, numbers.start) for index in self.plan.baseline.groups}
        turns = {cell: runtimes[cell.workload] for cell in cells & self._turn_cells}
        rebuilt = cells - self._turn_cells
        return [Round(number, cells=rebuilt, turns=turns, leaves_standing=not rebuilt) for number in numbers]

    def _turn_runtime_s(self, index: int, result: Result | None, first_round: int) -> int | None:
        """None for the workload's own."""
        group = self.plan.baseline.groups[index]
        if not self._turn_cells or not can_be_shortened(group):
            return None
        shortest_s = _SHORTEST_FIRST_TURN_S if first_round <= FEWEST_TRIALS else _SHORTEST_TURN_S
        seconds = max([shortest_s, *(_least_seconds(group.name, result) if result else ())])
        return ceil(seconds) if seconds <= group.workloads[0].runtime_s / 2 else None

    def may_go_on(self, last_pass: Pass) -> bool:
        return last_pass.round < MOST_ROUNDS and not last_pass.confirming

    def likely(self, last_pass: Pass) -> list[Round]:
        every = frozenset(
            Cell(variant.index, point.key, index)
            for variant in self.plan.planned_variants
            for point in ([variant.build.top] if self.plan.dimensions else variant.build.points)
            for index in variant.groups
        )
        compares = self.plan.dimensions or any(point.against for point in self.plan.baseline.build.points)
        in_all = 1 + _LIKELY_TURNS if every == self._turn_cells else _LIKELY_ROUNDS if compares else USUAL_ROUNDS
        # One that is still open after so many is likely to need another.
        numbers = range(last_pass.round + 1, (in_all if last_pass.round <= in_all else last_pass.round + 1) + 1)
        return (
            [Round(number) for number in numbers] if self.plan.has_scenarios else self.rounds_of(every, None, numbers)
        )


def _least_seconds(workload: str, result: Result) -> Iterator[float]:
    """What each layer needs of a turn. It is endless where only a whole trial gives the true figure."""
    for row in (row for row in result.rows if row.workload == workload and row.figures):
        yield _FEWEST_REQUESTS / row.figures["iops"]
        yield _LATENCIES_IN_A_TURN * row.figures.get(row.limiting_mean, 0) / 1e6
    checks = {check.code for trial in result.trials if trial.workload == workload for check in trial.checks}
    lacks_requests = any(
        row.too_few_requests for own in result.objectives if own.workload == workload for row in own.rows
    )
    if lacks_requests or not checks.isdisjoint((TURNS_DIFFER, *_NOT_STEADY)):
        yield float("inf")


class TakeDown:
    """Removes a stack that was left standing for turns."""

    def next(self, so_far: SoFar) -> list[Round]:
        return self.likely(so_far.last_pass)

    def may_go_on(self, last_pass: Pass) -> bool:
        return last_pass.leaves_standing

    def likely(self, last_pass: Pass) -> list[Round]:
        return [Round(last_pass.round + 1, is_closing=True)]
