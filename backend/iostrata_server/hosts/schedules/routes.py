from datetime import datetime
from itertools import islice

from fastapi import APIRouter, HTTPException
from sqlalchemy import select

from iostrata_server.accounts.access.permissions import CurrentUser
from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import Database, Id, get_or_404, now
from iostrata_server.hosts.groups.launching import GroupRequest, hosts_labelled, preview_group
from iostrata_server.hosts.schedules.firing import OWNER_IS_GONE, Work, fire_now, timing_of
from iostrata_server.hosts.schedules.models import Firing, Schedule
from iostrata_server.hosts.schedules.timing import Timing
from iostrata_server.runs import launch, watching
from iostrata_server.runs.dispatch import CurrentDispatcher
from iostrata_server.schema import View
from iostrata_spec.model import Label, Name, Refusal, Spec

router = APIRouter(tags=["schedules"])

_TIMES_SHOWN = 3


class NewSchedule(Timing):
    name: Label = ""
    work: Work
    # The identities of the devices that it may overwrite, as the preview gave them. It never gets others.
    overwrite: list[str] = []


class ScheduleEdit(Spec):
    """What is left out stays as it is."""

    paused: bool | None = None
    name: Name | None = None
    timing: Timing | None = None
    work: Work | None = None
    # With `work`, as for a new schedule. It replaces the earlier consent.
    overwrite: list[str] = []


class Times(View):
    in_words: str
    next_times: list[datetime]


class FiringView(View):
    due_at: datetime
    run_ids: list[int]
    group_run_id: int | None
    skipped: list[str]


class ScheduleView(Times):
    id: int
    name: str
    cron: str
    time_zone: str
    # A group's label, or a host.
    group: str | None
    host: str | None
    is_diagnosis: bool
    work: Work
    owner: str | None
    paused: bool
    # Unless a person paused it.
    paused_because: str | None
    consent: list[str]
    last: FiringView | None


def _times(timing: Timing) -> Times:
    return Times(in_words=timing.in_words, next_times=list(islice(timing.times_after(now()), _TIMES_SHOWN)))


def _firings(session: Database, schedule_id: int, most: int) -> list[FiringView]:
    own = select(Firing).where(Firing.schedule_id == schedule_id).order_by(Firing.id.desc()).limit(most)
    return list(map(FiringView.model_validate, session.scalars(own)))


def _view(session: Database, schedule: Schedule) -> ScheduleView:
    work, times = Work.model_validate(schedule.work), _times(timing_of(schedule))
    subject = work.run or work.diagnosis
    return ScheduleView(
        **{name: getattr(schedule, name) for name in ("id", "name", "cron", "time_zone", "consent")},
        in_words=times.in_words,
        next_times=[] if schedule.is_paused else times.next_times,
        group=work.group.label if work.group else None,
        host=subject.host if subject and not work.group else None,
        is_diagnosis=work.diagnosis is not None,
        work=work,
        owner=schedule.owner.name if schedule.owner else None,
        paused=schedule.is_paused,
        paused_because=schedule.paused_because or (None if schedule.launching_owner else OWNER_IS_GONE),
        last=next(iter(_firings(session, schedule.id, 1)), None),
    )


@router.post("/schedules/check")
def check_timing(timing: Timing) -> Times:
    return _times(timing)


def _checked(session: Database, work: Work) -> tuple[Work, set[str]]:
    """With its host named, since the only host may not stay so; and the identities that it would overwrite now."""
    if work.run and work.group:
        members = preview_group(session, GroupRequest(definition=work.run, group=work.group)).members
        return work, {device.identity for member in members for device in member.overwrites}
    if work.run:
        preview = launch.preview(session, work.run.model_dump(mode="json"))
        if preview.plan is None:
            raise Refusal(preview.problems)
        run = work.run.model_copy(update={"host": work.run.host or preview.plan.layers[0].host})
        return Work(run=run), {device.identity for device in preview.plan.overwrites}
    assert work.diagnosis
    if work.group:
        hosts_labelled(session, work.group.label)
        return work, set()
    host = watching.chosen_host(session, work.diagnosis.host).name
    return Work(diagnosis=work.diagnosis.model_copy(update={"host": host})), set()


