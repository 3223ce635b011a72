"""What a worker is told in answer to its heartbeat."""

import time
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from iostrata_server.database import get_or_404, now, without_nul
from iostrata_server.hosts.models import Host
from iostrata_server.runs import lifecycle
from iostrata_server.runs.models import Assignment, Run, StepRecord
from iostrata_server.runs.stream import is_watched
from iostrata_spec.protocol import Failure, Finished, Heartbeat, Orders, Peer, RateChange

# With more hosts at work, those that nobody watches report less often, and several samples at a time.
_HOSTS_HEARD_PER_S = 10
_SLOWEST_REPORTS_S = 10
# An idle worker sends what is left in its spool within seconds.
_FORGOTTEN_AFTER = timedelta(minutes=5)


def _steps_done(session: Session, run_id: int) -> int:
    newly = ~Run.kept_trials.contains(func.to_jsonb(StepRecord.index))
    done = select(func.max(StepRecord.index) + 1).join(Run).where(Run.id == run_id, StepRecord.state == "done", newly)
    return session.scalar(done) or 0


def _end_forgotten_run(session: Session, host: Host, beat: Heartbeat) -> None:
    """The database has been put back to a time in a run whose end the worker has long since reported."""
    begun = select(Assignment).where(
        Assignment.host_id == host.id, Assignment.state == "claimed", Assignment.last_event > 0
    )
    if (assignment := session.scalar(begun)) is None:
        return
    get_or_404(session, Run, assignment.run_id, lock=True)
    session.refresh(assignment)
    assignment.idle_since = assignment.idle_since or now()
    if now() - assignment.idle_since > _FORGOTTEN_AFTER:
        failure = Failure(message=f"{host.name} is no longer running this, and its end never arrived.")
        ending = Finished(outcome="interrupted", failure=failure, leftovers=without_nul(beat.leftovers))
        lifecycle.finish(session, assignment, ending)


def answer_heartbeat(session: Session, host: Host, beat: Heartbeat, busy_hosts: int) -> Orders:
    if beat.run_id is None:  # before the host is changed, since a run's lock is taken before its host's
        _end_forgotten_run(session, host, beat)
    host.seen_at = now()
    orders = Orders(server_time_ms=0, refresh_inventory=host.inventory_wanted)
    orders.report_every_s = min(max(1, busy_hosts / _HOSTS_HEARD_PER_S), _SLOWEST_REPORTS_S)
    if beat.run_id is None:
        host.leftovers = without_nul(beat.leftovers)
    elif assignment := session.get(Assignment, (beat.run_id, host.id)):
        # Read before the run, so that a step is never seen done without the decision that came with it.
        steps_done = _steps_done(session, assignment.run_id) if beat.waiting else 0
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
