"""Objectives and rates, on trials whose answers are known."""

import pytest
from pydantic import ValidationError

from backend.tests.made_up import analysed, coded, report, trials_of
from e2e.definitions import chain, disks, inventory, plan, workload
from iostrata_spec.model import Refusal
from iostrata_spec.units import GIB, MIB
from iostrata_spec.workloads.objectives import Objective

STACK = chain(disks(1), "crypt", "volume_group", "linear_lv")
P99 = {"metric": "clat_p99_us", "at_most": "10 ms"}
ONE_AT_A_TIME = {"engine": "psync", "depth": 1, "runtime_s": 10}


def judged(objective, report_of, rounds=3, layers=STACK, sweep=None, **options):
    planned = plan(layers, [workload(**ONE_AT_A_TIME | options)], rounds=rounds, objectives=[objective], sweep=sweep)
    result = analysed(planned, trials_of(planned, report_of), objectives=planned.definition.objectives)
    (only,) = result.objectives
    return only, result


def taking(iops, milliseconds):
    """`milliseconds` gives the number of requests that took each time."""
    histogram = {int(ms * 1e6): count for ms, count in milliseconds.items()}
    return report(iops, 1, read={"histogram": histogram})


def verdicts(objective):
    return [row.verdict for row in objective.rows]


def test_the_layer_at_which_it_is_first_missed_is_named():
    objective, result = judged(P99, lambda _, step: taking(100, {4 if step.layers == ["d1"] else 12: 1000}))
    assert (verdicts(objective), objective.first_missed_at) == (["met", "missed", "missed"], "crypt")
    assert (result.findings[0].code, result.findings[0].figures) == (
        "objective-missed",
        {"limit": 10_000, "value": 12_000},
    )
    assert {row.job for row in result.rows} == {"read"}


def test_one_member_that_misses_does_not_fail_the_stripe_that_meets():
    stripes = chain(disks(2), "volume_group", "striped_lv")
    objective, _ = judged(
        {"metric": "iops", "at_least": 150},
        lambda _, step: taking(100 if step.layers == ["d1"] else 200, {5: 1000}),
        layers=stripes,
    )
    assert (objective.verdict, verdicts(objective)[0], objective.first_missed_at) == ("met", "missed", None)


@pytest.mark.parametrize(
    ("milliseconds", "rounds", "verdict"),
    [
        ({5: 299}, 1, "undecided"),
        ({5: 300}, 1, "met"),
        ({5: 100}, 3, "met"),
        ({5: 993, 20: 7}, 1, "undecided"),
        ({5: 9930, 20: 70}, 1, "met"),
        ({5: 970, 20: 30}, 1, "missed"),
        ({5: 900, 17_113: 100}, 1, "missed"),
    ],
)
def test_a_p99_needs_enough_requests_on_one_side_of_the_limit(milliseconds, rounds, verdict):
    assert judged(P99, lambda *_: taking(100, milliseconds), rounds)[0].verdict == verdict


def test_trials_that_disagree_leave_it_undecided_however_many_requests_they_have():
    assert judged(P99, lambda _, step: taking(100, {3 * step.round: 10**6}))[0].verdict == "undecided"


def test_a_mean_needs_three_trials():
    mean = {"metric": "lat_mean_us", "at_most": 20_000}
    assert [judged(mean, lambda *_: taking(100, {}), rounds)[0].verdict for rounds in (2, 3)] == ["undecided", "met"]


@pytest.mark.parametrize(
    ("iops", "arrivals", "verdict"),
    [(96, "even", "met"), (93, "even", "missed"), (93, "poisson", "met"), (80, "poisson", "missed")],
)
def test_a_job_that_falls_short_of_its_rate_has_missed(iops, arrivals, verdict):
    objective, result = judged(P99, lambda *_: taking(iops, {5: 10 * iops}), rate_iops=100, arrivals=arrivals)
    assert objective.verdict == verdict
    codes = {check.code for trial in result.trials for check in trial.checks}
    assert "depth-not-reached" not in codes
    assert ("rate-not-reached" in codes) == (verdict == "missed")


@pytest.mark.parametrize(
    ("options", "stall_ms", "verdict"),
    [
        ({"rate_iops": 500}, 500, "missed"),
        ({"rate_iops": 500}, 30, "met"),
        ({}, 500, "met"),
        ({"rate_iops": 500, "engine": "libaio", "depth": 2}, 500, "undecided"),
        ({"rate_iops": 500, "engine": "libaio", "depth": 256}, 500, "met"),
    ],
)
def test_a_stall_that_fio_counts_once_holds_back_the_requests_that_were_due(options, stall_ms, verdict):
    objective, _ = judged(P99, lambda *_: taking(500, {1: 4999, stall_ms: 1}), **options)
    assert (objective.rows[-1].value, objective.verdict) == (1000, verdict)


def test_a_sweep_says_which_variants_hold():
    sweep = {"axes": [{"setting": "rate_iops", "values": [100, 200, 400]}]}

    def capped(variant, _):
        return taking(iops := min(250, variant.workloads[0].rate_iops), {4: 10 * iops})

    objective, result = judged(P99, capped, sweep=sweep, rate_iops=100)
    assert (verdicts(objective), objective.verdict) == (["met", "met", "missed"], "missed")
    assert len(coded(result, "objective-missed")) == 1


