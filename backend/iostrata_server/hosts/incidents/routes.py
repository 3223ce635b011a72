from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, joinedload

from iostrata_server.accounts.access.permissions import CurrentUser
from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import Database, Id, get_or_404, now, without_nul
from iostrata_server.hosts.incidents.assessing import diagnosis_of
from iostrata_server.hosts.incidents.models import Incident, IncidentState
from iostrata_server.runs import watching
from iostrata_server.runs.views import RunView, run_view
from iostrata_server.schema import View
from iostrata_server.settings import BaseUrl
from iostrata_server.store.hosts import Host
from iostrata_server.store.runs import Run
from iostrata_spec.diagnosis.incidents import RecorderReport, Stretch
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.findings import Finding
from iostrata_spec.model import refusal

router = APIRouter(tags=["incidents"])

RECENT = timedelta(days=7)
_MOST_ENTRIES, _MOST_MARKS, _MOST_OCCURRENCES = 500, 2000, 100
_ENTRY = func.coalesce(Incident.series_id, Incident.id)
_IS_ASSESSED = Incident.causes.is_not(None)


class IncidentView(View):
    id: int
    host: str
    host_id: int
    path: str
    began: datetime
    # None while it lasts. If it was cut short, the last moment at which it was seen.
    ended: datetime | None
    last_seen: datetime
    state: IncidentState
    causes: list[Finding]
    url: str
    # Those that recur are one entry, which shows the latest.
    times: int = 1
    first_began: datetime


class IncidentDetails(View):
    incident: IncidentView
    diagnosis: Diagnosis
    # The latest first. Empty if it does not recur.
    occurrences: list[IncidentView]
    run_id: int | None


class Timeline(View):
    # None until its worker has said.
    is_recording: bool | None
    problem: str | None
    # As of `stretches_at`. The worker sends them only while its host's page is looked at.
    stretches: list[Stretch]
    stretches_at: datetime | None
    # Each time of a recurring one too.
    marks: list[IncidentView]
    now: datetime


def _view(incident: Incident, url: str) -> IncidentView:
    # Nothing says that it still lasts once its host has gone silent.
    state = "cut short" if incident.state == "lasting" and not incident.host.online else incident.state
    return IncidentView(
        id=incident.id,
        host=incident.host.name,
        host_id=incident.host_id,
        path=incident.path,
        began=incident.began_at,
        ended=None if state == "lasting" else incident.last_at,
        last_seen=incident.last_at,
        state=state,
        causes=list(map(Finding.model_validate, incident.causes or ())),
        url=f"{url}/incidents/{incident.id}",
        first_began=incident.began_at,
    )


def _latest(session: Session, url: str, most: int, *among: ColumnElement[bool]) -> list[IncidentView]:
    chosen = select(Incident).options(joinedload(Incident.host)).where(_IS_ASSESSED, *among)
    return [_view(own, url) for own in session.scalars(chosen.order_by(Incident.began_at.desc()).limit(most))]


def entries(session: Session, url: str, *among: ColumnElement[bool]) -> list[IncidentView]:
    """The latest first."""
    counted = select(func.max(Incident.id), func.count(), func.min(Incident.began_at)).where(_IS_ASSESSED, *among)
    rows = session.execute(counted.group_by(_ENTRY).order_by(func.max(Incident.began_at).desc()).limit(_MOST_ENTRIES))
    more = {latest_id: {"times": times, "first_began": first_began} for latest_id, times, first_began in rows}
    return [
        view.model_copy(update=more[view.id]) for view in _latest(session, url, _MOST_ENTRIES, Incident.id.in_(more))
    ]


class RecentIncidents(View):
    # Those that recur count once.
    count: int
    latest: IncidentView


def had_one_lately() -> ColumnElement[bool]:
    return Host.id.in_(select(Incident.host_id).where(_IS_ASSESSED, Incident.last_at > now() - RECENT))


def recent_by_host(session: Session, host_ids: Sequence[int], url: str) -> dict[int, RecentIncidents]:
    recent = (_IS_ASSESSED, Incident.host_id.in_(host_ids), Incident.last_at > now() - RECENT)
    counted = select(func.max(Incident.id), func.count(_ENTRY.distinct())).where(*recent).group_by(Incident.host_id)
    counts = dict(session.execute(counted).tuples().all())
    latest = _latest(session, url, len(counts), Incident.id.in_(counts)) if counts else []
    return {view.host_id: RecentIncidents(count=counts[view.id], latest=view) for view in latest}


@router.get("/incidents")
def list_incidents(
    session: Database, url: BaseUrl, host: Annotated[str | None, Query(max_length=200)] = None
) -> list[IncidentView]:
    """Up to 500, the latest first. Those of retired hosts are among them."""
    if host is None:
        return entries(session, url)
    named = session.scalars(select(Host.id).where(func.lower(Host.name) == without_nul(host).strip().lower())).all()
    if not named:
        raise refusal(f"There is no host called “{host}”.", "host")
    return entries(session, url, Incident.host_id.in_(named))


@router.get("/incidents/{incident_id}")
def get_incident(incident_id: Id, session: Database, url: BaseUrl) -> IncidentDetails:
    incident = get_or_404(session, Incident, incident_id)
    others = (
        _latest(session, url, _MOST_OCCURRENCES, Incident.series_id == incident.series_id) if incident.series_id else []
    )
    return IncidentDetails(
        incident=_view(incident, url),
        diagnosis=diagnosis_of(incident),
        occurrences=others * (len(others) > 1),
        run_id=incident.run_id,
    )


@router.post("/incidents/{incident_id}/run")
def keep_incident(incident_id: Id, session: Database, user: CurrentUser, url: BaseUrl, audit: Audit) -> RunView:
    """Makes a run of its evidence, which can be shared and compared, and stays. An ended one is kept only once."""
    incident = get_or_404(session, Incident, incident_id, lock=True)
    if not (run := session.get(Run, incident.run_id) if incident.run_id else None):
        run = watching.keep(session, incident.host, Recording.model_validate_json(incident.evidence), user.name)
        incident.run_id = None if incident.state == "lasting" else run.id
        audit("kept", f"{incident} as run {run.id}")
    return run_view(session, run, url)


@router.get("/hosts/{host_id}/timeline")
def get_host_timeline(host_id: Id, session: Database, url: BaseUrl) -> Timeline:
    host = get_or_404(session, Host, host_id)
    host.viewed_at = now()
    return Timeline(
        is_recording=host.is_recording,
        problem=host.recorder_problem,
        stretches=(RecorderReport.model_validate_json(host.timeline).timeline or []) if host.timeline else [],
        stretches_at=host.timeline_at,
        marks=_latest(session, url, _MOST_MARKS, Incident.host_id == host.id),
        now=now(),
    )
