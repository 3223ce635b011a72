"""Small things that would stop a user, on scripted hosts."""

import re

import pytest
from playwright.sync_api import expect

from backend.tests.fleets import device
from backend.tests.made_up import fio_text
from backend.tests.scripted import ScriptedHost
from e2e.instance import Dashboard
from e2e.pages import assert_accessible, first_layer

SIZING = "/sizing?iops=3601&volume_iops=600"


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        ScriptedHost(dashboard, "store", allowed=[device("/dev/sdb")])
        yield dashboard


def import_run(dashboard, name, iops, **more):
    digest = dashboard.http.post("/uploads", content=fio_text(iops)).json()["digest"]
    return dashboard.http.post("/imports", json={"name": name, "files": [{"name": name, "digest": digest}], **more})


def test_a_date_can_be_typed_and_names_sort_in_any_case(page, dashboard):
    for iops, name in enumerate(("beta", "Gamma", "Alpha"), 100):
        import_run(dashboard, name, iops)
    assert [run["name"] for run in dashboard.get("/runs?sort=name")["runs"]] == ["Alpha", "beta", "Gamma"]
    page.goto("/")
    page.get_by_label("From").press_sequentially("01022020", delay=30)
    expect(page.get_by_label("From")).to_have_value("2020-01-02")
    expect(page).to_have_url(re.compile("since=2020-01-02"))


def test_an_import_with_every_result_left_out_is_refused(dashboard):
    nothing = {"groups_are": "layers", "groups": ["Disk"], "placements": [{"group": None, "workload": "read"}]}
    assert "the run would be empty" in import_run(dashboard, "Nothing", 500, arrangement=nothing).text


def test_a_layout_is_saved_once_however_often_it_is_tested(page, dashboard):
    for _ in range(2):
        page.goto(SIZING)
        expect(page.get_by_text("= just over 6, so 7").first).to_be_attached()
        page.get_by_role("button", name="Test it: Striped").click()
        page.wait_for_url("**/launch?*")
    assert (len(dashboard.get("/topologies")), len(dashboard.get("/workloads")["saved"])) == (1, 1)


def test_a_role_is_saved_only_when_asked_and_a_viewer_is_offered_nothing_that_is_refused(page, dashboard):
    invited = dashboard.call("POST", "/users", {"name": "sam", "role": "operator"})
    page.goto("/team")
    page.get_by_label("Role of sam").select_option("viewer")
    assert [user["role"] for user in dashboard.get("/users") if user["name"] == "sam"] == ["operator"]
    page.get_by_role("button", name="Make viewer").click()
    expect(page.get_by_role("button", name="Make viewer")).to_be_hidden()

    page.context.clear_cookies()
    page.goto(invited["url"])
    expect(page.get_by_text("with the viewer role")).to_be_visible()
    for path, shown, refused in (("/workloads", "Job file", "Save as new"), (SIZING, "Survives", "Test it")):
        page.goto(path)
        expect(page.get_by_text(shown).first).to_be_visible()
        expect(page.get_by_role("button", name=refused)).to_have_count(0)


def test_an_admin_who_resets_their_own_password_stays_signed_in(page):
    page.goto("/team")
    page.get_by_role("row").filter(has=page.get_by_label("Role of admin")).get_by_text("Reset password").click()
    page.get_by_role("dialog").get_by_role("button", name="Reset password").click()
    expect(page.get_by_text("Signed in as admin")).to_be_visible()


def test_a_revoked_token_leaves_the_screen(page):
    page.goto("/account")
    page.get_by_label("What the token is for").fill("nightly")
    page.get_by_role("button", name="Make a token").click()
    expect(page.get_by_text("IOSTRATA_TOKEN")).to_be_visible()
    page.get_by_text("nightly").locator("..").get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("IOSTRATA_TOKEN")).to_be_hidden()


def test_saving_comes_back_after_a_network_cut_and_a_drawing_can_be_discarded(page):
    page.goto("/topologies/new")
    page.route("**/topologies/check", lambda route: route.abort())
    first_layer(page, "Disk").click()
    expect(page.get_by_text("The dashboard does not answer")).to_be_visible()
    page.unroute("**/topologies/check")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_enabled()
    page.get_by_role("button", name="Discard changes").click()
    expect(page.get_by_text("Draw from the bottom up")).to_be_visible()
    page.complaints.clear()


def test_a_launch_opens_with_no_error_and_an_invalid_size_outlasts_a_reload(page):
    page.goto("/launch?template=filesystems")
    expect(page.get_by_text("Choose a disk.")).to_be_visible()
    expect(page.locator("[aria-invalid=true]")).to_have_count(0)
    size = page.get_by_role("region", name="Scale").get_by_label("Size")
    size.fill("lots")
    page.reload()
    expect(size).to_have_attribute("aria-invalid", "true")
    page.complaints.clear()


def test_a_read_share_takes_a_percent_sign(dashboard):
    checked = dashboard.call("POST", "/workloads/check", {"name": "mix", "read_percent": "70 %"})
    assert checked["workload"]["read_percent"] == 70


def test_the_manual_opens_at_its_root_and_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/manual")
    expect(page).to_have_url(re.compile("/manual/diagnosing"))
    table = page.get_by_role("table").first
    assert table.bounding_box()["width"] < 390
    assert_accessible(page)


def test_an_invitation_that_is_opened_while_signed_in_asks_first(page, dashboard):
    url = dashboard.call("POST", "/users", {"name": "kim", "role": "viewer"})["url"]
    page.goto(url)
    page.get_by_role("link", name="Stay signed in as admin").click()
    page.goto(url)
    page.get_by_role("button", name="Sign in as kim").click()
    expect(page.get_by_text("Signed in as kim")).to_be_visible()