def test_a_sweep_whose_variants_are_settled_offers_rounds_for_an_open_objective():
    sweep = {"axes": [{"setting": "block_size_bytes", "values": ["4k", "64k"]}]}
    near_the_limit = iter([97, 100, 103])

    def report(variant, _):
        return taking(next(near_the_limit) if variant.index else 1000, {1: 1000})

    objective, result = judged({"metric": "iops", "at_least": 100}, report, layers=disks(1), sweep=sweep)
    assert (verdicts(objective), result.rounds_to_add) == (["met", "undecided"], 3)


def test_limits_are_typed_with_units_and_must_fit_a_workload():
    limits = {"sync_p99_us": ("2,5 ms", 2500), "iops": ("20k", 20_000), "bw_bytes_per_s": ("200 MiB/s", 200 * MIB)}
    assert all(Objective(metric=metric, at_most=text).limit == value for metric, (text, value) in limits.items())
    with pytest.raises(ValidationError, match="one limit"):
        Objective(metric="iops")
    for objective, cause in ((P99 | {"job": "wal"}, "no job called"), (P99 | {"metric": "sync_p99_us"}, "need fsync")):
        with pytest.raises(Refusal, match=cause):
            plan(STACK, objectives=[objective])


def test_a_trim_destroys_data_without_writing_and_the_region_is_filled_again():
    trim = workload("trim", read_percent=0, trim="only")
    with pytest.raises(Refusal, match="read-only device"):
        plan(
            [{"id": "used", "kind": "read_only_device", "on": []}],
            [trim],
            bindings={"used": "/dev/used"},
            hosts={
                "here": inventory(
                    allowed=[{"binds": "read_only_device", "value": "/dev/used", "size_bytes": GIB, "identity": "x"}]
                )
            },
        )
    with pytest.raises(Refusal, match="only block devices"):
        plan(chain(disks(1), "ext4"), [trim])
    planned = plan(disks(1), [trim, workload()], rounds=1)
    assert [step.kind for step in planned.steps if step.point][:4] == ["fill", "trial", "fill", "trial"]
    assert planned.plan.baseline.writes(next(step for step in planned.steps if step.kind == "trial"))


def test_a_share_of_the_region_is_of_the_largest_that_fits_the_whole_stack():
    (whole,), (half,) = (plan(STACK, [workload(region_percent=share)]).plan.loads[0] for share in (100, 50))
    assert 99 * GIB < whole.region_bytes < 100 * GIB
    assert (half.region_bytes, half.region_percent) == (pytest.approx(whole.region_bytes / 2, abs=MIB), None)


def test_buffers_are_held_against_the_hosts_memory():
    large = workload(block_size_bytes="4M", depth=128, jobs=16, region_bytes="1G")
    assert plan(disks(1), [large]).plan.loads[0][0].depth == 128
    with pytest.raises(Refusal, match="over half of the 8 GiB"):
        plan(disks(1), [large], hosts={"here": inventory(memory_bytes=8 * GIB)})


@pytest.mark.parametrize(
    ("limits", "answer"),
    [
        ((50, 90), "Disk meets both its objectives."),
        ((50, 400), "Disk misses 1 of its 2 objectives: read gets 100 IOPS, and needs at least 400 IOPS."),
    ],
)
def test_one_device_with_several_objectives_gets_one_answer_first(limits, answer):
    objectives = [{"metric": "iops", "at_least": limit} for limit in limits]
    planned = plan(disks(1), [workload(**ONE_AT_A_TIME)], rounds=3, objectives=objectives)
    trials = trials_of(planned, lambda *_: taking(100, {5: 1000}))
    assert analysed(planned, trials, objectives=planned.definition.objectives).findings[0].text == answer


def test_a_missed_latency_is_named_in_the_one_answer():
    objectives = [{"metric": "iops", "at_least": 50}, {"metric": "lat_p99_us", "at_most": "2 ms"}]
    planned = plan(disks(1), [workload(**ONE_AT_A_TIME)], rounds=3, objectives=objectives)
    trials = trials_of(planned, lambda *_: taking(100, {5: 1000}))
    answer = analysed(planned, trials, objectives=planned.definition.objectives).findings[0].text
    assert answer == "Disk misses 1 of its 2 objectives: read gets a p99 latency of 5 ms, and needs at most 2 ms."


def test_a_run_that_ended_beneath_its_top_layer_gives_no_answer_for_all_its_objectives():
    objectives = [{"metric": "iops", "at_least": limit} for limit in (50, 90)]
    planned = plan(STACK, [workload(**ONE_AT_A_TIME)], rounds=3, objectives=objectives, measure=["d1", "crypt"])
    trials = [own for own in trials_of(planned, lambda *_: taking(100, {5: 1000})) if own.step.layers == ["d1"]]
    result = analysed(planned, trials, objectives=planned.definition.objectives)
    assert [verdicts(own) for own in result.objectives] == [["met"], ["met"]]
    assert coded(result, "objectives") == []
