import json
import os
import re
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

from e2e.definitions import definition, layer, workload
from e2e.instance import wait_for
from e2e.pages import (
    add_on_top,
    assert_accessible,
    draw,
    edit_workload,
    expect_state,
    raw_job,
    region,
    run_id,
    shown_number,
    unfold,
)


@pytest.mark.quiet_disk
def test_the_quick_start_is_one_click_from_the_printed_link(stranger, dashboard):
    page = stranger
    page.goto("/")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert_accessible(page)
    page.goto(dashboard.link)
    page.get_by_role("button", name="Run the quick start").click()
    number = run_id(page)
    expect(page.get_by_role("figure", name="IOPS").locator(".recharts-line-curve").first).to_be_attached()
    expect(page.get_by_text(re.compile(r"about .* left"))).to_be_visible()
    page.reload()
    expect(page.get_by_role("log")).to_contain_text("fio")
    page.get_by_role("tab", name="Steps and log").click()
    expect(page.get_by_role("log").first).to_contain_text(re.compile("fallocate"))
    expect_state(page, "succeeded", 300)
    page.get_by_role("tab", name="Result").click()

    chart = page.get_by_role("figure", name="Loss chart of 4 KiB random read")
    expect(chart.locator("[data-layer]")).to_have_count(3 if os.geteuid() == 0 else 1)
    for metric in ("Throughput", "Mean latency", "p99 latency"):
        page.get_by_role("radiogroup", name="Metric").get_by_text(metric).click()
        expect(chart).to_contain_text(f"{metric} (")
    table = unfold(page).get_by_role("region", name="4 KiB random read")
    table.get_by_role("button", name="Show each trial").first.click()
    assert_accessible(page)
    row = table.get_by_role("row").filter(has=page.get_by_role("button", name="Round 2", exact=True))
    shown = row.get_by_role("cell").nth(1).text_content()
    row.get_by_role("button").click()
    job = raw_job(page)
    assert shown == shown_number(job["read"]["iops"])
    p99 = job["read"]["lat_ns"]["percentile"]["99.000000"] / 1000
    value, unit = re.search(r"p99 latency([\d.]+) (µs|ms)", page.get_by_role("dialog").text_content()).groups()
    assert float(value) == pytest.approx(p99 / {"µs": 1, "ms": 1000}[unit], abs=0.00051)  # three decimals

    for tab in ("samples", "steps", "setup"):
        page.goto(f"/runs/{number}?tab={tab}")
        expect(page.get_by_role("tabpanel")).to_contain_text("File")
        assert_accessible(page)
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("Quick start")
    assert_accessible(page)


def test_a_topology_is_drawn_corrected_undone_saved_copied_and_exported(page):
    draw(page, "<script>mine</script>", "File")
    page.get_by_label("Size", exact=True).fill("0,5g")
    expect(page.get_by_text("Read as 512 MiB")).to_be_visible()
    page.get_by_role("button", name="Add on top").click()
    expect(page.get_by_role("menuitem")).to_have_text(
        [re.compile(each) for each in ("Loop device", "iSCSI target", "NVMe")]
    )
    page.keyboard.press("Escape")
    for kind in ("Loop device", "Volume group", "Linear LV"):
        add_on_top(page, kind)
    size = page.get_by_label("Size", exact=True)
    size.fill("2 GiB")
    expect(size).to_have_accessible_description(re.compile("does not fit.*which has 512 MiB"))
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()
    assert_accessible(page)
    page.reload()
    expect(size).to_have_value("2 GiB")
    size.fill("200M")

    diagram = page.get_by_role("region", name="Stack diagram")
    diagram.get_by_role("button", name=re.compile("^Loop device")).click()
    page.get_by_role("button", name="Insert above").click()
    page.get_by_role("menuitem", name="dm-crypt").click()
    expect(diagram.get_by_role("button", name="dm-crypt")).to_contain_text("496 MiB")
    page.get_by_role("button", name="Undo").click()
    expect(diagram.get_by_role("button")).to_have_count(4)

    page.get_by_role("button", name="Show as shell script").click()
    expect(page.get_by_role("dialog")).to_contain_text("--size 200m")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Export YAML").click()
    exported = page.get_by_role("region", name="Export YAML").text_content()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<script>mine</script>")

    page.get_by_role("link", name="Topologies").click()
    page.get_by_role("link", name="Copy").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("<script>mine</script> (copy)")
    page.get_by_role("button", name="Import YAML").click()
    page.get_by_role("textbox", name="YAML").fill(exported.replace("200 MiB", "lots"))
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("“lots” is not a size")
    page.get_by_role("textbox", name="YAML").fill(exported.replace("200 MiB", "300 MiB"))
    page.get_by_role("button", name="Import", exact=True).click()
    expect(diagram.get_by_role("button", name="Linear LV")).to_contain_text("300 MiB")


