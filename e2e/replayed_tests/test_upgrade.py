"""What each release really stored opens today with the same figures: its database, links, bundles and journal."""

import json
from types import SimpleNamespace

import httpx
import pytest

from backend.tests.made_up import fio_text
from e2e.definitions import MIX, READ, chain, disks, layer, workload
from e2e.instance import Dashboard
from e2e.lab.guest import FIXED_LATENCY_DISK, Guest
from e2e.lab.releases import RELEASED, released_dashboard
from e2e.lab_tests.bench import Bench
from e2e.lab_tests.test_upgrade import DEPTHS, LV, SLOW, output_of
from e2e.lab_tests.watching import READS, Watcher
from e2e.pages import region
from e2e.replayed_tests.tape import RECORDINGS, Tape
from iostrata_worker.journal import Journal

MIRROR = chain(disks(2), "volume_group", layer("raid_lv", size_bytes="100M", max_recovery_bytes_per_s="5 MiB/s"))
TWO_VOLUMES = chain(disks(1), "volume_group", [layer("linear_lv", name) for name in "ab"])
# Sentences, verdicts and advice may have been corrected.
JUDGEMENTS = {"findings", "headline", "text", "verdict", "confirmed", "status", "revision", "configuration"}
# Whether a worker was new enough to diagnose. CHANGELOG.md has it.
WITHDRAWN = {"watches"}
# They rest on how long steps that never ran are expected to take, which is worked out anew.
GUESSES = ("interrupted/progress/fraction", "interrupted/room_for_rounds/seconds_each")
# Of the paced mix, which has a test of its own.
PACED_JUDGEMENTS = JUDGEMENTS | {"checks", "failed_checks", "objectives", "primary_metric", "figure"}


def one_of_each_kind(lab, folder):
    (folder / "fio.txt").write_text(f"## Disk\n{fio_text(600)}## LV\n{fio_text(300)}")
    return {
        "run": lab.measure(LV, READ, MIX, rounds=3).run["id"],
        "sweep": lab.measure(SLOW, READ, rounds=3, sweep=DEPTHS, fill=False).run["id"],
        "sync": lab.finish(lab.definition(MIRROR, sync={}) | {"workloads": []}).run["id"],
        "import": output_of(lab.dashboard, "import", folder / "fio.txt", "--json")["id"],
    }


def kinds_since_the_first_release(lab):
    with Watcher(lab.guest).application(FIXED_LATENCY_DISK, READS):
        watch = ("diagnose", FIXED_LATENCY_DISK, "--host", "lab", "--seconds", 4, "--json")
        diagnosis = output_of(lab.dashboard, *watch)["id"]
    objectives = [{"metric": "clat_p99_us", "at_most": "1 s"}]
    paced = workload(read_percent=70, rate_iops=40, runtime_s=3)
    shallow = chain(SLOW, "iscsi_target", layer("iscsi_initiator", queue_depth=4))
    runs = {
        "objectives": lab.measure(SLOW, paced, rounds=3, fill=False, objectives=objectives),
        "contention": lab.measure(TWO_VOLUMES, READ, contention={"loads": [{"layer": "a"}, {"layer": "b"}]}),
        "tuning": lab.measure(shallow, workload(depth=16, region_bytes="4M"), tuning={"budget_s": "1min"}),
    }
    return {"diagnosis": diagnosis} | {name: outcome.run["id"] for name, outcome in runs.items()}


def record(commit, folder, tape):
    with released_dashboard(commit, folder) as dashboard, Guest(dashboard) as guest:
        lab = Bench(guest)
        ids = {"interrupted": lab.launch(LV, READ | {"runtime_s": 20})}
        dashboard.wait_for_activity(ids["interrupted"], "Measure Linear LV")
        journal = lab.sh("cat /var/lib/iostrata/worker/journal.json; systemctl restart iostrata-worker")
        dashboard.ended(ids["interrupted"])
        guest.await_online()
        ids |= one_of_each_kind(lab, folder) | (kinds_since_the_first_release(lab) if commit != RELEASED[0] else {})
        kept = {}
        for name, run_id in ids.items():
            request = {"runs": [run_id], "hide_hosts": name == "run"}
            link = dashboard.call("POST", "/shares", request)["url"].rpartition("/")[2]
            kept[name] = {"id": run_id, "link": link, "report": dashboard.get(f"/shared/{link}")["report"]}
            kept[name] |= {"run": dashboard.get(f"/runs/{run_id}"), "result": dashboard.get(f"/runs/{run_id}/result")}
        output_of(dashboard, "backup", folder / "backup")
        take_all(tape, lambda: kept, lambda: journal, (folder / "backup").read_bytes, dashboard)
    tape.save()


def take_all(tape, runs=None, journal=None, backup=None, dashboard=None):
    kept = SimpleNamespace(runs=json.loads(tape.text(lambda: json.dumps(runs()))))
    kept.journal, kept.backup = tape.text(journal), tape.file(backup)
    kept.bundles = {
        name: tape.bundle(lambda run=run: dashboard.http.get(f"/runs/{run['id']}/bundle").content)
        for name, run in kept.runs.items()
    }
    return kept


