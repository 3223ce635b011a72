"""Jobs over all the stored runs. They take a few runs at a time, and give way to the jobs of live runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from procrastinate import App
from sqlalchemy import Engine

from iostrata_server.database import open_session
from iostrata_server.history.retention import thin_some
from iostrata_server.results.deriving import derive_stale

logger = logging.getLogger(__name__)

_PRIORITY = -1
_PAUSE_S = 2
_EVERY_TEN_SECONDS = "* * * * * */10"
_ABOVE_EVERY_RUN = 2**31 - 1


def register_upkeep(app: App, engine: Engine, thin_after_days: float | None) -> None:
    @app.task(name="analyse_stale_runs", priority=_PRIORITY, retry=4)
    def analyse_stale_runs(below: int) -> None:
        with open_session(engine) as session, logging_failure("analyse_stale_runs"):
            next_below = derive_stale(session, below)
        if next_below:
            analyse_stale_runs.configure(schedule_in={"seconds": _PAUSE_S}).defer(below=next_below)

    @app.task(name="thin_samples", priority=_PRIORITY, queueing_lock="thin_samples")
    def thin_samples(timestamp: int) -> None:
        # Thinning cannot be undone, and this job may have been queued before the setting was removed.
        if thin_after_days:
            with open_session(engine) as session, logging_failure("thin_samples"):
                thin_some(session, timedelta(days=thin_after_days))
                session.commit()

    if thin_after_days:
        app.periodic(cron=_EVERY_TEN_SECONDS)(thin_samples)


async def start_analysing_stale_runs(app: App) -> None:
    """After an upgrade, the history must not keep showing what an older analysis said."""
    await app.tasks["analyse_stale_runs"].defer_async(below=_ABOVE_EVERY_RUN)


@contextmanager
def logging_failure(job: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("The job %s failed", job)
        raise
