"""`make screenshots`: the manual's pictures and the home page's examples, from real runs in the lab."""

import sys
import tempfile
from pathlib import Path
from typing import get_args

from e2e.instance import Dashboard
from e2e.lab import studies
from e2e.lab.guest import Guest
from e2e.lab_tests.watching import DATABASE, LIGHT, deep_stack
from e2e.pages import chromium, signed_in
from iostrata_server.reports.examples.routes import BUNDLES, Example

IMAGES = Path(__file__).parents[1] / "docs/images"

# Each picture's run, and the section that it ends with.
PICTURES = {
    "result": (studies.nested_lvm_iscsi, "What each layer costs"),
    "choose-layout": (
        lambda dashboard: studies.template(dashboard, "choose-layout", rounds=None),
        "Layouts, best first",
    ),
    "stripe-size": (studies.stripe_size, "How the variants compare"),
    "job-scaling": (studies.job_scaling, "Latency against IOPS"),
    "raid1-sync": (studies.raid1_sync, "Sync of Mirror"),
    "striping": (studies.striping, "What each layer costs"),
}
_SECTIONS = {name: section for name, (_, section) in PICTURES.items()} | {"diagnosis": "Where the time goes"}


def diagnosed(guest: Guest) -> int:
    with deep_stack(guest) as stack, stack.application(DATABASE, LIGHT), stack.delayed("middle", 50, 50):
        run_id = guest.dashboard.call("POST", "/diagnoses", {"path": "/srv/db"})["id"]
        return guest.dashboard.ended(run_id)["id"]


def photograph(dashboard: Dashboard, name: str, run_id: int) -> None:
    with chromium() as browser:
        page = signed_in(browser, dashboard, viewport={"width": 1280, "height": 800}, device_scale_factor=1.25)
        page.goto(f"{dashboard.url}/runs/{run_id}")
        section = page.get_by_role("region", name=_SECTIONS[name])
        section.locator(".recharts-cartesian-grid, table").first.wait_for(state="attached")
        page.evaluate("document.fonts.ready")
        box = section.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": box["y"] + box["height"] + 12}
        page.screenshot(path=IMAGES / f"{name}.png", full_page=True, clip=clip)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as data,
        Dashboard(Path(data), "--no-worker") as dashboard,
        Guest(dashboard) as guest,
    ):
        for name in sys.argv[1:] or _SECTIONS:
            run_id = dashboard.launch(PICTURES[name][0](dashboard)) if name in PICTURES else diagnosed(guest)
            assert dashboard.ended(run_id)["state"] == "succeeded"
            photograph(dashboard, name, run_id)
            if name in get_args(Example):
                (BUNDLES / f"{name}.zip").write_bytes(dashboard.http.get(f"/runs/{run_id}/bundle").content)
