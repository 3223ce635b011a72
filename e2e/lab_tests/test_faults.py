"""Faults on a real kernel. Each ends in a true state, with the guest as it was."""

import io
import time
import zipfile

import psycopg
import pytest

from e2e.definitions import READ, chain, disks, layer, workload
from e2e.instance import wait_for

pytestmark = pytest.mark.full

LV = chain(disks(1), "volume_group", "linear_lv")
LONG = workload(runtime_s=900)
HOME = "/var/lib/iostrata/worker"


def trapped(lab, tool, action):
    """The tool's first call on our stack does this first."""
    script = f"""
        cat >/usr/local/sbin/{tool} <<END
#!/bin/sh
case "\\$*" in *iostrata-*) mkdir /tmp/sprung 2>/dev/null && {action};; esac
exec $(command -v {tool}) "\\$@"
END
        chmod +x /usr/local/sbin/{tool}
    """
    return lab.changed(script, f"rm -r /usr/local/sbin/{tool} /tmp/sprung")


def resumed(lab, outcome):
    overwrite = [each["identity"] for each in outcome.run["remainder"]["overwrites"]]
    lab.dashboard.call("POST", f"/runs/{outcome.run['id']}/resume", {"overwrite": overwrite})
    again = lab.outcome(outcome.run["id"])
    assert (again.run["state"], again.invalid) == ("succeeded", [])
    assert all(trial in again.result["trials"] for trial in outcome.result["trials"])
    return again


def assert_failed_cleanly(outcome):
    assert (outcome.run["state"], outcome.run["hosts"][0]["leftovers"]) == ("failed", [])


def test_a_worker_that_is_cut_off_for_a_minute_catches_up(lab):
    run_id = lab.launch(LV, READ | {"runtime_s": 25})
    lab.dashboard.wait_for_activity(run_id, "Measure")
    with lab.changed("ip link set eth0 down", "ip link set eth0 up"):
        time.sleep(60)
        assert lab.dashboard.host("lab")["state"] == "lost"
        assert "gone silent" in lab.dashboard.get(f"/runs/{run_id}/progress")["activity"]
        lab.sh("ip link set eth0 up")
        outcome = lab.outcome(run_id)
    assert (outcome.run["state"], outcome.invalid, len(outcome.result["trials"])) == ("succeeded", [], 2)
    moments = outcome.samples["series"][0]["at_ms"]
    assert len(moments) == round((moments[-1] - moments[0]) / 1000) + 1


@pytest.mark.parametrize("tool", ["lvcreate", "lvremove"], ids=["building", "removing"])
def test_a_killed_worker_cleans_up_and_its_run_resumes(lab, tool):
    with trapped(lab, tool, "kill -KILL \\$PPID"):
        outcome = lab.outcome(lab.launch(LV, READ, rounds=2))
    assert (outcome.run["state"], outcome.run["hosts"][0]["leftovers"]) == ("interrupted", [])
    assert [row["valid_trials"] for row in resumed(lab, outcome).result["rows"]] == [2, 2]


def test_a_run_resumes_after_its_host_is_reset(lab):
    run_id = lab.launch(LV, READ | {"runtime_s": 10})
    lab.dashboard.wait_for_activity(run_id, "Measure Linear LV")
    lab.sh("sync -f /etc")
    lab.guest.reset()
    outcome = lab.outcome(run_id)
    assert (outcome.run["state"], outcome.run["remainder"]["trials"]) == ("interrupted", 1)
    assert len(resumed(lab, outcome).result["trials"]) == 2


def test_a_disk_that_returns_errors_fails_the_run(lab):
    options = "/sys/bus/pseudo/drivers/scsi_debug/opts"
    with lab.changed(f"echo 2 >{options}", f"echo 0 >{options}"):  # a medium error at sector 0x1234
        outcome = lab.outcome(lab.launch([layer("disk", "slow")], LONG | {"pattern": "sequential", "depth": 64}))
    assert_failed_cleanly(outcome)
    assert "error on file /dev/disk/by-id/lab-100ms" in outcome.failure["output"]
    assert {"io-errors", "kernel-errors"} <= outcome.checks("slow", "read").keys()


@pytest.mark.parametrize(
    ("protocol", "vanish"),
    [
        ("iscsi", "echo 0 | tee /sys/kernel/config/target/iscsi/iqn*/tpgt_1/enable"),
        ("nvme", "rm /sys/kernel/config/nvmet/ports/*/subsystems/*"),
    ],
    ids=["iscsi", "nvme"],
)
def test_a_target_that_vanishes_under_io_fails_the_run(lab, protocol, vanish):
    top = f"{protocol}-initiator"
    run_id = lab.launch(chain(disks(1), f"{protocol}_target", f"{protocol}_initiator"), LONG, measure=[top])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    wait_for(lambda: lab.sh("pgrep -x fio || true"), 60, "fio")
    lab.sh(f"sleep 3; {vanish}")
    outcome = lab.outcome(run_id)
    assert_failed_cleanly(outcome)
    # It ended for the error, and did not sit out the trial.
    assert "io-errors" in outcome.checks(top, "read")


def test_a_command_that_hangs_is_ended(lab):
    with trapped(lab, "lvcreate", "exec sleep 9999"):
        outcome = lab.outcome(lab.launch(LV))
    assert_failed_cleanly(outcome)
    assert outcome.failure["message"] == "lvcreate did not finish within 180 s."
    assert lab.sh("pgrep -x sleep || true") == ""


def test_a_full_spool_disk_fails_the_run_and_loses_nothing(lab):
    small_home = f"""
        systemctl stop iostrata-worker; cp -a {HOME} /tmp/home
        mount -t tmpfs -o size=8M tmpfs {HOME}; cp /tmp/home/{{worker.toml,credentials.json}} {HOME}
        systemctl start iostrata-worker
    """
    undo = f"systemctl stop iostrata-worker; umount {HOME}; rm -r /tmp/home; systemctl start iostrata-worker"
    with lab.changed(small_home, undo, refresh=True):
        run_id = lab.launch(LV, READ, LONG | {"name": "long"})
        lab.dashboard.wait_for_activity(run_id, "Measure Disk: long")
        lab.sh(f"cat /dev/zero >{HOME}/filler", check=False)
        outcome = lab.outcome(run_id)
    assert_failed_cleanly(outcome)
    assert "cannot write its spool: database or disk is full" in outcome.failure["message"]
    assert outcome.row("d1", "read")["valid_trials"] == 1


def test_chap_and_luks_secrets_reach_no_log_page_or_export(lab):
    run_id = lab.launch(
        chain(layer("disk", "ram"), "crypt", "iscsi_target", "iscsi_initiator"), measure=["iscsi-initiator"]
    )
    with psycopg.connect(lab.dashboard.instance.database_url) as connection:
        (secret,) = connection.execute("SELECT secret FROM executions WHERE run_id = %s", [run_id]).fetchone()
    assert lab.outcome(run_id).settings("iscsi-target")["CHAP"] == "on"
    http = lab.dashboard.http
    with zipfile.ZipFile(io.BytesIO(http.get(f"/runs/{run_id}/bundle").content)) as bundle:
        texts = [bundle.read(name).decode() for name in bundle.namelist()]
    texts += [http.get(f"/runs/{run_id}{part}").text for part in ("", "/log")]
    texts += [http.post("/exports/json", json={"runs": [run_id]}).text, lab.sh("journalctl --no-pager")]
    assert any("********" in text for text in texts)
    assert not any(secret in text for text in texts)
    assert lab.sh(f"grep -rl -- {secret} {HOME} /etc/iscsi || true") == ""
