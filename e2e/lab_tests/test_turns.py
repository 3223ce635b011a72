"""Layers that take turns while the stack stands, on a real kernel."""

import json
from statistics import geometric_mean

import pytest

from e2e.definitions import chain, layer, workload
from e2e.lab import studies
from e2e.lab.guest import FIXED_LATENCY_DISK, RAM_DISK
from e2e.lab_tests.bench import BINDINGS
from iostrata_spec.units import MIB

pytestmark = pytest.mark.full

NESTED = ("volume_group", layer("linear_lv", "lv"), layer("volume_group", "vg2"), layer("linear_lv", "lv2"))


def turns_of(outcome, layer_id, name):
    own = (each for each in outcome.result["trials"] if (each["layer"], each["workload"]) == (layer_id, name))
    return [trial for trial in own if trial["turn"] and trial["valid"]]


@pytest.mark.parametrize("protocol", ["iscsi", "nvme"])
def test_writes_beneath_a_standing_stack_change_no_byte_of_its_metadata(lab, protocol):
    ends = (layer(f"{protocol}_target", "target"), layer(f"{protocol}_initiator", "top", label="Top"))
    layers = chain(layer("disk", "ram"), "crypt", *NESTED, *ends)
    write = workload("write", read_percent=0, region_bytes="4M", runtime_s=2, depth=16)
    run_id = lab.launch(layers, write, rounds=None, budget_s="5 min", threshold_percent=100, keep_stack_up=True)
    dump = f"dd if={RAM_DISK} bs=1M count=64 iflag=direct status=none of=/tmp/"
    lab.dashboard.wait_for_activity(run_id, "Measure Top")
    lab.sh(f"{dump}before")
    lab.dashboard.wait_for_activity(run_id, "Keep the stack up")
    lab.sh(f"{dump}after")
    # Every layer's metadata ends up on the disk: LUKS's 16 MiB, and 1 MiB for each volume group.
    start, end = 18 * MIB, 22 * MIB
    compared = f"cmp -n {start} /tmp/before /tmp/after; cmp -i {end} /tmp/before /tmp/after"
    assert (
        lab.sh(f"{compared}; cmp -s /tmp/before /tmp/after || echo data changed; rm /tmp/before /tmp/after").strip()
        == "data changed"
    )
    lab.dashboard.call("POST", f"/runs/{run_id}/release")
    outcome = lab.outcome(run_id)
    assert outcome.run["state"] == "succeeded", outcome.failure
    assert all(turns_of(outcome, own, "write") for own in ("ram", "crypt", "lv", "lv2", "top"))


@pytest.mark.parametrize(("disk", "depth"), [("d1", 8), ("slow", 32)])
def test_short_turns_give_the_figures_of_a_long_trial_of_bare_fio(lab, disk, depth):
    """The throttled disk saves up an allowance while it is idle, as a cloud disk does."""
    loads = [
        workload(name, read_percent=share, depth=depth, runtime_s=12, ramp_s=2)
        for name, share in (("read", 100), ("write", 0))
    ]
    outcome = lab.measure(chain(layer("disk", disk), *NESTED[:2]), *loads, rounds=None)
    assert outcome.invalid == []
    for name in ("read", "write"):
        job = f"--name=bare --filename={BINDINGS[disk]} --rw=rand{name} --iodepth={depth} --ioengine=libaio --direct=1"
        # The ramp also outlasts udev's probing of a device that has been opened for writing.
        timing = "--time_based --ramp_time=2 --runtime=20"
        printed = lab.sh(f"fio {job} --offset=1M --size=16M {timing} --output-format=json")
        bare = json.loads(printed)["jobs"][0][name]
        lab.guest.refreshed_inventory()  # one that was taken meanwhile has the disk in use
        for layer_id in (disk, "lv"):
            turns = [trial["figures"] for trial in turns_of(outcome, layer_id, name)]
            print(name, layer_id, bare["iops"], bare["lat_ns"]["mean"] / 1000, turns)
            assert geometric_mean(own["iops"] for own in turns) == pytest.approx(bare["iops"], rel=0.05)
            assert geometric_mean(own["lat_mean_us"] for own in turns) == pytest.approx(
                bare["lat_ns"]["mean"] / 1000, rel=0.05
            )


@pytest.mark.parametrize("device", [RAM_DISK, FIXED_LATENCY_DISK], ids=["RAM", "100 ms"])
def test_the_nested_template_settles_iscsi_on_one_build(lab, device):
    outcome = lab.finish(studies.template(lab.dashboard, "nested-lvm-iscsi", [device], rounds=None))
    for load in outcome.result["workloads"]:
        change = outcome.change("initiator", load["name"])
        last_ms = max(trial["ended_ms"] for trial in turns_of(outcome, "initiator", load["name"]))
        print(
            change,
            f"after {(last_ms - outcome.run['steps'][0]['started_ms']) / 1000:.0f} s",
            *outcome.findings("write-throttling"),
        )
        found = change["verdict"]
        assert found == "worse" if device == RAM_DISK else found in ("worse", "no-difference")
    assert sum(step["kind"] == "build" and step["layers"] == ["initiator"] for step in outcome.run["steps"]) == 1


def test_a_run_that_is_killed_among_its_turns_is_cleaned_up_and_resumes(lab):
    write = workload("write", read_percent=0, depth=8, runtime_s=6, ramp_s=1)
    run_id = lab.launch(chain(layer("disk", "d1"), *NESTED[:2]), write, rounds=None)
    lab.dashboard.wait_for_activity(run_id, "Turn of Linear LV")
    lab.sh("systemctl kill --signal=KILL --kill-who=main iostrata-worker")
    lab.guest.await_online()
    run = lab.outcome(run_id).run
    assert (run["state"], run["hosts"][0]["leftovers"]) == ("interrupted", [])
    overwrite = [device["identity"] for device in run["remainder"]["overwrites"]]
    lab.dashboard.call("POST", f"/runs/{run_id}/resume", {"overwrite": overwrite})
    outcome = lab.outcome(run_id)
    assert outcome.run["state"] == "succeeded", outcome.failure
    assert outcome.change("lv", "write")["verdict"] == "no-difference"


def test_udev_does_not_probe_a_device_after_each_write_trial(lab):
    loads = [workload(f"write {number}", read_percent=0, runtime_s=1) for number in range(4)]
    monitor = "systemd-run --collect --unit=events sh -c 'udevadm monitor --kernel >/tmp/events'"
    with lab.changed(monitor, "systemctl stop events; rm /tmp/events"):
        outcome = lab.measure([layer("disk", "ram"), layer("crypt", on=["ram"])], *loads, measure=["crypt"])
        changes = lab.sh("grep -c 'change.*/dm-' /tmp/events")
    assert 0 < int(changes) < len(loads)
    detail = str(lab.dashboard.get(f"/runs/{outcome.run['id']}/trials/{outcome.result['trials'][0]['step']}"))
    assert ("filename=/dev/" in detail, "/proc/" in detail) == (True, False)
    assert lab.sh("ls -A /dev | grep '^[.]iostrata' || true") == ""
