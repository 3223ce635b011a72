"""The Hosts page: a page of a fleet that may have thousands, and its labels."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy import ColumnElement, func, or_, select

from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import Database, without_nul
from iostrata_server.hosts.incidents.routes import RecentIncidents, had_one_lately, recent_by_host
from iostrata_server.hosts.routes import HostState, HostView, host_state, host_views
from iostrata_server.schema import View
from iostrata_server.settings import BaseUrl
from iostrata_server.store.enrolment import active_hosts
from iostrata_server.store.hosts import GroupLabel, Host
from iostrata_spec.model import Spec, refusal
from iostrata_spec.wording import some

router = APIRouter(tags=["hosts"])

PAGE_SIZE = 50
_MOST_LABELS = 50


class HostPage(View):
    hosts: list[HostView]
    # That match, on all pages.
    total: int
    page_size: int = PAGE_SIZE
    # Over the whole fleet: how many hosts have each label, and the last to be enrolled.
    labels: dict[str, int]
    newest: HostView | None
    # By the id of each host on this page that has had one in the last week.
    incidents: dict[int, RecentIncidents]


class Labelling(Spec):
    hosts: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(min_length=1, max_length=5000)
    add: list[GroupLabel] = Field([], max_length=_MOST_LABELS)
    remove: list[GroupLabel] = Field([], max_length=_MOST_LABELS)


@router.get("/fleet")
def page_hosts(
    session: Database,
    url: BaseUrl,
    text: Annotated[str, Query(max_length=200, description="In the name, a label or the kernel.")] = "",
    label: Annotated[str | None, Query(max_length=200)] = None,
    state: HostState | None = None,
    had_incident: Annotated[bool, Query(description="In the last week.")] = False,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> HostPage:
    active = Host.retired_at.is_(None)
    searched = (Host.name, func.array_to_string(Host.labels, " "), Host.inventory["kernel"].astext)
    filters: list[ColumnElement[bool]] = [
        or_(*(column.icontains(word, autoescape=True) for column in searched)) for word in without_nul(text).split()
    ]
    filters += [Host.labels.contains([without_nul(label).lower()])] if label else []
    filters += [host_state() == state] if state else []
    filters += [had_one_lately()] * had_incident
    matching = session.scalars(select(Host.id).where(active, *filters).order_by(Host.name)).all()
    shown = active_hosts(session, Host.id.in_(matching[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]))
    newest = session.scalars(select(Host).where(active).order_by(Host.id.desc()).limit(1)).all()
    labels = select(func.unnest(Host.labels).label("name")).where(active).subquery()
    counts = select(labels.c.name, func.count()).group_by(labels.c.name).order_by(labels.c.name)
    return HostPage(
        hosts=host_views(session, shown, url),
        total=len(matching),
        labels=dict(session.execute(counts).tuples().all()),
        newest=next(iter(host_views(session, list(newest), url)), None),
        incidents=recent_by_host(session, [host.id for host in shown], url),
    )


@router.post("/fleet/labels", status_code=204)
def label_hosts(labelling: Labelling, session: Database, audit: Audit) -> None:
    """A schedule on a group takes in a newly labelled host, but overwrites no device that was not confirmed."""
    hosts = active_hosts(session, Host.id.in_(labelling.hosts))
    for host in hosts:
        host.labels = sorted({*host.labels, *labelling.add} - set(labelling.remove))
        if len(host.labels) > _MOST_LABELS:
            raise refusal(f"A host can have {_MOST_LABELS} labels, and {host.name} would have more.", "add")
    changes = " ".join([*(f"+{label}" for label in labelling.add), *(f"-{label}" for label in labelling.remove)])
    audit("labelled", f"{some([host.name for host in hosts], most=50)}: {changes}")
