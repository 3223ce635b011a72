import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2e.definitions import MIX, READ, WRITE, chain, disks, inventory, layer, plan, workload
from iostrata_spec.inventory import Allowed
from iostrata_spec.model import Refusal
from iostrata_spec.planning.estimate import expected_writes
from iostrata_spec.planning.launch_warnings import plan_warnings
from iostrata_spec.planning.plan import FIO_STEPS, Pass, Plan
from iostrata_spec.planning.shell_script import shell_script, unbound_script
from iostrata_spec.planning.step_commands import job_file, shell_naming, step_commands
from iostrata_spec.planning.step_titles import step_title
from iostrata_spec.planning.topology import checked_stack, failures_survived
from iostrata_spec.units import GIB, MIB


def titles(planned):
    return [step_title(step, planned.plan) for step in planned.steps if step.round == 1]


def refusal(*arguments, **options):
    with pytest.raises(Refusal) as raised:
        plan(*arguments, **options)
    return {".".join(map(str, problem.path)): problem.message for problem in raised.value.problems}


def test_each_layer_is_measured_before_it_is_built_on_and_the_bottom_again_after():
    assert titles(plan(chain(disks(1), "volume_group", "linear_lv"), rounds=2)) == [
        *("Check Disk", "Fill Disk", "Measure Disk: mix"),
        *("Build Volume group", "Build Linear LV", "Fill Linear LV", "Measure Linear LV: mix"),
        *("Remove Linear LV", "Remove Volume group"),
        *("Fill Disk", "Control on Disk: mix", "Release Disk"),
    ]


def test_a_stripe_is_compared_with_its_members_together_and_with_one():
    points = plan(chain(disks(3), "volume_group", "striped_lv")).variant.build.points
    assert [(each.key, each.against, each.against_one) for each in points] == [
        ("d1", None, None),
        ("d1+d2+d3", None, None),
        ("striped-lv", "d1+d2+d3", "d1"),
    ]


def test_a_skipped_layer_passes_the_comparison_down():
    points = plan(chain(disks(1), "crypt", "ext4"), measure=["d1", "ext4"]).variant.build.points
    assert [(each.key, each.against) for each in points] == [("d1", None), ("ext4", "d1")]


def test_a_filesystem_is_compared_with_the_raw_device_even_through_scratch_filesystems():
    points = plan(chain(disks(1), "crypt", "xfs"), through="ext4").variant.build.points
    assert {each.key: (each.through_scratch, each.against) for each in points} == {
        "d1": (True, None),
        "crypt": (True, "d1"),
        "crypt@raw": (False, None),
        "xfs": (False, "crypt@raw"),
    }


def test_volumes_are_sized_to_the_region():
    sizes = plan(
        chain(disks(6), "volume_group", layer("raid_lv", level="raid5")), [workload(region_bytes="1G")]
    ).variant.build.sizes
    assert GIB <= sizes["raid-lv"] < GIB + 20 * MIB


def test_a_linear_lv_spans_as_few_devices_as_hold_it():
    planned = plan(chain(disks(3), "volume_group", layer("linear_lv", size_bytes="150G")))
    assert planned.variant.point("linear-lv").against == "d1+d2"


def test_an_lv_larger_than_its_group_is_refused_on_its_size():
    (problem,) = refusal(chain(disks(1), "volume_group", layer("linear_lv", size_bytes="101G"))).items()
    assert problem == (
        "topology.layers.2.size_bytes",
        "This does not fit: with metadata it takes 101 GiB of Disk, which has 100 GiB.",
    )


