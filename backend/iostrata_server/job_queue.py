"""Queues follow-up work in the same transaction as its cause. `jobs` does the work."""

from typing import Literal

from procrastinate import App, SyncPsycopgConnector
from sqlalchemy.orm import Session

JobName = Literal["plan_next_passes", "analyse_run", "digest_samples", "announce_run"]
# A receiver that hangs must not keep a host waiting, so notices have workers of their own.
NOTICE_QUEUE, DELIVER_NOTICE = "notices", "deliver_notice"

# It never opens a connection of its own.
_QUEUE = App(connector=SyncPsycopgConnector())
# A host stands idle until its next passes are planned.
_PRIORITIES: dict[JobName, int] = {"plan_next_passes": 1, "announce_run": -1}


def enqueue(session: Session, name: JobName, run_id: int) -> None:
    connection = session.connection().connection.driver_connection
    _QUEUE.configure_task(name, connection=connection, priority=_PRIORITIES.get(name, 0)).defer(run_id=run_id)


def enqueue_delivery(session: Session, notice_id: int, after_s: int = 0) -> None:
    connection = session.connection().connection.driver_connection
    task = _QUEUE.configure_task(
        DELIVER_NOTICE, connection=connection, queue=NOTICE_QUEUE, schedule_in={"seconds": after_s} if after_s else None
    )
    task.defer(notice_id=notice_id)
