"""What a form needs to offer the hosts of a fleet. Their inventories would be megabytes."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import false, func, select

from iostrata_server.database import Database, without_nul
from iostrata_server.hosts.routes import HostState, host_state
from iostrata_server.schema import View
from iostrata_server.store.hosts import Host

router = APIRouter(tags=["hosts"])


class HostChoice(View):
    id: int
    name: str
    labels: list[str]
    state: HostState
    emulated: bool
    inventory_at: datetime | None


@router.get("/host-choices")
def list_host_choices(
    session: Database,
    builds: Annotated[list[str] | None, Query(max_length=100, description="Layer kinds that it can build.")] = None,
) -> list[HostChoice]:
    emulated = func.coalesce(Host.inventory["emulated"].as_boolean(), false()).label("emulated")
    hosts = select(Host.id, Host.name, Host.labels, host_state().label("state"), emulated, Host.inventory_at)
    able = (func.jsonb_array_length(Host.inventory["layer_kinds"][without_nul(kind)]) == 0 for kind in builds or [])
    rows = session.execute(hosts.where(Host.retired_at.is_(None), *able).order_by(Host.name))
    return list(map(HostChoice.model_validate, rows))
