"""What is done each minute for schedules and silent hosts, and the jobs of groups, incidents and notices."""

from procrastinate import App, JobContext
from sqlalchemy import Engine, or_, select
from sqlalchemy.orm import Session

from iostrata_server.database import get_or_404, now, open_session
from iostrata_server.hosts.incidents.assessing import assess, forget_old
from iostrata_server.hosts.notices.delivery import deliver, tell
from iostrata_server.hosts.schedules.firing import fire_due
from iostrata_server.job_queue import ASSESS_INCIDENT, CLOSE_GROUP, DELIVER_NOTICE, NOTICE_QUEUE
from iostrata_server.jobs.announcing import close_group_if_done
from iostrata_server.jobs.retrying import RETRYING, attempting
from iostrata_server.runs import lifecycle
from iostrata_server.store.hosts import LOST_AFTER, Host
from iostrata_server.store.origins import GroupRun, Origin
from iostrata_server.store.runs import Assignment, Run
from iostrata_spec.wording import counted, some


def register_fleet_jobs(app: App, engine: Engine) -> None:
    started_at = now()

    @app.periodic(cron="* * * * *")
    @app.task(name="keep_watch", pass_context=True, queueing_lock="keep_watch")
    def keep_watch(context: JobContext, timestamp: int) -> None:
        with attempting(engine, context.job), open_session(engine) as session:
            fire_due(session)
            forget_old(session)
            session.commit()
            # Until then a host is silent only because nobody was listening.
            if now() - started_at > LOST_AFTER:
                see_to_lost_hosts(session)

    @app.task(name=CLOSE_GROUP, pass_context=True, retry=RETRYING)
    def close_group(context: JobContext, group_id: int) -> None:
        with attempting(engine, context.job), open_session(engine) as session:
            close_group_if_done(session, group_id)
            session.commit()

    @app.task(name=ASSESS_INCIDENT, pass_context=True, retry=RETRYING)
    def assess_incident(context: JobContext, incident_id: int) -> None:
        with attempting(engine, context.job), open_session(engine) as session:
            assess(session, incident_id)
            session.commit()

    @app.task(name=DELIVER_NOTICE, queue=NOTICE_QUEUE, pass_context=True, retry=RETRYING)
    def deliver_notice(context: JobContext, notice_id: int) -> None:
        with attempting(engine, context.job), open_session(engine) as session:
            deliver(session, notice_id)
            session.commit()


def see_to_lost_hosts(session: Session) -> None:
    is_lost = Host.retired_at.is_(None) & (Host.seen_at < now() - LOST_AFTER)
    unstarted = select(Assignment.run_id).join(Host).join(Origin, Origin.run_id == Assignment.run_id)
    for run_id in session.scalars(unstarted.where(is_lost, Assignment.state.in_(("waiting", "reserved")))).all():
        lifecycle.cancel(session, get_or_404(session, Run, run_id, lock=True))
        session.commit()
    for group_id in session.scalars(select(GroupRun.id).where(GroupRun.ended_at.is_(None))).all():
        close_group_if_done(session, group_id)
        session.commit()
    untold = select(Host).where(is_lost, or_(Host.lost_told_at.is_(None), Host.lost_told_at < Host.seen_at))
    if hosts := session.scalars(untold.order_by(Host.name).with_for_update(key_share=True, skip_locked=True)).all():
        for host in hosts:
            host.lost_told_at = now()
        # A switch that fails loses many at once, and that is one notice.
        title = f"{counted(len(hosts), 'host') if hosts[1:] else hosts[0].name} went silent"
        line = f"Nothing has been heard for {LOST_AFTER.seconds // 60} minutes or more from "
        line += f"{some([host.name for host in hosts], most=20)}."
        tell(session, ["host-lost"], f"lost {hosts[0].id} {hosts[0].seen_at}", title, [line], "/hosts")
        session.commit()
