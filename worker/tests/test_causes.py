"""Causes at any speed, their order, and what a watch sees of this machine's own processes."""

import json
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.messages import WatchOrder
from iostrata_spec.diagnosis.recording import Interval, Recording
from iostrata_spec.diagnosis.stack import Queue
from iostrata_worker import mountstats
from iostrata_worker.config import Config
from iostrata_worker.watching import recorder
from iostrata_worker.watching.processes import Family
from iostrata_worker.watching.threads import ThreadSampler
from worker.tests.recordings import chain, finding, io, layer, reads, seen

VOLUME = [layer("lv", "linear_lv", "sda"), layer("sda")]


def listed(diagnosis):
    return [(cause.code, cause.device) for cause in diagnosis.causes]


@pytest.mark.parametrize(("crypt_ms", "named"), [(3.1, [("slow-layer", "/dev/crypt")]), (0.25, [])])
def test_a_layer_is_judged_against_what_is_beneath_it(crypt_ms, named):
    assert listed(seen(chain()[3:], reads(2000, crypt=crypt_ms, sda=0.1))) == named


def test_a_member_of_2_ms_is_slow_among_peers_of_100_us():
    layers = [layer("md", "mdraid", "a b c"), *map(layer, "abc")]
    assert listed(seen(layers, reads(600, md=0.7) | reads(200, a=1.9, b=0.1, c=0.1))) == [("slow-member", "/dev/a")]


def test_a_ninetyfold_spike_of_a_quick_disk_is_found():
    usual, spiking = reads(2000, sda=0.1), reads(2000, sda=9)
    assert listed(seen([layer("sda")], *[usual] * 9, spiking, *[usual] * 5)) == [("spike", "/dev/sda")]


def ticked(chance, bursts, each):
    """A minute of a volume that adds nothing to a disk's 100 µs, and times requests in ticks of 4 ms."""
    seconds = []
    for at in range(60):
        crossed = sum(chance.random() < 0.1 / 4 for _ in range(bursts))
        volume = io(read=(bursts * each, 0), busy=4 * bursts)
        volume[3] = volume[9] = 4 * crossed * each
        disk = io(read=(bursts * each, 0.1))
        seconds.append(Interval(start_s=at, seconds=1, counters={"lv": volume, "sda": disk}))
    return diagnose(Recording(path="/srv/db", layers=VOLUME, intervals=seconds))


@pytest.mark.parametrize(("bursts", "each"), [(30, 1), (3, 64)])
def test_timing_in_ticks_hardly_ever_gives_a_layer_time_of_its_own(bursts, each):
    chance = random.Random(1)
    watches = [ticked(chance, bursts, each) for _ in range(40)]
    printed = [own for watch in watches if (own := watch.layers[0].read).own_us and own.own_us >= own.own_within_us]
    moments = [moment for watch in watches for moment in watch.over_time["read"]]
    assert len(printed) <= 1
    assert sum("spent in /dev/lv." in moment.text for moment in moments) <= 0.02 * len(moments)
    assert not [watch for watch in watches if ("slow-layer", "/dev/lv") in listed(watch)]


def test_writes_whose_await_is_all_the_disks_are_the_disks_though_they_were_merged():
    counters = {"lv": io(write=(300, 20.2)), "sda": io(write=(200, 20), sectors=12, merged=100)}
    assert finding(seen(VOLUME, counters), "where-time-goes").device == "/dev/sda"


def test_a_stall_of_five_seconds_is_found_in_a_day():
    def second(at):
        is_stuck = 50_000 <= at < 50_005
        counts = io(read=(0 if is_stuck else 8000, 5.25 if at == 50_005 else 0.25))
        return Interval.model_construct(start_s=at, seconds=1, counters={"sda": counts}, peak_in_flight={"sda": 8})

    recording = Recording.model_construct(
        path="/srv", layers=[layer("sda")], intervals=list(map(second, range(86_400)))
    )
    first = diagnose(recording).causes[0]
    assert (first.code, first.figures) == ("stalled", {"start_s": 50_000, "seconds": 5})


def test_many_queues_that_hold_one_queues_worth_in_all_are_not_full():
    disk = layer("sda", queue=Queue(nr_requests=1023, hardware_queues=32))
    assert listed(seen([VOLUME[0], disk], reads(500_000, lv=2, sda=2), peaks={"sda": 1010})) == []


def test_one_of_several_queues_is_full_when_readings_keep_finding_its_limit():
    disk = layer("sda", queue=Queue(nr_requests=16, hardware_queues=2))
    assert listed(seen([VOLUME[0], disk], reads(200, lv=80, sda=77), peaks={"sda": 16})) == [("full-queue", "/dev/sda")]


def test_nfs_reads_are_counted_under_read_plus_too():
    text = "device db:/ mounted on /mnt with fstype nfs4\n bytes: 0 0 0 0 51200 0\n"
    text += " READ: 1 1 0 0 0 0 2 2\n WRITE: 0 0 0 0 0 0 0 0\n READ_PLUS: 9 9 0 0 0 0 30 31\n"
    assert mountstats.parse(text)["fs:/mnt"][:4] == [10, 0, 100, 33]


LOCKING = """
import fcntl, os, sys, time
for _ in range(2):
    os.fork()
file = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
while True:
    fcntl.flock(file, fcntl.LOCK_EX); os.write(file, b"a secret"); os.fsync(file); time.sleep(0.05)
    fcntl.flock(file, fcntl.LOCK_UN); time.sleep(0.01)
"""


@pytest.mark.parametrize("names_private_files", [True, False])
def test_threads_that_queue_for_a_lock_are_seen_without_their_command_line(tmp_path, names_private_files):
    (private := tmp_path / "private").mkdir(mode=0o700)
    command = ["timeout", "30", sys.executable, "-c", LOCKING, str(private / "ledger")]
    with subprocess.Popen(command) as application:
        time.sleep(0.5)
        with recorder.recording(WatchOrder(path=str(tmp_path), seconds=4), Config(), names_private_files) as watch:
            watch.follow(4)
            recording = watch.finish()
        application.terminate()
    if not recording.activity.is_complete or not recording.layers[0].on:
        pytest.skip("It takes root, and a folder on a block device.")
    locked = [wait for wait in diagnose(recording).waits if wait.call == "flock" and wait.wait == "file-lock"]
    assert max(wait.threads for wait in locked) == pytest.approx(2.8, abs=0.8)
    sent = json.dumps(recording.model_dump(mode="json"))
    assert ("ledger" in sent, "secret" in sent, "import" in sent) == (names_private_files, False, False)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_waiting_threads_among_many_idle_ones_are_not_overcounted(seed):
    random.seed(seed)
    sampler = ThreadSampler(files=None, seconds=4)
    few, many = (Family(pid, name, 1, False, None) for pid, name in ((10, "ledger"), (20, "browser")))
    sampler._census.family_of = {10: few, 20: many}
    sampler._census.working = {(10, own) for own in range(4)} | {(20, own) for own in range(600)}
    stood_for = Counter()
    for now_s in range(1, 200):
        for (pid, _), seconds in sampler._chosen(now_s):
            stood_for[pid] += seconds
        sampler._sampled_s = now_s
        assert stood_for[10] <= 4 * now_s + 1e-6
    assert (stood_for[10], stood_for[20]) == pytest.approx((4 * 199, 600 * 199), rel=0.2)
