from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column, relationship

from iostrata_server.database import Base, Json
from iostrata_server.store.hosts import Host

# "cut short": its recorder stopped during it, so its end is not known.
IncidentState = Literal["lasting", "ended", "cut short"]


class Incident(Base):
    """It is no run, so that a fleet's incidents do not flood the history. One can be kept as a run."""

    __tablename__ = "incidents"
    __table_args__ = (UniqueConstraint("host_id", "token"), Index(None, "host_id", "began_at"))

    id: Mapped[int] = mapped_column(primary_key=True)
    host_id: Mapped[int] = mapped_column(ForeignKey("hosts.id"))
    token: Mapped[str]
    path: Mapped[str]
    state: Mapped[IncidentState] = mapped_column(Text)
    began_at: Mapped[datetime]
    # The last moment at which it was seen.
    last_at: Mapped[datetime] = mapped_column(index=True)
    # A `Recording`, as JSON.
    evidence: Mapped[str] = mapped_column(deferred=True)
    # Findings. None until its evidence has been diagnosed.
    causes: Mapped[list[Json] | None] = mapped_column(JSONB(none_as_null=True))
    # Those that recur share the id of their first.
    series_id: Mapped[int | None]
    # No notice of it is due any more.
    is_told: Mapped[bool] = mapped_column(default=False)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)

    host: Mapped[Host] = relationship()

    def __str__(self) -> str:
        return f"incident {self.id}, on {self.host.name}"

    @property
    def seconds(self) -> float:
        return (self.last_at - self.began_at).total_seconds()
