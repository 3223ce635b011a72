"""What the released commit stored opens after an upgrade, and its command line and worker still work."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from backend.tests.made_up import fio_text
from e2e.definitions import MIX, READ, chain, disks, layer
from e2e.instance import Dashboard
from e2e.lab.guest import DASHBOARD_ADDRESS, Guest
from e2e.lab_tests.bench import Bench

pytestmark = pytest.mark.full

RELEASED = "3cbdbc3"
ROOT = Path(__file__).parents[2]

LV = chain(disks(1), "volume_group", "linear_lv")
MIRROR = chain(disks(2), "volume_group", layer("raid_lv", size_bytes="100M", max_recovery_bytes_per_s="5 MiB/s"))
DEPTHS = {"axes": [{"setting": "depth", "values": [1, 16]}]}
SLOW = [layer("disk", "slow")]


@pytest.fixture(scope="module")
def released_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", RELEASED], cwd=folder, check=True)
    subprocess.run(["make", "setup"], cwd=folder, check=True)
    return str(folder / ".venv/bin/python")


def interrupted(lab, command):
    run_id = lab.launch(LV, READ | {"runtime_s": 20})
    lab.dashboard.wait_for_activity(run_id, "Measure Linear LV")
    lab.sh(command)
    outcome = lab.outcome(run_id)
    assert (outcome.run["state"], outcome.run["hosts"][0]["leftovers"]) == ("interrupted", [])
    lab.guest.await_online()
    return outcome


def assert_resumes(lab, outcome):
    overwrite = [device["identity"] for device in outcome.run["remainder"]["overwrites"]]
    lab.dashboard.call("POST", f"/runs/{outcome.run['id']}/resume", {"overwrite": overwrite})
    again = lab.outcome(outcome.run["id"])
    assert (again.run["state"], [row["valid_trials"] for row in again.result["rows"]]) == ("succeeded", [1, 1])
    assert again.result["trials"][0]["started_ms"] == outcome.result["trials"][0]["started_ms"]


def output_of(dashboard, *arguments):
    finished = dashboard.command(*map(str, arguments))
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout) if "--json" in arguments else finished.stdout


@pytest.fixture(scope="module")
def upgraded(released_python, tmp_path_factory):
    """Today's dashboard on the release's data. The guest's worker and `dashboard.command` are still the release's."""
    folder = tmp_path_factory.mktemp("upgrade")
    dashboard = Dashboard(folder / "data", "--no-worker")
    dashboard.python = released_python
    dashboard.environment.pop("PYTHONPATH", None)
    dashboard.__enter__()
    try:
        with Guest(dashboard) as guest:
            lab, kept = Bench(guest), SimpleNamespace(folder=folder)
            kept.lab, kept.bare = lab, lab.storage_state()
            (folder / "fio.txt").write_text(f"## Disk\n{fio_text(600)}## LV\n{fio_text(300)}")
            kept.interrupted = interrupted(lab, "systemctl restart iostrata-worker")
            kept.ids = {
                "run": lab.measure(LV, READ, MIX, rounds=3).run["id"],
                "sweep": lab.measure(SLOW, READ, rounds=3, sweep=DEPTHS, fill=False).run["id"],
                "sync": lab.finish(lab.definition(MIRROR, sync={}) | {"workloads": []}).run["id"],
                "import": output_of(dashboard, "import", folder / "fio.txt", "--json")["id"],
                "interrupted": kept.interrupted.run["id"],
            }
            kept.runs = {name: dashboard.get(f"/runs/{run_id}") for name, run_id in kept.ids.items()}
            kept.results = {name: dashboard.get(f"/runs/{run_id}/result") for name, run_id in kept.ids.items()}
            kept.links = {}
            for name, run_id in kept.ids.items():
                hiding = ["--hide-hosts"] if name == "run" else []
                url = output_of(dashboard, "share", run_id, *hiding, "--json")["url"].replace("/s/", "/api/shared/")
                kept.links[name] = url, httpx.get(url, timeout=60).json()
                output_of(dashboard, "export", run_id, "-o", folder / f"{name}.zip")

            dashboard.__exit__()
            dashboard.python = sys.executable
            dashboard.__enter__()
            dashboard.python = released_python
            guest.await_online()
            yield kept
    finally:
        dashboard.__exit__()


def assert_holds(new, old, where=""):
    """Every key and value that the release gave. Sentences and verdicts may have been corrected."""
    if isinstance(old, dict):
        for key in old.keys() - {"findings", "headline", "text", "verdict", "confirmed", "status", "revision"}:
            assert key in new, f"{where}/{key}"
            assert_holds(new[key], old[key], f"{where}/{key}")
    elif isinstance(old, list):
        if where.endswith("/changes"):  # there are more metrics now
            new = [change for change in new if change["metric"] in {earlier["metric"] for earlier in old}]
        assert len(new) == len(old), where
        for index, (now, then) in enumerate(zip(new, old, strict=True)):
            assert_holds(now, then, f"{where}/{index}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), where


KINDS = ["run", "sweep", "sync", "import", "interrupted"]


@pytest.mark.parametrize("name", KINDS)
def test_a_run_opens_with_the_same_figures(upgraded, name):
    dashboard, run_id = upgraded.lab.dashboard, upgraded.ids[name]
    assert_holds(dashboard.get(f"/runs/{run_id}/result"), upgraded.results[name])
    assert_holds(dashboard.get(f"/runs/{run_id}"), upgraded.runs[name])


@pytest.mark.parametrize("name", KINDS)
def test_a_link_opens_as_it_was(upgraded, name):
    url, before = upgraded.links[name]
    assert_holds(httpx.get(url, timeout=60).json()["report"], before["report"])
    assert [httpx.get(f"{url}/{form}", timeout=60).status_code for form in ("md", "csv", "html")] == [200] * 3


def test_the_bundles_open_on_a_new_dashboard(upgraded):
    with Dashboard(upgraded.folder / "other", "--no-worker") as other:
        for name in KINDS:
            run_id = output_of(other, "import", upgraded.folder / f"{name}.zip", "--json")["id"]
            assert_holds(other.get(f"/runs/{run_id}/result"), upgraded.results[name], name)


def test_the_released_worker_resumes_the_interrupted_run(upgraded):
    assert_resumes(upgraded.lab, upgraded.interrupted)


def run_by_the_release(upgraded, **options):
    """Its id, and how many rounds it took."""
    lab, file = upgraded.lab, upgraded.folder / "run.json"
    file.write_text(json.dumps(lab.definition(SLOW, READ, rounds=3, fill=False, **options)))
    run_id = output_of(lab.dashboard, "run", file, "--yes", "--json")["id"]
    return run_id, max(trial["round"] for trial in lab.dashboard.get(f"/runs/{run_id}/result")["trials"])


def test_the_released_command_line_and_worker_make_and_compare_a_sweep(upgraded):
    run_id, rounds = run_by_the_release(upgraded, sweep=DEPTHS)
    assert rounds == 6
    dashboard = upgraded.lab.dashboard
    assert output_of(dashboard, "compare", upgraded.ids["sweep"], run_id, "--json")["changes"]
    for arguments in (["show", run_id], ["show", upgraded.ids["run"]], ["list"], ["templates"]):
        assert output_of(dashboard, *arguments)


def test_the_released_worker_stops_once_a_run_is_precise_enough(upgraded):
    assert run_by_the_release(upgraded, precision={"within_percent": 100})[1] == 3


def test_the_released_worker_adds_rounds_to_the_released_sweep(upgraded):
    lab, run_id = upgraded.lab, upgraded.ids["sweep"]
    devices = lab.dashboard.get(f"/runs/{run_id}")["room_for_rounds"]["overwrites"]
    request = {"rounds": 1, "overwrite": [device["identity"] for device in devices]}
    lab.dashboard.call("POST", f"/runs/{run_id}/rounds", request)
    outcome = lab.outcome(run_id)
    assert (outcome.run["state"], [row["valid_trials"] for row in outcome.result["rows"]]) == ("succeeded", [4, 4])
    assert sum(trial["confirming"] for trial in outcome.result["trials"]) == 12


def test_todays_worker_cleans_up_from_the_released_workers_journal(upgraded):
    lab = upgraded.lab
    (install,) = (line for line in lab.dashboard.call("POST", "/enrolments")["commands"] if "pip install" in line)
    upgrade = f"""
        systemctl kill --signal STOP --kill-who main iostrata-worker
        {install.replace("127.0.0.1", DASHBOARD_ADDRESS)} --no-deps
        systemctl kill --signal KILL iostrata-worker
    """
    assert_resumes(lab, interrupted(lab, upgrade))
    assert lab.storage_state() == upgraded.bare
    assert lab.dashboard.host("lab")["inventory"]["engines"], "only today's worker reports these"
