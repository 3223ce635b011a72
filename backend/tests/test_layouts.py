"""Layouts of the same disks: what is planned for them, and how they are ranked."""

import random

import pytest

from e2e.bench.rehearsal import rehearse
from e2e.definitions import chain, disks, inventory, layer
from iostrata_server.analysis.layouts.cells import ranking_cells
from iostrata_server.library.templates.catalogue import TEMPLATES
from iostrata_spec.model import Refusal
from iostrata_spec.planning.planner import plan_run
from iostrata_spec.units import GIB
from iostrata_spec.workloads.objectives import Objective

# Of one disk's IOPS, on six: random reads, random writes and streaming writes.
THEORY = {"raid0": (6, 6, 6), "raid10": (6, 3, 3), "raid5": (6, 1.5, 5), "raid6": (6, 1, 4)}
DAMAGED = {"": 1, "degraded": 0.6, "rebuilding": 0.4}


def planned(objectives=(), workloads=slice(2), saved=None, **parameters):
    run = TEMPLATES["choose-layout"].define(inventory(), parameters, saved)
    bindings = {own.id: f"/dev/d{n}" for n, own in enumerate(run.topology.layers, 1) if own.kind == "disk"}
    limits = [Objective.model_validate(own) for own in objectives]
    run = run.model_copy(update={"bindings": bindings, "objectives": limits, "workloads": run.workloads[workloads]})
    return run, *plan_run(run, {"here": inventory()}, "0123abcd")


def ranked(noise=0.01, **options):
    run, plan, passes = planned(**options)
    chance, first = random.Random(1), options.get("workloads", slice(0, 2)).start

    def storage(step, *_):
        *additions, level = plan.variants[step.variant].label.split()
        cost = DAMAGED[step.point.partition("@")[2]] * 0.8 ** len(additions)
        return 1000 * THEORY[level][first + step.workload] * cost * chance.lognormvariate(0, noise)

    return rehearse(run, plan, passes, storage).result


def test_capacity_is_that_of_the_whole_disks():
    _, plan, _ = planned(layouts="raid10, raid5, raid6, RAID 6 + crypt + thin, raid1, raid0")
    assert [build.usable_bytes / GIB for build in plan.builds] == pytest.approx(
        [300, 500, 400, 399.2, 100, 600], abs=0.1
    )


def test_each_rebuild_begins_just_before_its_trial_on_an_array_that_outlasts_it():
    _, plan, passes = planned(layouts="raid5+thin, raid0")
    (steps,) = (list(one.steps.values()) for one in passes[:2] if one.variants == {0})
    measuring = [step.point or step.kind for step in steps if step.kind in ("trial", "fail", "rebuild")]
    beside = ["rebuild", "thin@rebuilding", "fail"]
    assert measuring == ["thin", "thin", "fail", "thin@degraded", "thin@degraded", *beside, *beside]
    assert sum(step.kind == "fill" for step in steps) == 1
    assert plan.builds[0].stack["array-end"].skip_bytes / 5 == plan.builds[0].rebuild_room_bytes > 22 * 200e6
    assert plan.builds[0].stack["vg"].on == ["array-end"]
    assert [point.damage for point in plan.builds[1].points] == [None]


def test_the_fastest_comes_first_and_the_trade_is_named():
    result = ranked(layouts="raid6, raid0, raid5, raid10, raid5+crypt")
    assert [(own.title, own.failures_survived, own.rank) for own in result.ranking] == [
        ("raid10", 1, 1),
        ("raid5", 1, 2),
        ("raid6", 2, 3),
        ("encrypted raid5", 1, 3),
        ("raid0", 0, 5),
    ]
    text = result.findings[0].text
    assert text.startswith("raid10 is fastest when healthy, with")
    assert float(text.split()[6].rstrip("%")) == pytest.approx(100 * (2**0.5 - 1), abs=4)
    assert text.endswith(
        "The trade that is left: raid5 has 500 GiB against 300 GiB; raid6 has 400 GiB against 300 GiB and survives "
        "2 disk failures against 1. Ruled out: raid0 survives no disk failure."
    )
    assert [own.change_percent for own in result.ranking[1].figures[:3]] == pytest.approx([None, -40, -60], abs=2)
    assert next(ranking_cells(result.ranking))[:5] == ["1", "raid10", "300 GiB", "1", "4 KiB random read"]
    assert result.sweep.recommendations == []
    assert {own.verdict for layout in result.ranking for own in layout.figures} == {None, "worse"}