@pytest.fixture(scope="module", params=RELEASED)
def kept(request, tmp_path_factory):
    file = RECORDINGS / f"releases/{request.param}.tar.xz"
    if request.config.getoption("record"):
        record(request.param, tmp_path_factory.mktemp("released"), Tape(file, is_recording=True))
    return take_all(Tape(file, is_recording=False))


@pytest.fixture(scope="module")
def upgraded(kept, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    (folder / "backup").write_bytes(kept.backup)
    dashboard = Dashboard(folder / "data", "--no-worker")
    output_of(dashboard, "restore", folder / "backup")
    with dashboard:
        yield dashboard


def subject_of(change):
    return change["layer"], change["against"], change["workload"], change["metric"]


def with_only_columns(table, headings):
    places = [place for place, heading in enumerate(table["headings"]) if heading in headings]
    rows = [row | {"cells": row["cells"] and [row["cells"][place] for place in places]} for row in table["rows"]]
    return table | {"headings": [table["headings"][place] for place in places], "rows": rows}


def assert_holds(new, old, where=""):
    """Every key and value that the release gave."""
    if where.endswith(GUESSES):
        assert new > 0, where
    elif isinstance(old, dict):
        if where.endswith("/table") and "headings" in old:  # there are more columns now
            new = with_only_columns(new, old["headings"])
        for key in old.keys() - WITHDRAWN - (PACED_JUDGEMENTS if where.startswith("objectives") else JUDGEMENTS):
            assert key in new, f"{where}/{key}"
            assert_holds(new[key], old[key], f"{where}/{key}")
    elif isinstance(old, list):
        if where.endswith("/changes"):  # there are more metrics now
            by_subject = {subject_of(change): change for change in new}
            new = [by_subject[subject_of(change)] for change in old]
        assert len(new) == len(old), where
        for index, (now, then) in enumerate(zip(new, old, strict=True)):
            assert_holds(now, then, f"{where}/{index}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), where


def with_p99_changes_as_ratios(result):
    """Those releases compared trial with trial, beside rows that show the p99 of all requests."""
    figures = {(row["layer"], row["workload"]): row["figures"] for row in result["rows"]}

    def corrected(change):
        if not change["metric"].endswith("p99_us") or change["change_percent"] is None:
            return change
        new, base = (figures[change[side], change["workload"]][change["metric"]] for side in ("layer", "against"))
        kept = {key: change[key] for key in change.keys() - {"interval_percent", "trials_needed"}}
        return kept | {"change_percent": 100 * (new / base - 1)}

    return result | {"changes": list(map(corrected, result["changes"]))}


def test_each_run_opens_with_the_same_figures(kept, upgraded):
    for name, then in kept.runs.items():
        assert_holds(upgraded.get(f"/runs/{then['id']}/result"), with_p99_changes_as_ratios(then["result"]), name)
        # The dashboard is at another port.
        assert_holds(upgraded.get(f"/runs/{then['id']}") | {"url": None}, then["run"] | {"url": None}, name)


@pytest.mark.parametrize("kept", ["cc25faa"], indirect=True)
def test_a_mix_that_ran_at_half_and_half_says_so_and_decides_no_objective(kept, upgraded):
    result = upgraded.get(f"/runs/{kept.runs['objectives']['id']}/result")
    assert [objective["verdict"] for objective in result["objectives"]] == ["undecided"]
    assert {check["code"] for trial in result["trials"] for check in trial["checks"]} == {"other-load"}


def test_each_link_opens_as_it_was(kept, upgraded, browser):
    with browser.new_page() as reader:
        for name, then in kept.runs.items():
            url = f"{upgraded.url}/api/shared/{then['link']}"
            assert_holds(httpx.get(url, timeout=60).json()["report"], then["report"], name)
            assert [httpx.get(f"{url}/{form}", timeout=60).status_code for form in ("md", "csv", "html")] == [200] * 3
            reader.goto(f"{upgraded.url}/s/{then['link']}")
            region(reader, "Findings").wait_for()


def test_each_bundle_opens_on_another_dashboard(kept, dashboard):
    for name, bundle in kept.bundles.items():
        run_id = dashboard.http.post("/bundles", content=bundle).raise_for_status().json()["id"]
        then = with_p99_changes_as_ratios(kept.runs[name]["result"])
        assert_holds(dashboard.get(f"/runs/{run_id}/result"), then, name)


def test_the_journal_names_what_stands(kept, tmp_path):
    (tmp_path / "journal.json").write_text(kept.journal)
    journal = Journal.load(tmp_path / "journal.json")
    assert (
        journal.standing
        == [layer.id for layer in journal.record.plan.baseline.stack.layers]
        == [
            "d1",
            "volume-group",
            "linear-lv",
        ]
    )
