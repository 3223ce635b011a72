"""The target on one guest, and the initiator on another whose clock is a day out."""

from contextlib import contextmanager

import pytest

from e2e.definitions import READ, chain, definition, disks, workload
from e2e.instance import wait_for
from e2e.lab import studies
from e2e.lab.guest import CONFIG, DISK_IOPS, Guest
from e2e.lab_tests.bench import Bench
from e2e.lab_tests.test_nfs import READ_ONCE
from e2e.pages import assert_link_and_exports_agree
from e2e.receivers import Webhook

pytestmark = pytest.mark.full


@contextmanager
def guest_a_day_behind(first):
    with Guest(first.dashboard, wire_to=first) as second:
        second.run("date --set '1 day ago'")
        yield second


@pytest.fixture(scope="module")
def second_guest(guest):
    with guest_a_day_behind(guest) as second:
        yield second


@pytest.fixture
def second(second_guest):
    bench = Bench(second_guest)
    before = bench.storage_state()
    yield bench
    bench.cancel_runs()
    assert bench.storage_state() == before


def assert_initiator_left_first(dashboard, run_id, leaving):
    log = dashboard.get(f"/runs/{run_id}/log")
    left = next(line for line in log if leaving in line["command"])
    closed = next(line for line in log if line["host"] == "lab" and line["command"].startswith("rm"))
    assert left["host"] == "lab-2"
    assert left["at_ms"] + left["duration_ms"] < closed["at_ms"]


@pytest.mark.parametrize(("protocol", "leaving"), [("iscsi", "--logout"), ("nvme", "disconnect")])
def test_across_two_hosts(lab, second, protocol, leaving):
    target, initiator = f"{protocol}-target", f"{protocol}-initiator"
    stack = chain(disks(1), f"{protocol}_target", f"{protocol}_initiator")
    outcome = lab.measure(stack, READ | {"runtime_s": 6, "ramp_s": 1}, bindings={initiator: "lab-2"})
    assert outcome.invalid == []
    assert outcome.iops(initiator, "read") == pytest.approx(DISK_IOPS, rel=0.15)
    assert "192.0.2.1" in str(outcome.settings(target))
    assert outcome.settings(target)["initiators"].endswith(".initiator")
    assert_initiator_left_first(lab.dashboard, outcome.run["id"], leaving)

    trial = next(each for each in outcome.result["trials"] if each["layer"] == initiator)
    assert trial["cross_checked"]
    window = f"from_ms={trial['ended_ms'] - 4000}&to_ms={trial['ended_ms'] - 1000}"
    series = {
        each["title"]: each for each in lab.dashboard.get(f"/runs/{outcome.run['id']}/samples?{window}")["series"]
    }
    for title, column, least in (("Disk", "r/s", 150), ("lab eth1", "txkB/s", 600), ("lab-2 eth1", "rxkB/s", 600)):
        assert min(series[title]["metrics"][column]) > least


def test_layers_on_two_hosts_take_turns_on_one_build(lab, second):
    stack = chain(disks(1), "iscsi_target", "iscsi_initiator")
    load = workload("write", read_percent=0, depth=8, runtime_s=6, ramp_s=1)
    outcome = lab.measure(stack, load, rounds=None, bindings={"iscsi-initiator": "lab-2"})
    assert {trial["layer"] for trial in outcome.result["trials"] if trial["turn"] and trial["valid"]} == {
        "d1",
        "iscsi-initiator",
    }
    assert outcome.iops("iscsi-initiator", "write") == pytest.approx(DISK_IOPS, rel=0.15)
    assert sum(step["kind"] == "build" and step["layers"] == ["iscsi-initiator"] for step in outcome.run["steps"]) == 1
    assert_initiator_left_first(lab.dashboard, outcome.run["id"], "--logout")


