from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import Field, StringConstraints
from sqlalchemy import select

from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import NAMING, Database, Id, get_or_404, hold_lock
from iostrata_server.hosts.notices.models import Destination, Notice, NoticeEvent, NoticeState
from iostrata_server.hosts.notices.sending import as_apprise_address, send, service_of
from iostrata_server.job_queue import enqueue_delivery
from iostrata_server.schema import View
from iostrata_server.settings import BaseUrl
from iostrata_spec.model import Label, Spec, refusal

router = APIRouter(tags=["notices"])


class NewDestination(Spec):
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)]
    events: list[NoticeEvent] = Field(min_length=1, max_length=20)
    name: Label = Field("", description="If empty, the service's name.")


class DestinationView(View):
    id: int
    name: str
    service: str
    events: list[NoticeEvent]
    created_at: datetime


class NoticeView(View):
    id: int
    destination: DestinationView
    event: str
    title: str
    body: str
    state: NoticeState
    attempts: int
    error: str | None
    created_at: datetime
    tried_at: datetime | None


class TestOutcome(View):
    error: str | None


@router.get("/destinations")
def list_destinations(session: Database) -> list[DestinationView]:
    return list(map(DestinationView.model_validate, session.scalars(select(Destination).order_by(Destination.id))))


@router.post("/destinations", status_code=201)
def add_destination(request: NewDestination, session: Database, url: BaseUrl, audit: Audit) -> DestinationView:
    """Its address is never shown again."""
    address = as_apprise_address(request.url)
    if not request.url.isprintable() or " " in request.url or (service := service_of(address)) is None:
        examples = "https://… for a webhook, slack://…, workflows://… for Teams or mailtos://…"
        raise refusal(f"This is not an address that Apprise knows, such as {examples}", "url")
    hold_lock(session, NAMING)
    if twin := session.scalar(select(Destination).where(Destination.url == address).limit(1)):
        raise refusal(f"“{twin.name}” has this address. To change what it is told, remove it and add it again.", "url")
    events = list(dict.fromkeys(request.events))
    destination = Destination(
        name=request.name or service, service=service, url=address, events=events, dashboard_url=url
    )
    session.add(destination)
    session.flush()
    audit("added", destination)
    return DestinationView.model_validate(destination)


@router.post("/destinations/{destination_id}/test")
def test_destination(destination_id: Id, session: Database, audit: Audit) -> TestOutcome:
    destination = get_or_404(session, Destination, destination_id)
    audit("tested", destination)
    body = f"This destination is told of: {', '.join(destination.events)}.\n{destination.dashboard_url}"
    failure = send(destination.url, "A test from iostrata", body)
    return TestOutcome(error=failure.reason if failure else None)


@router.delete("/destinations/{destination_id}", status_code=204)
def remove_destination(destination_id: Id, session: Database, audit: Audit) -> None:
    destination = get_or_404(session, Destination, destination_id)
    audit("removed", destination)
    session.delete(destination)


@router.get("/notices")
def list_notices(session: Database) -> list[NoticeView]:
    """Up to 200: those that have not arrived, and then the latest."""
    notices = select(Notice).order_by(Notice.state == "sent", Notice.id.desc()).limit(200)
    return list(map(NoticeView.model_validate, session.scalars(notices)))


@router.post("/notices/{notice_id}/retry", status_code=204)
def retry_notice(notice_id: Id, session: Database, audit: Audit) -> None:
    notice = get_or_404(session, Notice, notice_id, lock=True)
    if notice.state != "failed":
        raise HTTPException(409, f"Only a notice that has failed can be sent again, and notice {notice_id} has not.")
    notice.state, notice.attempts, notice.unanswered = "waiting", 0, 0
    audit("retried", f"notice {notice_id}")
    enqueue_delivery(session, notice_id)
