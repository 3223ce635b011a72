"""`iostrata` and a real worker, on files in the worker's scratch directory."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from e2e.definitions import READ, WRITE, definition, layer, workload
from e2e.instance import Dashboard, wait_for
from iostrata_worker.mount_table import mount_holding

FILE = [layer("file")]
LONG = definition(FILE, [workload(runtime_s=300)])


def result(dashboard, run):
    run_id = dashboard.launch(run)
    assert dashboard.ended(run_id)["state"] == "succeeded"
    return dashboard.get(f"/runs/{run_id}/result")


def scratch(dashboard):
    return list((dashboard.data_dir / "scratch").iterdir())


def test_templates_are_listed_as_json(dashboard):
    assert "quick-start" in [each["name"] for each in json.loads(dashboard.command("templates", "--json").stdout)]


def test_run_prints_one_document_and_its_progress_apart(dashboard):
    done = dashboard.command("run", "quick-start", "--rounds", "1", "--json")
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["state"], printed["url"]) == (
        0,
        "succeeded",
        f"{dashboard.url}/runs/{printed['id']}",
    )
    assert "% Measure File" in done.stderr
    if os.geteuid() == 0:
        keys = {"layer", "against", "workload", "metric", "change_percent", "interval_percent", "verdict"}
        assert all(keys <= change.keys() for change in printed["changes"])
        assert {(change["layer"], change["against"]) for change in printed["changes"]} == {
            ("loop", "file"),
            ("ext4", "loop"),
        }
    else:
        assert "As root, the quick start also" in done.stderr
    assert scratch(dashboard) == []


def test_a_run_file_gives_fios_own_figures(dashboard, tmp_path):
    file = tmp_path / "run.yaml"
    file.write_text(
        "topology:\r\n  name: On a file\r\n  layers: [{id: file, kind: file}]\r\nrounds: 1\r\n"
        "workloads:\r\n  - {name: 'x]; $(id)', read_percent: 70, region_bytes: 8 MiB, stop: bytes}\r\n"
    )
    run_id = json.loads(dashboard.command("run", str(file), "--json").stdout)["id"]
    (trial,) = dashboard.get(f"/runs/{run_id}/result")["trials"]
    raw = dashboard.get(f"/runs/{run_id}/trials/{trial['step']}")
    (job,) = json.loads(raw["output"])["jobs"]
    assert trial["figures"]["iops"] == job["read"]["iops"] + job["write"]["iops"]
    assert trial["figures"]["bw_bytes_per_s"] == job["read"]["bw_bytes"] + job["write"]["bw_bytes"]
    assert (trial["workload"], "$(id)" in raw["job_file"]) == ("x]; $(id)", False)


def test_a_refused_run_names_the_field(dashboard):
    done = dashboard.command("run", "quick-start", "--bind", "file=/etc")
    assert done.returncode == 1
    assert "bindings.file: /etc is not a directory that" in done.stderr


@pytest.mark.quiet_disk
def test_real_runs_provoke_the_checks(dashboard):
    if not mount_holding(str(dashboard.data_dir)).device:
        pytest.skip("The temporary directory is on a filesystem with no device counters.")
    small = {"direct": False, "engine": "psync", "depth": 1, "region_bytes": "1M"}
    loads = [READ, READ | {"name": "psync", "engine": "psync", "depth": 32}, WRITE | small]
    trials = result(dashboard, definition(FILE, loads, fill=False))["trials"]
    codes = {trial["workload"]: {check["code"] for check in trial["checks"]} for trial in trials}
    assert "reads-not-from-device" in codes["read"]
    assert "depth-not-reached" in codes["psync"]
    assert "writes-not-flushed" in codes["write"]
    assert not any(trial["valid"] for trial in trials)


def test_preconditioning_and_steady_state_come_before_the_first_trial(dashboard):
    run = definition(FILE, [workload(stop="bytes", region_bytes="4M")], precondition=True, steady_state=True)
    run_id = dashboard.launch(run)
    assert [step["kind"] for step in dashboard.ended(run_id)["steps"]] == [
        "build",
        "precondition",
        "fill",
        "steady",
        "trial",
        "remove",
    ]
    (convergence,) = dashboard.get(f"/runs/{run_id}/result")["convergence"]
    assert 5 <= len(convergence["values"]) <= 25
    assert convergence["steady"] or len(convergence["values"]) == 25


@pytest.mark.quiet_disk
def test_rounds_are_added_until_the_interval_is_tight_or_time_is_up(dashboard):
    layers = [layer("directory"), layer("file", on=["directory"])]
    quick = workload(stop="bytes", region_bytes="4M")
    loose = result(dashboard, definition(layers, [quick], precision={"within_percent": 100}))
    change = next(each for each in loose["changes"] if each["primary"])
    assert 3 <= change["trials"] < 100
    assert change["interval_percent"][1] - change["interval_percent"][0] <= 200

    hopeless = definition(layers, [quick], precision={"within_percent": 0.1, "budget_minutes": 0.1})
    assert result(dashboard, hopeless)["trials"][-1]["round"] < 100


def test_ctrl_c_stops_everything_and_the_data_is_there_next_time(tmp_path):
    with Dashboard(tmp_path) as first:
        run_id = first.launch(LONG)
        first.wait_for_activity(run_id, "Measure")
        processes = psutil.Process(first.process.pid).children(recursive=True)
        assert "already running" in first.command("up", "--port", "1").stderr
    assert first.process.returncode == 0
    assert [each for each in processes if each.is_running()] == []
    assert scratch(first) == []
    with Dashboard(tmp_path) as second:
        assert second.get(f"/runs/{run_id}")["state"] == "interrupted"
        assert [host["state"] for host in second.get("/hosts")] == ["online"]


def test_a_busy_port_and_a_missing_program_come_with_a_remedy(tmp_path):
    idle = Dashboard(tmp_path / "data")
    with socket.create_server(("127.0.0.1", idle.port)):
        assert "choose another with --port" in idle.command("up", "--port", str(idle.port)).stderr
    idle.environment["PATH"] = str(tmp_path)
    assert "sudo apt-get install fio" in idle.command("up").stderr
    assert "Start one with `iostrata up`" in idle.command("run", "quick-start").stderr


def test_the_commands_shown_install_and_enrol_a_worker(tmp_path):
    with Dashboard(tmp_path / "data", "--listen", "--address", "127.0.0.2", "--no-worker") as dashboard:
        enrolment = dashboard.call("POST", "/enrolments")
        assert enrolment["reachable"]
        environment = dashboard.environment | {"IOSTRATA_WORKER_DIR": str(tmp_path / "home")}
        environment["PATH"] = f"{tmp_path}/opt/bin:{environment['PATH']}"
        # All but those that change this machine outside the temporary directory.
        for line in enrolment["commands"]:
            argv = shlex.split(
                line.replace("/opt/iostrata", f"{tmp_path}/opt").replace("python3 -m", f"{sys.executable} -m")
            )[1:]
            if not {"apt-get", "ln", "install-service"} & set(argv):
                subprocess.run(argv, env=environment, check=True, capture_output=True)
        assert not list(tmp_path.glob("opt/lib/*/site-packages/fastapi"))
        with subprocess.Popen(["iostrata-worker", "run"], env=environment) as worker:
            try:
                wait_for(lambda: dashboard.get("/hosts")[0]["state"] == "online", 60, "the worker")
                assert dashboard.get("/hosts")[0]["inventory"]["allowed"] == []
                subprocess.run(["iostrata-worker", "allow", "directory", str(tmp_path)], env=environment, check=True)
                wait_for(lambda: dashboard.get("/hosts")[0]["inventory"]["allowed"], 30, "the new allowance")
                assert result(dashboard, definition(FILE))["trials"]
            finally:
                worker.send_signal(signal.SIGTERM)


@pytest.mark.parametrize(
    ("budget", "said"),
    [("5s", "or less if its budget of 5 s cuts it short"), ("30min", "or 30 min if it is a close call")],
)
def test_a_plan_says_whether_its_budget_lengthens_or_shortens_the_run(dashboard, budget, said):
    done = dashboard.command("run", "quick-start", "--budget", budget, "--dry-run")
    assert said in " ".join(done.stderr.split())
