"""The commands that a diagnosis suggests, and those that it must not."""

import subprocess

import pytest

from iostrata_spec.diagnosis.activity import Activity, BlockedThreads, Process
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.diagnosis.recording import ArrayState, GroupIo, HostSignals
from iostrata_spec.diagnosis.stack import Queue
from iostrata_spec.inventory import Export
from iostrata_spec.units import GIB, MIB
from worker.tests.recordings import finding, io, layer, reads, seen


def syncing(action="check", missing_members=0, cap="system", floor_kib=1000):
    state = {"running": True, "done_bytes": 2**30, "total_bytes": 2**40, "bytes_per_s": 100 * 2**20}
    array = ArrayState(layer="md0", action=action, missing_members=missing_members, **state)
    array.floor_bytes_per_s = 1024 * floor_kib
    limits = {"sync_speed_max": cap, "sync_speed_min": str(floor_kib)}
    layers = [layer("md0", "mdraid", "sda", settings=limits), layer("sda")]
    return seen(layers, reads(md0=5, sda=5), arrays=[array])


def full_device(depth, export=None, **queue):
    disk = layer("sda", queue=Queue(nr_requests=2048, device_depth=depth, **queue), export=export)
    return seen([disk], reads(200, sda=5 * depth + 20))


def capped():
    rates = {"riops": 40, "wiops": 0, "rbps": 163_840, "wbps": 0}
    group = GroupIo(cgroup="/db", layer="sda", rates=rates, caps={"riops": 40}, own_iops=40)
    return seen([layer("sda", number="8:0")], reads(sda=1), host=HostSignals(cgroups=[group]))


@pytest.mark.parametrize(("action", "missing_members"), [("recover", 1), ("recover", 0), ("resync", 1), ("reshape", 1)])
def test_the_sync_of_an_array_that_lacks_redundancy_is_not_slowed(action, missing_members):
    found = finding(syncing(action, missing_members), "syncing")
    assert (found.remedy, "Do not slow it down" in found.text) == (None, True)


@pytest.mark.parametrize(
    ("depth", "queue", "raised", "says"),
    [
        (32, {"is_sata": True, "hardware_tags": 7632}, None, "SATA allows no deeper queue"),
        (32, {"hardware_tags": 32}, None, "Its controller allows no deeper queue"),
        (16, {"is_sata": True, "hardware_tags": 7632}, 31, "A deeper queue helps only if"),
        (32, {"hardware_tags": 64}, 64, "A deeper queue helps only if"),
        (32, {"hardware_tags": 7632}, 128, "A deeper queue helps only if"),
    ],
)
def test_no_device_is_told_a_depth_that_it_cannot_have(depth, queue, raised, says):
    found = finding(full_device(depth, **queue), "full-queue")
    assert says in found.text
    assert f"then echo {raised} >" in found.remedy.command if raised else found.remedy is None


@pytest.mark.parametrize(
    ("diagnosis", "path", "recorded", "since_changed", "written"),
    [
        (syncing(), "block/md0/md/sync_speed_max", "200000 (system)", "9000 (local)", ["51200", "system"]),
        (syncing(cap="90000"), "block/md0/md/sync_speed_max", "90000 (local)", "9000 (local)", ["51200", "90000"]),
        (full_device(8), "block/sda/device/queue_depth", "8", "18", ["32", "8"]),
        (full_device(8, Export(name="iqn.a", number=0)), "record", "node.session.queue_depth = 8", "", ["32", "8"]),
        (
            seen([layer("sda", queue=Queue(nr_requests=16, hardware_tags=256))], reads(200, sda=79)),
            *("block/sda/queue/nr_requests", "16", "160", ["64", "16"]),
        ),
        (
            capped(),
            "fs/cgroup/db/io.max",
            "8:0 rbps=max wbps=max riops=40 wiops=max",
            "8:0 rbps=max wbps=max riops=400 wiops=max",
            ["8:0 riops=80", "8:0 riops=40"],
        ),
    ],
)
def test_a_remedy_says_its_risk_first_and_changes_only_the_value_that_its_undo_restores(
    tmp_path, diagnosis, path, recorded, since_changed, written
):
    (remedy,) = (found.remedy for found in diagnosis.findings if found.remedy)
    assert as_text(diagnosis).index(f"Caution: {remedy.risk[:30]}") < as_text(diagnosis).index(remedy.command)
    file = tmp_path / path
    for each, text in ((tmp_path / "block/md0/md/degraded", "0"), (file, since_changed)):
        each.parent.mkdir(parents=True, exist_ok=True)
        each.write_text(text)

    def paste(command):
        iscsiadm = 'iscsiadm() { if [ $# = 4 ]; then cat record; else echo "${@: -1}" >record; fi; }'
        script = f"{iscsiadm}\n{command.replace('/sys/', './')}"
        status = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True).returncode
        return status, file.read_text().strip()

    assert paste(remedy.command) == (1, since_changed)
    file.write_text(recorded)
    assert [paste(remedy.command), paste(remedy.undo)] == [(0, value) for value in written]


