"""The FastAPI application."""

import gc
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from pydantic.warnings import UnsupportedFieldAttributeWarning
from redis import RedisError
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY, RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iostrata_server import __version__
from iostrata_server.accounts import routes as accounts
from iostrata_server.accounts import users
from iostrata_server.accounts.access.permissions import permitted
from iostrata_server.accounts.audit import routes as audit
from iostrata_server.database import Admission, Database, connect, prove_writable
from iostrata_server.errors import Error, error_response, handle_errors
from iostrata_server.hosts import choices, installing, listing
from iostrata_server.hosts import routes as hosts
from iostrata_server.hosts.groups import routes as groups
from iostrata_server.hosts.incidents import routes as incidents
from iostrata_server.hosts.incidents import worker_routes as recorders
from iostrata_server.hosts.notices import routes as notices
from iostrata_server.hosts.schedules import routes as schedules
from iostrata_server.jobs.running import running_jobs
from iostrata_server.library import forms
from iostrata_server.library.sizing import routes as sizing
from iostrata_server.library.templates import routes as templates
from iostrata_server.library.topologies import routes as topologies
from iostrata_server.library.workloads import routes as workloads
from iostrata_server.limits import MOST_REQUEST_BYTES, refusing_dense_json, within_limits
from iostrata_server.reports.bundles import routes as bundles
from iostrata_server.reports.comparisons import routes as comparisons
from iostrata_server.reports.examples import routes as examples
from iostrata_server.reports.history import routes as history
from iostrata_server.reports.sharing import public
from iostrata_server.reports.sharing import routes as sharing
from iostrata_server.runs import diagnosis_routes, document_routes, stream
from iostrata_server.runs import routes as runs
from iostrata_server.runs.dispatch import CurrentDispatcher, Dispatcher
from iostrata_server.runs.imports import routes as imports
from iostrata_server.runs.ingest import routes as ingest
from iostrata_server.runs.ingest import watch_routes
from iostrata_server.schema import View
from iostrata_server.settings import BUNDLED, Settings
from iostrata_server.store.broker import QueueNotifier
from iostrata_server.transport import compressing

_HEADERS = {
    # The component library sets styles inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "font-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Health(View):
    version: str


def get_health(request: Request, session: Database, dispatcher: CurrentDispatcher) -> Health:
    """200 once Postgres can write, Redis answers, and the local worker, if any, has reported."""
    if request.app.state.starting:
        raise HTTPException(503, "The local worker is starting.")
    prove_writable(session)
    try:
        dispatcher.notifier.ping()
    except RedisError:
        raise HTTPException(503, "Redis does not answer.") from None
    return Health(version=__version__)


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                hashed = scope["path"].startswith("/assets/") and message["status"] == 200
                headers["Cache-Control"] = "max-age=31536000, immutable" if hashed else "no-cache"
            await send(message)

        await app(scope, receive, sending)

    return wrapped


def _naming_the_limit(app: ASGIApp) -> ASGIApp:
    """Starlette's own 413 is plain text, and names none."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def sending(message: Message) -> None:
            nonlocal replaced
            if message.get("status") == 413 and (limit := scope.get(MAX_BODY_SIZE_SCOPE_KEY)):
                replaced = True
                refusal = error_response(413, f"This request is over the limit of {limit:,} bytes.")
                await refusal(scope, receive, send)
            elif not replaced:
                await send(message)

        await app(scope, receive, sending)

    return wrapped


def create_app(settings: Settings) -> FastAPI:
    # The spec's models are built on first use, which is after FastAPI has stopped ignoring this harmless warning.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    engine = connect(settings.database_url)
    dispatcher = Dispatcher(engine, QueueNotifier(settings))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Otherwise the collector walks every imported module again and again, while requests wait.
        gc.freeze()
        gc.set_threshold(20_000)
        with dispatcher:
            async with running_jobs(engine, settings.thin_samples_after_days):
                yield
        engine.dispose()

    app = FastAPI(
        title="iostrata",
        version=__version__,
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both load their scripts from the internet
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings, app.state.engine, app.state.dispatcher = settings, engine, dispatcher
    app.state.starting = app.state.closing = False
    app.state.feed, app.state.admission = stream.Feed(engine), Admission()
    handle_errors(app)
    app.add_middleware(refusing_dense_json)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_REQUEST_BYTES)
    app.add_middleware(_naming_the_limit)
    app.add_middleware(compressing, ui=BUNDLED / "ui")
    app.add_middleware(_with_headers)

    api = APIRouter(prefix="/api", responses={"4XX": {"model": Error}, 422: {"model": Error}})
    api.get("/health", tags=["health"])(get_health)
    # These check their callers themselves, or are open to all.
    for router in (
        accounts.router,
        ingest.router,
        watch_routes.router,
        recorders.router,
        installing.router,
        public.router,
    ):
        api.include_router(router)
    launching = (
        hosts,
        topologies,
        workloads,
        templates,
        runs,
        stream,
        document_routes,
        diagnosis_routes,
        sizing,
        forms,
        listing,
        choices,
        groups,
        schedules,
        notices,
        incidents,
    )
    for module in (*launching, history, imports, comparisons, sharing, bundles, users, audit):
        api.include_router(module.router, dependencies=[Depends(permitted), Depends(within_limits)])
    app.include_router(api)
    app.include_router(public.pages)
    app.include_router(examples.pages)
    app.frontend("/", directory=BUNDLED / "ui", fallback="index.html", check_dir=False)
    return app