def _confirmed(session: Database, work: Work, overwrite: list[str]) -> tuple[Work, list[str]]:
    """With the consent that it is stored with."""
    work, identities = _checked(session, work)
    if unconfirmed := identities - set(overwrite):
        raise HTTPException(409, f"It overwrites {', '.join(sorted(unconfirmed))}, which was not confirmed.")
    return work, sorted(identities)


def _terms(schedule: Schedule) -> str:
    overwritten = ", ".join(schedule.consent) or "nothing"
    return f"{schedule}, {schedule.cron} in {schedule.time_zone}, overwriting {overwritten}"


@router.post("/schedules", status_code=201)
def create_schedule(request: NewSchedule, session: Database, user: CurrentUser, audit: Audit) -> ScheduleView:
    work, consent = _confirmed(session, request.work, request.overwrite)
    default_name = (
        work.run.name or work.run.topology.name if work.run else f"Watch {work.diagnosis and work.diagnosis.path}"
    )
    schedule = Schedule(
        name=request.name or default_name,
        work=work.model_dump(mode="json"),
        cron=request.cron,
        time_zone=request.time_zone,
        consent=consent,
        owner=user,
        next_at=next(request.times_after(now())),
    )
    session.add(schedule)
    session.flush()
    audit("added", _terms(schedule))
    return _view(session, schedule)


@router.get("/schedules")
def list_schedules(session: Database) -> list[ScheduleView]:
    return [_view(session, schedule) for schedule in session.scalars(select(Schedule).order_by(Schedule.id)).all()]


@router.get("/schedules/{schedule_id}")
def get_schedule(schedule_id: Id, session: Database) -> ScheduleView:
    return _view(session, get_or_404(session, Schedule, schedule_id))


@router.get("/schedules/{schedule_id}/history")
def get_schedule_history(schedule_id: Id, session: Database) -> list[FiringView]:
    """The latest hundred."""
    return _firings(session, get_or_404(session, Schedule, schedule_id).id, 100)


@router.patch("/schedules/{schedule_id}")
def edit_schedule(
    schedule_id: Id, edit: ScheduleEdit, session: Database, user: CurrentUser, audit: Audit
) -> ScheduleView:
    """Whoever resumes a schedule, or changes what a running one does, becomes its owner. Its history stays."""
    schedule = get_or_404(session, Schedule, schedule_id, lock=True)
    schedule.name = edit.name or schedule.name
    if edit.work:
        work, schedule.consent = _confirmed(session, edit.work, edit.overwrite)
        schedule.work = work.model_dump(mode="json")
        if not schedule.is_paused:
            schedule.owner = user
    if edit.timing and edit.timing != timing_of(schedule):
        schedule.cron, schedule.time_zone = edit.timing.cron, edit.timing.time_zone
        schedule.next_at = schedule.next_at and next(edit.timing.times_after(now()))
    if edit.name or edit.work or edit.timing:
        audit("changed", _terms(schedule))
    if edit.paused is None:
        return _view(session, schedule)
    if edit.paused:
        schedule.pause(schedule.paused_because)
    elif schedule.is_paused:
        schedule.paused_because = None
        schedule.next_at, schedule.owner = next(timing_of(schedule).times_after(now())), user
    audit("paused" if edit.paused else "resumed", schedule)
    return _view(session, schedule)


@router.post("/schedules/{schedule_id}/run")
def run_schedule_now(
    schedule_id: Id, session: Database, user: CurrentUser, dispatcher: CurrentDispatcher, audit: Audit
) -> FiringView:
    schedule = get_or_404(session, Schedule, schedule_id, lock=True)
    firing = fire_now(session, schedule, user.name, now())
    audit("ran", schedule)
    session.commit()
    dispatcher.wake()
    return FiringView.model_validate(firing)


@router.delete("/schedules/{schedule_id}", status_code=204)
def remove_schedule(schedule_id: Id, session: Database, audit: Audit) -> None:
    """Its runs stay."""
    schedule = get_or_404(session, Schedule, schedule_id, lock=True)
    audit("removed", schedule)
    session.delete(schedule)