def test_cancel_across_hosts_takes_the_initiator_down_first(lab, second):
    stack = chain(disks(1), "iscsi_target", "iscsi_initiator", "ext4")
    load = workload(read_percent=50, runtime_s=300)
    run_id = lab.launch(stack, load, bindings={"iscsi-initiator": "lab-2"}, measure=["ext4"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    assert {host["run_id"] for host in lab.dashboard.get("/hosts")} == {run_id}
    assert lab.sh("ss -Hltn 'sport = 13260'").split()[3] == "192.0.2.1:13260"
    lab.dashboard.call("POST", f"/runs/{run_id}/cancel")
    assert lab.outcome(run_id).run["state"] == "cancelled"
    assert_initiator_left_first(lab.dashboard, run_id, "--logout")


NFS = chain(disks(1), "ext4", "nfs_export", "nfs_mount")


def test_nfs_across_two_hosts_is_checked_against_the_servers_disk(lab, second, page):
    outcome = lab.measure(NFS, READ_ONCE, bindings={"nfs-mount": "lab-2"}, measure=["nfs-mount"])
    assert outcome.invalid == []
    assert outcome.iops("nfs-mount", "read") == pytest.approx(DISK_IOPS, rel=0.15)
    assert outcome.settings("nfs-export")["client"] == "192.0.2.2"
    assert outcome.result["trials"][0]["cross_checked"]
    assert_link_and_exports_agree(page, lab.dashboard, outcome.run["id"])


def test_a_lost_nfs_server_does_not_hang_its_client(lab, second):
    load = workload(read_percent=0, runtime_s=600)
    run_id = lab.launch(NFS, load, bindings={"nfs-mount": "lab-2"}, measure=["nfs-mount"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    second.sh("until pgrep -x fio; do sleep 0.2; done; sleep 3")
    lab.guest.reset()
    lab.guest.await_online()
    run = lab.outcome(run_id).run
    assert run["state"] in ("interrupted", "failed")
    # Even a killed fio waits for its last calls, which the soft mount ends.
    is_stuck = bool(second.sh("pgrep -x fio || true"))
    on_the_server, on_the_client = (host["leftovers"] for host in run["hosts"])
    assert (on_the_server, [each for each in on_the_client if "fio" not in each]) == ([], [])
    assert on_the_client or not is_stuck
    # The host's state follows with its next heartbeat.
    if on_the_client:
        wait_for(
            lambda: lab.dashboard.host("lab-2")["state"] != "online" or not second.sh("pgrep -x fio || true"),
            30,
            "the leftover",
        )
    wait_for(lambda: lab.dashboard.host("lab-2")["state"] == "online", 300, "the client to clean up by itself")
    assert second.sh("ps -L -C fio -o stat= | grep -v Z || true") == ""
    wait_for(lambda: not second.sh("pgrep -x fio || true"), 30, "the worker to reap it")


def two_clients(dashboard):
    """Long trials, since two emulated guests on two cores can stop a tenth of a second apart."""
    run = studies.template(dashboard, "many-clients", clients=2, size_bytes="8M", runtime_s=20)
    return run | {"bindings": run["bindings"] | {"client2": "lab-2"}, "rounds": 1}


def test_killing_one_clients_worker_leaves_both_hosts_clean_and_the_run_resumes(lab, second):
    run_id = lab.dashboard.launch(two_clients(lab.dashboard))
    lab.dashboard.wait_for_activity(run_id, "Measure 2 clients")
    second.sh("until pgrep -x fio; do sleep 0.2; done; sleep 5")
    second.sh("systemctl kill --signal=KILL --kill-who=main iostrata-worker")
    outcome = lab.outcome(run_id)
    assert outcome.run["state"] == "interrupted"
    assert [host["leftovers"] for host in outcome.run["hosts"]] == [[], []]
    assert not any(row["valid_trials"] for row in outcome.result["rows"] if row["layer"] == "clients-2")

    overwrite = [device["identity"] for device in outcome.run["remainder"]["overwrites"]]
    lab.dashboard.call("POST", f"/runs/{run_id}/resume", {"overwrite": overwrite})
    assert lab.outcome(run_id).iops("clients-2", "All clients") == pytest.approx(DISK_IOPS, rel=0.1)


def test_a_schedule_on_two_hosts_tells_of_a_slower_disk_once(lab, second):
    """Each has a delayed device of its own, on memory."""

    def delay(milliseconds):
        return f"--table '0 32768 delay /dev/ram0 0 {milliseconds}'"

    path, call = "/dev/mapper/nightly", lab.dashboard.call
    setup = f"""
        modprobe -a brd dm-delay; dmsetup create nightly --uuid nightly-$(hostname) {delay(50)}; udevadm settle
        sed -i 's|^devices = .*|devices = ["{path}"]|' {CONFIG}
    """
    # The worker's inventory may have it open, for a hundred reads of 200 ms.
    undo = "timeout 120 sh -c 'until dmsetup remove nightly; do sleep 1; done'"
    with lab.changed(setup, undo, refresh=True), second.changed(setup, undo, refresh=True), Webhook() as webhook:
        hosts = [lab.dashboard.host(name)["id"] for name in ("lab", "lab-2")]
        call("POST", "/fleet/labels", {"hosts": hosts, "add": ["both"]})
        destination = call("POST", "/destinations", {"url": webhook.url, "events": ["regression"]})
        run = definition(chain(disks(1)), [workload(region_bytes="4M", depth=2, runtime_s=2)], rounds=3)
        members = call("POST", "/group-runs/preview", {"definition": run, "group": {"label": "both"}})["members"]
        assert [member["reason"] for member in members] == [None, None]
        request = {"cron": "* * * * *", "work": {"run": run, "group": {"label": "both"}}}
        overwrite = [member["overwrites"][0]["identity"] for member in members]
        schedule = call("POST", "/schedules", request | {"overwrite": overwrite})

        def ended_on_the_second():
            return lab.dashboard.get("/runs?host=lab-2&topology=Test&state=succeeded")["total"]

        try:
            wait_for(lambda: any(own["ended_at"] for own in lab.dashboard.get("/group-runs")), 400, "the first night")
            second.sh(f"dmsetup reload nightly {delay(200)}; dmsetup resume nightly")
            wait_for(lambda: webhook.received, 600, "the notice")
            told_after = ended_on_the_second()
            wait_for(lambda: ended_on_the_second() > told_after, 400, "another night")
        finally:
            call("DELETE", f"/schedules/{schedule['id']}")
        lab.cancel_runs()
        assert [own["title"] for own in lab.dashboard.get("/notices")] == ["Test on lab-2 is worse than its baseline"]
        call("DELETE", f"/destinations/{destination['id']}")
