"""Starts what a schedule is for, and records what it had to skip."""

from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Self

from fastapi import HTTPException
from pydantic import model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.database import DISPATCHING, hold_lock, now
from iostrata_server.execution import watching
from iostrata_server.execution.launch import Launch, launch
from iostrata_server.groups.launching import Group, GroupLaunch, hosts_labelled, launch_group, why_not_now
from iostrata_server.groups.result import members_of
from iostrata_server.runs.models import Run
from iostrata_server.runs.origins import Origin
from iostrata_server.runs.plans import definition_of
from iostrata_server.schedules.models import Firing, Schedule
from iostrata_server.schedules.timing import Timing
from iostrata_spec.model import Refusal, Spec
from iostrata_spec.planning.run_definition import RunDefinition

# A night's run must not start in the working day, because the dashboard was down until then.
_LATEST_START = timedelta(hours=1)
_MOST_MISSED_COUNTED = 1000


class Work(Spec):
    """A run or a diagnosis, on the host that it names or on a group."""

    run: RunDefinition | None = None
    diagnosis: watching.DiagnosisRequest | None = None
    group: Group | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.run is None) == (self.diagnosis is None):
            raise ValueError("Give either a run or a diagnosis.")
        if self.run and self.run.keep_stack_up:
            raise ValueError("A scheduled run cannot keep its stack up, since nobody would release it.")
        return self


def timing_of(schedule: Schedule) -> Timing:
    return Timing(cron=schedule.cron, time_zone=schedule.time_zone)


def fire_due(session: Session) -> None:
    """Its next time moves on in the transaction that launches its runs, so it fires once among any processes."""
    while schedule := session.scalar(
        select(Schedule).where(Schedule.next_at <= now()).with_for_update(skip_locked=True).limit(1)
    ):
        assert schedule.next_at
        moment, timing = now(), timing_of(schedule)
        later = islice(timing.times_after(schedule.next_at), _MOST_MISSED_COUNTED)
        *missed, due_at = schedule.next_at, *takewhile(lambda time: time <= moment, later)  # noqa: B023
        schedule.next_at = next(timing.times_after(moment))
        firing = Firing(schedule_id=schedule.id, due_at=due_at, skipped=[])
        if missed:
            firing.skipped.append(f"{len(missed):,} earlier times passed while the dashboard was down.")
        if schedule.owner is None or schedule.owner.role == "viewer":
            firing.skipped.append("Its owner may no longer launch runs, so it is paused. Resume it to take it over.")
            schedule.next_at = None
        elif moment - due_at > _LATEST_START:
            firing.skipped.append("The dashboard was down, and it is now over an hour late.")
        else:
            _start(session, schedule, firing, schedule.owner.name)
        session.add(firing)
        session.commit()


def fire_now(session: Session, schedule: Schedule, author: str, due_at: datetime) -> Firing:
    firing = Firing(schedule_id=schedule.id, due_at=due_at, skipped=[], run_ids=[])
    _start(session, schedule, firing, author)
    session.add(firing)
    session.flush()
    return firing


def _reason(error: Refusal | HTTPException) -> str:
    return error.detail if isinstance(error, HTTPException) else str(error)


def _start(session: Session, schedule: Schedule, firing: Firing, author: str) -> None:
    work = Work.model_validate(schedule.work)
    hold_lock(session, DISPATCHING)
    try:
        with session.begin_nested():
            if work.diagnosis:
                _watch(session, schedule, work.diagnosis, work.group, firing, author)
            elif work.run and work.group:
                request = GroupLaunch(definition=work.run, group=work.group, overwrite=schedule.consent)
                group = launch_group(session, request, author, schedule.id)
                firing.group_run_id, firing.run_ids = group.id, [own.run_id for own in members_of(session, group)]
                firing.skipped += [f"{host}: {reason}" for host, reason in group.left_out.items()]
            elif work.run:
                firing.run_ids = [_launch(session, schedule, work.run, author).id]
    except (Refusal, HTTPException) as error:
        firing.skipped.append(_reason(error))


def _launch(
    session: Session, schedule: Schedule, definition: RunDefinition, author: str, repeats: int | None = None
) -> Run:
    """The caller undoes it if it raises."""
    run = launch(session, Launch(definition=definition, overwrite=schedule.consent), author)
    for assignment in run.assignments if repeats is None else ():
        if reason := why_not_now(session, assignment.host, must_be_idle=True, besides=run.id):
            raise HTTPException(409, f"{assignment.host.name}: {reason}")
    session.add(Origin(run=run, host_name=run.summary["hosts"][0], schedule_id=schedule.id, repeats_run_id=repeats))
    return run


def _watch(
    session: Session,
    schedule: Schedule,
    request: watching.DiagnosisRequest,
    group: Group | None,
    firing: Firing,
    author: str,
) -> None:
    hosts = [host.name for host in hosts_labelled(session, group.label)] if group else [request.host or ""]
    unended = select(Origin.host_name).join(Run).where(Origin.schedule_id == schedule.id, Run.ended_at.is_(None))
    still_watched, firing.run_ids = set(session.scalars(unended)), []
    for host in hosts:
        try:
            if host in still_watched:
                raise HTTPException(409, "Its last watch has not ended.")
            run = watching.begin(session, request.model_copy(update={"host": host}), author)
        except (Refusal, HTTPException) as error:
            firing.skipped.append(f"{host}: {_reason(error)}")
        else:
            session.add(Origin(run=run, host_name=host, schedule_id=schedule.id))
            firing.run_ids.append(run.id)


def repeat(session: Session, origin: Origin) -> str | None:
    """Runs it again on the same devices, if the schedule's consent still holds. Otherwise says why not."""
    schedule = session.get(Schedule, origin.schedule_id) if origin.schedule_id else None
    if schedule is None or schedule.owner is None or schedule.owner.role == "viewer":
        return "Its schedule, or that schedule's owner, is gone."
    try:
        with session.begin_nested():
            _launch(session, schedule, definition_of(origin.run), schedule.owner.name, repeats=origin.run_id)
    except (Refusal, HTTPException) as error:
        return _reason(error)
    return None
