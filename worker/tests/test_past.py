"""The recorder's files, its incidents, and the past as it is read back."""

import random
import threading
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from e2e.bench.recorded_hosts import HEALTHY, START_S, RecordedHost, second, simulated, volume_on_a_disk
from e2e.instance import wait_for
from iostrata_spec.diagnosis.activity import Activity, BlockedThreads, Process
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.messages import PastOrder
from iostrata_spec.diagnosis.period import period_of
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Condition, Recording
from iostrata_worker.config import RecordingLimits
from iostrata_worker.errors import StepError
from iostrata_worker.past import store as store_module
from iostrata_worker.past.backlog import Backlog
from iostrata_worker.past.frames import (
    MAGIC,
    Frame,
    Kind,
    Signals,
    as_bytes,
    counters_frame,
    frames_in,
    intervals_in,
    packed,
)
from iostrata_worker.past.reading import read_past
from iostrata_worker.past.store import Store, segments_in, stored_frames
from worker.tests.recordings import finding, io, layer, seen

STACK = volume_on_a_disk()
USUAL, SLOW, STUCK = (100, 2, 4), (15, 90, 4), (0, 0, 0)
BERLIN = ZoneInfo("Europe/Berlin")


def steady(from_s, to_s, flow=USUAL, **others):
    return [second(at_s, flow, **others) for at_s in range(from_s, to_s)]


def recorded(*stretches, stack=STACK):
    frames = []
    host = RecordedHost(stack, frames.append)
    host.live_through(chain(*stretches))
    host.observer.close_block()
    return frames, host.incidents


def past(frames, from_s, to_s, at_s=None, today=None):
    moments = [None if own is None else 1000 * (START_S + own) for own in (from_s, to_s, at_s)]
    order = PastOrder(began_ms=moments[0], ended_ms=moments[1], at_ms=moments[2])
    return read_past(lambda *_: frames, order, lambda lineage: lineage.with_identity("LVM-1"), today)


def times(spell):
    return spell.began_s - START_S, spell.last_s - START_S


def causes(diagnosis):
    return [(cause.code, cause.device) for cause in diagnosis.causes]


def append_all(store, frames, limits):
    while frames:
        frames = frames[store.append(frames, limits) :]


@pytest.mark.parametrize(
    ("asked", "began", "ended"),
    [
        (("03:10", None, None), "2027-03-28T03:05+02:00", "2027-03-28T03:15+02:00"),
        ((" 3:10 ", None, None), "2027-03-28T03:05+02:00", "2027-03-28T03:15+02:00"),
        (("23:00", None, None), "2027-03-27T22:55+01:00", "2027-03-27T23:05+01:00"),
        (("11:58:30", None, None), "2027-03-28T11:53:30+02:00", "2027-03-28T12:00+02:00"),
        (("03:10z", None, None), "2027-03-28T03:05Z", "2027-03-28T03:15Z"),
        (("03:10 UTC", None, None), "2027-03-28T03:05Z", "2027-03-28T03:15Z"),
        (("2027-03-20 03:10:00 CET", None, None), "2027-03-20T03:05+01:00", "2027-03-20T03:15+01:00"),
        (("3:10 pm", None, None), "2027-03-27T15:05+01:00", "2027-03-27T15:15+01:00"),
        # The clocks went forward at 02:00, and five minutes before 03:02 it was 01:57.
        (("03:02", None, None), "2027-03-28T01:57+01:00", "2027-03-28T03:07+02:00"),
        ((None, "23:30", "00:15"), "2027-03-27T23:30+01:00", "2027-03-28T00:15+01:00"),
        ((None, "2027-03-20 03:10", "04:00"), "2027-03-20T03:10+01:00", "2027-03-20T04:00+01:00"),
        ((None, "2027-03-28t09:00z", None), "2027-03-28T09:00Z", "2027-03-28T10:00Z"),
    ],
)
def test_a_clock_time_is_its_latest_occurrence(asked, began, ended):
    period = period_of(*asked, datetime(2027, 3, 28, 10, tzinfo=UTC), BERLIN)
    assert [own.timestamp() for own in (period.began, period.ended)] == [
        datetime.fromisoformat(own).timestamp() for own in (began, ended)
    ]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (("03:10", "03:00", None), "not both"),
        ((None, None, "03:00"), "needs --from"),
        (("last night", None, None), "is not a time"),
        (("25:00", None, None), "is not a time"),
        (("", None, None), "is not a time"),
        (("03:10 IST", None, None), "is not a time"),
        (("0001-01-01T00:00", None, None), "is not a time"),
        (("2027-03-29T00:00", None, None), "in the future"),
        ((None, "2027-03-20T03:10", "2027-03-20T03:00"), "later than"),
    ],
)
def test_a_time_that_cannot_be_meant_is_refused_with_the_reason(asked, words):
    with pytest.raises(ValueError, match=words):
        period_of(*asked, datetime(2027, 3, 28, 10, tzinfo=UTC), BERLIN)


