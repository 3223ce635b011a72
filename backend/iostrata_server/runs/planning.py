"""Adds to a run the passes that its strategy asks for."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy.orm import Session

from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_server.database import now
from iostrata_server.results.deriving import result_of
from iostrata_server.store.passes import append_passes, next_step, schedule_of, step_seconds, strategy_of
from iostrata_server.store.plans import definition_of, plan_of
from iostrata_server.store.runs import Run
from iostrata_spec.planning.plan import MOST_STEPS, Pass, steps_in
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.schedule import schedule


def plan_next_passes(session: Session, run: Run) -> None:
    """Does nothing unless the run waits for this."""
    if run.ended_at or not run.execution.more_to_come or next_step(session, run) is not None:
        return
    spent = now() - (run.started_at or now()) - timedelta(seconds=run.paused_s)
    last_pass, taken = schedule_of(run).passes[-1], _time_by_round(session, run)
    finishes = run.execution.release_requested
    so_far = SoFar(result_of(session, run), last_pass, spent, finishes, taken[1], taken[last_pass.round])
    passes = _passes_for(run, strategy_of(run).next(so_far))
    if not passes:
        stop_planning(session, run)
        return
    append_passes(session, run, passes)
    run.execution.more_to_come = strategy_of(run).may_go_on(passes[-1])
    if passes[-1].is_closing:  # a search that was told to finish has still to be told to release its stack
        run.execution.release_requested = False


def _time_by_round(session: Session, run: Run) -> dict[int, timedelta]:
    """Only a run until settled asks for it."""
    plan, taken = plan_of(run), defaultdict[int, timedelta](timedelta)
    for step, seconds in step_seconds(session, run) if plan.settles else ():
        if plan.baseline.takes_own_time(step):
            taken[step.round] += timedelta(seconds=seconds)
    return taken


def _passes_for(run: Run, rounds: Sequence[Round]) -> list[Pass]:
    """None that would take the run over its limit of steps."""
    so_far = schedule_of(run)
    passes = list(schedule(definition_of(run), plan_of(run), rounds, so_far.passes[-1]))
    return passes if so_far.end + len(steps_in(passes)) <= MOST_STEPS else []


def stop_planning(session: Session, run: Run) -> None:
    run.execution.more_to_come = False
    run.revision += 1