def test_the_editor_says_how_many_disks_may_fail(page):
    draw(page, "Array", "Disk")
    for _ in range(3):
        page.get_by_role("button", name="Add another").click()
    add_on_top(page, "md RAID")
    page.get_by_label("Level").select_option("raid6")
    expect(page.get_by_role("region", name="Stack diagram")).to_contain_text("2 disks may fail")
    page.get_by_label("Level").select_option("raid0")
    expect(page.get_by_role("note")).to_contain_text("Losing any one of the 4 devices loses the whole volume.")


def test_a_workload_shows_its_job_file_and_is_saved(page):
    page.goto("/workloads")
    page.get_by_role("link", name="Log writes with fdatasync").click()
    job_file = page.get_by_role("region", name="fio job file", exact=True)
    expect(job_file).to_contain_text("fdatasync=1")
    page.get_by_label("Direct I/O").check()  # buffered I/O takes any size
    block = page.get_by_label("Block size", exact=True)
    block.fill("16 kB")
    expect(block).to_have_accessible_description(re.compile("16,000 bytes is not a multiple"))
    block.fill("16k")
    page.get_by_label("Name").fill("My log")
    expect(job_file).to_contain_text("bs=16384")
    assert_accessible(page)
    page.get_by_role("button", name="Save as new").click()
    expect(page.get_by_role("link", name="My log")).to_be_visible()


def test_a_launch_shows_its_commands_and_can_be_cancelled(page, dashboard):
    draw(page, "Only a file", "File")
    page.get_by_role("button", name="Save and launch").click()
    edit_workload(page, "4 KiB random read", Region="900T")
    expect(page.get_by_role("region", name="Before you launch")).to_contain_text("does not fit")
    edit_workload(page, "4 KiB random read", Region="8M", Runtime="300")
    page.get_by_role("group", name="4 KiB random write").get_by_role("button", name="Remove").click()
    commands = page.get_by_role("region", name="Commands that will run")
    expect(commands).to_contain_text("--length 8388608")
    expect(page.get_by_role("region", name="Before you launch")).to_contain_text("about 25 min")
    assert_accessible(page)
    shown = commands.text_content()
    page.get_by_role("button", name="Launch", exact=True).click()
    number = run_id(page)
    dashboard.wait_for_activity(number, "Measure")
    assert all(line["command"] in shown for line in dashboard.get(f"/runs/{number}/log"))
    assert_accessible(page)
    page.get_by_role("button", name="Cancel the run").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel the run").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing of this run is left")
    assert list((dashboard.data_dir / "scratch").iterdir()) == []


@pytest.mark.quiet_disk
def test_rounds_are_added_to_a_sweep_with_too_few(page, dashboard):
    sweep = {"axes": [{"setting": "depth", "values": [1, 8]}], "confirm": False}
    number = dashboard.launch(definition([layer("file")], [workload()], sweep=sweep, rounds=2))
    dashboard.ended(number)
    page.goto(f"/runs/{number}")
    page.get_by_role("button", name="Add rounds").click()
    # The advice follows the spread of this machine's disk.
    most = dashboard.get(f"/runs/{number}")["room_for_rounds"]["most_to_add"]
    advised = min(dashboard.get(f"/runs/{number}/result")["rounds_to_add"] or 5, most)
    expect(page.get_by_label("Rounds to add")).to_have_value(str(advised))
    page.get_by_label("Rounds to add").fill("1")
    assert_accessible(page)
    page.get_by_role("button", name="Add 1 round").click()
    expect(page.get_by_text("Rounds were added once")).to_be_visible(timeout=90_000)
    dashboard.ended(number)
    added = dashboard.command("add-rounds", str(number), "--rounds", "1", "--json")
    assert [row["trials"] for row in json.loads(added.stdout)["rows"]] == [4, 4]


