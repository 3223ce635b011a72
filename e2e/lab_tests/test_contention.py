"""Noisy neighbours and many clients, on a throttled disk."""

import pytest

from e2e.definitions import chain, disks, layer, workload
from e2e.instance import wait_for
from e2e.lab import studies
from e2e.lab.guest import DISK_IOPS, DISKS, FIXED_LATENCY_DISK

pytestmark = pytest.mark.full

ALL = "All clients"


def noisy_neighbour(lab, devices=DISKS[:1], **parameters):
    return studies.template(lab.dashboard, "noisy-neighbour", devices, size_bytes="8M", **parameters)


def scenario(outcome, key):
    return next(own for own in outcome.result["contention"]["scenarios"] if own["layer"] == key)


def test_a_bully_is_found_and_each_remedy_is_measured(lab):
    run = noisy_neighbour(lab, DISKS[:2], runtime_s=4)
    run["contention"]["cap_percents"] = [20]
    outcome = lab.finish(run)
    # BFQ may starve the backup, which the finding then says.
    starved = {("weights", "no-io"), ("weights", "ramp-overran")}
    assert {(scenario, checks[0]["code"]) for scenario, checks in outcome.invalid} <= starved
    # With the same settings, BFQ gives the database all of the disk in most trials and no more than before in others.
    weighted = [own for own in outcome.result["trials"] if (own["layer"], own["workload"]) == ("weights", "Database")]
    is_helped = [own["figures"]["iops"] > 0.6 * DISK_IOPS for own in weighted]
    assert any(is_helped)
    assert (outcome.change("weights", "Database")["verdict"] == "better") == all(is_helped)
    iops = {row["layer"]: row["figures"]["iops"] for row in outcome.result["rows"] if row["workload"] == "Database"}
    # It has one request in a queue of 33.
    assert iops["together"] == pytest.approx(DISK_IOPS / 33, rel=0.25)
    assert outcome.change("together", "Database")["verdict"] == "worse"
    assert outcome.change("cap-20-percent", "Database")["verdict"] == "better"
    assert iops["cap-20-percent"] > 0.6 * iops["alone"]
    assert iops["apart"] > 0.6 * iops["alone"]
    assert outcome.iops("cap-20-percent", "Backup") == pytest.approx(0.2 * DISK_IOPS, rel=0.2)
    assert "rbps=" in outcome.settings("cgroup1")["io.max"]
    assert (outcome.settings("bfq1"), outcome.settings("cgroup3")) == (
        {"scheduler": "bfq"},
        {"io.bfq.weight": "default 100"},
    )
    assert outcome.result["findings"][0]["code"] == "contention"
    assert not outcome.findings("cap-not-held")


def test_cgroups_and_the_scheduler_are_undone_from_the_journal(lab):
    run = noisy_neighbour(lab, runtime_s=8) | {"rounds": 1}
    run["contention"] |= {"cap_percents": []}
    run_id = lab.dashboard.launch(run)
    lab.dashboard.wait_for_activity(run_id, "Measure BFQ")
    wait_for(lambda: lab.sh("cat /sys/fs/cgroup/iostrata-*/cgroup.procs | wc -l").strip() == "2", 30, "both fios")
    lab.sh("systemctl kill --signal=KILL --kill-who=main iostrata-worker")
    assert lab.outcome(run_id).run["state"] == "interrupted"


def test_a_stranger_spoils_the_trial_and_a_neighbour_does_not(lab):
    stack = chain(layer("disk", "slow"), "volume_group", [layer("linear_lv", name) for name in "ab"])
    loads = {"loads": [{"layer": "a"}, {"layer": "b"}]}
    run_id = lab.launch(stack, workload(runtime_s=4, ramp_s=2), contention=loads)
    lab.dashboard.wait_for_activity(run_id, "Fill")
    stranger = f"fio --name=x --filename={FIXED_LATENCY_DISK} --readonly --rw=randread --bs=1M --direct=1 --time_based"
    with lab.changed(f"systemd-run --quiet --unit=stranger {stranger} --runtime=300", "systemctl stop stranger"):
        outcome = lab.outcome(run_id)
    assert "foreign-io" in outcome.checks("clients-2", ALL)


def test_clients_of_one_lun_write_to_ranges_of_their_own(lab):
    initiators = [layer("iscsi_initiator", name, queue_depth=4) for name in "ab"]
    stack = chain(layer("disk", "slow"), layer("iscsi_target", shared=True), initiators)
    load = workload(read_percent=50, runtime_s=4, ramp_s=2, depth=16)
    outcome = lab.measure(stack, load, contention={"loads": [{"layer": "a"}, {"layer": "b"}]}, rounds=3)
    assert outcome.invalid == []
    assert outcome.settings("a")["device"] != outcome.settings("b")["device"]
    # Each has a queue of four, on a disk that takes 100 ms. Writes take longer than that through the target.
    assert 1.25 * outcome.iops("clients-1", ALL) < outcome.iops("clients-2", ALL) < 1.1 * 80
    assert (outcome.result["contention"]["scales_until"], outcome.result["contention"]["limit"]) == (None, "queue")


def test_the_many_clients_template_finds_the_disk(lab):
    outcome = lab.finish(studies.template(lab.dashboard, "many-clients", size_bytes="8M"))
    assert outcome.invalid == []
    assert outcome.iops("clients-4", ALL) == pytest.approx(DISK_IOPS, rel=0.1)
    assert scenario(outcome, "clients-4")["fairness"] > 0.98
    assert (outcome.result["contention"]["scales_until"], outcome.result["contention"]["limit"]) == (1, "disk")


def test_cancelling_stops_every_load(lab):
    stack = chain(disks(1), "volume_group", [layer("linear_lv", name) for name in "ab"])
    loads = {"loads": [{"layer": "a"}, {"layer": "b", "role": "neighbour"}], "cap_percents": [], "weights": False}
    run_id = lab.launch(stack, workload(runtime_s=10), contention=loads, rounds=9)
    lab.dashboard.wait_for_activity(run_id, "Measure Together")
    lab.dashboard.call("POST", f"/runs/{run_id}/cancel")
    outcome = lab.outcome(run_id)
    assert outcome.run["state"] == "cancelled"
    assert not any(trial["valid"] for trial in outcome.result["trials"] if trial["layer"] == "together")
