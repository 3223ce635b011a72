"""Queues follow-up work in the same transaction as its cause. `jobs` does the work."""

from typing import Any, Literal

from procrastinate import App, SyncPsycopgConnector
from sqlalchemy import Text, column, table
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

JobName = Literal["plan_next_passes", "analyse_run", "digest_samples", "announce_run"]
# A receiver that hangs must not keep a host waiting, so notices have workers of their own.
NOTICE_QUEUE, DELIVER_NOTICE = "notices", "deliver_notice"
CLOSE_GROUP, ASSESS_INCIDENT = "close_group", "assess_incident"
# Procrastinate's table. A job is deleted when it ends.
UNENDED_JOBS = table("procrastinate_jobs", column("task_name", Text), column("args", JSONB))

# It never opens a connection of its own.
_QUEUE = App(connector=SyncPsycopgConnector())
# A host stands idle until its next passes are planned.
_PRIORITIES: dict[JobName, int] = {"plan_next_passes": 1, "announce_run": -1}


def _driver_connection(session: Session) -> Any:
    return session.connection().connection.driver_connection


def enqueue(session: Session, name: JobName, run_id: int) -> None:
    task = _QUEUE.configure_task(name, connection=_driver_connection(session), priority=_PRIORITIES.get(name, 0))
    task.defer(run_id=run_id)


def enqueue_closing(session: Session, group_id: int) -> None:
    task = _QUEUE.configure_task(CLOSE_GROUP, connection=_driver_connection(session), priority=-1)
    task.defer(group_id=group_id)


def enqueue_assessment(session: Session, incident_id: int) -> None:
    _QUEUE.configure_task(ASSESS_INCIDENT, connection=_driver_connection(session)).defer(incident_id=incident_id)


def enqueue_delivery(session: Session, notice_id: int, after_s: int = 0) -> None:
    task = _QUEUE.configure_task(
        DELIVER_NOTICE,
        connection=_driver_connection(session),
        queue=NOTICE_QUEUE,
        schedule_in={"seconds": after_s} if after_s else None,
    )
    task.defer(notice_id=notice_id)