@pytest.mark.parametrize(("floor_kib", "is_lowered"), [(1000, False), (100_000, True)])
def test_a_lowest_sync_rate_that_would_override_the_cap_is_lowered_too(floor_kib, is_lowered):
    remedy = finding(syncing(floor_kib=floor_kib), "syncing").remedy
    assert ("echo 1000 > /sys/block/md0/md/sync_speed_min" in remedy.command) == is_lowered
    assert (f"echo {floor_kib} > /sys/block/md0/md/sync_speed_min" in remedy.undo) == is_lowered


@pytest.mark.parametrize(
    ("limit", "dirty_bytes", "memory_limit", "mib_per_s", "raised"),
    [
        ({"dirty_limit_bytes": 64 * MIB}, 60 * MIB, None, 100, f"{256 * MIB} > /proc/sys/vm/dirty_bytes"),
        ({"dirty_limit_bytes": 64 * MIB}, 60 * MIB, None, 2, f"{120 * MIB} > /proc/sys/vm/dirty_bytes"),
        ({"dirty_limit_percent": 10}, GIB, None, 100, "20 > /proc/sys/vm/dirty_ratio"),
        ({"dirty_limit_percent": 20}, 2 * GIB, None, 100, None),
        ({"dirty_limit_percent": 10}, GIB, None, 10, None),
        ({"dirty_limit_percent": 10}, 10 * MIB, None, 100, None),
        ({"dirty_limit_bytes": 64 * MIB}, 60 * MIB, GIB, 100, None),
    ],
)
def test_only_a_low_dirty_limit_that_binds_is_raised(limit, dirty_bytes, memory_limit, mib_per_s, raised):
    writer = Process(pid=7, name="dump", uses=["sda"], memory_limit_bytes=memory_limit)
    blocked = BlockedThreads(pid=7, frames=["balance_dirty_pages"], threads=0.9)
    diagnosis = seen(
        [layer("sda")],
        {"sda": io(write=(mib_per_s, 5), sectors=2048)},
        host=HostSignals(available_bytes=10 * GIB, dirty_bytes=dirty_bytes, **limit),
        activity=Activity(processes=[writer], blocked=[blocked], samples=40),
    )
    found = finding(diagnosis, "dirty-throttling")
    assert (
        f"then echo {raised};" in found.remedy.command
        if raised
        else (found.remedy, "go back" in found.advice) == (None, True)
    )


@pytest.mark.parametrize(
    ("chunk", "missing_members", "raised"), [("64 MiB", 0, 524288), ("1 GiB", 0, None), ("64 MiB", 1, None)]
)
def test_the_bitmap_of_a_degraded_array_is_left_alone(chunk, missing_members, raised):
    settings = {"level": "raid1", "consistency policy": "bitmap", "bitmap chunk": chunk}
    layers = [layer("md0", "mdraid", "a b", passes="mirror", settings=settings), layer("a"), layer("b")]
    counters = {"md0": io(write=(50, 20)), "a": io(write=(100, 4)), "b": io(write=(100, 4))}
    arrays = [ArrayState(layer="md0", missing_members=missing_members)]
    remedy = finding(seen(layers, counters, arrays=arrays), "bitmap").remedy
    assert f"--bitmap-chunk={raised}K" in remedy.command if raised else remedy is None