def test_counters_come_back_exactly_and_a_torn_file_keeps_its_whole_frames():
    chance, seconds = random.Random(1), steady(0, 40)
    for interval in seconds:
        interval.counters = {
            "sda": [chance.randrange(2 ** chance.randrange(1, 64)) for _ in range(15)],
            "dm-0": [0] * 15,
        }
        interval.peak_in_flight = {"sda": 7}
    frames = [counters_frame(part, STACK, 0) for part in (seconds[:20], seconds[20:])]
    content = MAGIC + as_bytes(frames)
    assert [own for frame in frames_in(content) for own in intervals_in(frame)[0]] == seconds
    for torn in (content[:-1], content[:-9] + bytes(4096)):
        assert list(frames_in(torn)) == frames[:1]


def test_the_past_has_the_causes_of_a_watch_and_says_how_it_differed_from_the_normal():
    slow = steady(300, 340, SLOW)
    frames, (incident,) = recorded(steady(0, 300), slow, steady(340, 700))
    assert times(incident) == (300, 340)
    recording = past(frames, 100, 700, at_s=400)
    found, watched = diagnose(recording), diagnose(Recording(path="/srv", layers=recording.layers, intervals=slow))
    assert (causes(found), found.table) == ([("slow-layer", "/dev/sda")], watched.table)
    assert [cause.text for cause in found.causes] == [cause.text for cause in watched.causes]
    assert finding(found, "differed").text.startswith(
        "At 08:05:00 UTC, the await rose from the usual 2 ms to 90 ms for reads."
    )
    calm = diagnose(past(frames, 400, 700))
    assert (calm.causes, "2 ms for reads (usually 2 ms)" in finding(calm, "as-usual").text) == ([], True)


def test_a_quick_device_that_is_many_times_slower_is_an_incident_with_a_cause():
    frames, (incident,) = recorded(
        steady(0, 100, (2000, 0.1, 4)), steady(100, 130, (30, 25, 4)), steady(130, 160, (2000, 0.1, 4))
    )
    assert (times(incident), causes(diagnose(past(frames, 100, 130)))) == ((100, 130), [("slow-spell", "/dev/sda")])


def test_a_stall_in_the_middle_of_a_heavy_load_has_its_own_start():
    heavy = (3000, 30, 64)
    _, (incident,) = recorded(
        steady(0, 100), steady(100, 200, heavy), steady(200, 206, STUCK, in_flight=9), steady(206, 260, heavy)
    )
    assert times(incident) == (200, 206)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_week_with_days_of_forty_minutes_raises_no_incident(name):
    """`make bench` has whole weeks."""
    assert RecordedHost(STACK).live_through(simulated(HEALTHY[name], 7 * 2400, day_s=2400)) == []


def test_a_long_copy_is_no_incident_once_short_ones_have_been_learned():
    assert RecordedHost(STACK).live_through(simulated(HEALTHY["file server"], 23_000)) == []


@pytest.mark.parametrize("name", ["database", "file server", "cloud disk", "cached array"])
def test_the_same_hosts_still_notice_a_disk_that_turns_slow(name):
    def faulty(at_s, day, chance):
        return [(iops / 2, 150 + await_ms, kib) for iops, await_ms, kib in HEALTHY[name](at_s, day, chance)]

    seconds = chain(
        simulated(HEALTHY[name], 3605, 2400),
        simulated(faulty, 40, 2400, 3605),
        simulated(HEALTHY[name], 40, 2400, 3645),
    )
    (incident,) = RecordedHost(STACK).live_through(seconds)
    assert times(incident) == pytest.approx((3605, 3645), abs=5)


