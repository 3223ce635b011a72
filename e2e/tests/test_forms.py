"""Forms show what will really happen, and offer each person only what they may do."""

import json
import re

import pytest
from playwright.sync_api import expect

from backend.tests.fleets import RUN, device, identities, keep_online, member, preview
from e2e.definitions import READ, definition, layer
from e2e.instance import Dashboard
from e2e.pages import assert_accessible, draw, region


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


@pytest.fixture(scope="module")
def host(dashboard):
    """The only one, unless a test adds and retires another."""
    folder = {"binds": "directory", "value": "/scratch", "size_bytes": 2**40}
    return member(dashboard, "db", "db-1", [*(device(f"/dev/sd{letter}") for letter in "bcd"), folder])


def test_a_saved_workload_keeps_its_size_and_runtime_in_a_template(page, dashboard, host):
    dashboard.call("POST", "/workloads", READ | {"name": "Soak", "region_bytes": "20G", "runtime_s": 600})
    page.goto("/launch?template=quick-start")
    page.get_by_role("button", name="Add a workload").click()
    page.get_by_role("menuitem", name="Soak").click()
    page.get_by_label("Size", exact=True).fill("24M")
    expect(page.get_by_role("group", name="4 KiB random read", exact=True)).to_contain_text("24 MiB")
    expect(page.get_by_role("group", name="Soak")).to_contain_text("20 GiB region · 600 s")


def test_a_run_file_with_no_host_shows_the_one_that_it_would_run_on(page, host):
    page.goto("/launch?template=quick-start")
    text = json.dumps(definition([layer("file")], [READ], name="From a file"))
    page.get_by_role("button", name="Import YAML").click()
    page.get_by_label("YAML", exact=True).fill(text)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_label("Run name")).to_have_value("From a file")
    expect(page.get_by_label("Host", exact=True)).to_have_value(host.name)


def test_free_devices_are_taken_from_a_fresh_look_and_no_page_fetches_every_inventory(page, dashboard, host):
    keep_online(dashboard)
    page.goto("/launch?template=striping")

    def look_again(route):
        host.report(allowed=[host.allowed[0] | {"problems": ["It is held by md0."]}, *host.allowed[1:]])
        route.continue_()

    page.route("**/refresh", look_again)
    page.get_by_role("button", name="Take free devices in order").click()
    expect(page.get_by_label(re.compile("^Disk.*: device")).first).to_have_value("/dev/sdc")
    host.report(allowed=host.allowed)
    assert not page.evaluate("performance.getEntriesByName(new URL('/api/hosts', location).href).length")


def test_a_schedule_shows_what_it_runs_and_can_be_changed(page, dashboard, host):
    request, members = preview(dashboard, "db")
    work = {"run": RUN, "group": request["group"]}
    added = dashboard.call("POST", "/schedules", {"cron": "0 0 29 2 *", "work": work, "overwrite": identities(members)})
    page.goto("/schedules")
    expect(region(page, "Nightly")).to_contain_text(
        re.compile("Disk × 2, Volume group, Striped LV.*4 KiB random reads")
    )
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Name", exact=True).fill("Leap night")
    page.get_by_label("Cron line").fill("30 4 29 2 *")
    assert_accessible(page)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(region(page, "Leap night")).to_contain_text("30 4 29 2 *")

    page.get_by_role("button", name="Edit").click()
    page.get_by_role("link", name="Change what it runs").click()
    expect(page.get_by_label("Host", exact=True)).to_have_value("group db")
    page.get_by_role("button", name="Add a workload").click()
    page.get_by_role("menuitem", name="4 KiB random write", exact=True).click()
    page.get_by_label("Destroy what is on them each time").check()
    page.get_by_role("button", name="Save the schedule").click()
    expect(region(page, "Leap night")).to_contain_text("4 KiB random write:")
    assert [(own["id"], own["consent"]) for own in dashboard.get("/schedules")] == [(added["id"], added["consent"])]


def test_closing_the_tab_asks_while_a_drawing_is_not_saved(page):
    is_asked = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    draw(page, "Unsaved", "File")
    page.get_by_role("link", name="Hosts").click()
    assert page.evaluate(is_asked)
    page.go_back()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("button", name="Saved")).to_be_visible()
    assert not page.evaluate(is_asked)


def test_the_teams_actions_are_in_sight_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto("/team")
    expect(page.get_by_role("button", name="Remove").first).to_be_in_viewport(ratio=1)


def test_a_viewer_is_offered_nothing_that_would_be_refused(stranger, dashboard, host):
    page = stranger
    page.goto(dashboard.call("POST", "/users", {"name": "vi", "role": "viewer"})["url"])
    expect(page.get_by_text("with the viewer role")).to_be_visible()
    topology = {"name": "Shared", "layers": [layer("file")]}
    path = f"/topologies/{dashboard.call('POST', '/topologies', topology)['id']}"
    page.goto(path)
    page.get_by_label("Description").fill("Mine")
    dashboard.call("PUT", path, topology | {"description": "Theirs"})
    for address, shown, refused in (
        (path, "Discard mine", "Save mine as a copy"),
        ("/topologies", "Theirs", "Draw a topology"),
        ("/launch?template=quick-start", "A viewer cannot launch", "Schedule"),
        ("/diagnose", "This needs the operator role", "Schedule"),
    ):
        page.goto(address)
        expect(page.get_by_text(shown)).to_be_visible()
        expect(page.get_by_text(refused, exact=True)).to_have_count(0)


def test_a_retired_host_is_not_swapped_for_another(page, dashboard, host):
    leaving = member(dashboard, "leaving", "leaving")
    dashboard.call("DELETE", f"/hosts/{leaving.id}")
    page.goto("/diagnose?host=leaving&path=/srv/db")
    expect(page.get_by_text("It has been retired")).to_be_visible()
    expect(page.get_by_label("Host", exact=True)).to_have_value("leaving")
    expect(page.get_by_role("button", name="Start watching")).to_be_disabled()
    page.get_by_label("Host", exact=True).select_option(host.name)
    expect(page.get_by_role("button", name="Start watching")).to_be_enabled()


def test_what_was_paid_for_becomes_a_volumes_objectives(page, host):
    page.goto(f"/launch?template=check-my-volume&host={host.name}")
    page.get_by_label("IOPS paid for").fill("16k")
    expect(page.get_by_role("group", name="Objective 1").get_by_label("At least")).to_have_value("15200")
