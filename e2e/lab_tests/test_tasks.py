"""Five things that a storage engineer comes to do, with the keyboard and what the pages say."""

import re

import pytest
from playwright.sync_api import expect

from e2e.instance import Dashboard
from e2e.keyboard import Keyboard
from e2e.lab.guest import CONFIG, DASHBOARD_ADDRESS, DISKS, FIXED_LATENCY_DISK
from e2e.pages import assert_accessible, assert_link_and_exports_agree, expect_state, first_layer, region, run_id

pytestmark = pytest.mark.full

READ = "4 KiB random read"
WITHIN_MINUTES = {"timeout": 180_000}


@pytest.fixture
def keys(page):
    return Keyboard(page)


def draw_on_a_disk(page, keys, name, *kinds):
    keys.link("New run")
    keys.link("Draw a topology")
    keys.type(page.get_by_label("Name", exact=True), name)
    keys.press(first_layer(page, "Disk"))
    for kind in kinds:
        keys.menu("Add on top", kind)
    keys.button("Save and launch")
    keys.button("Remove", page.get_by_role("group", name="4 KiB random write"))


def edit_read(page, keys, name=READ, **fields):
    group = page.get_by_role("group", name=name, exact=True)
    keys.button("Edit", group)
    for label, value in fields.items():
        keys.type(group.get_by_role("textbox", name=re.compile(f"^{label}")), value)
    keys.button("Done", group)


def launch(page, keys, rounds=3):
    keys.type(page.get_by_label("Rounds", exact=True), str(rounds))
    expect(region(page, "Before you launch")).to_contain_text(f"in {rounds} round")
    return confirm_and_launch(page, keys)


def confirm_and_launch(page, keys):
    keys.toggle(page.get_by_label("Destroy what is on them"))
    assert_accessible(page)
    keys.button("Launch")
    return run_id(page)


def await_result(page, lab, number):
    """Elsewhere meanwhile, since drawing live charts would take CPU from the emulator."""
    page.goto("about:blank")
    assert [fault for fault in lab.outcome(number).invalid if fault[0] != "The search"] == []
    page.goto(f"/runs/{number}")
    expect_state(page, "succeeded")
    expect(region(page, "Findings")).to_be_visible()
    assert_accessible(page)


def test_1_reach_a_first_chart(stranger, tmp_path):
    with Dashboard(tmp_path) as fresh:
        stranger.goto(fresh.link)
        Keyboard(stranger).button("Run the quick start")
        expect_state(stranger, "succeeded", 300)
        expect(stranger.get_by_role("figure", name=f"Loss chart of {READ}")).to_contain_text("IOPS")
        assert_accessible(stranger)
        stranger.goto("about:blank")


def enrol(page, keys, lab):
    lab.dashboard.call("DELETE", f"/hosts/{lab.dashboard.host('lab')['id']}")
    lab.sh(f"systemctl stop iostrata-worker; rm $(dirname {CONFIG})/credentials.json; echo emulated = true >{CONFIG}")
    keys.link("Hosts")
    keys.button("Add a host")
    lab.sh(region(page, "Enrolment commands").text_content().replace("127.0.0.1", DASHBOARD_ADDRESS))
    joined = page.get_by_role("alert").filter(has_text="has joined")
    expect(joined).to_be_visible(**WITHIN_MINUTES)
    keys.link("lab", joined)
    device, *_, address = region(page, "Commands that allow things").text_content().splitlines()
    lab.sh(f"{device.partition('#')[0]} {FIXED_LATENCY_DISK}\n{address}")
    expect(region(page, "What it allows").get_by_role("cell", name="ready")).to_have_count(2, **WITHIN_MINUTES)
    assert_accessible(page)


def test_2_enrol_a_host_find_what_iscsi_costs_and_win_some_back(lab, page, keys):
    with lab.disk_at_300_ms(refresh=True):
        enrol(page, keys, lab)
        draw_on_a_disk(page, keys, "iSCSI", "iSCSI target", "iSCSI initiator")
        keys.choose(page.get_by_label("Disk: device"), FIXED_LATENCY_DISK)
        edit_read(page, keys, Depth="128", Region="16M", Runtime="3", Ramp="0")
        await_result(page, lab, launch(page, keys))
        findings = region(page, "Findings")
        expect(findings).to_contain_text(re.compile(r"iSCSI initiator costs 7\d% of IOPS.*queue depth is 32"))

        keys.link("Win it back", exact=False)
        expect(page.get_by_label("Disk: device")).to_have_value(FIXED_LATENCY_DISK)
        keys.type(page.get_by_label("Time budget"), "3 min")
        expect(region(page, "Before you launch")).to_contain_text("up to about 3 min")
        await_result(page, lab, confirm_and_launch(page, keys))
        expect(findings).to_contain_text(re.compile(r"Changing \d settings? raises IOPS"))
        expect(region(page, "Configuration for lab")).to_contain_text("node.session.queue_depth = ")


