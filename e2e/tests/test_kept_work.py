"""Nobody's typing is lost, and nobody sees another's."""

import re

import pytest
from playwright.sync_api import expect

from backend.tests.made_up import fio_text
from e2e.definitions import READ, layer
from e2e.pages import assert_accessible, draw, edit_workload, paste, paste_more, run_id

FILE_ONLY = {"layers": [layer("file")]}


@pytest.fixture
def held(page):
    """Keeps a request waiting, until the function that it returns is called."""

    def hold(pattern):
        waiting = []
        page.route(pattern, lambda route: waiting.append(route), times=1)

        def release():
            while not waiting:
                page.wait_for_timeout(50)
            waiting[0].continue_()

        return release

    return hold


def topology_names(dashboard, start):
    names = (each["topology"]["name"] for each in dashboard.get("/topologies"))
    return sorted(name for name in names if name.startswith(start))


def opened(page, dashboard, name):
    number = dashboard.call("POST", "/topologies", FILE_ONLY | {"name": name})["id"]
    page.goto(f"/topologies/{number}")
    expect(page.get_by_role("button", name="Launch", exact=True)).to_be_enabled()
    return f"/topologies/{number}"


def test_two_edits_of_one_topology_are_both_kept(page, dashboard):
    path = opened(page, dashboard, "Shared")
    page.get_by_label("Description").fill("Mine")
    dashboard.call("PUT", path, FILE_ONLY | {"name": "Shared", "description": "Theirs"})
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("saved by someone else")
    page.complaints.clear()  # the browser logs the refusal
    assert_accessible(page)
    page.get_by_role("button", name="Save mine as a copy").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Shared (copy)")
    saved = {each["topology"]["name"]: each["topology"]["description"] for each in dashboard.get("/topologies")}
    assert (saved["Shared"], saved["Shared (copy)"]) == ("Theirs", "Mine")


def test_a_launch_with_no_edit_saves_nothing_and_the_editor_reopens_the_newest(page, dashboard):
    path = opened(page, dashboard, "Untouched")
    dashboard.call("PUT", path, FILE_ONLY | {"name": "Untouched", "description": "Theirs"})
    page.get_by_role("button", name="Launch", exact=True).click()
    page.wait_for_url(re.compile("/launch"))
    page.goto(path)
    expect(page.get_by_label("Description")).to_have_value("Theirs")


def test_edits_outlast_the_deletion_of_their_topology(page, dashboard):
    path = opened(page, dashboard, "Doomed")
    page.get_by_label("Description").fill("Mine")
    dashboard.call("DELETE", path)
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Save it again").click()
    expect(page.get_by_role("button", name="Saved")).to_be_visible()
    expect(page.get_by_label("Description")).to_have_value("Mine")
    page.complaints.clear()
    assert topology_names(dashboard, "Doomed") == ["Doomed"]


def test_text_typed_during_a_save_stays_and_is_not_called_saved(page, dashboard, held):
    number = dashboard.call("POST", "/workloads", READ | {"name": "Slow"})["id"]
    page.goto(f"/workloads?saved={number}")
    page.get_by_label("Name").fill("Slow save")
    release = held(re.compile(f"/api/workloads/{number}"))
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Name").fill("Slow save, and more")
    release()
    expect(page.get_by_role("link", name="Slow save", exact=True)).to_be_visible()
    expect(page.get_by_label("Name")).to_have_value("Slow save, and more")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_enabled()


def test_a_double_click_makes_one_topology_and_one_run(page, dashboard):
    draw(page, "Twice", "File")
    page.get_by_role("button", name="Save and launch").dblclick()
    edit_workload(page, "4 KiB random read", Region="8M", Runtime="1")
    page.get_by_role("group", name="4 KiB random write").get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Launch", exact=True).dblclick()
    dashboard.call("POST", f"/runs/{(number := run_id(page))}/cancel")
    dashboard.ended(number)
    assert topology_names(dashboard, "Twice") == ["Twice"]
    assert [run["id"] for run in dashboard.get("/runs?text=Twice")["runs"]] == [number]


def test_a_paste_during_an_upload_keeps_both_and_a_removed_file_leaves_no_layer(page, held):
    release = held("**/api/uploads?*")
    paste(page, f"## First\n{fio_text(700)}")
    paste_more(page, f"## Second\n{fio_text(350)}")
    release()
    names = page.get_by_label(re.compile(r"^(Layer|Variant) \d$"))
    expect(names).to_have_count(2)
    page.get_by_role("region", name="Pasted text").first.get_by_role("button", name="Remove").click()
    expect(names).to_have_count(1)
    expect(names).not_to_have_value("First")


def test_the_scale_of_a_template_keeps_other_edits(page):
    page.goto("/launch?template=quick-start")
    edit_workload(page, "4 KiB random read", Depth="7")
    page.get_by_label("Size", exact=True).fill("24M")
    workload = page.get_by_role("group", name="4 KiB random read", exact=True)
    expect(workload).to_contain_text("24 MiB")
    expect(workload).to_contain_text("depth 7")


def test_a_link_to_a_deleted_workload_runs_nothing_else(page, dashboard):
    topology = dashboard.call("POST", "/topologies", FILE_ONLY | {"name": "Linked"})["id"]
    page.goto(f"/launch?topology={topology}&workload=999999")
    expect(page.get_by_text("The workload in this link has been deleted")).to_be_visible()
    expect(page.get_by_role("button", name="Launch", exact=True)).to_be_disabled()
    page.complaints.clear()


def test_the_next_person_on_a_tab_sees_nothing_of_the_last(page, browser, dashboard):
    with browser.new_context() as context:
        other = context.new_page()
        other.goto(dashboard.call("POST", "/users", {"name": "Kim", "role": "operator"})["url"])
        other.get_by_label("New password").fill("long enough now")
        other.get_by_role("button", name="Set password").click()
        expect(other.get_by_text("The password is set")).to_be_visible()
    draw(page, "A private draft", "File")
    page.get_by_role("link", name="Team").click()
    expect(page.get_by_role("region", name="Audit log")).to_contain_text("invited Kim")
    page.context.clear_cookies()
    page.get_by_role("link", name="Hosts").click()
    page.get_by_label("Name").fill("kim")
    page.get_by_label("Password", exact=True).fill("long enough now")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Hosts")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Hosts")).to_have_count(0)
    assert "invited Kim" not in page.get_by_role("main").text_content()
    page.go_back()
    expect(page.get_by_label("Name", exact=True)).to_have_value("My stack")
    page.complaints.clear()
