"""Whole jobs, from the first click to an answer that can be forwarded. Choosing a layout is in `test_layouts.py`."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from e2e.bench.recorded_hosts import lab_recording
from e2e.lab.guest import DISK_IOPS, DISKS, FIXED_LATENCY_DISK
from e2e.pages import assert_accessible, expect_state, region, run_id, shared_url
from e2e.replayed_tests.slow_stacks import POSTGRES_BESIDE_A_BACKUP
from e2e.worker import Worker


def test_slow_commits_are_traced_to_a_backup_whose_cap_is_shown_to_help(engineer, lab, watcher, page):
    engineer.looks_at_the_host()
    with POSTGRES_BESIDE_A_BACKUP.built(watcher):
        page.goto("/launch")
        page.get_by_role("link", name="Diagnose a running stack").click()
        page.get_by_label("Mount point, folder or device").fill("/srv/db")
        page.get_by_label("For how long").fill("15 s")
        before = engineer.presses("Start watching")
        findings = region(page, "Findings")
        expect(findings).to_contain_text(re.compile(r"postgres waits .* in fdatasync.*tar .*backup\.service"))
        expect(page.get_by_role("link", name="Compare ext4 and XFS beside a backup")).to_be_visible()
        command = region(page, "Command that changes the I/O cap of backup.service").text_content()
        assert "IOReadBandwidthMax" in command
        lab.sh(f"{command}; sleep 3")
        after = engineer.presses("Watch again, after the change")
    faster = re.compile(r"is faster than run \d+: writes take [\d.]+ ms, down from")
    expect(page.get_by_role("alert").filter(has_text="Since the watch before")).to_contain_text(faster)
    expect(region(page, "Also found")).to_contain_text("Leave the cap if it is there to protect them")
    assert "io.max; then" not in engineer.types("show", after.run["id"])
    assert_accessible(page)
    page.get_by_role("link", name="Compare the two").click()
    expect(region(page, "Findings")).to_contain_text(faster)
    page.goto(shared_url(page))
    expect(region(page, "Findings")).to_contain_text(faster)
    assert "backup.service" in engineer.types("show", before.run["id"])
    assert faster.search(engineer.types("compare", before.run["id"], after.run["id"]))


def test_filesystems_are_compared_by_the_p99_of_commits_beside_a_backup(engineer, page):
    engineer.sets_up("Commits beside a backup")
    page.get_by_label("Disk: device").select_option(DISKS[1])
    outcome = engineer.destroys_and_launches()
    assert outcome.invalid == []
    change = outcome.change("XFS", "Commits")
    assert (change["metric"], bool(change["interval_percent"])) == ("sync_p99_us", True)
    (answer,) = (own["text"] for own in outcome.result["sweep"]["recommendations"] if own["workload"] == "Commits")
    assert "p99 sync time" in answer
    expect(region(page, "Findings")).to_contain_text("100 ms on Commits is met with both variants")
    expect(region(page, "Findings")).to_contain_text(answer)
    engineer.plans_the_same_in_the_terminal(outcome, "commits-beside-a-backup")
    printed = engineer.types("show", outcome.run["id"])
    assert (answer in printed, "…" in printed) == (True, False)


def test_nested_lvm_and_iscsi_each_get_their_cost_and_iscsi_its_parts(engineer, page):
    engineer.sets_up("Nested LVM and iSCSI")
    page.get_by_label("Disk: device").select_option(FIXED_LATENCY_DISK)
    outcome = engineer.destroys_and_launches()
    write, layers = outcome.result["workloads"][0]["name"], ("lv", "nested-lv", "initiator")
    # Beside a disk that takes 100 ms, with 16 requests in flight, they can cost little but CPU time.
    assert [outcome.change(layer, write)["verdict"] for layer in layers[:2]] == ["no-difference"] * 2
    assert -10 < outcome.change("initiator", write)["change_percent"] < 0
    assert all(outcome.row(layer, write)["cost"]["cpu_interval_us"] for layer in layers)
    expect(region(page, "Findings")).to_contain_text(
        re.compile("iSCSI adds .* of CPU time to each .*, most of it in the target")
    )
    expect(page.get_by_role("row", name=re.compile("The initiator and its queue")).first).to_be_visible()
    engineer.plans_the_same_in_the_terminal(outcome, "nested-lvm-iscsi")
    printed = engineer.types("show", outcome.run["id"])
    assert ("CPU for a request" in printed, "The initiator and its queue" in printed) == (True, True)


def test_a_slow_spell_of_the_night_is_explained(page, dashboard, tmp_path):
    """A real worker, with the files that the recorder wrote in the lab."""
    faults_s, files = lab_recording()
    worker, when = (
        Worker(dashboard, tmp_path, "db-1"),
        datetime.fromtimestamp(faults_s[2], UTC).isoformat("T", "minutes"),
    )
    dashboard.command("--dir", str(tmp_path / "home"), "record", "off", module="iostrata_worker")
    (tmp_path / "home/recording").mkdir(exist_ok=True)
    for name, content in files.items():
        (tmp_path / "home/recording" / name).write_bytes(content)
    cause = "when a check of /dev/md50 began, the await rose from the usual"
    with worker:
        page.goto("/diagnose?host=db-1")
        page.get_by_label("Or at a time in the past").fill(when)
        page.get_by_role("button", name="Diagnose that time").click()
        run_id(page)
        expect_state(page, "succeeded", 90)
        page.goto(shared_url(page))
        expect(region(page, "Findings")).to_contain_text(re.compile(f"/dev/md50 was being scrubbed.*{cause}"))
        assert cause in " ".join(dashboard.command("diagnose", "--host=db-1", f"--at={when}").stdout.split())
    dashboard.call("DELETE", f"/hosts/{dashboard.host('db-1')['id']}")


@pytest.mark.parametrize(
    ("times", "answer"),
    [
        (1, "The volume (/mnt, ext4 on vdb) meets all 4 of its objectives."),
        (2, "The volume (/mnt, ext4 on vdb) misses 2 of its 4 objectives: 4 KiB random read gets"),
    ],
    ids=["met", "missed"],
)
def test_a_capped_volume_is_held_against_what_was_paid_for(engineer, lab, page, times, answer):
    mounting = f"mkfs.ext4 -q -E nodiscard {DISKS[0]}; mount -o noinit_itable {DISKS[0]} /mnt"
    with lab.changed(f"{mounting}; iostrata-worker allow directory /mnt", f"umount /mnt; wipefs -aq {DISKS[0]}", True):
        engineer.sets_up("Check my volume")
        page.get_by_label("IOPS paid for").fill(str(times * DISK_IOPS))
        expect(region(page, "Before you launch")).to_contain_text("Choose a directory.")
        assert re.search(r"/mnt \d+ MiB, ext4 on vdb.*--bind dir=VALUE", engineer.types("run", "check-my-volume"))
        page.get_by_label("The volume: directory").select_option("/mnt")
        outcome = engineer.presses("Launch")
        engineer.plans_the_same_in_the_terminal(outcome, "check-my-volume", f"--iops={times * DISK_IOPS}")
    expect(region(page, "Findings")).to_contain_text(answer)
    expect(page.get_by_role("link", name="Win it back")).to_have_count(0)
    page.goto(shared_url(page))
    expect(region(page, "Findings")).to_contain_text(answer)
    assert_accessible(page)
    assert answer in engineer.types("show", outcome.run["id"])