def test_3_choose_a_stripe_size_for_mysql_and_put_it_in_a_review(lab, page, keys, browser):
    keys.link("New run")
    keys.link("Set up Stripe size")
    workloads = region(page, "Workloads")
    for _ in range(4):
        keys.press(workloads.get_by_role("button", name="Remove").first)
    keys.menu("Add a workload", "MySQL")
    keys.type(page.get_by_label("Disks", exact=True), "6")
    expect(page.get_by_label(re.compile("^Disk .*: device"))).to_have_count(6)
    expect(workloads.get_by_role("group")).to_have_text([re.compile("InnoDB.*16 KiB.*3 s")])
    keys.button("Take free devices in order")
    keys.type(page.get_by_label(re.compile(": Stripe size$")), "64k, 4k")
    expect(page.get_by_text("Read as 64 KiB · 4 KiB.")).to_be_visible()
    await_result(page, lab, launch(page, keys))
    # A 16 KiB page takes four disks' time in 4 KiB stripes.
    verdict = re.compile("Stripe size 64 KiB is best")
    expect(region(page, "Findings")).to_contain_text(verdict)

    keys.menu("Export", "Copy as Markdown")
    expect(region(page, "Markdown")).to_contain_text(verdict)
    page.keyboard.press("Escape")
    keys.button("Share")
    with browser.new_context() as context:
        reviewer = context.new_page()
        reviewer.goto(region(page, "Link").text_content())
        expect(region(reviewer, "Findings")).to_contain_text(verdict)
        assert_accessible(reviewer)


def test_4_compare_old_fio_output_with_today(lab, page, keys):
    job = "--name=last-year --rw=randread --bs=4k --iodepth=16 --ioengine=libaio --direct=1 --runtime=3 --time_based"
    command = f"fio {job} --filename={FIXED_LATENCY_DISK} --size=16M"
    old = lab.sh("\n".join([f"echo '# {command}'; {command}"] * 3))
    keys.link("Import")
    keys.paste(page.get_by_label("fio or iostat output"), old)
    keys.type(page.get_by_label("Name", exact=True), "Last year")
    keys.button("Import")
    then = run_id(page)

    draw_on_a_disk(page, keys, "Today")
    keys.choose(page.get_by_label("Disk: device"), DISKS[0])
    edit_read(page, keys, Depth="16", Region="16M", Runtime="5", Ramp="2")
    await_result(page, lab, now := launch(page, keys))
    keys.menu("Compare", "With other runs")
    keys.toggle(page.get_by_label(f"Select run {then}", exact=True))
    keys.button("Compare")
    # From 16 requests ÷ 100 ms, to a throttle of 200 IOPS.
    expect(region(page, "Findings")).to_contain_text(
        re.compile(rf"Run {now} is better than run {then}.* [2-5]\d% more IOPS")
    )
    assert_accessible(page)


def test_5_pick_a_used_disk_mistype_cancel_and_lose_the_worker(lab, page, keys):
    used, free = DISKS[:2]
    with lab.changed(f"mkfs.ext4 -q {used}", f"systemctl start iostrata-worker; wipefs -a {used}", refresh=True):
        draw_on_a_disk(page, keys, "Mishaps", "iSCSI target", "iSCSI initiator")
        device = page.get_by_label("Disk: device")
        keys.choose(device, used)
        expect(device).to_have_accessible_description(
            re.compile(rf"a filesystem \(ext4\).*iostrata-worker wipe {used}")
        )
        expect(page.get_by_role("button", name="Launch", exact=True)).to_be_disabled()
        keys.choose(device, free)
        edit_read(page, keys, Region="16 megs", Runtime="6", Ramp="0")
        expect(region(page, "Before you launch")).to_contain_text("“16 megs” is not a size")
        edit_read(page, keys, Region="16M")
        number = launch(page, keys, rounds=2)

        lab.dashboard.wait_for_activity(number, "Measure iSCSI initiator")
        keys.button("Cancel the run")
        keys.button("Cancel the run", page.get_by_role("dialog"))
        expect(page.get_by_role("alert")).to_contain_text("nothing of this run is left", **WITHIN_MINUTES)
        assert_link_and_exports_agree(page, lab.dashboard, number)
        page.goto(f"/runs/{number}")
        keys.button("Resume")
        keys.button("Resume", page.get_by_role("dialog"))
        expect_state(page, "running", 120)

        lab.dashboard.wait_for_activity(number, "Measure iSCSI initiator")
        lab.sh("systemctl kill --signal=KILL iostrata-worker; systemctl stop iostrata-worker")
        expect(page.get_by_text("lab has gone silent")).to_be_visible(**WITHIN_MINUTES)
        expect(page.get_by_text(re.compile("about .* left"))).to_have_count(0)
        keys.link("What to do")
        commands = region(page, "Commands that restart the worker").text_content()
        assert_accessible(page)
        keys.link(f"Reserved by run {number}.")
        lab.sh(commands)
        expect_state(page, "interrupted", 300)
        expect(page.get_by_role("alert")).to_contain_text("nothing of this run is left")
        keys.button("Resume")
        keys.button("Resume", page.get_by_role("dialog"))
        expect_state(page, "running", 120)
        await_result(page, lab, number)
        assert "ext4" in lab.sh(f"blkid --probe {used}")
