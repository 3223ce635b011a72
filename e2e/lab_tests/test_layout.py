"""Every page at three widths: empty, loading, failed, and full with 24 disks and long names.

Pictures go to e2e/artifacts.
"""

import re

import pytest
from playwright.sync_api import expect

from e2e.bench.seeding import SeededHost, fio_outputs
from e2e.conftest import ARTIFACTS
from e2e.definitions import chain, definition, disks, inventory, layer, workload
from e2e.instance import Dashboard
from e2e.pages import assert_accessible

pytestmark = pytest.mark.full

WIDTHS = {"wide": (1920, "light"), "laptop": (1280, "dark"), "phone": (390, "light")}
LONG = "Replacement shelf for the payments database, before its firmware update"
PATHS = [f"/dev/disk/by-id/nvme-SAMSUNG_MZQL27T6HBLA-00A07_S6CKNE0T9{number:05}" for number in range(24)]
ALWAYS = ["/", "/import", "/topologies", "/topologies/new", "/workloads", "/sizing", "/hosts", "/launch", "/team"]


@pytest.fixture
def dashboard(tmp_path):
    with Dashboard(tmp_path / "data", "--no-worker") as dashboard:
        yield dashboard


def look_at(page, state, paths):
    too_wide = []
    for path in paths:
        page.goto(path)
        loading = page.get_by_role("status", name="Loading")
        if state == "loading":
            expect(loading.or_(page.get_by_role("heading", level=1)).first).to_be_visible()
        else:
            expect(page.get_by_role("main").locator("h1, h2, [role=alert]").first).to_be_visible()
            expect(loading).to_have_count(0)
        assert_accessible(page)
        for name, (width, scheme) in WIDTHS.items():
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)
            title = "".join(each if each.isalnum() else "-" for each in path[:30])
            page.screenshot(path=ARTIFACTS / f"layout-{state}{title}-{name}.png", full_page=True, animations="disabled")
            if page.evaluate("document.documentElement.scrollWidth") > width:
                too_wide.append((path, name))
        page.set_viewport_size({"width": 1400, "height": 900})
    assert too_wide == []


def test_empty_pages(page):
    look_at(page, "empty", [*ALWAYS, "/compare", "/account", "/manual/questions", "/nowhere"])


def test_pages_of_what_is_not_there(page):
    look_at(page, "failed", ["/runs/9", "/runs/9/trend", "/compare?runs=8-9", "/topologies/9", "/hosts/9"])
    assert all("404" in each for each in page.complaints)
    page.complaints.clear()


@pytest.mark.parametrize("state", ["loading", "unreachable"])
def test_pages_with_no_answer(page, state):
    page.route(re.compile("/api/(?!session)"), lambda route: state == "loading" or route.abort())
    look_at(page, state, [*ALWAYS, "/runs/1", "/compare?runs=1-2"])
    assert all("ERR_FAILED" in each for each in page.complaints)
    page.complaints.clear()


def test_full_pages(page, dashboard, tmp_path):
    host, outputs = SeededHost(dashboard), fio_outputs(tmp_path, 3)
    allowed = [{"binds": "disk", "value": path, "identity": path[-14:], "size_bytes": 7 * 10**12} for path in PATHS]
    host.client.hello(inventory(allowed=allowed))
    layers = chain(disks(24), "volume_group", layer("striped_lv", label=LONG[:40]), "xfs")
    run = definition(layers, [workload(LONG, region_bytes="96M")], name=LONG, rounds=3)
    run |= {"bindings": {f"d{number}": path for number, path in enumerate(PATHS, 1)}}
    run["topology"]["name"] = LONG
    dashboard.call("POST", "/topologies", run["topology"])
    first, second = (host.replay(run, outputs) for _ in range(2))
    link = dashboard.call("POST", "/shares", {"runs": [first]})["url"].removeprefix(dashboard.url)
    tabs = [f"/runs/{first}?tab={tab}" for tab in ("result", "samples", "steps", "setup")]
    others = [f"/launch?run={first}", f"/compare?runs={first}-{second}", f"/runs/{first}/trend", link]
    others.append(f"/write-up?parts={first}_{first}-{second}")
    look_at(page, "full", ["/", "/topologies", "/topologies/1", "/hosts", "/hosts/1", "/launch", *tabs, *others])
