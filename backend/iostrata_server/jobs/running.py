"""Runs the jobs inside each dashboard process."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from sqlalchemy import Engine, select

from iostrata_server.database import open_session
from iostrata_server.job_queue import NOTICE_QUEUE, enqueue
from iostrata_server.jobs.fleet import register_fleet_jobs
from iostrata_server.jobs.tasks import register_tasks
from iostrata_server.jobs.upkeep import register_upkeep, start_analysing_stale_runs
from iostrata_server.runs.models import Execution, Run

logger = logging.getLogger(__name__)

_RESTART_AFTER_S = 2
_LOOK_FOR_STALLED_EVERY_S = 30


@asynccontextmanager
async def running_jobs(engine: Engine, thin_after_days: float | None) -> AsyncIterator[None]:
    # They would log every job, and every attempt to reach a Postgres that is down.
    for noisy in ("procrastinate", "psycopg.pool"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    task = asyncio.create_task(_keep_working(engine, thin_after_days))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _keep_working(engine: Engine, thin_after_days: float | None) -> None:
    """Procrastinate's worker stops when it loses Postgres."""
    this_task = asyncio.current_task()
    while this_task and not this_task.cancelling():
        try:
            await _work(engine, thin_after_days)
        except Exception as error:
            logger.warning("Jobs cannot run just now: %s", str(error).partition("\n")[0])
        if not this_task.cancelling():
            await asyncio.sleep(_RESTART_AFTER_S)


async def _work(engine: Engine, thin_after_days: float | None) -> None:
    address = engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    app = App(connector=PsycopgConnector(conninfo=address, min_size=1, max_size=4, timeout=5))
    register_tasks(app, engine)
    register_upkeep(app, engine, thin_after_days)
    register_fleet_jobs(app, engine)
    async with app.open_async():
        await asyncio.to_thread(_plan_for_waiting_runs, engine)
        await start_analysing_stale_runs(app)
        retrying = asyncio.create_task(_retry_stalled(app))
        # Two at once, so that the analysis of a large run does not keep another run's host waiting.
        work = partial(app.run_worker_async, concurrency=2, install_signal_handlers=False, delete_jobs="always")
        workers = [asyncio.create_task(work(queues=[queue])) for queue in ("default", NOTICE_QUEUE)]
        try:
            await asyncio.wait(workers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (retrying, *workers):
                task.cancel()
            await asyncio.wait(workers)
        for worker in workers:
            if not worker.cancelled():
                worker.result()


def _plan_for_waiting_runs(engine: Engine) -> None:
    """Their jobs may have died with the last process, or their passes ended under a release that had no jobs."""
    with open_session(engine) as session:
        undecided = select(Run.id).join(Run.execution).where(Run.state == "running", Execution.more_to_come)
        for run_id in session.scalars(undecided).all():
            enqueue(session, "plan_next_passes", run_id)
        session.commit()


async def _retry_stalled(app: App) -> None:
    """The jobs of a process that was killed."""
    while True:
        await asyncio.sleep(_LOOK_FOR_STALLED_EVERY_S)
        with suppress(ConnectorException):
            for job in await app.job_manager.get_stalled_jobs():
                await app.job_manager.retry_job(job)
