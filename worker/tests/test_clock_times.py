"""A recording that knows when it began speaks in clock times, and its gaps stay gaps."""

from datetime import datetime
from zoneinfo import ZoneInfo

from iostrata_spec.diagnosis.clock import Clock, Zone
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.diagnosis.recording import Interval, Recording, StackChange
from worker.tests.recordings import finding, io, layer, reads

NIGHT = datetime(2027, 1, 4, 3, 10, tzinfo=ZoneInfo("Europe/Berlin"))
CLOCK = {"started_ms": round(1000 * NIGHT.timestamp()), "zone": Zone.of(NIGHT)}


def seen(seconds, stuck=(), **others):
    intervals = [
        Interval(start_s=at, seconds=1, counters=counters, peak_in_flight={"sda": 4} if at in stuck else {})
        for at, counters in seconds.items()
    ]
    return diagnose(Recording(path="/dev/sda", layers=[layer("sda")], intervals=intervals, **others))


def test_sentences_have_the_clocks_time_and_zone_if_it_is_known():
    seconds = {at: reads(sda=90 if at == 7 else 1) for at in range(15)}
    changes = [StackChange(at_s=3, layer="sda", device="/dev/sda", what="was resized")]
    diagnosis = seen(seconds, changes=changes, **CLOCK)
    assert finding(diagnosis, "spike").text.startswith("At 03:10:07 CET, reads took 90 ms")
    assert finding(diagnosis, "stack-changed").text.startswith("At 03:10:03 CET, /dev/sda was resized")
    assert as_text(diagnosis).startswith("From 2027-01-04 03:10:00 to 03:10:15 CET\n")
    assert finding(seen(seconds), "spike").text.startswith("After 7 s, reads")


def test_no_moment_spans_a_gap_however_many_seconds_are_joined():
    diagnosis = seen({at: reads(5, sda=1) for at in (*range(1001), *range(1500, 2500))}, **CLOCK)
    assert [(gap.start_s, gap.seconds) for gap in diagnosis.gaps] == [(1001, 499)]
    assert all(own.start_s + own.seconds <= 1001 or own.start_s >= 1500 for own in diagnosis.over_time["read"])
    assert finding(diagnosis, "gap").text.startswith("Nothing was recorded from 03:26:41 to 03:35:00 CET.")
    assert diagnosis.layers[0].read.iops == 5


def test_a_stall_does_not_reach_across_a_gap():
    stuck = (*range(6, 10), *range(100, 106))
    seconds = {at: {"sda": io()} if at in stuck else reads(sda=1) for at in (*range(10), *range(100, 110))}
    assert "for at least 6 s, from 03:11:40 CET" in finding(seen(seconds, stuck, **CLOCK), "stalled").text


def test_times_have_their_dates_where_the_recording_has_several_and_an_offset_is_a_zone():
    clock = Clock.of(CLOCK["started_ms"], 90_000, Zone.of(NIGHT.astimezone(ZoneInfo("Asia/Kathmandu"))))
    assert clock.between(0, 86_400) == "2027-01-04 07:55:00 to 2027-01-05 07:55:00 UTC+05:45"
