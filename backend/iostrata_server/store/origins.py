"""Why a run was made, when no person launched it by itself."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from iostrata_server.database import Base, Json, now
from iostrata_server.store.runs import Run, run_key

_DELETED = "Its run was deleted"


class GroupRun(Base):
    """One definition, as a run on each host of a group."""

    __tablename__ = "group_runs"

    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    author: Mapped[str]
    label: Mapped[str]
    most_at_once: Mapped[int]
    # By host, why it has no run.
    left_out: Mapped[Json]
    created_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]

    def note_deleted(self, member: "Origin", by: str) -> None:
        reason = f"{_DELETED} by {by} on {now().date()}. That was run {member.run_id}."
        self.left_out = self.left_out | {member.host_name: reason}

    @property
    def hosts_of_deleted_runs(self) -> list[str]:
        return sorted(host for host, reason in self.left_out.items() if reason.startswith(_DELETED))

    def __str__(self) -> str:
        return f"group run {self.id}, {self.name}, on {self.label}"


class Origin(Base):
    __tablename__ = "origins"

    run_id: Mapped[int] = mapped_column(run_key(), primary_key=True)
    host_name: Mapped[str]
    group_run_id: Mapped[int | None] = mapped_column(ForeignKey("group_runs.id", ondelete="SET NULL"), index=True)
    schedule_id: Mapped[int | None] = mapped_column(ForeignKey("schedules.id", ondelete="SET NULL"), index=True)
    # A scheduled run that regressed, which this one checks.
    repeats_run_id: Mapped[int | None] = mapped_column(unique=True)
    # A notice has said so, of this run or of an earlier one since which its host has not recovered.
    regressed: Mapped[bool] = mapped_column(default=False)
    # What its group's page needs of its result.
    digest: Mapped[Json | None]

    run: Mapped[Run] = relationship()
