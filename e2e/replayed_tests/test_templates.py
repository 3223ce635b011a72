"""The templates, shortened. Those of nested-lvm-iscsi and raid1-sync run live."""

import re

import pytest

from e2e.lab import studies
from e2e.lab.guest import DISK_IOPS, FIXED_LATENCY_DISK, RAM_DISK


def rows(outcome, workload):
    return {row["title"]: row for row in outcome.result["rows"] if row["workload"].startswith(workload)}


def test_stripe_size(lab):
    outcome = lab.finish(studies.stripe_size)
    assert outcome.invalid == []
    # The emulator's CPU limits the large writes, and its speed varies too much to assert a verdict.
    _, large, _ = outcome.result["sweep"]["recommendations"]
    assert large["variants"][0] == 0
    assert outcome.change("Stripe size 8 KiB", "1 MiB sequential write")["change_percent"] < -25
    # Small random reads spread over the disks whatever the stripe size.
    assert abs(outcome.change("Stripe size 8 KiB", "8 KiB random read, depth 128")["change_percent"]) < 10
    assert "With Stripe size 8 KiB: 1 MiB writes split into 8 KiB" in outcome.findings("split-and-merge")[0]


def test_job_scaling(lab):
    outcome = lab.finish(studies.job_scaling)
    assert outcome.invalid == []
    # IOPS = requests in flight ÷ 100 ms, until the disk's queue is full.
    iops = [row["figures"]["iops"] for row in outcome.result["rows"]]
    assert iops[:3] == pytest.approx([320, 640, 1280], rel=0.2)
    assert iops[4] < 1.3 * iops[3]
    assert re.search("The knee is (at|between) Jobs", outcome.findings("knee")[0])
    assert "Under a p99 of 250 ms, the best" in outcome.findings("under-p99-limit")[0]
    assert sum(each["kind"] == "build" and each["layers"] == ["xfs"] for each in outcome.run["steps"]) == 3


def test_striping(lab):
    outcome = lab.finish(studies.striping)
    assert outcome.invalid == []
    measured = rows(outcome, "16 KiB")
    assert measured["Striped LV"]["figures"]["iops"] == pytest.approx(6 * DISK_IOPS, rel=0.15)
    assert measured["XFS"]["figures"]["iops"] == pytest.approx(6 * DISK_IOPS, rel=0.2)
    assert measured["Linear LV"]["figures"]["iops"] == pytest.approx(DISK_IOPS, rel=0.15)
    assert "times one device" in outcome.findings("ideal")[0]
    assert "uses one of six disks" in outcome.findings("idle-members")[0]

    (volume,) = lab.dashboard.get(f"/runs/{outcome.run['id']}/volumes")
    question = {key: value for key, value in volume.items() if key != "title"} | {"iops": 4.2 * DISK_IOPS}
    striped = lab.dashboard.call("POST", "/sizing", question)["answer"]["layouts"][0]
    assert (striped["volumes"], "measured efficiency" in striped["arithmetic"][0]) == (5, True)


def test_iscsi_tuning_doubles_the_defaults_iops_and_names_the_next_limit(lab):
    def shortened(dashboard):
        run = studies.template(dashboard, "iscsi-tuning", [FIXED_LATENCY_DISK])
        run["sweep"] |= {"confirm": False, "axes": run["sweep"]["axes"][::2]}
        return run

    with lab.disk_at_300_ms():
        outcome = lab.finish(shortened)
    assert outcome.invalid == []
    iops = [row["figures"]["iops"] for row in outcome.result["rows"]]
    assert iops[0] == pytest.approx(32 / 0.3, rel=0.15)
    assert max(iops) > 2 * iops[0]
    limits = outcome.findings("queue-limit")
    # Which of the two it is depends on the emulator's speed.
    assert re.search(r"^With .*Sessions 4: .*the limit is (that device at this depth|the CPU)", limits[0])
    assert any("the initiator's queue depth is 32" in each for each in limits)
    assert any("the target's command depth is 64" in each for each in limits)
    assert "Queue depth 128 wins back" in outcome.findings("won-back")[0]


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("iscsi-vs-nvme-tcp", ["iSCSI", "NVMe/TCP"]),
        ("iscsi-vs-nfs", ["iSCSI", "NFS"]),
        ("filesystems", ["ext4", "XFS", "Btrfs"]),
        ("raid-levels", ["raid0", "raid10", "raid5", "raid6"]),
        ("encryption", ["LUKS2, 512 B sectors", "4 KiB sectors", "4 KiB sectors, no workqueues"]),
        ("snapshot-cost", ["Classic snapshot, first touch", "Thin snapshot, steady"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_comparisons_run(lab, name, titles):
    devices = {} if name in ("raid-levels", "filesystems", "iscsi-vs-nfs") else {"devices": [RAM_DISK]}
    outcome = lab.finish(
        lambda on: studies.template(on, name, size_bytes="12M", runtime_s=1, **devices) | {"rounds": 1}
    )
    assert outcome.invalid == []
    # udev reads a little from some members after a trial that wrote.
    assert not any(
        re.match("With raid(0|10): .* write, .* for each read", own["text"]) for own in outcome.result["findings"]
    )
    for workload in outcome.result["workloads"]:
        assert set(titles) <= {title for title, row in rows(outcome, workload["name"]).items() if row["figures"]}
