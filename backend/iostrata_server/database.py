"""Postgres: connections, sessions and migrations."""

from asyncio import Semaphore
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from pathlib import Path as FilePath
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Path, Request
from psycopg import Cursor
from psycopg.pq import Format
from pydantic.alias_generators import to_snake
from pydantic_core import from_json, to_json
from sqlalchemy import DateTime, Engine, MetaData, Text, create_engine, event, make_url, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Session

from iostrata_server.settings import BUNDLED

Json = dict[str, Any]
Id = Annotated[int, Path(ge=0, lt=2**31)]

# Advisory locks.
MIGRATING, DISPATCHING, ACCOUNTS, PINNING, NAMING = 1, 2, 3, 4, 5


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "fk": "%(table_name)s_%(column_0_name)s_fkey",
            "pk": "%(table_name)s_pkey",
        }
    )
    type_annotation_map = {
        str: Text,
        datetime: DateTime(timezone=True),
        Json: JSONB(none_as_null=True),
        list[str]: JSONB,
    }


def now() -> datetime:
    return datetime.now(UTC)


def without_nul(value: Any) -> Any:
    """Postgres cannot store U+0000, which a tool's output may hold."""
    if isinstance(value, dict):
        return {without_nul(key): without_nul(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_nul(item) for item in value]
    return value.replace("\0", "") if isinstance(value, str) else value


def connect(url: str) -> Engine:
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        pool_size=32,  # more than `Admission` lets in, since a connection beyond these is made anew each time
        max_overflow=18,
        json_serializer=to_json,
        json_deserializer=from_json,
        hide_parameters=True,
        connect_args={"connect_timeout": 5},
    )
    event.listen(engine, "before_cursor_execute", _choose_format, named=True)
    return engine


def _choose_format(cursor: Cursor[Any], context: Any, **_: object) -> None:
    """The execution option `binary` spares large bytea values their trip through hex."""
    if context and context.execution_options.get("binary"):
        cursor.format = Format.BINARY


def open_session(engine: Engine) -> Session:
    return Session(engine, expire_on_commit=False)


class Admission:
    """Requests wait here for their turn, holding neither a thread nor a connection.

    Otherwise those with threads can wait for connections, whose holders wait for threads. Workers have a few turns
    of their own, so that a whole fleet catching up cannot crowd people out.
    """

    def __init__(self) -> None:
        self.workers, self.people = Semaphore(4), Semaphore(24)
        # For event streams, which all look up their viewers at the same moments.
        self.streams = Semaphore(1)


async def _turn(request: Request) -> AsyncIterator[None]:
    admission: Admission = request.app.state.admission
    async with admission.workers if "/api/worker/" in request.scope["path"] else admission.people:
        yield


def _session(request: Request, _: Annotated[None, Depends(_turn, scope="function")]) -> Iterator[Session]:
    # Commits before the response is sent, so that a client never reads past its own write.
    with open_session(request.app.state.engine) as session:
        yield session
        session.commit()


Database = Annotated[Session, Depends(_session, scope="function")]

Row = TypeVar("Row", bound=Base)


def get_or_404(session: Session, model: type[Row], row_id: int, lock: bool = False) -> Row:
    row = session.get(model, row_id, with_for_update={"key_share": True} if lock else None, populate_existing=lock)
    if row is None:
        raise HTTPException(
            404, f"There is no {to_snake(model.__name__.removeprefix('Saved')).replace('_', ' ')} {row_id}."
        )
    return row


def hold_lock(session: Session, lock: int) -> None:
    session.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": lock})


def prove_writable(session: Session) -> None:
    """Makes Postgres spill rows to a temporary file, which a full disk refuses. It leaves and flushes nothing."""
    session.execute(text("SET LOCAL work_mem = '64kB'"))
    session.execute(text("SELECT count(*) FROM generate_series(1, 5000)"))


def migrations_folder() -> FilePath:
    installed = BUNDLED / "migrations"
    return installed if installed.exists() else FilePath(__file__).parents[2] / "migrations"


def migrate(engine: Engine, revision: str = "head") -> None:
    from alembic import command, config  # slow to import, and needed only at start

    with open_session(engine) as session, session.begin():
        hold_lock(session, MIGRATING)
        settings = config.Config(attributes={"connection": session.connection()})
        settings.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
        command.upgrade(settings, revision)
