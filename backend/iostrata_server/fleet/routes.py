from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException
from sqlalchemy import select

from iostrata_server.access import tokens
from iostrata_server.access.permissions import CurrentUser
from iostrata_server.audit.recording import Audit
from iostrata_server.database import Database, Id, get_or_404, now
from iostrata_server.execution import lifecycle
from iostrata_server.execution.dispatch import CurrentDispatcher
from iostrata_server.fleet.installing import SystemCommands, enrolment_commands
from iostrata_server.fleet.stacks import HostStacks, stacks_of
from iostrata_server.hosts.models import Host
from iostrata_server.hosts.service import active_hosts
from iostrata_server.runs.models import HOLDING_STATES, Assignment
from iostrata_server.schema import View
from iostrata_server.settings import BaseUrl, CurrentSettings
from iostrata_spec.inventory import Inventory

router = APIRouter(tags=["hosts"])

HostState = Literal["online", "busy", "offline", "lost", "needs clean-up"]


class HostView(View):
    id: int
    name: str
    labels: list[str]
    state: HostState
    seen_at: datetime | None
    run_id: int | None
    leftovers: list[str]
    inventory: Inventory | None
    inventory_at: datetime | None


class EnrolmentView(View):
    token: str
    # Those of the first system.
    commands: list[str]
    systems: list[SystemCommands]
    # Whether other machines can reach this dashboard at all.
    reachable: bool


def host_views(session: Database, hosts: list[Host]) -> list[HostView]:
    holding = select(Assignment.host_id, Assignment.run_id).where(Assignment.state.in_(HOLDING_STATES))
    run_ids = {host_id: run_id for host_id, run_id in session.execute(holding)}  # noqa: C416

    def view(host: Host) -> HostView:
        busy = host.id in run_ids
        return HostView(
            id=host.id,
            name=host.name,
            labels=host.labels,
            state="needs clean-up"
            if host.leftovers
            else (("busy" if busy else "online") if host.online else ("lost" if busy else "offline")),
            seen_at=host.seen_at,
            run_id=run_ids.get(host.id),
            leftovers=host.leftovers,
            inventory=Inventory.model_validate(host.inventory) if host.inventory else None,
            inventory_at=host.inventory_at,
        )

    return list(map(view, hosts))


def _active(session: Database, host_id: int) -> Host:
    host = get_or_404(session, Host, host_id)
    if host.retired_at:
        raise HTTPException(404, f"{host.name} has been retired.")
    return host


@router.get("/hosts")
def list_hosts(session: Database) -> list[HostView]:
    return host_views(session, active_hosts(session))


@router.get("/hosts/{host_id}")
def get_host(host_id: Id, session: Database) -> HostView:
    return host_views(session, [_active(session, host_id)])[0]


@router.get("/hosts/{host_id}/stacks")
def get_host_stacks(host_id: Id, session: Database) -> HostStacks:
    """Asking makes the worker send its devices' I/O for the next ten seconds, unless it has a run."""
    host = _active(session, host_id)
    host.viewed_at = now()
    return stacks_of(host)


@router.post("/hosts/{host_id}/refresh", status_code=204)
def refresh_host(host_id: Id, session: Database) -> None:
    """Asks the worker to look at its devices again."""
    _active(session, host_id).inventory_wanted = True


@router.delete("/hosts/{host_id}", status_code=204)
def retire_host(host_id: Id, session: Database, dispatcher: CurrentDispatcher, audit: Audit) -> None:
    """Revokes the host's credentials and ends its runs. Past runs keep their results."""
    host = _active(session, host_id)
    lifecycle.abandon_runs_of(session, host, f"{host.name} was retired.")
    host.retired_at = now()
    audit("retired host", host.name)
    session.commit()
    dispatcher.wake()


@router.post("/enrolments", status_code=201)
def create_enrolment(user: CurrentUser, session: Database, url: BaseUrl, settings: CurrentSettings) -> EnrolmentView:
    token = tokens.issue(session, user, "enrolment")
    systems = enrolment_commands(url, token)
    return EnrolmentView(
        token=token, commands=systems[0].commands, systems=systems, reachable=not settings.loopback_only
    )