def test_a_layout_that_gives_up_nothing_wins():
    text = ranked(layouts="raid10, raid5", workloads=slice(2, 3)).findings[0].text
    assert text.startswith("raid5 is fastest when healthy")
    assert text.endswith("It wins, since no other that does what was asked has more capacity or survives more.")


def test_what_must_be_survived_rules_layouts_out():
    result = ranked(survive=2)
    assert result.findings[0].text == (
        "raid6 is the only layout that is left. Ruled out: raid10 survives only 1 disk failure; "
        "raid5 survives only 1 disk failure."
    )
    assert ranked(survive=3).findings[0].text.startswith("No layout does what was asked")


@pytest.mark.parametrize(
    ("least", "order", "says"),
    [
        (500, ["raid5", "raid10", "raid6"], "raid5 wins: of those that meet the objectives"),
        (1100, ["raid10", "raid5", "raid6"], "raid10 wins: it alone is shown to meet the objectives"),
        (1400, ["raid10", "raid5", "raid6"], "raid10 misses an objective on 4 KiB random write, rebuilding."),
    ],
)
def test_objectives_must_hold_in_every_state_and_then_capacity_decides(least, order, says):
    result = ranked(objectives=[{"metric": "iops", "at_least": least, "workload": "4 KiB random write"}])
    assert [own.title for own in result.ranking] == order
    assert says in result.findings[0].text


def test_layouts_that_cannot_be_told_apart_share_a_place_and_nobody_wins():
    result = ranked(workloads=slice(0, 1))
    assert [own.rank for own in result.ranking] == [1, 1, 1]
    assert result.findings[0].text.startswith("These are fastest, and no difference was found")
    unsure = ranked(workloads=slice(0, 1), noise=0.5)
    assert unsure.findings[0].text.startswith("There is too little evidence")


@pytest.mark.parametrize(("layouts", "says"), [("raid10", "at least two"), ("raid10, raid7", "“raid7” is neither")])
def test_a_bad_list_of_layouts_is_refused(layouts, says):
    with pytest.raises(Refusal, match=says):
        planned(layouts=layouts)


def test_a_saved_topology_is_ranked_with_the_others(server, host):
    own = [layer("disk", name) for name in ("disk", "disk2")]
    topology = {"name": "Our Mirror", "layers": chain(own, "mdraid", "xfs")}
    server.call("POST", "/topologies", topology)
    filled = server.get(f"/templates/choose-layout?host={host.name}&disks=4&layouts=raid10,our mirror")["definition"]
    bindings = {f"disk{n if n > 1 else ''}": f"/dev/{own['id']}" for n, own in enumerate(disks(4), 1)}
    preview = server.call("POST", "/runs/preview", filled | {"bindings": bindings})
    assert preview["plan"]["dimensions"][0]["labels"] == ["raid10", "Our Mirror"]


def test_a_layout_that_cannot_be_failed_is_said_to_be_measured_healthy_only():
    own = [layer("disk", f"disk{n if n > 1 else ''}") for n in range(1, 7)]
    saved = {"name": "lvm raid10", "layers": chain(own, "volume_group", layer("raid_lv", level="raid10"))}
    text = ranked(layouts="raid5, raid0, lvm raid10", survive=0, saved={"lvm raid10": saved}).findings[0].text
    assert text.endswith("Measured only when healthy, since a run fails and rebuilds only md arrays: lvm raid10.")
