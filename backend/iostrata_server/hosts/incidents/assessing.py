"""Diagnoses an incident's evidence, finds whether it recurs, and tells people of one that does not."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from iostrata_server.database import Json, now, without_nul
from iostrata_server.hosts.incidents.models import Incident
from iostrata_server.hosts.notices.delivery import tell
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.diagnosis.report import Diagnosis

KEPT_FOR = timedelta(days=90)
_MOST_OF_A_HOST = 2000
_DAY = timedelta(days=1)
# md's monthly check comes four or five weeks after the last.
_RECURS_WITHIN = timedelta(days=37)
# Summer time moves a job by an hour, and systemd's timers add a random delay.
_SAME_TIME_OF_DAY = timedelta(minutes=90)
_FEWEST_IN_A_DAY = 3
_WORSE_TIMES, _LEAST_WORSE_S = 3, 30
_MOST_LINES = 3


def diagnosis_of(incident: Incident) -> Diagnosis:
    return diagnose(Recording.model_validate_json(incident.evidence))


def assess(session: Session, incident_id: int) -> None:
    """Safe to repeat. It follows each report, since a recurring incident may turn out worse than the others."""
    if (incident := session.get(Incident, incident_id, with_for_update={"key_share": True})) is None:
        return
    diagnosis = diagnosis_of(incident)
    incident.causes = without_nul([cause.model_dump(mode="json") for cause in diagnosis.causes])
    recent = select(Incident).where(
        Incident.host_id == incident.host_id,
        Incident.path == incident.path,
        Incident.began_at.between(incident.began_at - _RECURS_WITHIN, incident.began_at),
        Incident.id != incident.id,
    )
    if earlier := forerunners(incident, session.scalars(recent.order_by(Incident.began_at)).all()):
        incident.series_id = next((own.series_id for own in earlier if own.series_id), earlier[0].id)
        for own in earlier:
            own.series_id = own.series_id or incident.series_id
    elif incident.series_id != incident.id:
        incident.series_id = None
    if not earlier and not incident.is_told:
        incident.is_told = True
        _tell(session, incident, diagnosis)


def forerunners(incident: Incident, earlier: Sequence[Incident]) -> list[Incident]:
    """Those that it repeats: with its cause, and at its time on another day, or again and again within one."""
    causes = {_kind_of(cause) for cause in incident.causes or ()}
    alike = [own for own in earlier if own.causes and _kind_of(own.causes[0]) in causes]
    daily = [own for own in alike if _is_at_the_same_time(incident.began_at - own.began_at)]
    today = [own for own in alike if incident.began_at - own.began_at < _DAY]
    found = daily or (today if len(today) + 1 >= _FEWEST_IN_A_DAY else [])
    longest_s = max((own.seconds for own in found), default=0)
    return [] if incident.seconds > max(_WORSE_TIMES * longest_s, longest_s + _LEAST_WORSE_S) else found


def _kind_of(cause: Json) -> tuple[str, str | None]:
    """A busy process is the same one on whichever disk it is named, and a stall's process is only its victim."""
    return cause["code"], cause["process"] if cause["code"] == "busy-process" else cause["device"]


def _is_at_the_same_time(apart: timedelta) -> bool:
    return apart > _DAY / 2 and min(apart % _DAY, -apart % _DAY) <= _SAME_TIME_OF_DAY


def _tell(session: Session, incident: Incident, diagnosis: Diagnosis) -> None:
    has_stalled = any(cause.code == "stalled" for cause in diagnosis.causes)
    title = f"{incident.path} on {incident.host.name} "
    title += "stalled" if has_stalled else "is slow" if incident.state == "lasting" else "was slow"
    lines = [cause.text for cause in diagnosis.causes[:_MOST_LINES]]
    lines += [finding.text for finding in diagnosis.findings if finding.code == "differed"]
    lines += [f"Seen from {diagnosis.period}" + (", and it had not ended then." if incident.state != "ended" else ".")]
    tell(
        session,
        ["incident"],
        f"incident {incident.host_id} {incident.token}",
        title,
        without_nul(lines),
        f"/incidents/{incident.id}",
    )


def forget_old(session: Session) -> None:
    """A run that was made of one stays."""
    session.execute(delete(Incident).where(Incident.last_at < now() - KEPT_FOR))


def forget_surplus(session: Session, host_id: int) -> None:
    surplus = (
        select(Incident.id).where(Incident.host_id == host_id).order_by(Incident.id.desc()).offset(_MOST_OF_A_HOST)
    )
    session.execute(delete(Incident).where(Incident.id.in_(surplus)))