def test_a_failed_step_shows_its_command_and_error(page, dashboard):
    number = dashboard.launch(definition([layer("file")], [workload(runtime_s=120)]))
    dashboard.wait_for_activity(number, "Measure")
    family = psutil.Process(dashboard.process.pid)
    for fio in wait_for(
        lambda: [child for child in family.children(recursive=True) if child.name() == "fio"], 30, "fio"
    ):
        fio.kill()
    page.goto(f"/runs/{number}")
    expect(page.get_by_role("alert")).to_contain_text("This step failed: Measure File: read")
    expect(page.get_by_role("region", name="The command that failed", exact=True)).to_contain_text(
        re.compile(r"\$ fio --output-format=json")
    )
    assert_accessible(page)


def test_a_host_shows_what_it_has_and_why_it_cannot_build_a_layer(page, dashboard):
    (host,) = dashboard.get("/hosts")
    page.goto("/hosts")
    page.get_by_role("button", name="Add a host").click()
    expect(page.get_by_role("region", name="Enrolment commands", exact=True)).to_contain_text(f"enrol {dashboard.url} ")
    expect(page.get_by_role("note")).to_contain_text("iostrata up --listen")
    assert_accessible(page)
    page.get_by_role("link", name=host["name"], exact=True).click()
    expect(page.get_by_role("region", name="Machine")).to_contain_text(os.uname().release)
    expect(page.get_by_role("region", name="What it allows")).to_contain_text(f"{dashboard.data_dir}/scratch")
    for reason in host["inventory"]["layer_kinds"]["iscsi_initiator"]:
        expect(page.get_by_role("region", name="Layer kinds")).to_contain_text(reason)
    assert_accessible(page)


def test_the_manual_and_the_account_page_open(page):
    for path, heading in (("/manual/method", "The method"), ("/manual/checks", "Checks"), ("/account", "Account")):
        page.goto(path)
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)
        assert_accessible(page)


