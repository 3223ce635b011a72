"""Takes up a run that ended early, from the last point at which none of its stack stood."""

from datetime import UTC, datetime, timedelta

from fastapi import HTTPException
from sqlalchemy import delete
from sqlalchemy.orm import Session

from iostrata_server.runs.launch import Overwrite, new_secret, overwrites_of, require_confirmed
from iostrata_server.runs.listing import Summary, list_run
from iostrata_server.runs.models import Run, StepRecord, SyncMark, Trial
from iostrata_server.runs.plans import plan_of
from iostrata_server.runs.progress import planned_steps, step_records
from iostrata_server.samples.models import SampleDigest
from iostrata_server.samples.reading import stored_extent
from iostrata_server.samples.store import series_of
from iostrata_server.schema import View
from iostrata_spec.model import Spec
from iostrata_spec.plan import Step


class Resumption(Spec):
    # The identity of every device that the run overwrites.
    overwrite: list[str] = []


class Remainder(View):
    # A followed sync counts as one.
    trials: int
    overwrites: list[Overwrite]


def _unmeasured(run: Run, steps: dict[int, Step], records: dict[int, StepRecord]) -> list[int]:
    measuring = ("trial", "sync") if plan_of(run).sync else ("trial",)
    done = {index for index, record in records.items() if record.state == "done"}
    return [index for index, step in steps.items() if step.kind in measuring and index not in done]


def _obstacle(run: Run) -> str | None:
    if run.imported:
        return "it was imported"
    if not run.ended_at:
        return "it has not ended"
    if run.state == "succeeded":
        return "it succeeded"
    return next((f"its host {each.host.name} is retired" for each in run.assignments if each.host.retired_at), None)


def remainder_of(run: Run, records: dict[int, StepRecord]) -> Remainder | None:
    """None for a run that cannot be resumed."""
    if _obstacle(run):
        return None
    left = _unmeasured(run, planned_steps(run, records, run.finalists), records)
    return Remainder(trials=len(left), overwrites=overwrites_of(plan_of(run))) if left else None


def _last_bare_step(steps: dict[int, Step], up_to: int) -> int:
    standing: set[str] = set()
    bare = 0
    for index, step in steps.items():
        if index > up_to:
            break
        if not standing:
            bare = index
        if step.kind == "build":
            standing.add(step.layers[0])
        elif step.kind == "remove":
            standing.discard(step.layers[0])
    return bare


def _last_activity(run: Run, records: dict[int, StepRecord]) -> datetime | None:
    """A run whose host went down ends only when the host is back, which may be long after it stopped."""
    if not (run.started_at and run.ended_at):
        return None
    # An earlier pause is accounted for already.
    earliest = run.started_at + timedelta(seconds=run.paused_s)
    last_ms = max((record.ended_ms or record.started_ms for record in records.values()), default=0)
    last = datetime.fromtimestamp(min(last_ms / 1000, run.ended_at.timestamp()), UTC)
    return max(earliest, last)


def resume(session: Session, run: Run, request: Resumption) -> None:
    records = step_records(session, run)
    if remainder_of(run, records) is None:
        raise HTTPException(409, f"Run {run.id} cannot be resumed: {_obstacle(run) or 'it has no trials left'}.")
    plan, steps = plan_of(run), planned_steps(run, records, run.finalists)
    require_confirmed(plan, request.overwrite)
    left = _unmeasured(run, steps, records)
    run.first_step = _last_bare_step(steps, left[0])
    # A sync starts again from nothing, and the trials beside it belong to it.
    later = (
        []
        if plan.sync
        else [index for index, step in steps.items() if index >= run.first_step and step.kind == "trial"]
    )
    run.kept_trials = sorted(set(later) - set(left))
    redone = {StepRecord: StepRecord.index, Trial: Trial.step, SyncMark: SyncMark.step, SampleDigest: SampleDigest.step}
    for model, index in redone.items():
        session.execute(
            delete(model).filter_by(run_id=run.id).where(index >= run.first_step, index.not_in(run.kept_trials))
        )
    for each in run.assignments:
        each.state, each.last_event, each.leftovers = "waiting", 0, []
        each.rung_at = each.idle_since = each.unwinding = each.outcome = each.failure = None
    if run.thinned:
        run.thinned_until_ms = max(stored_extent(session, series_of(session, run.id)), default=None)
    run.paused_at = _last_activity(run, records)
    run.state, run.secret = "queued", new_secret()
    run.ended_at = run.result = run.result_version = run.rate_change = None
    run.cancel_requested = run.release_requested = run.archived = run.thinned = False
    run.revision += 1
    list_run(run, Summary.of_plan(plan, run.summary["topology"]))
