"""`make screenshots`: the README's picture, from a real run in the lab."""

import tempfile
from pathlib import Path

from e2e.instance import Dashboard
from e2e.lab.guest import FIXED_LATENCY_DISK, Guest
from e2e.pages import chromium
from iostrata_server.workloads.presets import PRESETS

IMAGES = Path(__file__).parents[1] / "docs/images"


def run_study(dashboard: Dashboard) -> int:
    run = dashboard.get("/templates/nested-lvm-iscsi?host=lab")["definition"]
    short = {"depth": 128, "region_bytes": "16M", "runtime_s": 3, "ramp_s": 0}
    run["workloads"] = [PRESETS[key].workload.model_dump() | short for key in ("random-read", "random-write")]
    run_id = dashboard.launch(run | {"bindings": {"disk": FIXED_LATENCY_DISK}, "through": "raw"})
    assert dashboard.ended(run_id)["state"] == "succeeded"
    return run_id


def photograph(dashboard_url: str, link: str, run_id: int) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
        page.goto(link)
        page.get_by_role("navigation").wait_for()
        page.goto(f"{dashboard_url}/runs/{run_id}")
        page.locator("[data-layer]").first.wait_for()
        chart = page.get_by_role("region", name="What each layer costs").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": chart["y"] + chart["height"] + 12}
        page.screenshot(path=IMAGES / "result.png", full_page=True, clip=clip)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, Dashboard(Path(data), "--no-worker") as dashboard, Guest(dashboard):
        photograph(dashboard.url, dashboard.link, run_study(dashboard))
