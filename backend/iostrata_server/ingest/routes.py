"""The routes that workers call, each with its own host's token."""

import time

from fastapi import APIRouter, HTTPException
from redis import RedisError
from sqlalchemy import func, select

from iostrata_server.database import Database, Id, now, without_nul
from iostrata_server.hosts import service
from iostrata_server.hosts.models import Host
from iostrata_server.hosts.service import CallingHost
from iostrata_server.ingest.events import apply_batch
from iostrata_server.runs import lifecycle
from iostrata_server.runs.dispatch import CurrentDispatcher
from iostrata_server.runs.models import Assignment, Run, StepRecord
from iostrata_server.runs.plans import plan_of
from iostrata_server.runs.stream import is_watched
from iostrata_spec.protocol import (
    PROTOCOL_VERSION,
    Batch,
    Claim,
    Credentials,
    Enrolment,
    Finished,
    Heartbeat,
    Hello,
    Orders,
    Peer,
    RateChange,
    Welcome,
)

router = APIRouter(prefix="/worker", tags=["worker"])

# With more hosts at work, those that nobody watches report less often, and several samples at a time.
_HOSTS_HEARD_PER_S = 10
_SLOWEST_REPORTS_S = 8


@router.post("/enrol")
def enrol(enrolment: Enrolment, session: Database) -> Credentials:
    return service.enrol(session, enrolment)


@router.post("/hello")
def hello(body: Hello, host: CallingHost, dispatcher: CurrentDispatcher) -> Welcome:
    if body.protocol != PROTOCOL_VERSION:
        message = f"This dashboard speaks worker protocol {PROTOCOL_VERSION}, and the worker speaks {body.protocol}."
        raise HTTPException(409, f"{message} Install the worker that its Hosts page offers.")
    host.inventory = without_nul(body.inventory.model_dump(mode="json"))
    host.inventory_at, host.inventory_wanted = now(), False
    try:
        dispatcher.bells.restore_users([host])
    except RedisError:
        raise HTTPException(503, "Redis does not answer. Try again in a moment.") from None
    return Welcome(host=host.name, broker=dispatcher.bells.address_for(host))


def _steps_done(session: Database, run_id: int) -> int:
    newly = ~Run.kept_trials.contains(func.to_jsonb(StepRecord.index))
    done = select(func.max(StepRecord.index) + 1).join(Run).where(Run.id == run_id, StepRecord.state == "done", newly)
    return session.scalar(done) or 0


@router.post("/heartbeat")
def heartbeat(body: Heartbeat, host: CallingHost, session: Database, dispatcher: CurrentDispatcher) -> Orders:
    host.seen_at = now()
    orders = Orders(server_time_ms=0, refresh_inventory=host.inventory_wanted)
    orders.report_every_s = min(max(1, dispatcher.busy_hosts / _HOSTS_HEARD_PER_S), _SLOWEST_REPORTS_S)
    if body.run_id is None:
        host.leftovers = without_nul(body.leftovers)
    elif assignment := session.get(Assignment, (body.run_id, host.id)):
        # Read before the run, so that a step is never seen done without the decision that came with it.
        steps_done = _steps_done(session, assignment.run_id) if body.waiting else 0
        run = assignment.run
        if is_watched(run):
            orders.report_every_s = 1
        orders.steps_done = max(steps_done, run.first_step)
        orders.stop = assignment.state == "finished" or lifecycle.must_stop(run)
        orders.release, orders.enough_rounds = run.release_requested, run.enough_rounds
        orders.finalists = run.finalists
        orders.rate_change = RateChange.model_validate(run.rate_change) if run.rate_change else None
        orders.peers = [
            Peer(host=each.host.name, unwinding=each.unwinding, finished=each.state == "finished")
            for each in run.assignments
            if each is not assignment
        ]
    else:
        orders.stop = True
    orders.server_time_ms = round(time.time() * 1000)
    return orders


def _locked_assignment(session: Database, run_id: int, host: Host) -> Assignment:
    session.execute(select(Run.id).where(Run.id == run_id).with_for_update(key_share=True))
    assignment = session.get(Assignment, (run_id, host.id))
    if assignment is None:
        raise HTTPException(410, f"{host.name} has no part in a run {run_id}.")
    return assignment


@router.post("/runs/{run_id}/claim")
def claim_run(run_id: Id, host: CallingHost, session: Database) -> Claim:
    """Can be repeated until the first event arrives, since the answer may have been lost."""
    assignment = _locked_assignment(session, run_id, host)
    run = assignment.run
    if assignment.state not in ("reserved", "claimed") or assignment.last_event:
        raise HTTPException(409, f"Run {run_id} is not waiting for {host.name}.")
    if lifecycle.must_stop(run):
        lifecycle.finish(session, assignment, Finished(outcome="cancelled"))
        session.commit()
        raise HTTPException(409, f"Run {run_id} was stopped before it began.")
    assignment.state = "claimed"
    assignment.attempt += 1
    run.state, run.started_at = "running", run.started_at or now()
    run.revision += 1
    return Claim(
        attempt=assignment.attempt,
        host=host.name,
        plan=plan_of(run),
        secret=run.secret or "",
        first_step=run.first_step,
        kept_trials=run.kept_trials,
    )


@router.post("/runs/{run_id}/events", status_code=204)
def report_events(
    run_id: Id, batch: Batch, host: CallingHost, session: Database, dispatcher: CurrentDispatcher
) -> None:
    assignment = _locked_assignment(session, run_id, host)
    if batch.attempt != assignment.attempt or assignment.state != "claimed":
        raise HTTPException(410, f"Attempt {batch.attempt} at run {run_id} is over.")
    apply_batch(session, assignment, batch)
    session.commit()
    if assignment.outcome:
        dispatcher.wake()
