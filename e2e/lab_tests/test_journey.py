"""From a slow server to a tuned configuration in a review, with the keyboard and what the pages say."""

import re

import pytest
from playwright.sync_api import expect

from e2e.keyboard import Keyboard
from e2e.lab.guest import FIXED_LATENCY_DISK
from e2e.lab_tests.test_tasks import await_result, confirm_and_launch, edit_read
from e2e.lab_tests.test_tuning import BY_HAND, ISCSI_DISK, LOG_IN_AGAIN, UNDO_BY_HAND
from e2e.lab_tests.watching import Watcher
from e2e.pages import assert_accessible, region, run_id, unfold

pytestmark = pytest.mark.full


def diagnose(page, keys, lab):
    """The server's application keeps 32 reads in flight, and its initiator takes 8."""
    with lab.changed(BY_HAND + LOG_IN_AGAIN, UNDO_BY_HAND, refresh=True):
        disk = lab.sh(f"realpath {ISCSI_DISK}").strip()
        with Watcher(lab.guest).application(disk, "--rw=randread --iodepth=32 --readonly"):
            keys.link("New run")
            keys.link("Diagnose a running stack")
            keys.type(page.get_by_label("Mount point, folder or device"), disk)
            keys.type(page.get_by_label("For how long"), "10 s")
            keys.button("Start watching")
            return lab.dashboard.ended(run_id(page))["id"]


def test_from_a_slow_server_to_a_tuned_configuration_in_a_review(lab, page):
    keys = Keyboard(page)
    diagnosis = diagnose(page, keys, lab)
    expect(region(page, "Findings")).to_contain_text(re.compile(r"queue.* 8\b"))

    keys.link("Win it back", exact=False)
    keys.choose(page.get_by_label(re.compile(": device$")), FIXED_LATENCY_DISK)
    expect(region(page, "Before you launch")).to_contain_text("Give the workload a smaller region")
    edit_read(page, keys, re.compile("^Like the traffic"), Region="16M", Runtime="3", Ramp="0")
    keys.type(page.get_by_label("Time budget"), "3 min")
    expect(region(page, "Before you launch")).to_contain_text("up to about 3 min")
    await_result(page, lab, confirm_and_launch(page, keys))
    gain = re.compile(r"Changing \d settings? raises IOPS")
    expect(region(page, "Findings")).to_contain_text(gain)

    keys.menu("Export", "Write up")
    keys.type(page.get_by_label("Title"), "Why lab is slow")
    keys.type(page.get_by_label("Conclusion"), "Raise the queue depth on Tuesday.")
    keys.type(page.get_by_placeholder("Name, tag or number"), f"#{diagnosis}")
    expect(page.get_by_role("option").first).to_have_text(re.compile(f"^{diagnosis}:"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    keys.button("Add the run")
    keys.button("Move part 2 up")
    expect(region(page, "Part 1")).to_contain_text("takes the time?")
    keys.button("Share")
    url = region(page, "Link").text_content()

    page.context.clear_cookies()
    page.goto(url)
    expect(region(page, "Conclusion")).to_contain_text("on Tuesday")
    expect(region(region(page, "Part 2"), "Findings")).to_contain_text(gain)
    expect(region(page, "Configuration for lab")).to_contain_text("node.session.queue_depth = ")
    expect(region(unfold(page), "What was measured")).to_contain_text(
        re.compile(r"Disk gives [\d,]+ IOPS.*queue depth 8")
    )
    expect(region(page, "Run file")).to_contain_text("iscsi_initiator")
    assert_accessible(page)