def test_iostratas_own_run_is_no_incident_and_no_part_of_the_normal():
    frames = []
    host = RecordedHost(STACK, frames.append)
    host.live_through(steady(0, 60))
    host.observer.note_own_run({"sda"})
    host.live_through([*steady(60, 900, SLOW), *steady(900, 910, STUCK, in_flight=5)])
    host.observer.note_own_run(None)
    (incident,) = host.live_through([*steady(910, 1000), *steady(1000, 1030, SLOW), *steady(1030, 1090)])
    assert times(incident) == (1000, 1030)
    assert "own runs used these disks for 100 s" in " ".join(
        own.text for own in diagnose(past(frames, 100, 200)).findings
    )


def test_a_reboot_is_a_gap_and_renumbered_devices_stay_one_stack_with_no_command():
    before, _ = recorded(steady(0, 100))
    after, _ = recorded(steady(160, 250, devices=("dm-3", "sdb")), stack=volume_on_a_disk("sdb", "dm-3"))
    today = {"LVM-1": ("dm-3", "/dev/mapper/data"), "serial-1": ("sdb", "/dev/sdb")}
    found = diagnose(past(before + after, -50, 300, today=today))
    assert [(row.device, row.read.iops) for row in found.layers[1:]] == [("/dev/mapper/data", 100), ("/dev/sdb", 100)]
    assert [(gap.start_s, gap.seconds) for gap in found.gaps] == [(0, 50), (150, 60), (300, 50)]
    assert "/dev/sda is now /dev/sdb" in " ".join(
        own.text for own in diagnose(past(before, 0, 100, today=today)).findings
    )
    with pytest.raises(StepError, match="Nothing was recorded from 2027-01-15 08:01:50 to 08:02:30 UTC"):
        past(before + after, 110, 150)


def look(from_s, threads, **signals):
    waiting = BlockedThreads(pid=7, frames=["io_schedule"], at="dm-0", threads=threads, longest_s=9.5 * bool(signals))
    activity = Activity(processes=[Process(pid=7, name="db", uses=["dm-0"])], blocked=[waiting], samples=40)
    start_ms = 1000 * (START_S + from_s)
    return Frame(Kind.LOOK, start_ms, start_ms + 10_000, packed(Signals(activity=activity, **signals)), STACK)


def test_looks_in_a_spell_stand_only_for_its_seconds():
    frames, _ = recorded(steady(0, 300), steady(300, 330, SLOW), steady(330, 600))
    frames += [look(50, 0.2), look(300, 9), look(310, 9), look(320, 9)]
    assert diagnose(past(frames, 0, 600)).waits[0].threads == pytest.approx((570 * 0.2 + 30 * 9) / 600)
    assert diagnose(past(frames, 400, 600)).waits == []


def test_a_suspension_through_several_looks_is_one_stall_in_the_past_tense():
    frames, _ = recorded(steady(0, 100), steady(100, 132, STUCK), steady(132, 200))
    suspended = [Condition(layer="dm-0", what="suspended", from_s=0, seconds=9)]
    frames += [look(at_s, 1, conditions=suspended) for at_s in (102, 112, 122)]
    text = diagnose(past(frames, 50, 200)).causes[0].text
    assert text.startswith(
        "/dev/mapper/data was suspended, and no request completed for at least 32 s, from 08:01:40 UTC."
    )


