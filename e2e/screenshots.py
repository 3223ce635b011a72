"""`make screenshots`: the manual's pictures, from real runs in the lab."""

import sys
import tempfile
from pathlib import Path

from e2e.instance import Dashboard
from e2e.lab import studies
from e2e.lab.guest import Guest
from e2e.pages import chromium, signed_in

IMAGES = Path(__file__).parents[1] / "docs/images"

# Each picture's run, and the section that it ends with.
PICTURES = {
    "result": (studies.nested_lvm_iscsi, "What each layer costs"),
    "stripe-size": (studies.stripe_size, "How the variants compare"),
    "job-scaling": (studies.job_scaling, "Latency against IOPS"),
    "raid1-sync": (studies.raid1_sync, "Sync of Mirror"),
    "striping": (studies.striping, "What each layer costs"),
}


def photograph(dashboard: Dashboard, name: str, run_id: int) -> None:
    with chromium() as browser:
        page = signed_in(browser, dashboard, viewport={"width": 1280, "height": 800}, device_scale_factor=1.25)
        page.goto(f"{dashboard.url}/runs/{run_id}")
        section = page.get_by_role("region", name=PICTURES[name][1])
        section.locator(".recharts-cartesian-grid").first.wait_for(state="attached")
        page.evaluate("document.fonts.ready")
        box = section.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": box["y"] + box["height"] + 12}
        page.screenshot(path=IMAGES / f"{name}.png", full_page=True, clip=clip)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, Dashboard(Path(data), "--no-worker") as dashboard, Guest(dashboard):
        for name in sys.argv[1:] or PICTURES:
            run_id = dashboard.launch(PICTURES[name][0](dashboard))
            assert dashboard.ended(run_id)["state"] == "succeeded"
            photograph(dashboard, name, run_id)
