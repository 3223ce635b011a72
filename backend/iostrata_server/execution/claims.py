"""What a worker is sent of a run: only what it can read."""

from collections.abc import Iterable, Iterator

from sqlalchemy.orm import Session

from iostrata_server.database import Json
from iostrata_server.execution import protocol_1
from iostrata_server.hosts.models import Host
from iostrata_server.runs.models import Assignment
from iostrata_server.runs.plans import plan_of
from iostrata_server.runs.schedules import done_steps, pending_passes, schedule_of
from iostrata_spec.model import Problem, refuse_any
from iostrata_spec.planning.plan import Plan
from iostrata_spec.protocol.messages import Claim
from iostrata_spec.protocol.plan_fields import dump_known, unknown_fields


def known_fields(host: Host) -> frozenset[str]:
    return protocol_1.PLAN_FIELDS if host.protocol == protocol_1.PROTOCOL else frozenset(host.plan_fields or ())


def require_capable_workers(plan: Plan, hosts: Iterable[Host]) -> None:
    refuse_any(problem for host in hosts for problem in _lacking_features(plan, host))


def _lacking_features(plan: Plan, host: Host) -> Iterator[Problem]:
    for unknown in unknown_fields(plan, "plan", known_fields(host)):
        if not unknown.is_default:
            message = f"The worker on {host.name} is too old for “{unknown.title}”. To upgrade it, run the "
            message += "`pip install` and `install-service` commands of Hosts → Add a host there. It stays enrolled."
            yield Problem(path=("host",), message=message)


def claim_for(session: Session, assignment: Assignment) -> Json:
    run, host = assignment.run, assignment.host
    claim = Claim(
        attempt=assignment.attempt,
        host=host.name,
        plan=plan_of(run),
        secret=run.execution.secret or "",
        passes=list(pending_passes(run, done_steps(session, run))),
        next_pass=len(schedule_of(run).passes) if run.execution.more_to_come else None,
    )
    known = known_fields(host)
    if host.protocol == protocol_1.PROTOCOL:
        whole = protocol_1.whole_plan_claim(run, claim)
        return whole.model_dump(exclude={"plan"}) | {"plan": dump_known(whole.plan, "plan", known)}
    return claim.model_dump(exclude={"plan", "passes"}) | {
        "plan": dump_known(claim.plan, "plan", known),
        "passes": [dump_known(one, "passes", known) for one in claim.passes],
    }