def test_old_time_is_coarsened_within_the_limit_and_keeps_its_worst_second_and_its_stall(tmp_path):
    seconds = list(simulated(HEALTHY["database"], 3600))
    seconds[1000], seconds[2000:2006] = second(1000, (900, 77, 8)), steady(2000, 2006, STUCK, in_flight=3)
    hour, _ = recorded(seconds)
    store, limits = Store(tmp_path), RecordingLimits(size="1 MiB")
    for shift_ms in range(0, 30 * 3_600_000, 3_600_000):
        append_all(
            store,
            [replace(own, start_ms=own.start_ms + shift_ms, end_ms=own.end_ms + shift_ms) for own in hour],
            limits,
        )
        assert sum(512 * file.stat().st_blocks for file in tmp_path.iterdir()) <= limits.size
    assert {segment.step_s for segment in segments_in(tmp_path)} >= {1, 30}
    recording = past(list(stored_frames(tmp_path, 1000 * START_S, 1000 * START_S + 3_600_000)), 0, 3600)
    assert (len(recording.intervals) < 400, recording.seconds) == (True, 3600)
    assert sum(own.counters["sda"][0] for own in recording.intervals) == sum(own.counters["sda"][0] for own in seconds)
    assert seconds[1000].counters in [own.counters for own in recording.intervals]
    assert diagnose(recording).causes[0].figures == {"start_s": 2000, "seconds": 6}

    later = [
        replace(own, start_ms=own.start_ms + 16 * 86_400_000, end_ms=own.end_ms + 16 * 86_400_000) for own in hour[:3]
    ]
    append_all(store, later, limits)
    assert len(segments_in(tmp_path)) == 1


def test_on_a_disk_that_is_nearly_full_the_recording_stays_and_does_not_grow(tmp_path, monkeypatch):
    frames, _ = recorded(simulated(HEALTHY["database"], 7200))
    store, limits = Store(tmp_path), RecordingLimits()
    append_all(store, frames[: len(frames) * 3 // 4], limits)
    size = sum(file.stat().st_size for file in tmp_path.iterdir())
    monkeypatch.setattr(store_module.shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=10**7))
    for frame in frames[len(frames) * 3 // 4 :]:
        store.append([frame], limits)
    assert size / 3 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= size
    assert past(list(stored_frames(tmp_path, 0, 2**62)), 3600, 7200).seconds >= 3600
    with pytest.raises(StepError, match=r"only 9\.54 MiB is free"):
        Store(tmp_path / "new").append(frames[:1], limits)


def test_frames_wait_in_memory_while_the_disk_hangs_or_has_a_trial(tmp_path):
    frames = [frame for frame in recorded(steady(0, 300))[0] if frame.kind == Kind.COUNTERS]
    reached, answers = threading.Event(), threading.Event()

    def hanging_disk():
        reached.set()
        answers.wait()
        return RecordingLimits()

    backlog = Backlog(tmp_path, hanging_disk)
    (writer := threading.Thread(target=backlog.keep_writing, daemon=True)).start()
    backlog.add(frames[0])
    assert reached.wait(60)
    backlog.add(frames[1])
    assert backlog.unwritten() == frames[:2]
    answers.set()
    wait_for(lambda: not backlog.unwritten() and not backlog.blocked_s, 60, "the write")

    backlog.hold(True)
    reached.clear()
    backlog.add(frames[2])
    assert not reached.wait(0.3)
    backlog.hold(False)
    wait_for(lambda: not backlog.unwritten(), 60, "the write")
    backlog.end()
    writer.join(60)
    assert list(stored_frames(tmp_path, 0, 2**62)) == frames[:3]


def test_a_snaps_idle_loop_device_does_not_hide_the_root_filesystem_from_the_whole_host():
    layers = [layer("loop0", "loop", "root"), layer("root", "filesystem", "sda", counted=False), layer("sda")]
    one = seen(layers[1:], {"sda": io(read=(50, 80))})
    seconds = [
        own.model_copy(update={"counters": {"sda": io(read=(50, 80)), "loop0": io(read=(1, 1))}})
        for own in steady(0, 15)
    ]
    assert causes(diagnose(Recording(path=WHOLE_HOST, layers=layers, intervals=seconds))) == causes(one) != []


def looks_wanted(seconds):
    observer = RecordedHost(STACK).observer
    return [look for interval in seconds if (look := observer.see(interval) or observer.look_wanted(pressure=0))]


def test_a_load_that_comes_in_bursts_soon_has_its_pauses_checked_only_for_a_halt():
    bursts = (second(at_s, USUAL if at_s % 20 < 12 else STUCK) for at_s in range(200))
    assert looks_wanted(bursts) == ["change"] * 2 + ["halts"] * 8


def test_a_steady_load_is_looked_at_each_of_the_rare_times_that_it_stops():
    pauses = (second(at_s, USUAL if at_s % 2000 < 1990 else STUCK) for at_s in range(8000))
    assert looks_wanted(pauses) == ["change"] * 4
