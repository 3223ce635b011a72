"""How sweeps and syncs are planned."""

import pytest

from e2e.definitions import READ, WRITE, chain, disks, layer, plan
from iostrata_spec.layers.raid import RecoveryRates
from iostrata_spec.model import Refusal
from iostrata_spec.planning.step_commands import shell_naming, step_commands
from iostrata_spec.planning.sync_study import sync_rate

STRIPED = chain(disks(2), "volume_group", layer("striped_lv", "lv"))
STRIPES = {"layers": ["lv"], "setting": "stripe_size_bytes", "values": ["8k", "64 KiB", 1048576]}
JOBS = {"setting": "jobs", "values": [1, "2", 4, 8]}


def top_trials(planned, steps):
    return [step for step in steps if step.kind == "trial" and step.point == "lv"]


def test_the_stack_is_rebuilt_only_when_a_layer_setting_changes():
    planned = plan(STRIPED, [READ], sweep={"axes": [JOBS, STRIPES], "confirm": False}, rounds=3)
    assert [variant.label for variant in planned.plan.variants[:2]] == [
        "Jobs 1, Stripe size 8 KiB",
        "Jobs 2, Stripe size 8 KiB",
    ]
    assert sum(step.kind == "build" and step.layers == ["lv"] for step in planned.steps) == 3 * 3
    orders = [[step.variant for step in top_trials(planned, planned.steps) if step.round == n] for n in (1, 2, 3)]
    assert all(sorted(order) == list(range(12)) for order in orders)
    assert len(set(map(tuple, orders))) == 3
    for step in top_trials(planned, planned.steps):
        own, (jobs, stripe) = planned.plan.variant_of(step), planned.plan.variants[step.variant].picks
        assert own.workload_of(step).jobs == [1, 2, 4, 8][jobs]
        assert own.stack["lv"].stripe_size_bytes == [8192, 65536, 1048576][stripe]


def test_a_reference_that_builds_share_is_measured_once_a_round_with_one_control():
    planned = plan(STRIPED, [READ], sweep={"axes": [STRIPES]}, rounds=2)
    bottom = [(step.round, step.control) for step in planned.steps if step.kind == "trial" and step.point == "d1"]
    assert bottom == [(1, False), (1, True), (2, False), (2, True)]


def test_a_reference_is_not_shared_when_its_own_setting_is_swept():
    scheduler = {"layers": ["d1", "d2"], "setting": "scheduler", "values": ["default", "BFQ"]}
    planned = plan(STRIPED, [READ], sweep={"axes": [scheduler]})
    assert sum(step.kind == "trial" and step.point == "d1+d2" for step in planned.steps) == 2


def test_confirming_rounds_run_only_what_the_finalists_need():
    planned = plan(STRIPED, [READ, WRITE], sweep={"axes": [JOBS, STRIPES]}, rounds=3)
    assert not any(step.confirming for step in planned.steps)
    steps = [step for step in planned.confirming([1, 2]).steps if step.confirming]
    assert sorted(step.variant for step in steps if step.kind == "trial") == [1] * 6 + [2] * 6
    kinds = [step.kind for step in steps if step.round == 4]
    assert kinds == ["build"] * 4 + ["fill"] + ["trial"] * 4 + ["remove"] * 4


def test_alternatives_share_bindings_by_id_and_each_stack_comes_down_before_the_next():
    other = {"name": "md", "layers": chain(disks(2), "mdraid")}
    planned = plan(STRIPED, sweep={"alternatives": [other]}, rounds=3)
    assert [build.bindings["d2"] for build in planned.plan.builds] == ["/dev/d2"] * 2
    standing = {}
    for step in planned.confirming([0, 1]).steps:
        own = planned.plan.variant_of(step)
        assert all(build is own.build for build in standing.values())
        step_commands(step, own, shell_naming(own.stack, own.plan.token))
        if step.kind == "build":
            standing[step.layers[0]] = own.build
        elif step.kind == "remove":
            del standing[step.layers[0]]
    assert standing == {}


