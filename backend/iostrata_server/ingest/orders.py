"""What a worker is told in answer to its heartbeat."""

import time

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from iostrata_server.database import now, without_nul
from iostrata_server.hosts.models import Host
from iostrata_server.runs import lifecycle
from iostrata_server.runs.models import Assignment, Run, StepRecord
from iostrata_server.runs.stream import is_watched
from iostrata_spec.protocol import Heartbeat, Orders, Peer, RateChange

# With more hosts at work, those that nobody watches report less often, and several samples at a time.
_HOSTS_HEARD_PER_S = 10
_SLOWEST_REPORTS_S = 10


def _steps_done(session: Session, run_id: int) -> int:
    newly = ~Run.kept_trials.contains(func.to_jsonb(StepRecord.index))
    done = select(func.max(StepRecord.index) + 1).join(Run).where(Run.id == run_id, StepRecord.state == "done", newly)
    return session.scalar(done) or 0


def answer_heartbeat(session: Session, host: Host, beat: Heartbeat, busy_hosts: int) -> Orders:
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
