"""Queues follow-up work in the same transaction as its cause. `jobs` does the work."""

from typing import Literal

from procrastinate import App, SyncPsycopgConnector
from sqlalchemy.orm import Session

JobName = Literal["plan_next_passes", "analyse_run", "digest_samples"]

# It never opens a connection of its own.
_QUEUE = App(connector=SyncPsycopgConnector())
# A host stands idle until its next passes are planned.
_PRIORITIES: dict[JobName, int] = {"plan_next_passes": 1}


def enqueue(session: Session, name: JobName, run_id: int) -> None:
    connection = session.connection().connection.driver_connection
    _QUEUE.configure_task(name, connection=connection, priority=_PRIORITIES.get(name, 0)).defer(run_id=run_id)
