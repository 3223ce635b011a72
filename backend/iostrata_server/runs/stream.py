"""Server-sent events, by which a browser follows a run."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from iostrata_server.database import Database, Id, get_or_404, open_session
from iostrata_server.runs.models import Run
from iostrata_server.runs.progress import Progress, progress_of, step_records
from iostrata_server.samples.reading import SeriesView, samples_since
from iostrata_server.schema import View

router = APIRouter(tags=["runs"])

_POLL_S = 0.3
# Progress also changes when nothing arrives: a host falls silent, or the run ahead ends.
_POLLS_BETWEEN_REPEATS = 10


class Update(View):
    progress: Progress
    # The samples that arrived since the last event.
    series: list[SeriesView]


def _update(engine: Engine, run_id: int, since: int | None, even_if_unchanged: bool) -> Update | None:
    with open_session(engine) as session:
        run = session.get(Run, run_id)
        if run is None or (run.revision == since and not even_if_unchanged):
            return None
        series = [] if since is None else samples_since(session, run, since)
        return Update(progress=progress_of(session, run, step_records(session, run)), series=series)


def _existing_run(run_id: Id, session: Database) -> int:
    return get_or_404(session, Run, run_id).id


@router.get("/runs/{run_id}/events", response_class=EventSourceResponse, responses={200: {"model": Update}})
async def follow_run(
    run_id: Annotated[int, Depends(_existing_run)],
    request: Request,
    since: Annotated[int | None, Query(ge=0, lt=2**31, description="A revision.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**31)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """An event for each change, until the run ends. Its id is the run's revision."""
    revision = since if last_event_id is None else last_event_id
    polls = 0
    while not request.app.state.closing:
        try:
            update = await run_in_threadpool(_update, request.app.state.engine, run_id, revision, polls == 0)
        except OperationalError:
            return  # the browser reconnects
        if update:
            revision = update.progress.revision
            yield ServerSentEvent(data=update, id=str(revision), retry=1000)
            if update.progress.state not in ("queued", "running", "cancelling"):
                return
        polls = (polls + 1) % _POLLS_BETWEEN_REPEATS
        await asyncio.sleep(_POLL_S)
