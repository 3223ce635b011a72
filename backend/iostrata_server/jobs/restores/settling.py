"""A backup knows nothing of what happened after it, so all that it was about to do is stopped."""

from sqlalchemy import delete, select, text, update
from sqlalchemy.orm import Session

from iostrata_server.accounts.audit.recording import record
from iostrata_server.database import MIGRATING, hold_lock, now
from iostrata_server.hosts.incidents.models import Incident
from iostrata_server.hosts.notices.delivery import give_up
from iostrata_server.hosts.schedules.models import Schedule
from iostrata_server.job_queue import DELIVER_NOTICE, UNENDED_JOBS
from iostrata_server.jobs.restores.models import RestoreMark
from iostrata_server.runs.lifecycle import abandon_runs_of
from iostrata_server.store.hosts import Host
from iostrata_server.store.origins import GroupRun
from iostrata_server.store.runs import Run
from iostrata_spec.wording import counted, some

_RUN_ENDING = "The dashboard was restored from a backup that was taken before this run ended."
_SCHEDULE_PAUSE = (
    "It was restored from a backup, and may have been changed or removed since. "
    "Check what it may overwrite before you resume it."
)
_NOTICE_FAILURE = "It was restored from a backup, and may have been sent since."

# Vacuuming, pg_upgrade and a physical standby all keep a row's `tableoid` and `xmin`.
_MARK_IS_IN_PLACE = text("SELECT place = tableoid || ' ' || xmin FROM restore_marks")
_WRITE_MARK = text(
    "INSERT INTO restore_marks SELECT 'restore_marks'::regclass::oid || ' ' || pg_current_xact_id()::xid"
)


def settle_if_restored(session: Session, just_restored: bool) -> str | None:
    """Says what was stopped. The mark shows a restore by `pg_restore` or `psql` too, and one that was cut short."""
    hold_lock(session, MIGRATING)
    is_in_place = session.scalar(_MARK_IS_IN_PLACE)
    if is_in_place and not just_restored:
        return None
    session.execute(delete(RestoreMark))
    session.execute(_WRITE_MARK)
    has_no_mark_yet = is_in_place is None
    return None if has_no_mark_yet and not just_restored else _settle(session)


def _settle(session: Session) -> str:
    # A queued run must not overwrite its devices a second time.
    unended = session.scalars(select(Run.id).where(Run.ended_at.is_(None))).all()
    for host in session.scalars(select(Host)).all():
        abandon_runs_of(session, host, _RUN_ENDING)
        # Beside a dashboard that still runs, this copy never hears from any of them.
        host.lost_told_at = now()
    session.execute(update(GroupRun).where(GroupRun.ended_at.is_(None)).values(ended_at=now()))

    schedules = session.scalars(select(Schedule).where(Schedule.next_at.is_not(None)).order_by(Schedule.id)).all()
    for schedule in schedules:
        schedule.pause(_SCHEDULE_PAUSE)

    # They may have been told of, and have ended, since. A worker's next report says if one still lasts.
    session.execute(update(Incident).values(is_told=True))
    session.execute(update(Incident).where(Incident.state == "lasting").values(state="cut short"))

    held_back = give_up(session, _NOTICE_FAILURE)
    # Announcing a run sends notices, and repeats a scheduled run that regressed.
    session.execute(delete(UNENDED_JOBS).where(UNENDED_JOBS.c.task_name.in_(("announce_run", DELIVER_NOTICE))))

    sentences = ["This database was restored from a backup."]
    if schedules:
        names = some([schedule.name for schedule in schedules], most=20)
        sentences.append(f"Schedules that are now paused, until you resume them on the Schedules page: {names}.")
    if held_back:
        sentences.append(f"Not sent again, unless you choose to on the Team page: {counted(held_back, 'notice')}.")
    if unended:
        sentences.append(f"Marked as interrupted: {counted(len(unended), 'run')} that had not ended.")
    summary = " ".join(sentences)
    record(session, "the command line", None, "restored", summary)
    return summary
