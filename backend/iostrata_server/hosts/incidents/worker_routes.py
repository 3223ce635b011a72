"""The routes by which a worker's recorder reports."""

from datetime import UTC, datetime

from fastapi import APIRouter, HTTPException
from sqlalchemy import select, update

from iostrata_server.database import Database, now, without_nul
from iostrata_server.hosts.incidents.assessing import forget_surplus
from iostrata_server.hosts.incidents.models import Incident
from iostrata_server.job_queue import enqueue_assessment
from iostrata_server.store.enrolment import CallingHost
from iostrata_spec.diagnosis.incidents import IncidentReport, RecorderReport
from iostrata_spec.units import MIB

router = APIRouter(prefix="/worker", tags=["worker"])


@router.post("/incidents", status_code=204, max_body_size=16 * MIB)
def report_incident(report: IncidentReport, host: CallingHost, session: Database) -> None:
    """Can be repeated."""
    known = select(Incident).where(Incident.host_id == host.id, Incident.token == report.token)
    incident, evidence = session.scalar(known.with_for_update(key_share=True)), report.recording
    if evidence and not (evidence.past and evidence.intervals and evidence.started_ms is not None):
        raise HTTPException(422, "An incident's evidence is a stretch of the host's recording, with its time.")
    if incident is None:
        if evidence is None:
            raise HTTPException(410, f"Incident {report.token} is not known here, and came with no evidence.")
        forget_surplus(session, host.id)
        session.add(incident := Incident(host_id=host.id, token=report.token))
    began_at, last_at = (datetime.fromtimestamp(ms / 1000, UTC) for ms in (report.began_ms, report.last_ms))
    # After a crash, the host's disk may have less of it than was sent while it lasted.
    if not (report.state == "cut short" and incident.id and last_at <= incident.last_at):
        incident.began_at, incident.last_at = began_at, max(began_at, last_at)
        if evidence:
            incident.path, incident.evidence = without_nul(evidence.path), evidence.model_dump_json()
    incident.state = "ended" if incident.state == "ended" else report.state
    session.flush()
    enqueue_assessment(session, incident.id)


@router.post("/recorder", status_code=204, max_body_size=4 * MIB)
def report_recorder(report: RecorderReport, host: CallingHost, session: Database) -> None:
    host.is_recording, host.recorder_problem = report.is_on, without_nul(report.problem)
    if report.timeline is not None:
        host.timeline, host.timeline_at = report.model_dump_json(include={"is_on", "timeline"}), now()
    forgotten = (Incident.host_id == host.id, Incident.state == "lasting", Incident.token.not_in(report.unfinished))
    session.execute(update(Incident).where(*forgotten).values(state="cut short"))
