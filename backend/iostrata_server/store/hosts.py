import re
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator
from sqlalchemy import Index, Text, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column

from iostrata_server.database import Base, Json, now
from iostrata_spec.protocol.messages import PROTOCOL_VERSION

SILENT_AFTER = timedelta(seconds=20)
_VIEWED_FOR = timedelta(seconds=10)
# After this long, nothing waits for a silent host, and a notice says that it is lost.
LOST_AFTER = timedelta(minutes=5)


def _group_label(text: str) -> str:
    if not re.fullmatch(r"\w[\w.=:/-]{0,59}", label := text.strip().lower()):
        raise ValueError("A label has up to 60 letters, digits and . _ - = : / and no space, such as rack=4.")
    return label


GroupLabel = Annotated[str, AfterValidator(_group_label)]


class Host(Base):
    __tablename__ = "hosts"
    __table_args__ = (Index(None, "name", unique=True, postgresql_where=text("retired_at IS NULL")),)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    token_digest: Mapped[str] = mapped_column(unique=True)
    broker_password_digest: Mapped[str]
    inventory: Mapped[Json | None]
    # Of its worker.
    protocol: Mapped[int] = mapped_column(default=PROTOCOL_VERSION, server_default="1")
    inventory_at: Mapped[datetime | None]
    inventory_wanted: Mapped[bool] = mapped_column(default=False)
    watches_waiting: Mapped[bool] = mapped_column(default=False, server_default="false")
    # While its page is looked at, its worker sends a survey of its stacks, which is kept as JSON.
    viewed_at: Mapped[datetime | None]
    survey: Mapped[str | None] = mapped_column(deferred=True)
    survey_at: Mapped[datetime | None]
    # What its recorder last said. The timeline is a `RecorderReport`, which it too sends only while it is viewed.
    is_recording: Mapped[bool | None]
    recorder_problem: Mapped[str | None]
    timeline: Mapped[str | None] = mapped_column(deferred=True)
    timeline_at: Mapped[datetime | None]
    leftovers: Mapped[list[str]] = mapped_column(default=list)
    # Each label names a group.
    labels: Mapped[list[str]] = mapped_column(ARRAY(Text), default=list, server_default="{}")
    # When a notice last said that it was lost.
    lost_told_at: Mapped[datetime | None]
    enrolled_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime | None]
    retired_at: Mapped[datetime | None]

    @property
    def is_viewed(self) -> bool:
        return self.viewed_at is not None and now() - self.viewed_at < _VIEWED_FOR

    @property
    def online(self) -> bool:
        return self.seen_at is not None and now() - self.seen_at < SILENT_AFTER

    @hybrid_property
    def needs_upgrading(self) -> bool:
        return self.protocol != PROTOCOL_VERSION

    @property
    def takes_runs(self) -> bool:
        return self.online and not self.leftovers and not self.needs_upgrading
