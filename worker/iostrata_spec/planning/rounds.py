"""What a round is to measure. Strategies ask for rounds, and `schedule.py` writes their steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from iostrata_spec.planning.plan import Pass, Plan
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.tuning_schedule import Attempt
from iostrata_spec.planning.turns import Cell, turn_cells

FEWEST_ROUNDS = 3


@dataclass(frozen=True)
class Round:
    number: int
    # The variants of a sweep that it measures again, at their top layer only. None is an ordinary round of all.
    finalists: tuple[int, ...] | None = None
    # The first after a launch or a long pause, which preconditions and waits for steady state if the run asks.
    prepares: bool = False
    # The one load that a search tries in it.
    only_variant: int | None = None
    # The settings that a search for better ones tries in it.
    attempt: Attempt | None = None
    # It measures nothing. It takes one variant's stack down, once that is released if the run keeps it up.
    is_closing: bool = False
    # What it measures on the way up. None is everything.
    cells: frozenset[Cell] | None = None
    # What then takes a turn, each with its runtime if that is shortened.
    turns: Mapping[Cell, int | None] = field(default_factory=dict)
    leaves_standing: bool = False

    @classmethod
    def of_turns_after(cls, earlier: Pass, number: int) -> "Round":
        """The same turns as that pass has."""
        turns = {
            Cell(step.variant, step.point or "", step.workload or 0): step.runtime_s
            for step in earlier.steps.values()
            if step.turn
        }
        return cls(number, cells=frozenset(), turns=turns, leaves_standing=True)


def consecutive_rounds(first: int, count: int) -> list[Round]:
    return [Round(number, prepares=number == first) for number in range(first, first + count)]


def first_rounds_to_settle(definition: RunDefinition, plan: Plan) -> list[Round]:
    """How long a turn must be is known only from a first round at full length."""
    if not (turns := turn_cells(plan, definition.fill)):
        return consecutive_rounds(1, FEWEST_ROUNDS)
    every_cell = len(plan.baseline.build.points) * len(plan.baseline.groups)
    return [Round(1, prepares=True, leaves_standing=len(turns) == every_cell)]
