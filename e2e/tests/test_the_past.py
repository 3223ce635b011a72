"""The recorder on this machine's own disk, which is only watched, through the command line and the pages."""

import json
import re
import subprocess
import sys
import time
from datetime import UTC, datetime

from playwright.sync_api import expect

from backend.tests.scripted import ScriptedHost
from backend.tests.test_incidents import DAY_MS, STALLED, report
from e2e.instance import wait_for
from e2e.pages import assert_accessible, expect_state, region, run_id
from e2e.tests.test_diagnosing import application


def test_a_recorder_alone_answers_for_the_seconds_just_gone_and_ends_when_turned_off(tmp_path):
    def worker(*arguments):
        return subprocess.run([*argv, *arguments], capture_output=True, text=True)

    argv = [sys.executable, "-m", "iostrata_worker", "--dir", str(tmp_path / "home")]
    assert "holds no recording" in worker("diagnose", "--at", "03:10").stderr
    asked = ("diagnose", str(tmp_path), "--from", datetime.now(UTC).isoformat(), "--json")
    with subprocess.Popen([*argv, "record", "--size", "50 MB"], stderr=subprocess.PIPE, text=True) as recorder:
        try:
            assert "within 50 MB and 14 days" in recorder.stderr.readline()
            assert "recorded already" in worker("record").stderr
            with application(tmp_path / "table"):
                live = wait_for(lambda: json.loads(worker(*asked).stdout or "{}"), 120, "the first seconds")
            assert worker("record", "off").returncode == 0
            assert recorder.wait(120) == 0
        finally:
            recorder.kill()
    stored = json.loads(worker(*asked).stdout)
    assert (stored["layers"][0]["kind"], stored["seconds"] >= live["seconds"]) == ("filesystem", True)
    assert "does not exist" in worker("diagnose", str(tmp_path / "typo"), *asked[2:]).stderr


def test_a_stretch_is_dragged_out_of_a_hosts_timeline_and_recording_is_turned_off(page, dashboard, tmp_path):
    page.goto("/hosts")
    page.get_by_role("button", name="Add a host").click()
    expect(region(page, "Add a host")).to_contain_text("iostrata-worker record off")
    host = dashboard.get("/hosts")[0]
    with application(tmp_path / "table"):
        wait_for(lambda: dashboard.get(f"/hosts/{host['id']}/timeline")["stretches"], 120, "the timeline")
    page.goto(f"/hosts/{host['id']}?hours=1")
    box = page.get_by_role("img", name="Await over time").bounding_box()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 20, box["y"] + 40)
    page.mouse.up()
    page.get_by_role("button", name="Diagnose that time").click()
    run_id(page)
    expect_state(page, "succeeded", 90)
    expect(region(page, "Also seen")).to_contain_text("Nothing was recorded from")

    printed = dashboard.command("diagnose", "--host", host["name"], "--at", time.strftime("%H:%M:%S"), "--json")
    assert json.loads(printed.stdout)["state"] == "succeeded"
    dashboard.command("label", "recorded", host["name"])
    on_group = dashboard.command("diagnose", "--group", "recorded", "--at", time.strftime("%H:%M:%S"), "--json")
    assert [member["state"] for member in json.loads(on_group.stdout)["members"]] == ["succeeded"]
    long_ago = dashboard.command("diagnose", "--host", host["name"], "--at", "2020-02-02T03:10Z")
    assert (long_ago.returncode, "Nothing was recorded" in long_ago.stderr) == (1, True)

    dashboard.command("record", "off", module="iostrata_worker")
    page.goto(f"/hosts/{host['id']}")
    expect(region(page, "Timeline")).to_contain_text("Recording is off")
    dashboard.command("record", "on", module="iostrata_worker")
    expect(region(page, "Timeline")).not_to_contain_text("Recording is off")


def test_from_the_hosts_page_to_an_incident_and_its_run(page, dashboard):
    host, now_ms = ScriptedHost(dashboard, "db-7"), round(1000 * time.time())
    for night in (2, 1):
        report(host, now_ms - night * DAY_MS + 7_200_000)
    report(host, now_ms - 7_200_000, STALLED)
    page.goto("/hosts")
    expect(page.get_by_role("row").filter(has_text="db-7")).to_contain_text(re.compile("stall.*and 1 more"))
    page.get_by_role("link", name="db-7").click()
    expect(page.get_by_role("table", name="Incidents")).to_contain_text("Recurs: 2 times")
    assert_accessible(page)
    page.get_by_role("link", name=re.compile("^Stall at")).click()
    expect(region(page, "Findings")).to_contain_text("/dev/sda held requests and completed none")
    assert_accessible(page)
    page.get_by_role("button", name="Keep as a run").click()
    run_id(page)
    expect(region(page, "Findings")).to_contain_text("/dev/sda held requests and completed none")
