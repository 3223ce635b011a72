from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column, relationship

from iostrata_server.database import Base, now

NoticeEvent = Literal["ended", "failed", "regression", "objective-missed", "host-lost", "incident"]
NoticeState = Literal["waiting", "sent", "failed"]


class Destination(Base):
    __tablename__ = "destinations"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    service: Mapped[str]
    # A secret, which no answer, log or audit entry holds.
    url: Mapped[str] = mapped_column(deferred=True)
    events: Mapped[list[NoticeEvent]] = mapped_column(ARRAY(Text))
    # As the admin who added it reached the dashboard. Its notices link there.
    dashboard_url: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)

    def __str__(self) -> str:
        return f"destination {self.id}, {self.name}"


class Notice(Base):
    __tablename__ = "notices"
    __table_args__ = (UniqueConstraint("destination_id", "key"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    destination_id: Mapped[int] = mapped_column(ForeignKey("destinations.id", ondelete="CASCADE"))
    # What it is about, so that nothing is told twice.
    key: Mapped[str]
    event: Mapped[str]
    title: Mapped[str]
    body: Mapped[str]
    state: Mapped[NoticeState] = mapped_column(Text, default="waiting")
    attempts: Mapped[int] = mapped_column(default=0)
    # The attempts that were sent and got no answer, and so may have arrived.
    unanswered: Mapped[int] = mapped_column(default=0, server_default="0")
    error: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    tried_at: Mapped[datetime | None]

    destination: Mapped[Destination] = relationship()
