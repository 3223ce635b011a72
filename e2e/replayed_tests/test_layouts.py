"""`choose-layout` on six throttled disks, whose answers are known in advance."""

import json

import pytest
from playwright.sync_api import expect

from e2e.lab.guest import DISK_IOPS
from e2e.pages import assert_accessible, region, shared_url
from iostrata_spec.units import GIB

# In disks. Degraded, the busiest disk that is left sets the pace:
# - raid10: the survivor of a pair takes a third of all requests.
# - A read of the lost sixth is a read of all five others, which doubles what each of them serves.
# - A write takes 4 requests on raid5 and 6 on raid6. Where its block or a parity block is lost, md reads the stripe's
#   other data instead, which makes 5 on either. Five disks share them.
THEORY = {
    "raid10": {"read": (6, 3), "write": (3, 3)},
    "raid5": {"read": (6, 3), "write": (6 / 4, 5 / (26 / 6))},
    "raid6": {"read": (6, 3), "write": (6 / 6, 5 / (33 / 6))},
}


def test_raid_levels_are_ranked_as_theory_has_them(engineer, lab, page):
    engineer.sets_up("Choose a layout")
    page.get_by_role("button", name="Take free devices in order").click()
    outcome = engineer.destroys_and_launches()
    engineer.plans_the_same_in_the_terminal(outcome, "choose-layout")
    assert outcome.invalid == []
    ranking = outcome.result["ranking"]
    assert [(own["title"], own["rank"], own["failures_survived"]) for own in ranking] == [
        ("raid10", 1, 1),
        ("raid5", 2, 1),
        ("raid6", 3, 2),
    ]
    assert [own["usable_bytes"] / GIB for own in ranking] == pytest.approx([3, 5, 4], rel=0.005)
    for layout in ranking:
        for direction, in_disks in THEORY[layout["title"]].items():
            healthy, degraded, rebuilding = (own for own in layout["figures"] if direction in own["workload"])
            assert [healthy["value"], degraded["value"]] == pytest.approx([DISK_IOPS * n for n in in_disks], rel=0.15)
            assert degraded["change_percent"] == pytest.approx(100 * (degraded["value"] / healthy["value"] - 1))
            assert rebuilding["value"] < 1.1 * degraded["value"]
            # No faster than its cap, which md keeps to on average.
            assert rebuilding["rebuild_seconds"] > 1024 / 6 / 1.5
    (answer,) = outcome.findings("layout")
    assert answer.startswith("raid10 is fastest when healthy")
    assert "raid5 has 4.98 GiB against 2.99 GiB" in answer

    page.goto(shared_url(page))
    expect(page.get_by_role("table", name="Ranking").get_by_role("row")).to_have_count(7)
    expect(region(page, "Caveats")).to_contain_text("A region of 60 MiB")
    table = page.get_by_role("table", name="Ranking").bounding_box()
    assert table["y"] + table["height"] < page.viewport_size["height"]
    assert len(page.locator("body").inner_text().split()) < 300
    assert_accessible(page)
    printed = lab.dashboard.command("show", str(outcome.run["id"]), "--json").stdout
    assert [own["variant"] for own in json.loads(printed)["ranking"]] == [0, 1, 2]
