"""Stores a notice in the transaction of its cause, and sends it until it arrives."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from iostrata_server.database import now
from iostrata_server.job_queue import enqueue_delivery
from iostrata_server.notices.models import Destination, Notice, NoticeEvent

# With pauses that double from 2 s up to an hour, that is about a day.
MOST_ATTEMPTS = 34
_LONGEST_PAUSE_S = 3600

# Apprise's own words may quote an address.
_APPRISE_LOG = logging.getLogger("apprise")
_APPRISE_LOG.propagate = False


def is_wanted(session: Session, event: NoticeEvent) -> bool:
    return session.scalar(select(Destination.id).where(Destination.events.contains([event])).limit(1)) is not None


def tell(
    session: Session, events: Sequence[NoticeEvent], key: str, title: str, lines: Sequence[str], path: str
) -> None:
    """Once to each destination that wants any of these events."""
    for destination in session.scalars(select(Destination).where(Destination.events.overlap(list(events)))):
        body = "\n".join([*filter(None, lines), destination.dashboard_url + path])
        fields = {"key": key, "event": events[0], "title": title, "body": body}
        new = insert(Notice).values(destination_id=destination.id, **fields).on_conflict_do_nothing()
        if notice_id := session.scalar(new.returning(Notice.id)):
            enqueue_delivery(session, notice_id)


def deliver(session: Session, notice_id: int) -> None:
    """The lock keeps a second process from sending it too. A crash before the commit sends it again."""
    notice = session.get(Notice, notice_id, with_for_update=True)
    if notice is None or notice.state != "waiting":
        return
    notice.error = send(notice.destination.url, notice.title, f"{notice.body}\nNotice {notice.id}")
    notice.attempts, notice.tried_at = notice.attempts + 1, now()
    if notice.error is None:
        notice.state = "sent"
    elif notice.attempts >= MOST_ATTEMPTS:
        notice.state = "failed"
    else:
        enqueue_delivery(session, notice.id, min(2**notice.attempts, _LONGEST_PAUSE_S))


def service_of(url: str) -> str | None:
    """None if Apprise does not know such an address."""
    import apprise  # slow to import, and most dashboards send nothing

    plugin = apprise.Apprise.instantiate(url)
    return str(plugin.service_name) if plugin else None


def send(url: str, title: str, body: str) -> str | None:
    """Why it did not arrive, if so."""
    import apprise

    with _warnings_of_this_thread() as warnings:
        sender = apprise.Apprise(url, asset=apprise.AppriseAsset(async_mode=False, app_id="iostrata"))
        if sender.notify(title=_inert(title), body=_inert(body), body_format=apprise.NotifyFormat.TEXT):
            return None
    reason = " ".join(dict.fromkeys(warnings)) or "It was not accepted."
    for part in sorted(re.findall(r"[^\s:/@?&=#]{4,}", url.partition("://")[2]), key=len, reverse=True):
        reason = reason.replace(part, "…")
    return reason[:500]


def _inert(text: str) -> str:
    """A run's name must not become a mention."""
    return text.replace("@", "@\u200b").replace("<", "<\u200b")


@contextmanager
def _warnings_of_this_thread() -> Iterator[list[str]]:
    found, thread = list[str](), threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            found.extend([record.getMessage()] if record.thread == thread else [])

    _APPRISE_LOG.addHandler(collector := Collector(logging.WARNING))
    try:
        yield found
    finally:
        _APPRISE_LOG.removeHandler(collector)
