"""Where a network layer's time and CPU go, with faults that are planted in known places."""

import httpx
import pytest

from e2e.definitions import chain, layer, workload

PARTS = ["initiator", "network", "target", "device"]
# Puts a delay of 40 ms into the nested LV's own table as soon as a run makes it, until the file is removed.
PLANT_DELAY = """
modprobe dm-delay; touch /run/planting
cat >/run/plant <<'END'
while [ -e /run/planting ]; do
  for lv in /dev/mapper/*nested*; do
    [ -b $lv ] && [ "$lv $(stat -Lc %i $lv)" != "$planted" ] || continue
    table=$(dmsetup table $lv | awk '$3 == "linear" { print $1, $2, "delay", $4, $5, 40 }')
    [ "$table" ] && dmsetup reload $lv --table "$table" && dmsetup resume $lv && planted="$lv $(stat -Lc %i $lv)"
  done
  sleep 0.2
done
END
systemd-run --collect bash /run/plant
"""


def nested(disk, **initiator):
    volumes = (layer("volume_group", "vg"), layer("linear_lv", "lv"), layer("volume_group", "inner"))
    network = (layer("iscsi_target", "target"), layer("iscsi_initiator", "initiator", **initiator))
    return chain(disk, *volumes, layer("linear_lv", "nested", label="Nested LV"), *network)


def measured(lab, layers, load, *rows):
    outcome = lab.measure(layers, load, rounds=3, measure=list(rows))
    assert outcome.invalid == []
    return outcome


def load(**options):
    return workload("load", runtime_s=2, region_bytes="8M") | options


def parts_of(outcome, row):
    division = outcome.row(row, "load")["cost"]["division"]
    assert [part["part"] for part in division["parts"]] == PARTS
    return {part["part"]: part for part in division["parts"]}


def causes_in(outcome):
    of_rules = [(own["code"], own["device"]) for row in outcome.result["rows"] for own in row["cost"]["causes"]]
    return of_rules + [("queue-limit", None)] * len(outcome.findings("queue-limit"))


def test_a_healthy_stack_has_no_cause(lab):
    outcome = measured(lab, nested(layer("disk", "slow")), load(depth=8), "nested", "initiator")
    parts = parts_of(outcome, "initiator")
    assert causes_in(outcome) == []
    assert parts["device"]["us"] == pytest.approx(100_000, rel=0.1)
    assert all(abs(part["added_us"]) < 10_000 for part in parts.values())
    assert [own["is_minor"] for own in outcome.result["findings"] if own["code"] == "network-time"] == [True]


def test_a_delay_in_the_targets_device_is_placed_there(lab):
    with lab.changed(PLANT_DELAY, "rm /run/planting"):
        outcome = measured(lab, nested(layer("disk", "d1")), load(depth=4), "lv", "nested", "initiator")
    parts = parts_of(outcome, "initiator")
    assert causes_in(outcome) == [("slow-layer", "Nested LV")]
    # dm-delay adds up to a few ticks to what it is asked for.
    assert 40_000 < parts["device"]["us"] < 60_000
    assert sum(parts[name]["us"] for name in PARTS[:3]) < 15_000
    assert "Most of the device's time is spent in Nested LV." in outcome.findings("network-time")[0]


def test_a_shallow_queue_is_placed_in_the_initiator(lab):
    """Twelve of sixteen requests wait. The writes could be throttled, and are too few for that."""
    stack = nested(layer("disk", "slow"), queue_depth=4)
    outcome = measured(lab, stack, load(depth=16, read_percent=60), "nested", "initiator")
    parts, row = parts_of(outcome, "initiator"), outcome.row("initiator", "load")
    assert causes_in(outcome) == [("queue-limit", None)]
    assert "the initiator's queue depth is 4" in outcome.findings("queue-limit")[0]
    assert parts["initiator"]["us"] == pytest.approx(0.75 * row["figures"]["lat_mean_us"], rel=0.1)
    assert parts["initiator"]["added_us"] > 0.9 * row["added_latency_us"]
    assert parts["device"]["us"] == pytest.approx(100_000, rel=0.15)


def test_writeback_throttling_is_placed_in_the_backing_disk(lab):
    """The initiator's queue is full too, but only as a symptom."""
    outcome = measured(lab, nested(layer("disk", "slow")), load(depth=48, read_percent=60), "nested", "initiator")
    parts, ((code, device),) = parts_of(outcome, "initiator"), causes_in(outcome)
    assert (code, device.split()[0]) == ("write-throttling", f"/dev/{outcome.settings('slow')['device']}")
    assert "One of the target's threads was blocked in it" in outcome.findings(code)[0]
    assert max(PARTS, key=lambda name: parts[name]["added_us"]) == "device"
    assert parts["target"]["us"] < 0.2 * parts["device"]["us"]

    link = lab.dashboard.call("POST", "/shares", {"runs": [outcome.run["id"]], "hide_hosts": True})
    page = httpx.get(link["url"]).text
    assert ("the device behind the target" in page, "wbt_lat_usec" in page, "lab-100ms" in page) == (True, True, False)
    exported = lab.dashboard.command("export", str(outcome.run["id"]), "--format", "csv").stdout
    assert all(f'"{name}"' in exported for name in ("cpu_us", "added_cpu_us", "device_us", "target_cpu_us"))
    review = lab.dashboard.command("export", str(outcome.run["id"]), "--format", "md").stdout
    assert all(f"| {head} |" in review for head in ("CPU for a request", "The device behind the target"))


