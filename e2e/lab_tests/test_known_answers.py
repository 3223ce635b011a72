"""Throttled disks give answers that are known in advance."""

import json
from statistics import fmean

import pytest

from e2e.definitions import READ, WRITE, chain, disks, layer, workload
from e2e.lab.guest import DISK_IOPS, DISKS

full = pytest.mark.full

# The ramp uses up the burst that QEMU's throttle allows at the start.
STEADY = {"runtime_s": 4, "ramp_s": 1, "depth": 96, "region_bytes": "24M"}


def test_samples_agree_with_iostat(lab):
    load = workload(read_percent=60, block_size_bytes="16k", runtime_s=30, depth=4)
    run_id = lab.launch(chain(disks(1), "volume_group", "linear_lv"), load, measure=["linear-lv"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    printed = lab.sh("sleep 4; iostat -xky -o JSON 15 1; sleep 0.1")
    ended_ms = lab.dashboard.get(f"/runs/{run_id}/samples")["series"][0]["at_ms"][-1]
    (report,) = json.loads(printed)["sysstat"]["hosts"][0]["statistics"]
    theirs = {each["disk_device"]: each for each in report["disk"]}
    ours = lab.dashboard.get(f"/runs/{run_id}/samples?from_ms={ended_ms - 14_500}&to_ms={ended_ms}")["series"]
    devices = [each for each in ours if each["kind"] == "device"]
    assert [each["title"] for each in devices] == ["Disk", "Linear LV"]
    for series in devices:
        iostat = theirs[series["kernel_name"]] | {"%util": theirs[series["kernel_name"]]["util"]}
        assert iostat["r/s"] > 50
        for column in ("r/s", "w/s", "rkB/s", "wkB/s", "r_await", "w_await", "rareq-sz", "wareq-sz", "aqu-sz", "%util"):
            assert fmean(series["metrics"][column]) == pytest.approx(iostat[column], rel=0.07), column
    cpu = next(each for each in ours if each["kind"] == "cpu")
    assert fmean(cpu["metrics"]["%idle"]) == pytest.approx(report["avg-cpu"]["idle"], abs=8)


@full
def test_a_linear_lv_costs_nothing_and_uses_one_of_six_disks(lab):
    outcome = lab.measure(chain(disks(6), "volume_group", "linear_lv"), READ | STEADY | {"depth": 8}, rounds=5)
    assert outcome.invalid == []
    assert outcome.iops("linear-lv", "read") == pytest.approx(DISK_IOPS, rel=0.15)
    change = outcome.change("linear-lv", "read")
    assert (change["verdict"], change["trials"]) == ("no-difference", 5)
    assert abs(change["change_percent"]) < 5
    assert [drift["moved"] for drift in outcome.result["drifts"]] == [False]
    assert "uses one of six disks" in outcome.findings("idle-members")[0]


@full
@pytest.mark.parametrize(
    ("volume", "count", "read_disks", "write_disks"),
    [
        (layer("striped_lv", "lv"), 6, 6, 6),
        (layer("raid_lv", "lv"), 2, 2, 1),
        (layer("raid_lv", "lv", level="raid5"), 6, 6, 1.5),
    ],
    ids=["striped", "raid1", "raid5"],
)
def test_geometry_gives_what_theory_says(lab, volume, count, read_disks, write_disks):
    # A larger region, so that raid5's stripe cache does not hold it.
    scale = STEADY | {"region_bytes": "120M" if write_disks == 1.5 else "24M"}
    outcome = lab.measure(chain(disks(count), "volume_group", volume), READ | scale, WRITE | scale)
    assert outcome.invalid == []
    for name, worth in (("read", read_disks), ("write", write_disks)):
        assert outcome.iops("lv", name) == pytest.approx(worth * DISK_IOPS, rel=0.15)
        ideal = outcome.row("lv", name)["ideal"]
        assert ideal["value"] == pytest.approx(worth * DISK_IOPS, rel=0.15)
        assert ideal["times_one_member"] == pytest.approx(worth, rel=0.2)
    assert len(outcome.findings("ideal")) == 2
    assert outcome.findings("slow-member") == []
    step = outcome.result["trials"][-1]["step"]
    flow = lab.dashboard.get(f"/runs/{outcome.run['id']}/trials/{step}")["flow"]
    marks = next(each["marks"] for each in flow if (each["layer"], each["part"]) == ("lv", None))
    assert any(mark.startswith("writes × ") for mark in marks) == (volume["kind"] == "raid_lv")


@full
def test_a_slow_member_is_named_by_its_device(lab):
    stack = chain([*disks(2), layer("disk", "slow")], layer("mdraid", "md", level="raid0"))
    outcome = lab.measure(stack, READ | {"runtime_s": 4})
    first = outcome.result["findings"][0]
    assert (first["code"], first["figures"]["await_us"]) == ("slow-member", pytest.approx(100_000, rel=0.3))
    assert f"/dev/{outcome.settings('slow')['device']} " in first["text"]
    assert "drags that ideal down" in outcome.findings("ideal")[0]


@full
def test_equal_members_are_not_called_slow(lab):
    loads = [READ | {"name": f"depth {depth}", "depth": depth, "runtime_s": 3} for depth in (8, 32)]
    outcome = lab.measure(chain(disks(3), layer("mdraid", "md", level="raid0")), *loads, rounds=3, measure=["md"])
    assert (outcome.invalid, outcome.findings("slow-member")) == ([], [])


@full
def test_small_stripes_split_and_merge(lab):
    large = workload(
        "large", pattern="sequential", read_percent=0, block_size_bytes="1M", runtime_s=3, region_bytes="64M"
    )
    stack = chain(disks(4), "volume_group", layer("raid_lv", level="raid0", stripe_size_bytes="8k"))
    outcome = lab.measure(stack, large, measure=["raid-lv"])
    (finding,) = outcome.findings("split-and-merge")
    assert finding.startswith("1 MiB writes split into 8 KiB at LVM raid0 and merge to 2")


@full
def test_unwritten_space_and_the_page_cache_invalidate_reads(lab):
    thin = chain(disks(1), "volume_group", "thin_pool", "thin_lv")
    check = lab.measure(thin, READ, fill=False, measure=["thin-lv"]).checks("thin-lv", "read")["reads-not-from-device"]
    assert check["invalidates"]

    buffered = READ | {"name": "buffered", "direct": False, "engine": "psync", "depth": 1, "jobs": 8}
    buffered |= {"region_bytes": "1M", "block_size_bytes": "64k"}
    outcome = lab.measure(disks(1), READ | {"name": "psync", "engine": "psync", "depth": 32}, buffered)
    assert outcome.checks("d1", "buffered")["reads-not-from-device"]["invalidates"]
    assert not outcome.checks("d1", "psync")["depth-not-reached"]["invalidates"]


@full
def test_a_mirror_that_is_still_syncing_warns(lab):
    mirror = layer("raid_lv", wait_for_sync=False, size_bytes="900M")
    limit = "/proc/sys/dev/raid/speed_limit_max"
    with lab.changed(f"modprobe dm-raid; echo 2000 >{limit}", f"echo 200000 >{limit}"):
        outcome = lab.measure(chain(disks(2), "volume_group", mirror), READ, measure=["raid-lv"])
    assert not outcome.checks("raid-lv", "read")["background-sync"]["invalidates"]


@full
def test_a_second_fio_on_the_disk_invalidates_and_kernel_errors_warn(lab):
    run_id = lab.launch(chain(disks(1), "volume_group", "linear_lv"), READ | {"runtime_s": 12}, measure=["linear-lv"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    rival = f"fio --name rival --filename {DISKS[0]} --readonly --rw randread --bs 64k --direct 1 --runtime 5"
    lab.sh(f"{rival} --ioengine libaio --iodepth 8; echo '<3>test: a made-up error' >/dev/kmsg")
    checks = lab.outcome(run_id).checks("linear-lv", "read")
    assert checks["foreign-io"]["invalidates"]
    assert "a made-up error" in checks["kernel-errors"]["evidence"]