@pytest.mark.parametrize(
    ("layers", "options", "field", "cause"),
    [
        ([layer("crypt", "a", ["b"]), layer("crypt", "b", ["a"])], {}, "topology.layers.0.on", "cycle"),
        (chain(disks(1), "linear_lv"), {}, "topology.layers.1.on", "cannot sit on Disk"),
        (chain(disks(1), ["ext4", "xfs"]), {}, "topology.layers.2.on", "would overwrite each other"),
        (chain(disks(1), "iscsi_target"), {}, "topology.layers.1.on", "Put an initiator on it"),
        (chain(disks(2), layer("mdraid", level="raid5")), {}, "topology.layers.2.on", "at least 3 devices"),
        (chain(disks(2), "volume_group", layer("striped_lv", stripes=3)), {}, "topology.layers.3.stripes", "only 2"),
        (disks(1), {"workloads": [workload(region_bytes="1T")]}, "workloads.0.region_bytes", "does not fit"),
        (disks(1), {"bindings": {"d1": "/dev/sda"}}, "bindings.d1", "not a disk that here allows"),
        (disks(1), {"bindings": {"d1": ""}}, "bindings.d1", "Choose a disk"),
        (disks(2), {"bindings": {"d2": "/dev/d1"}}, "bindings.d2", "already uses"),
        ([layer("read_only_device")], {"workloads": [WRITE]}, "workloads.0.read_percent", "read-only"),
        (disks(1), {"workloads": [READ, READ]}, "workloads.1.name", "Two workloads"),
    ],
)
def test_an_impossible_run_is_refused_on_the_field_at_fault(layers, options, field, cause):
    assert cause in refusal(layers, **options)[field]


def test_a_missing_tool_is_refused_on_its_layer():
    host = inventory(layer_kinds={"disk": [], "xfs": ["mkfs.xfs is missing."]})
    assert "mkfs.xfs is missing" in refusal(chain(disks(1), "xfs"), hosts={"here": host})["topology.layers.1.kind"]


def test_an_initiator_on_another_host_needs_an_address_that_it_can_reach():
    layers, hosts = (
        chain(disks(1), "iscsi_target", "iscsi_initiator", "ext4"),
        {"here": inventory(), "there": inventory()},
    )
    assert (
        "cannot reach 127.0.0.1"
        in refusal(layers, hosts=hosts, bindings={"iscsi-initiator": "there"})["bindings.iscsi-target"]
    )
    hosts["here"].allowed.append(Allowed(binds="address", value="192.0.2.1"))
    planned = plan(layers, hosts=hosts, bindings={"iscsi-initiator": "there"})
    assert planned.variant.build.bindings["iscsi-target"] == "192.0.2.1"
    assert [step.host for step in planned.steps if step.kind == "remove"] == ["there", "there", "here", "here"]


@pytest.mark.parametrize(
    ("level", "count", "survived"),
    [("raid0", 2, 0), ("raid1", 3, 2), ("raid5", 4, 1), ("raid6", 6, 2), ("raid10", 4, 1)],
)
def test_failures_survived(level, count, survived):
    stack = plan(chain(disks(count), layer("mdraid", level=level), "ext4")).variant.stack
    assert failures_survived(stack["ext4"], stack) == survived


def test_writes_count_fills_mirrors_and_timed_trials_apart():
    loads = [workload("once", read_percent=0, stop="bytes"), workload("timed", read_percent=0, runtime_s=7)]
    planned = plan(chain(disks(2), "mdraid"), loads, measure=["mdraid"])
    writes = expected_writes(planned.plan, planned.steps)
    assert (writes.known_bytes, writes.timed_seconds) == ((16 + 2 * 16 + 2 * 16) * MIB, 7)


def test_what_can_be_foreseen_is_said_before_the_launch():
    planned = plan(disks(1), [workload(engine="psync", direct=False)], fill=False)
    warnings = " ".join(plan_warnings(planned.plan, planned.steps, adds_rounds=False))
    for cause in ("depth 8 will not be reached", "page cache", "controller's cache", "Nothing is written first"):
        assert cause in warnings