@pytest.mark.quiet_disk
def test_a_sweep_from_the_form_to_its_charts(page, dashboard):
    page.goto("/launch?template=quick-start")
    page.get_by_label("Size", exact=True).fill("16 megs")
    expect(page.get_by_text("is not a size")).to_be_visible()
    expect(page.get_by_role("button", name="Launch", exact=True)).to_be_disabled()
    page.get_by_label("Size", exact=True).fill("16M")
    expect(page.get_by_text("Read as 16 MiB")).to_be_visible()
    page.complaints.clear()  # the browser logs the refusal
    page.get_by_role("group", name="4 KiB random write").get_by_role("button", name="Remove").click()
    for setting, values in (("Depth", "1 8"), ("Block size", "4k, 16 KiB")):
        page.get_by_role("button", name="Vary a setting").click()
        page.get_by_role("menuitem", name=setting, exact=True).click()
        page.get_by_label(f"Every workload: {setting}").fill(values)
    expect(page.get_by_text("Read as 4 KiB · 16 KiB.")).to_be_visible()
    expect(page.get_by_text("4, on 1 stack")).to_be_visible()
    for name in ("Loop device", "ext4"):
        if (box := page.get_by_role("checkbox", name=name)).count():
            box.uncheck()
    page.get_by_label("Rounds", exact=True).fill("3")
    expect(page.get_by_text("12, in 3 rounds")).to_be_visible()
    page.get_by_role("button", name="Launch", exact=True).click()
    launched = run_id(page)
    expect_state(page, "succeeded", 180)

    result = dashboard.get(f"/runs/{launched}/result")
    assert [row["title"] for row in result["rows"]][:2] == ["Depth 1, Block size 4 KiB", "Depth 1, Block size 16 KiB"]
    finalists = result["sweep"]["recommendations"][0]["finalists"]
    assert {trial["variant"] for trial in result["trials"] if trial["confirming"]} == set(finalists)
    page.get_by_role("radiogroup", name="Metric").get_by_text("IOPS").click()
    expect(page.get_by_role("table", name="Heat map")).to_contain_text(
        shown_number(result["rows"][-1]["figures"]["iops"])
    )
    page.get_by_label("p99 limit (ms)").fill("10000")
    expect(page.get_by_text("Best under 10 s")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Depth 8, Block size 16 KiB").click()
    expect(page.get_by_text("16 KiB random reads · 1 job at depth 8")).to_be_visible()


def test_sizing_shows_its_reading_and_turns_into_a_run(page):
    page.goto("/sizing")
    page.get_by_label("Peak IOPS").fill("3.6k")
    expect(page.get_by_text("Give the IOPS of one volume").first).to_be_visible()
    page.get_by_label("IOPS", exact=True).fill("600")
    page.get_by_label("Capacity").fill("60 TiB")
    page.get_by_label("Sync rate").fill("240 MB/s")
    expect(page.get_by_text("Read as 229 MiB/s (240,000,000 bytes a second).")).to_be_visible()
    page.reload()
    expect(page.get_by_role("row", name="Striped 6 IOPS")).to_be_visible()
    expect(page.get_by_role("row", name="raid10")).to_contain_text("3.2 days")
    assert_accessible(page)
    page.get_by_role("button", name="Test it: Striped").click()
    expect(page.get_by_role("heading", name="Launch: Striped on 6 volumes")).to_be_visible()
    expect(page.get_by_role("group", name="Peak of 3,600 IOPS")).to_be_visible()


def test_the_gallery_leads_with_what_runs_here_and_says_once_what_the_rest_needs(page):
    page.goto("/launch")
    expect(page.get_by_role("region", name="Quick start")).to_contain_text("Takes about")
    locked = region(page, "Templates that need more")
    expect(locked.get_by_role("link", name="Set up Mirror sync")).to_be_visible()
    assert locked.text_content().count("It allows no unused") == 1
    assert region(page, "Quick start").bounding_box()["y"] < locked.bounding_box()["y"]
    assert_accessible(page)


@pytest.mark.parametrize(
    ("link", "says"), [("What LVM and iSCSI cost", "iSCSI"), ("Why a server is slow", "Where the time goes")]
)
def test_an_example_opens_and_stays_out_of_the_history(page, dashboard, link, says):
    before = dashboard.get("/runs")["total"]
    page.goto("/launch")
    page.get_by_role("link", name=link).click()
    expect(page.get_by_role("note")).to_contain_text("An example")
    expect(page.get_by_role("main")).to_contain_text(says)
    assert "21474836" not in page.get_by_role("main").inner_text()
    assert dashboard.get("/runs")["total"] == before


def test_an_invited_viewer_sets_a_password_and_is_offered_only_reading(page, browser, dashboard):
    page.get_by_role("link", name="Team").click()
    page.get_by_label("Name", exact=True).fill("Sam")
    page.get_by_role("button", name="Invite").click()
    invitation = page.get_by_role("region", name="Invitation").text_content()
    expect(page.get_by_role("region", name="Audit log")).to_contain_text("invited Sam, as viewer")
    assert_accessible(page)
    with browser.new_context() as context:
        viewer = context.new_page()
        viewer.goto(invitation)
        viewer.get_by_label("New password").fill("long enough now")
        viewer.get_by_role("button", name="Set password").click()
        expect(viewer.get_by_text("The password is set")).to_be_visible()
        viewer.get_by_role("button", name="Sign out").click()
        viewer.get_by_label("Name").fill("sam")
        viewer.get_by_label("Password", exact=True).fill("long enough now")
        viewer.get_by_role("button", name="Sign in").click()
        expect(viewer.get_by_role("navigation")).to_be_visible()
        expect(viewer.get_by_role("link", name=re.compile("^(New run|Team|Import)$"))).to_have_count(0)


def test_a_cancelled_run_resumes_from_its_page(page, dashboard):
    number = dashboard.launch(definition([layer("file")], [workload(runtime_s=2)], rounds=3))
    dashboard.wait_for_activity(number, "Measure")
    dashboard.call("POST", f"/runs/{number}/cancel")
    page.goto(f"/runs/{number}")
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    expect_state(page, "succeeded", 90)
    assert dashboard.get(f"/runs/{number}/result")["rows"][0]["trials"] == 3


def open_paste_with_no_workloads(page):
    page.goto("/launch?template=quick-start")
    removing = page.get_by_role("region", name="Workloads").get_by_role("button", name="Remove")
    removing.first.wait_for()
    while removing.count():
        removing.first.click()
    page.get_by_role("button", name="Paste a job file").click()


def test_a_pasted_job_runs_against_an_objective(page):
    open_paste_with_no_workloads(page)
    job = "fio --name=wal --rw=write --ioengine=sync --bs=2300 --fdatasync=1 --size=1m --rate_iops=20 --time_based --runtime=1"
    page.get_by_label("fio job file", exact=True).fill(job)
    expect(page.get_by_role("dialog")).to_contain_text("Buffered writes end with an fsync")
    page.get_by_role("button", name="Add 1 workload").click()
    page.get_by_role("button", name="Add an objective").click()
    objective = page.get_by_role("group", name="Objective 1")
    objective.get_by_label("Metric").select_option("sync_p99_us")
    objective.get_by_label("At most").fill("soon")
    expect(objective).to_contain_text("500 µs or 2 ms")
    objective.get_by_label("At most").fill("10 ms")
    page.get_by_label("Rounds", exact=True).fill("1")
    assert_accessible(page)
    page.get_by_role("button", name="Launch", exact=True).click()
    run_id(page)
    expect_state(page, "succeeded", 120)
    table = page.get_by_role("table", name="p99 sync time of at most 10 ms on wal")
    expect(table.get_by_role("row").last).to_contain_text(re.compile("undecided|missed"))
    assert_accessible(page)


def test_an_application_is_searched_for_the_highest_load(page, dashboard):
    open_paste_with_no_workloads(page)
    shared = "--ioengine=psync --direct=1 --size=1m --time_based --runtime=1"
    page.get_by_label("fio job file", exact=True).fill(
        f"fio {shared} --name=reads --rw=randread --rate_iops=400 --name=log --rw=write --rate_iops=1"
    )
    page.get_by_role("button", name="Add 2 workloads").click()
    page.get_by_role("button", name="Add an objective").click()
    objective = page.get_by_role("group", name="Objective 1")
    objective.get_by_label("On").select_option("reads")
    # No disk meets it, and the log's rate leaves few loads beneath, so the search is short.
    objective.get_by_label("At most").fill("1 us")
    page.get_by_label("How much can it take?").check()
    page.get_by_label("Rounds", exact=True).fill("3")
    expect(page.get_by_text("one load at a time")).to_be_visible()
    page.get_by_role("button", name="Launch", exact=True).click()
    number = run_id(page)
    expect_state(page, "succeeded", 180)
    result = dashboard.get(f"/runs/{number}/result")
    assert (result["capacity"]["value"], {row["job"] for row in result["rows"]}) == (None, {"reads", "log"})
    assert len(result["capacity"]["loads"]) > 1
    expect(page.get_by_role("region", name="Latency against offered load")).to_contain_text("limit")
    assert_accessible(page)


def test_the_built_in_hosts_commands_work_as_they_are_pasted(page, dashboard, tmp_path):
    page.goto(f"/hosts/{dashboard.get('/hosts')[0]['id']}")
    shown = page.locator('[aria-label="Commands that allow things"]').text_content().splitlines()
    line = next(line for line in shown if "allow directory" in line).replace(" /var/tmp ", f" {tmp_path} ")
    subprocess.run(["bash", "-c", line], env={"PATH": "/usr/bin:/bin"}, check=True)
    expect(page.get_by_role("region", name="What it allows")).to_contain_text(str(tmp_path))
