"""Adds rounds to a run that has ended. With set rounds, its verdicts then have a stricter level to pass."""

from collections.abc import Callable
from itertools import chain

from fastapi import HTTPException
from pydantic import Field
from sqlalchemy.orm import Session

from iostrata_server.analysis.strategies.choosing import ordinary_rounds
from iostrata_server.analysis.strategies.open_cells import open_cells
from iostrata_server.analysis.strategies.settling import UntilSettled
from iostrata_server.results.deriving import result_of
from iostrata_server.runs.launch import Overwrite, overwrites_of, require_confirmed
from iostrata_server.runs.resuming import queue_again, why_it_cannot_go_on
from iostrata_server.schema import View
from iostrata_server.store.passes import append_passes, schedule_of, strategy_of
from iostrata_server.store.plans import definition_of, inventories_of, plan_of
from iostrata_server.store.runs import Run
from iostrata_spec.inventory import Inventory
from iostrata_spec.model import Spec, refusal
from iostrata_spec.planning.plan import MOST_STEPS, Step
from iostrata_spec.planning.planner import passes_within_limits
from iostrata_spec.planning.rounds import Round, consecutive_rounds
from iostrata_spec.planning.run_definition import MOST_ROUNDS, MOST_TRIALS
from iostrata_spec.planning.schedule import schedule


class Addition(Spec):
    rounds: int = Field(ge=1, le=MOST_ROUNDS)
    # The identity of every device that the run overwrites.
    overwrite: list[str] = []


class RoomForRounds(View):
    # How many it has, without those that confirm a sweep's leaders.
    rounds: int
    most_to_add: int
    # As its rounds have taken, or else as estimated.
    seconds_each: float
    overwrites: list[Overwrite]


def _why_no_more(run: Run) -> str | None:
    return why_it_cannot_go_on(run) or ("it is a search for the highest load" if plan_of(run).searches_load else None)


def room_for_rounds(run: Run, step_seconds: Callable[[Step], float]) -> RoomForRounds | None:
    """None for a run that can take no more."""
    if _why_no_more(run):
        return None
    rounds = len(ordinary_rounds(schedule_of(run).passes))
    steps = [step for step in schedule_of(run).steps.values() if not step.confirming and step.kind != "hold"]
    trials = sum(step.kind == "trial" for step in steps)
    most_to_add = min(MOST_ROUNDS, MOST_TRIALS * rounds // max(1, trials), MOST_STEPS * rounds // len(steps)) - rounds
    if most_to_add < 1:
        return None
    return RoomForRounds(
        rounds=rounds,
        most_to_add=most_to_add,
        seconds_each=sum(map(step_seconds, steps)) / rounds,
        overwrites=overwrites_of(plan_of(run)),
    )


def add_rounds(session: Session, run: Run, request: Addition) -> None:
    """A run that ended early first does the trials that it lacks."""
    if obstacle := _why_no_more(run) or _what_has_changed(run):
        raise HTTPException(409, f"Rounds cannot be added to run {run.id}: {obstacle}.")
    if (rounds := len(ordinary_rounds(schedule_of(run).passes))) + request.rounds > MOST_ROUNDS:
        raise refusal(f"A run can have {MOST_ROUNDS} rounds, and this one has {rounds}.", "rounds")
    plan, so_far, execution = plan_of(run), schedule_of(run).passes, run.execution
    require_confirmed(plan, request.overwrite)
    first_round = so_far[-1].round + 1
    wanted = _rounds_to_add(session, run, first_round, request.rounds)
    added = schedule(definition_of(run), plan, wanted, so_far[-1], has_ended=True)
    passes = passes_within_limits(chain(so_far, added), "Add fewer rounds.")[len(so_far) :]
    append_passes(session, run, passes)
    execution.added_at_rounds = [*execution.added_at_rounds, first_round]
    execution.more_to_come = strategy_of(run).may_go_on(passes[-1])
    queue_again(session, run)


def _rounds_to_add(session: Session, run: Run, first: int, count: int) -> list[Round]:
    """A run until settled gives them to what is still open, if anything is."""
    plan = plan_of(run)
    if plan.settles and run.state == "succeeded" and (cells := open_cells(plan, result := result_of(session, run))):
        return UntilSettled(definition_of(run), plan).rounds_of(cells, result, range(first, first + count))
    return consecutive_rounds(first, count)


def _what_has_changed(run: Run) -> str | None:
    """The new rounds are pooled with the old, and the run's set-up must be true of them all."""
    at_launch = inventories_of(run)
    for host in (assignment.host for assignment in run.assignments):
        then, today = at_launch[host.name], Inventory.model_validate(host.inventory)
        versions = {"kernel": (then.kernel, today.kernel), "fio": (then.tools.get("fio"), today.tools.get("fio"))}
        for name, (old, new) in versions.items():
            if old != new:
                return f"{host.name} had {name} {old} and now has {new}. Run it again instead"
    return None
