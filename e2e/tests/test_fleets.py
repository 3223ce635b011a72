"""Labels, a run on a group, its schedule and its notice, on scripted hosts."""

import pytest
from playwright.sync_api import expect

from backend.tests.fleets import RUN, device, healthy, keep_online, slower
from backend.tests.scripted import ScriptedHost
from e2e.instance import Dashboard, wait_for
from e2e.pages import assert_accessible
from e2e.receivers import SECRET, Webhook


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


def test_a_group_is_labelled_launched_scheduled_and_shared(page, dashboard):
    hosts = [
        ScriptedHost(
            dashboard, f"store-{number}", allowed=[device("/dev/sdb"), device("/dev/sdc", is_local=number < 6)]
        )
        for number in range(7)
    ]
    earlier = dashboard.launch(RUN | {"host": "store-0", "bindings": {"d1": "/dev/sdb", "d2": "/dev/sdc"}})
    dashboard.call("POST", f"/runs/{earlier}/cancel")

    def confirm_on_the_group():
        page.goto(f"/launch?run={earlier}")
        keep_online(dashboard)
        page.get_by_label("Host", exact=True).select_option(label="Every host labelled storage")
        expect(page.get_by_text("store-6 is left out.")).to_contain_text("/dev/sdc is on a SAN")
        page.get_by_role("group", name="Overwrites 12 devices").get_by_role("checkbox").check()

    page.goto("/hosts")
    page.get_by_label("Select this page").check()
    page.get_by_label("Label", exact=True).fill("Storage")
    page.get_by_role("button", name="Give it to 7 hosts").click()
    page.get_by_label("Filter by label").select_option("storage")
    assert_accessible(page)

    with Webhook() as webhook:
        page.goto("/team")
        page.get_by_label("Apprise address").fill(webhook.url)
        page.get_by_label("A run ended").check()
        page.get_by_role("button", name="Add the destination").click()
        expect(page.get_by_role("button", name="Send a test")).to_be_visible()
        assert SECRET not in page.content()

        confirm_on_the_group()
        page.get_by_role("button", name="Launch").click()
        page.wait_for_url("**/groups/1")
        for host, member in zip(hosts, dashboard.get("/group-runs/1")["members"], strict=False):
            host.perform(member["run_id"], slower if host.name == "store-3" else healthy)
        wait_for(lambda: any("/dev/sdb of store-3 is slow" in body for _, body in webhook.received), 90, "the notice")
    expect(page.get_by_role("region", name="Findings")).to_contain_text("/dev/sdb of store-3 is slow")
    expect(page.get_by_role("row", name="store-3")).to_contain_text("behind: 502")
    page.get_by_role("button", name="Share").click()
    page.goto(page.get_by_role("link", name="Open").get_attribute("href"))
    expect(page.get_by_role("row", name="store-3")).to_contain_text("behind: 502")
    assert_accessible(page)

    confirm_on_the_group()
    page.get_by_role("button", name="Schedule").click()
    page.get_by_label("Time zone").fill("asia/tokyo")
    expect(page.get_by_role("dialog")).to_contain_text("At 02:00 every day, in Asia/Tokyo")
    page.get_by_role("button", name="Add the schedule").click()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("region", name="Nightly")).to_contain_text("paused")
    assert len(dashboard.get("/schedules")[0]["consent"]) == 12
    assert_accessible(page)