def test_on_a_ram_disk_the_cpu_is_divided(lab):
    outcome = measured(lab, nested(layer("disk", "ram")), load(depth=16), "ram", "nested", "initiator")
    parts, cost = parts_of(outcome, "initiator"), outcome.row("initiator", "load")["cost"]
    # One job on a RAM disk keeps one core busy.
    assert outcome.row("ram", "load")["cost"]["cpu_us"] * outcome.iops("ram", "load") == pytest.approx(1e6, rel=0.2)
    assert 0 < cost["added_cpu_interval_us"][0] < cost["added_cpu_us"] < cost["cpu_us"]
    assert sum(part["added_cpu_us"] for part in parts.values()) == pytest.approx(cost["added_cpu_us"])
    assert min(parts[name]["cpu_us"] for name in ("initiator", "target")) > 2 * parts["device"]["cpu_us"]
    assert "cores busy" in outcome.findings("network-time")[0]
    printed = lab.dashboard.command("show", str(outcome.run["id"])).stdout
    assert all(words in printed for words in ("CPU for a request", "95% interval", "The initiator and its queue"))


def test_nvme_over_a_slow_network(lab):
    stack = chain(layer("disk", "d1"), "nvme_target", layer("nvme_initiator", "nvme"))
    with lab.changed("tc qdisc add dev lo root netem delay 10ms", "tc qdisc del dev lo root"):
        outcome = measured(lab, stack, load(depth=2), "d1", "nvme")
    parts = parts_of(outcome, "nvme")
    assert parts["network"]["us"] == pytest.approx(20_000, rel=0.1)
    assert max(PARTS, key=lambda name: parts[name]["us"]) == "network"
    assert (parts["target"]["cpu_us"] > 0, causes_in(outcome)) == (True, [])


def test_a_small_nvme_queue_is_named(lab):
    stack = chain(layer("disk", "slow"), "nvme_target", layer("nvme_initiator", "nvme", queue_size=16, io_queues=1))
    outcome = lab.measure(stack, load(depth=64, ramp_s=1))
    assert "the initiator's queue size is 16" in outcome.findings("queue-limit")[0]
    parts = parts_of(outcome, "nvme")
    assert parts["device"]["us"] == pytest.approx(100_000, rel=0.15)
    assert parts["initiator"]["added_us"] > 0.9 * outcome.row("nvme", "load")["added_latency_us"]


def nfs_on_the_slow_disk():
    return chain(layer("disk", "slow"), "ext4", layer("nfs_export", "export", threads=2), layer("nfs_mount", "nfs"))


def test_nfs_with_too_few_threads_waits_in_the_server(lab):
    """Two of eight calls are served at a time."""
    outcome = measured(lab, nfs_on_the_slow_disk(), load(depth=8, region_bytes="32M"), "ext4", "nfs")
    parts = parts_of(outcome, "nfs")
    assert "has only 2 threads" in outcome.findings("queue-limit")[0]
    assert parts["device"]["us"] == pytest.approx(100_000, rel=0.15)
    assert parts["target"]["us"] == pytest.approx(300_000, rel=0.2)
    assert parts["target"]["cpu_us"] > 0


def test_an_nfs_write_waits_for_the_servers_storage(lab):
    outcome = lab.measure(nfs_on_the_slow_disk(), load(depth=1, read_percent=0, runtime_s=15), measure=["nfs"])
    parts = parts_of(outcome, "nfs")
    assert parts["device"]["us"] > 0.7 * outcome.row("nfs", "load")["figures"]["lat_mean_us"]
    assert outcome.findings("queue-limit") == []


def test_win_it_back_first_gives_an_nfs_server_more_threads(lab):
    tuning = {"budget_s": "4min", "ranges": {"export.threads": [16]}, "leave_alone": ["nfs.connections"]}
    reads = load(depth=8, region_bytes="32M", runtime_s=3)
    tuned = lab.measure(nfs_on_the_slow_disk(), reads, tuning=tuning, measure=["nfs"]).result["tuning"]
    first = next(step for step in tuned["steps"] if step["purpose"] not in ("bare", "baseline"))
    assert (first["purpose"], "has only 2 threads" in first["reason"]) == ("evidence", True)
    assert [(own["setting"], own["after"]) for own in tuned["settings"]] == [("threads", 16)]


def test_a_files_lock_is_a_trials_cause_too(lab):
    """Direct writes that are not aligned to ext4's blocks take the file's lock."""
    unaligned = load(engine="psync", depth=1, jobs=6, read_percent=0, block_size_bytes=512, runtime_s=3)
    outcome = lab.measure(chain(layer("disk", "slow"), "ext4"), unaligned)
    assert causes_in(outcome) == [("file-lock", None)]
    assert "threads of fio wait in pwrite" in outcome.findings("file-lock")[0]