@st.composite
def topologies(draw):
    """Valid stacks, by construction."""
    layers = []

    def add(kind, on, **options):
        layers.append(layer(kind, f"d{len(layers) + 1}", on, **options))
        return layers[-1]["id"]

    def device(depth):
        kinds = ["disk", "loop"] + (
            ["crypt", "md", "lvm", "iscsi", "nvme", "nested file"] if depth and len(layers) < 30 else []
        )
        kind = draw(st.sampled_from(kinds))
        if kind == "disk":
            disk = add("disk", [])
            return add("partition", [disk]) if draw(st.booleans()) else disk
        if kind in ("loop", "nested file"):
            return add("loop", [add("file", [add("ext4", [device(depth - 1)])] if kind == "nested file" else [])])
        if kind == "crypt":
            return add("crypt", [device(depth - 1)])
        if kind in ("iscsi", "nvme"):
            beneath = device(depth - 1)
            initiator = add(f"{kind}_initiator", [add(f"{kind}_target", [beneath], port=20_000 + len(layers))])
            return add("multipath", [initiator]) if kind == "iscsi" and draw(st.booleans()) else initiator
        level, count = draw(st.sampled_from([("raid0", 2), ("raid1", 2), ("raid5", 3), ("raid10", 4), ("raid6", 5)]))
        members = [device(depth - 1 if number == 0 else 0) for number in range(count)]
        if kind == "md":
            return add("mdraid", members, level=level)
        group = add("volume_group", members)
        volume = draw(st.sampled_from(["linear_lv", "striped_lv", "raid_lv", "thin_lv"]))
        if volume == "thin_lv":
            top = add(volume, [add("thin_pool", [group])])
        else:
            top = add(volume, [group], **({"level": level} if volume == "raid_lv" else {}))
        extra = draw(st.sampled_from([None, "snapshot", *(["cache", "mirror"] if volume == "linear_lv" else [])]))
        return add(extra, [top]) if extra else top

    top = device(draw(st.integers(0, 3)))
    if filesystem := draw(st.sampled_from([None, "ext4", "xfs", "btrfs"])):
        add(filesystem, [top])
    return draw(st.permutations(layers))


@settings(max_examples=200)
@given(topologies(), st.sampled_from(["raw", "xfs"]), st.data())
def test_any_valid_topology_plans_and_undo_mirrors_build(layers, through, data):
    measurable = [each["id"] for each in layers if not each["kind"].endswith(("_group", "_pool", "_target"))]
    measure = data.draw(st.none() | st.lists(st.sampled_from(measurable), min_size=1, unique=True))
    planned = plan(layers, [MIX, READ | {"jobs": 3, "files": "per_job"}], through=through, measure=measure, rounds=2)
    assert Plan.model_validate_json(planned.plan.model_dump_json()).model_dump() == planned.plan.model_dump()
    assert [Pass.model_validate_json(one.model_dump_json()) for one in planned.passes] == planned.passes

    stack, naming = planned.variant.stack, shell_naming(planned.variant.stack, planned.plan.token)
    standing, ever_built = [], set()
    for step in planned.steps:
        layer_id = step.layers[0]
        covered = {lower for each in standing for lower in stack[each].on}
        step_commands(step, planned.variant, naming)
        if step.kind == "build":
            assert layer_id not in standing
            assert set(stack[layer_id].on) <= set(standing)
            standing.append(layer_id)
            ever_built.add(layer_id)
        elif step.kind == "remove":
            assert layer_id not in covered
            standing.remove(layer_id)
        elif step.kind in FIO_STEPS:
            assert set(step.layers) <= set(standing) - covered
            assert "filename=" in job_file(step, planned.variant, naming)
    assert standing == []
    assert ever_built == set(stack.by_id)
    assert {(step.point, step.workload) for step in planned.steps if step.kind == "trial"} >= {
        (each.key, 0) for each in planned.variant.build.points
    }
    assert all(each.against is None or planned.variant.point(each.against) for each in planned.variant.build.points)


@settings(max_examples=30)
@given(topologies())
def test_scripts_are_valid_shell_whatever_the_labels(layers):
    planned = plan([each | {"label": "a\n$(reboot) 'x"} for each in layers])
    for script in (
        shell_script(planned.variant.build.topology, planned.plan.token, planned.variant.build.hosts),
        unbound_script(checked_stack(planned.variant.build.layers)),
    ):
        subprocess.run(["bash", "-n"], input=script, text=True, check=True)
        assert all(line.lstrip().startswith("#") for line in script.splitlines() if "reboot" in line)
