"""The result of a diagnosis, from its watches' recordings."""

from collections.abc import Iterator, Sequence
from threading import Condition

from cachetools import LRUCache, cached
from sqlalchemy.orm import Session

from iostrata_server.analysis.diagnoses import result_of_diagnoses
from iostrata_server.analysis.result import Result
from iostrata_server.recordings.watches import with_intervals
from iostrata_server.store.runs import Run, Watch
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.following import Followed, joined, overlaps
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.findings import Finding
from iostrata_spec.wording import some


def recording_in(watch: Watch) -> Recording | None:
    """Without the intervals that are in the chunk store."""
    return Recording.model_validate_json(watch.recording) if watch.recording else None


def recording_of(session: Session, run: Run) -> Recording | None:
    """With the stacks of its targets, where they were watched too."""
    recordings = {watch: recording for watch in run.watches if (recording := recording_in(watch))}
    with_intervals(session, run, recordings)
    recording = recordings.pop(run.watches[0], None)
    if recording is None or not recording.intervals:
        return None
    targets = [
        Followed(watch.host_name, theirs, watch.serves)
        for watch, theirs in recordings.items()
        if overlaps(recording, theirs)
    ]
    return joined(recording, targets)


@cached(LRUCache(16), key=lambda _, run: (run.id, run.token, run.revision), condition=Condition())
def watched_result(session: Session, run: Run) -> Result:
    """Viewers who ask at once wait for the first."""
    recording = recording_of(session, run)
    if recording is None:
        return result_of_diagnoses([])
    diagnosis = diagnose(recording)
    diagnosis.findings += _unfollowed(recording, run.watches[1:]) if run.ended_at else ()
    return result_of_diagnoses([diagnosis])


def _unfollowed(recording: Recording, targets: Sequence[Watch]) -> Iterator[Finding]:
    devices: dict[str, list[str]] = {}
    for layer in (layer for layer in recording.layers if layer.export and not layer.on):
        watch = next((target for target in targets if layer.id in target.serves), None)
        if layer.host:
            reason = "a stack is followed across one network only."
        elif recording.past and recording.past.is_of_an_incident:
            reason = "an incident has only its own host's evidence. Diagnose its time to follow it to the target."
        elif watch is None:
            reason = "no enrolled host that is online is known to serve it."
        elif watch.failure:
            reason = f"the watch on {watch.host_name} failed. {watch.failure}"
        else:
            reason = f"{watch.host_name} was not watched for enough of the time."
        devices.setdefault(reason, []).append(layer.device)
    for reason, named in devices.items():
        text = f"The target behind {some(named)} was not watched, since {reason}"
        yield Finding(code="not-followed", group="context", text=text)
