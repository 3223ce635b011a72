"""What the recorder wrote in the lab's part `recorder`: three faults in twenty minutes, and a reset."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from e2e.bench.recorded_hosts import RecordedHost, lab_frames, lab_recording, replayed_healthy
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_worker.past.frames import Kind, intervals_in
from iostrata_worker.past.joining import Span
from iostrata_worker.past.judging import evidence_of

CAUSES = [("slow-layer", "/dev/mapper/slow"), ("stalled", "/dev/mapper/home"), ("syncing", "/dev/md50")]


def test_its_seconds_raise_the_three_incidents_again_at_their_times_and_no_other():
    faults_s, files = lab_recording()
    frames = lab_frames(files)
    counted = [frame for frame in frames if frame.kind == Kind.COUNTERS]
    signals = [frame for frame in frames if frame.kind in (Kind.SIGNALS, Kind.LOOK)]
    halts = [
        (span.from_s + own.from_s, own.seconds, own.layer)
        for span in map(Span.of, signals)
        for own in span.signals.conditions
    ]
    kept = list(signals)
    host = RecordedHost(counted[0].stack, kept.append)

    def as_they_came():
        for frame in counted:
            if frame.stack != host.observer.stack:
                host.observer.turn_to(frame.stack)
            for interval in intervals_in(frame)[0]:
                while signals and signals[0].end_ms <= 1000 * interval.end_s:
                    host.frames.append(signals.pop(0))
                host.observer.finder.held = {
                    layer for from_s, seconds, layer in halts if 0 <= interval.end_s - from_s <= seconds + 3
                }
                yield interval

    incidents = host.live_through(as_they_came())
    assert [spell.began_s for spell in incidents] == pytest.approx(faults_s, abs=5)
    found = [diagnose(evidence_of(spell.mark(), spell.incident_at, lambda *_: kept)).causes[0] for spell in incidents]
    assert [(cause.code, cause.device) for cause in found] == CAUSES


def test_its_files_still_open_and_give_each_faults_cause(tmp_path):
    faults_s, files = lab_recording()
    (tmp_path / "recording").mkdir()
    for name, content in files.items():
        (tmp_path / "recording" / name).write_bytes(content)

    def asked(*arguments):
        argv = [sys.executable, "-m", "iostrata_worker", "--dir", tmp_path, "diagnose", "--json", *arguments]
        return json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)

    def iso(seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()

    found = [asked("--at", iso(began_s + 10)) for began_s in faults_s]
    assert [(own["causes"][0]["code"], own["causes"][0]["device"]) for own in found] == CAUSES
    assert "when a check of /dev/md50 began, the await rose from the usual" in json.dumps(found[2])
    calm = asked("/srv/db", "--from", iso(faults_s[0] - 120), "--to", iso(faults_s[0] - 20))
    assert {finding["code"] for finding in calm["findings"]} & {"as-usual", "differed", "slow-spell"} == {"as-usual"}


def test_its_healthy_minutes_raise_no_incident_in_three_hours():
    """`make bench` has a whole week."""
    stack, seconds = replayed_healthy(3 * 3600)
    assert RecordedHost(stack).live_through(seconds) == []
