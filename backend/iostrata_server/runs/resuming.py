"""Takes up a run that ended early. Its unfinished pass is issued again, less the trials that it has."""

from collections.abc import Container, Iterator
from datetime import UTC, datetime, timedelta

from fastapi import HTTPException
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from iostrata_server.recordings.models import SampleDigest
from iostrata_server.recordings.reading import stored_extent
from iostrata_server.recordings.store import series_of
from iostrata_server.results.listing import Summary, list_run
from iostrata_server.runs.launch import Overwrite, new_secret, overwrites_of, require_confirmed
from iostrata_server.schema import View
from iostrata_server.store.enrolment import require_upgraded
from iostrata_server.store.passes import append_passes, done_steps, pending_passes, schedule_of, strategy_of
from iostrata_server.store.plans import definition_of, plan_of
from iostrata_server.store.runs import Run, StepRecord, SyncMark, Trial
from iostrata_spec.model import Spec
from iostrata_spec.planning.plan import EVIDENCE_STEPS, at_once, steps_in
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.schedule import schedule


class Resumption(Spec):
    # The identity of every device that the run overwrites.
    overwrite: list[str] = []


class Remainder(View):
    # A followed sync counts as one.
    trials: int
    overwrites: list[Overwrite]


def _unmeasured(run: Run, done: Container[int]) -> Iterator[tuple[int, int]]:
    """Each trial that is still to be done, with the number of its pass."""
    measuring = (*EVIDENCE_STEPS, "sync") if plan_of(run).sync else EVIDENCE_STEPS
    for one in pending_passes(run, done):
        yield from ((one.number, index) for index, step in one.steps.items() if step.kind in measuring)


def why_it_cannot_go_on(run: Run) -> str | None:
    if not run.launched:
        return "it was imported" if run.imported else "it is a diagnosis"
    if not run.ended_at:
        return "it has not ended"
    if plan_of(run).knobs:
        return "it is a search for better settings. Run it again instead"
    retired = [assignment.host.name for assignment in run.assignments if assignment.host.retired_at]
    return f"its host {retired[0]} is retired" if retired else None


def _why_not_resumable(run: Run) -> str | None:
    return "it succeeded" if run.state == "succeeded" and run.launched else why_it_cannot_go_on(run)


def remainder_of(run: Run, done: Container[int]) -> Remainder | None:
    """None for a run that cannot be resumed."""
    if _why_not_resumable(run):
        return None
    trials = sum(1 for _ in _unmeasured(run, done))
    return Remainder(trials=trials, overwrites=overwrites_of(plan_of(run))) if trials else None


def resume(session: Session, run: Run, request: Resumption) -> None:
    if remainder_of(run, done_steps(session, run)) is None:
        raise HTTPException(
            409, f"Run {run.id} cannot be resumed: {_why_not_resumable(run) or 'it has no trials left'}."
        )
    require_confirmed(plan_of(run), request.overwrite)
    queue_again(session, run)


def queue_again(session: Session, run: Run) -> None:
    """From the first pass that lacks a trial."""
    plan, execution = plan_of(run), run.execution
    require_upgraded(assignment.host for assignment in run.assignments)
    done = done_steps(session, run)
    execution.paused_at = _last_activity(session, run)
    execution.first_pass = _pass_to_go_on_from(session, run, done)
    _forget_steps_to_redo(session, run, done)
    for assignment in run.assignments:
        assignment.state, assignment.last_event, assignment.leftovers = "waiting", 0, []
        assignment.rung_at = assignment.idle_since = None
        assignment.unwinding = assignment.proposed = assignment.outcome = assignment.failure = None
    if run.thinned:
        run.thinned_until_ms = max(stored_extent(session, series_of(session, run.id)), default=None)
    execution.secret, execution.rate_change = new_secret(), None
    execution.cancel_requested = execution.release_requested = False
    run.state = "queued"
    run.ended_at = run.result_version = None
    run.archived = run.thinned = False
    run.revision += 1
    list_run(run, Summary.of_plan(plan, run.summary["topology"]))


def _pass_to_go_on_from(session: Session, run: Run, done: Container[int]) -> int:
    """Turns need a stack that stands, and none does now. They are left out, and a new pass builds it for their like."""
    passes = schedule_of(run).passes
    lacking = [passes[number] for number in dict.fromkeys(number for number, _ in _unmeasured(run, done))]
    if building := next((one for one in lacking if one.builds), None):
        return building.number
    again = Round.of_turns_after(lacking[0], passes[-1].round + 1)
    (added,) = schedule(definition_of(run), plan_of(run), [again], passes[-1], has_ended=True)
    append_passes(session, run, [added])
    run.execution.more_to_come = strategy_of(run).may_go_on(added)
    return added.number


def _forget_steps_to_redo(session: Session, run: Run, done: Container[int]) -> None:
    steps = steps_in(schedule_of(run).passes[run.execution.first_pass :])
    # A sync starts again from nothing, and the trials beside it belong to it.
    # Loads that ran together stay or go as one.
    finished = (own for own in at_once(plan_of(run), steps) if all(index in done for index in own))
    trials = [index for own in finished for index, step in own.items() if step.kind in EVIDENCE_STEPS]
    kept = [] if plan_of(run).sync else trials
    tables = {StepRecord: StepRecord.index, Trial: Trial.step, SyncMark: SyncMark.step, SampleDigest: SampleDigest.step}
    for table, step_column in tables.items():
        redone = (step_column >= min(steps), step_column.not_in(kept))
        session.execute(delete(table).filter_by(run_id=run.id).where(*redone))


def _last_activity(session: Session, run: Run) -> datetime | None:
    """A run whose host went down ends only when the host is back, which may be long after it stopped."""
    if not (run.started_at and run.ended_at):
        return None
    # An earlier pause is accounted for already.
    earliest = run.started_at + timedelta(seconds=run.paused_s)
    latest_step = func.max(func.coalesce(StepRecord.ended_ms, StepRecord.started_ms))
    last_ms = session.scalar(select(latest_step).where(StepRecord.run_id == run.id)) or 0
    last = datetime.fromtimestamp(min(last_ms / 1000, run.ended_at.timestamp()), UTC)
    return max(earliest, last)
