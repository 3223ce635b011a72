"""Decides which spells are incidents, by the diagnosis that a user would get of them."""

from contextlib import suppress

from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.findings.normal import usual_at_top
from iostrata_spec.diagnosis.findings.timing import SLOW_DISK_US, is_spike
from iostrata_spec.diagnosis.messages import PastOrder
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.tails import Direction
from iostrata_worker.errors import StepError
from iostrata_worker.past.frames import SpellMark
from iostrata_worker.past.reading import Source, read_past, stretch_of, zone_here
from iostrata_worker.past.spells import Spell

# An incident's evidence is of its start, which is still in memory. All of it can be diagnosed from the recording.
LONGEST_EVIDENCE_MS = 30 * 60_000
# Two looks have then been taken.
_HARMLESS_AFTER_S = 24
_MOST_TOPS = 4
# An application's own load does not bring these about.
_NEVER_THE_LOAD = {"stalled", "slow-member", "busy-process", "contention", "syncing", "discards", "cgroup-cap"}
_NEVER_THE_LOAD |= {"swapping", "memory-pressure"}
# They say only that it was slow.
_SYMPTOMS = {"slow-spell", "light-spell"}
# Less than this, with no cause, may be only a read that missed a controller's cache.
_LEAST_WITHOUT_A_CAUSE_US = 20_000
_MORE_LOAD_TIMES, _FAR_MORE_LOAD_TIMES, _OTHER_SIZE_TIMES = 1.25, 3, 3


def evidence_of(mark: SpellMark, top: str, source: Source) -> Recording:
    from_ms, to_ms = stretch_of(mark)
    order = PastOrder(began_ms=from_ms, ended_ms=min(to_ms, from_ms + LONGEST_EVIDENCE_MS), zone=zone_here(from_ms))
    recording = read_past(source, order, lambda lineage: lineage.with_identity(top))
    assert recording.past
    recording.past.is_of_an_incident = True
    return recording


def judge(spell: Spell, source: Source) -> None:
    """It may leave a young spell as it is."""
    mark = spell.mark()
    for top in mark.tops[:_MOST_TOPS]:
        with suppress(StepError):  # the device has gone
            if _is_an_incident(evidence_of(mark, top, source)):
                spell.incident_at = top
                return
    spell.seems_harmless = True
    spell.is_harmless = spell.has_ended or spell.last_s - spell.began_s >= _HARMLESS_AFTER_S


def _is_an_incident(recording: Recording) -> bool:
    """Of a recording of one stack during a slow spell. A deeper queue at a higher rate is storage doing its job."""
    codes = {cause.code for cause in diagnose(recording).causes}
    if codes & _NEVER_THE_LOAD:
        return True
    window, least_us = Window(recording), 0 if codes - _SYMPTOMS else _LEAST_WITHOUT_A_CAUSE_US
    return any(_is_slower_at_the_same_work(window, direction, least_us) for direction in window.directions)


def _is_slower_at_the_same_work(window: Window, direction: Direction, least_us: float) -> bool:
    traffic, top, usual = window.whole, window.stack.top, usual_at_top(window, direction)
    requests, both = traffic.of(top, direction), traffic.both(top)
    if not (usual and is_spike(requests, usual.await_us) and (requests.await_us or 0) >= least_us):
        return False
    sizes = sorted(max(512, size) for size in (requests.size_bytes, usual.size_bytes))
    is_alike = sizes[1] <= _OTHER_SIZE_TIMES * sizes[0]
    # This much for each request, however many there are at once, is no queue's doing.
    service_us = 1e6 * traffic.busy_share_at_top * traffic.seconds / both.count
    if is_alike and service_us >= max(SLOW_DISK_US, _OTHER_SIZE_TIMES * usual.await_us):
        return True
    # The most that it has carried may be of a few seconds, in which this direction happened to be quick.
    if both.count > _FAR_MORE_LOAD_TIMES * usual.iops * traffic.seconds:
        return False
    most = _MORE_LOAD_TIMES * traffic.seconds
    return is_alike and both.count <= most * usual.most_iops and 512 * both.sectors <= most * usual.most_bytes_per_s
