"""The jobs that are about one run. Each is safe to repeat."""

import logging
from collections.abc import Callable

from procrastinate import App, JobContext, RetryStrategy
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from iostrata_server.database import open_session
from iostrata_server.execution.planning import plan_next_passes, stop_planning
from iostrata_server.job_queue import JobName
from iostrata_server.jobs.announcing import announce_run
from iostrata_server.results.deriving import store_result
from iostrata_server.results.observations import keep_digests
from iostrata_server.runs.models import Run
from iostrata_server.sharing.following import freeze_links

logger = logging.getLogger(__name__)

_RETRIES = 4


def _analyse_run(session: Session, run: Run) -> None:
    store_result(session, run)
    freeze_links(session, run)


_WORK: dict[JobName, Callable[[Session, Run], object]] = {
    "plan_next_passes": plan_next_passes,
    "analyse_run": _analyse_run,
    "digest_samples": keep_digests,
    "announce_run": announce_run,
}
# What to do in place of a job that keeps failing. A host must not wait for ever on an analysis.
_LAST_RESORTS: dict[JobName, Callable[[Session, Run], object]] = {"plan_next_passes": stop_planning}


def register_tasks(app: App, engine: Engine) -> None:
    for name in _WORK:
        retry = RetryStrategy(max_attempts=_RETRIES, linear_wait=2)
        app.task(name=name, pass_context=True, retry=retry)(_task(name, engine))


def _task(name: JobName, engine: Engine) -> Callable[[JobContext, int], None]:
    def task(context: JobContext, run_id: int) -> None:
        try:
            _with_locked_run(engine, run_id, _WORK[name])
        except Exception:
            logger.exception("The job %s failed for run %s", name, run_id, extra={"fields": {"run_id": run_id}})
            if context.job.attempts >= _RETRIES and name in _LAST_RESORTS:
                _with_locked_run(engine, run_id, _LAST_RESORTS[name])
            raise

    return task


def _with_locked_run(engine: Engine, run_id: int, work: Callable[[Session, Run], object]) -> None:
    with open_session(engine) as session:
        if run := session.get(Run, run_id, with_for_update={"key_share": True}):
            work(session, run)
            session.commit()