@pytest.mark.parametrize(
    ("options", "path", "says"),
    [
        ({"sweep": {}}, ("sweep",), "Choose a setting"),
        ({"sweep": {"axes": [JOBS | {"values": [1]}]}}, ("sweep", "axes", 0, "values"), "at least two"),
        ({"sweep": {"axes": [JOBS | {"values": [1, "x"]}]}}, ("sweep", "axes", 0, "values"), "x: Give a whole"),
        ({"sweep": {"axes": [JOBS, JOBS]}}, ("sweep", "axes", 1, "setting"), "twice"),
        ({"sweep": {"axes": [JOBS | {"setting": "exec_prerun"}]}}, ("sweep", "axes", 0, "setting"), "cannot be"),
        ({"sweep": {"axes": [JOBS | {"setting": "sync_every"}]}}, ("sweep", "axes", 0, "setting"), "no effect"),
        ({"sweep": {"axes": [STRIPES | {"setting": "on"}]}}, ("sweep", "axes", 0, "setting"), "cannot be"),
        ({"sweep": {"axes": [STRIPES | {"layers": ["nope"]}]}}, ("sweep", "axes", 0, "layers"), "no layer"),
        ({"sweep": {"axes": [STRIPES | {"values": ["8k", 8192]}]}}, ("sweep", "axes", 0, "values"), "the same"),
        (
            {"sweep": {"axes": [STRIPES | {"values": ["8k", "8M"]}]}},
            ("topology", "layers", 3, "stripe_size_bytes"),
            "With Stripe size 8 MiB: LVM limits",
        ),
        ({"sweep": {"axes": [JOBS | {"values": [*range(1, 100)]}, STRIPES]}}, ("sweep",), "297 variants"),
        ({"sweep": {"axes": [JOBS | {"values": [*range(1, 100)]}]}, "rounds": 60}, ("rounds",), "5,000 trials"),
        ({"sync": {}}, ("sync",), "must end in one mirror"),
    ],
)
def test_a_bad_sweep_is_refused_on_its_field(options, path, says):
    with pytest.raises(Refusal) as refusal:
        plan(STRIPED, **options)
    assert any(problem.path == path and says in problem.message for problem in refusal.value.problems), refusal.value


def test_a_mirror_is_paired_disk_by_disk_and_split_only_after_its_sync():
    stack = chain(disks(4), "volume_group", layer("linear_lv", pvs=["d1", "d2"], size_bytes="800M"), "mirror")
    planned = plan(stack, [READ], sync={"split": True, "stop_after_s": "1 min"})
    steps = [step for step in planned.steps if step.layers == ["mirror"]]
    assert [step.kind for step in steps] == [
        "build",
        "pause",
        "fill",
        "trial",
        "resume",
        "trial",
        "sync",
        "split",
        "remove",
    ]
    (convert,) = step_commands(steps[0], planned.variant, shell_naming(planned.variant.stack, planned.plan.token))
    assert "/dev/d3:0+101 /dev/d4:0+100" in convert


@pytest.mark.parametrize(
    ("lowest", "highest", "as_md_takes_them"),
    [(None, None, (0, 0)), (None, "4000k", (0, 4000)), (None, "500k", (500, 500)), ("2M", None, (2048, 0))],
)
def test_a_cap_below_the_default_floor_lowers_the_floor(lowest, highest, as_md_takes_them):
    assert RecoveryRates(min_bytes_per_s=lowest, max_bytes_per_s=highest).kib_per_s == as_md_takes_them


def test_the_rate_of_a_sync_is_taken_between_updates_of_its_position():
    staircase = [(1000 * second, (second + 3) // 5 * 500) for second in range(15)]
    assert (sync_rate(staircase), sync_rate(staircase[:6])) == (100, None)


def test_a_foreground_workload_does_not_shrink_the_volume_that_syncs():
    stack = chain(disks(2), "mdraid")
    sizes = [plan(stack, workloads, sync={}).variant.build.sizes["mdraid"] for workloads in ([], [READ])]
    assert sizes[0] == sizes[1] >= 1024**3


SIBLINGS = chain(disks(2), "volume_group", [layer("striped_lv", "lv"), layer("striped_lv", "other")])


def test_a_sweep_ranks_and_confirms_the_volume_that_it_varies():
    planned = plan(SIBLINGS, [READ], sweep={"axes": [STRIPES]}, rounds=3)
    assert {build.points[-1].key for build in planned.plan.builds} == {"lv"}
    assert {step.point for step in planned.confirming([0, 1]).steps if step.confirming and step.kind == "trial"} == {
        "lv"
    }


@pytest.mark.parametrize(
    ("layers", "axes", "measure", "message"),
    [
        (
            chain("file", "loop", "ext4"),
            [{"layers": ["ext4"], "setting": "journal", "values": [True, False]}],
            ["file"],
            "Nothing that is measured lies on ext4",
        ),
        (SIBLINGS, [STRIPES, STRIPES | {"layers": ["other"]}], None, "Sweep them in separate runs"),
    ],
)
def test_a_sweep_that_no_one_measurement_can_show_is_refused(layers, axes, measure, message):
    with pytest.raises(Refusal, match=message) as raised:
        plan(layers, [READ], sweep={"axes": axes}, measure=measure)
    assert raised.value.problems[0].path == ("sweep", "axes", len(axes) - 1, "layers")
