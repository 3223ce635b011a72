"""Runs until settled, through their own strategy and analysis."""

import random
from collections import Counter
from statistics import fmean

import numpy as np
import pytest
from scipy import signal

from backend.tests.made_up import coded
from backend.tests.test_passes import OVERWRITE, Worker
from e2e.bench.rehearsal import rehearse
from e2e.definitions import chain, disks, layer, plan, workload
from iostrata_server.analysis.comparison import unpaired
from iostrata_server.analysis.statistics.estimates import ALPHA, Estimate, Standard, by_round, verdict
from iostrata_spec.planning.run_definition import MOST_ROUNDS

LV = chain(disks(1), "volume_group", "linear_lv")
DEEP = chain(disks(1), "volume_group", "linear_lv", "crypt")
READ = workload("read", runtime_s=30, ramp_s=2, region_bytes="1G")
WRITE = READ | {"name": "write", "read_percent": 0}


def run(layers, workloads, storage, **options):
    planned = plan(layers, workloads, **{"rounds": None} | options)
    return rehearse(planned.definition, planned.plan, planned.passes, storage)


def noisy(truths, noise=0.01, seed=1):
    chance = random.Random(seed)
    return lambda step, *_: 10_000 * truths.get(step.layers[0], 1) * chance.lognormvariate(0, noise)


def verdicts(done):
    return {(own.layer, own.workload): own.verdict for own in done.result.changes if own.primary}


def counts(done, kind):
    return Counter(step.layers[0] for step in done.steps if step.kind == kind)


def test_a_clear_loss_is_settled_on_one_build_in_short_turns():
    done = run(LV, [READ, WRITE], noisy({"linear-lv": 0.5}))
    assert set(verdicts(done).values()) == {"worse"}
    assert counts(done, "build") == counts(done, "remove") == {"d1": 1, "volume-group": 1, "linear-lv": 1}
    assert counts(done, "fill") == {"d1": 1, "linear-lv": 1}
    trials = [step for step in done.steps if step.kind == "trial"]
    assert {(step.round == 1, step.runtime_s) for step in trials} == {(True, None), (False, 1)}
    assert done.seconds < run(LV, [READ, WRITE], noisy({}), rounds=3).seconds / 2.5


def test_time_goes_to_the_comparison_that_is_still_open():
    def storage(step, *_):
        return {"d1": 10_000, "linear-lv": 3000, "crypt": 2700}[step.layers[0]] * chance.lognormvariate(0, 0.06)

    chance = random.Random(3)
    done = run(DEEP, [READ], storage)
    assert set(verdicts(done).values()) == {"worse"}
    assert counts(done, "trial")["d1"] < counts(done, "trial")["crypt"] == counts(done, "trial")["linear-lv"]
    iops = {row.layer: row.figures["iops"] for row in done.result.rows}
    for change in (own for own in done.result.changes if own.primary):
        assert change.change_percent == pytest.approx(100 * (iops[change.layer] / iops[change.against] - 1))


def test_a_discarded_trial_is_replaced_and_does_not_lead_the_findings():
    steady = noisy({"scratch1": 0.5})
    on_files = {"through": "ext4"}
    done = run(LV, [READ], lambda step, *_: None if (step.round, step.point) == (2, "d1") else steady(step), **on_files)
    assert min(row.valid_trials for row in done.result.rows) >= 3
    assert [(own.code, own.is_minor) for own in done.result.findings[:: len(done.result.findings) - 1]] == [
        ("worse", False),
        ("io-errors", True),
    ]


def test_it_gives_up_on_a_layer_whose_trials_all_fail():
    done = run(LV, [READ], lambda step, *_: None if step.point == "d1" else 1000, through="ext4")
    assert [row.trials for row in done.result.rows] == [3, 3]


@pytest.mark.parametrize("through", ["raw", "ext4"])
def test_a_close_call_ends_at_its_budget(through):
    hopeless = noisy({}, noise=0.6)
    assert 480 < run(LV, [READ], hopeless, through=through, budget_s=600).seconds < 620
    first_round = run(LV, [READ], hopeless, through=through, rounds=1).seconds
    assert 6 * first_round < run(LV, [READ], hopeless, through=through).seconds < 13 * first_round


def test_a_layer_with_nothing_to_compare_gets_five_rounds():
    assert counts(run(disks(1), [READ], noisy({})), "trial") == {"d1": 5}


def test_an_objective_that_lacks_requests_gets_more():
    slow, limit = READ | {"runtime_s": 10, "depth": 1}, [{"metric": "lat_p99_us", "at_most": "1 s"}]
    done = run(disks(1), [slow], lambda *_: 4.5, objectives=limit)
    assert (done.result.objectives[0].verdict, done.result.rows[0].trials) == ("met", 7)


def test_a_write_cache_that_flatters_short_turns_is_not_reported():
    def storage(step, at_s, seconds):
        """The first three seconds after each pause go four times as fast."""
        return 1000 * (1 + 9 / max(3, seconds)) * (0.5 if step.point == "linear-lv" else 1) * (1 + step.round % 2 / 100)

    done = run(LV, [WRITE], storage)
    assert [row.figures["iops"] for row in done.result.rows] == pytest.approx([1300, 650], rel=0.02)
    assert verdicts(done) == {("linear-lv", "write"): "worse"}
    assert "in short turns, and" in coded(done.result, "turns-differ")[0].text
    assert counts(done, "build")["d1"] == 1


def test_a_slow_stack_gets_turns_of_forty_latencies():
    done = run(LV, [READ | {"depth": 32}], lambda step, *_: 320 if step.point == "linear-lv" else 1280)
    assert {step.runtime_s for step in done.steps if step.turn} == {4}


def test_a_sweep_stops_measuring_a_variant_that_has_lost():
    chance = random.Random(2)
    depths = {"axes": [{"setting": "depth", "values": [8, 4, 16]}], "confirm": False}
    done = run(disks(1), [READ], lambda step, *_: (1000, 200, 1080)[step.variant] * chance.gauss(1, 0.03), sweep=depths)
    assert [row.trials > 4 for row in done.result.rows] == [True, False, True]
    assert done.result.sweep.recommendations[0].variants[0] == 2


def test_the_stack_is_kept_up_without_being_built_again():
    done = run(LV, [READ], noisy({"linear-lv": 0.5}), keep_stack_up=True)
    assert [step.kind for step in done.steps[-4:]] == ["hold", "remove", "remove", "remove"]
    assert counts(done, "build")["d1"] == 1


def test_turns_are_not_independent_trials_when_two_runs_are_compared():
    """Each run's turns wander together, as storage does over tens of seconds."""

    def trials(seed):
        wander = signal.lfilter([0.02], [1, -0.99], np.random.default_rng(seed).normal(size=3000))[1000:]
        chance = random.Random(seed)
        done = run(LV, [READ], lambda step, at_s, _: 1000 * np.exp(wander[int(at_s)] + chance.gauss(0, 0.07)))
        return [trial for trial in done.result.trials if trial.layer == "d1"]

    runs = [trials(seed) for seed in range(2)]
    assert min(map(len, runs)) > 6
    assert unpaired(*runs, "iops").trials <= 5


@pytest.mark.parametrize("share", [1, 1 / 8, 1 / 32])
def test_an_interval_holds_the_truth_after_every_round_at_once(share):
    draws, rounds = np.random.default_rng(2027).normal(size=(40_000, MOST_ROUNDS)), np.arange(3, MOST_ROUNDS + 1)
    means = draws.cumsum(1)[:, 2:] / rounds
    errors = np.sqrt(((draws**2).cumsum(1)[:, 2:] / rounds - means**2) / (rounds - 1))
    # So small a spread that a percentage is the logarithm.
    widths = [Estimate(0, 1e-9, n - 1, n, is_sequential=True).largest_percent(ALPHA * share) / 1e-7 for n in rounds]
    missed = (np.abs(means) > errors * widths).any(1).mean()
    print(f"missed at some round {missed:.3%}, of an allowed {ALPHA * share:.3%}")
    assert 0.6 * ALPHA * share <= missed <= 1.1 * ALPHA * share


def stopped_at_a_verdict(lower, upper):
    for count in range(3, MOST_ROUNDS + 1):
        estimate = by_round(dict(enumerate(lower[:count])), dict(enumerate(upper[:count])), is_sequential=True)
        if (found := verdict(estimate, True, Standard(3, is_sequential=True))) != "too-little-evidence":
            break
    return found, count


@pytest.mark.parametrize("noise", [0.03, 0.1])
@pytest.mark.parametrize("truth", [1, 0.9])
def test_error_rates_hold_when_it_stops_on_what_it_sees(truth, noise):
    draws = np.exp(np.random.default_rng(2027).normal(0, noise, (1000, 2, MOST_ROUNDS))) * [[1], [truth]]
    ends = [stopped_at_a_verdict(*own.tolist()) for own in draws]
    found = Counter(own for own, _ in ends)
    print(dict(found), f"after {fmean(count for _, count in ends):.1f} rounds on average")
    assert found["better"] + found["worse"] <= 50 if truth == 1 else found["worse"] >= 950


def test_a_run_until_settled_goes_through_the_dashboard_and_its_bundle(host):
    worker = Worker(host)
    run_id = worker.launch(workload=READ | {"runtime_s": 1}, rounds=None, budget_s="10 min")
    result = worker.carry_out(run_id, lambda step: (1000 if step["layers"] == ["d1"] else 500) + step["round"])
    assert [(row["valid_trials"], row["against"]) for row in result["rows"]] == [(3, None), (3, "d1")]
    assert [step["kind"] for step in host.server.get(f"/runs/{run_id}")["steps"][-4:]] == ["trial", *["remove"] * 3]
    bundle = host.server.http.get(f"/runs/{run_id}/bundle").content
    host.server.call("DELETE", f"/runs/{run_id}")
    imported = host.server.http.post("/bundles", content=bundle).json()["id"]
    assert host.server.get(f"/runs/{imported}/result")["changes"] == result["changes"]


def test_a_run_that_ended_among_its_turns_builds_the_stack_again_to_go_on(host):
    worker, iops = Worker(host), lambda step: (1000 if step["layers"] == ["d1"] else 500) + step["round"]
    run_id = worker.launch(workload=READ | {"runtime_s": 1}, rounds=None)
    claim = worker.claim(run_id)
    worker.take(claim["passes"][0]["steps"], iops)
    worker.take(worker.orders(lambda orders: orders["passes"], wants_pass=1)["passes"][0]["steps"], iops)
    worker.send({"type": "finished", "outcome": "interrupted"})
    host.server.call("POST", f"/runs/{run_id}/resume", OVERWRITE)
    result = worker.carry_out(run_id, iops)
    again = [step["kind"] for step in worker.claimed["passes"][0]["steps"].values()]
    assert again == ["build", "fill", "build", "build", "fill", "trial", "trial"]
    assert next(own["verdict"] for own in result["changes"] if own["primary"]) == "worse"


STACKS = {
    "nested LVM and iSCSI": (
        chain(disks(1), "volume_group", "linear_lv", layer("volume_group", "vg2"), layer("linear_lv", "lv2"))
        + chain(layer("iscsi_target", on=["lv2"]), "iscsi_initiator"),
        {"read", "write"},
    ),
    "dm-crypt": (chain(disks(1), "crypt"), {"read", "write"}),
    "a filesystem": (chain(disks(1), "ext4"), {"read"}),
    "a partition": (chain(disks(1), "partition"), {"read"}),
    "parity": (chain(disks(3), layer("mdraid", level="raid5")), {"read"}),
    "a thin volume": (chain(disks(1), "volume_group", "thin_pool", "thin_lv"), {"read"}),
    "two volumes": (chain(disks(1), "volume_group", [layer("linear_lv", "a"), layer("linear_lv", "b")]), {"read"}),
    "a snapshot": (chain(disks(1), "volume_group", "linear_lv", "snapshot"), set()),
    "ZFS": (chain(disks(1), "zpool", "zvol"), set()),
}


@pytest.mark.parametrize("name", STACKS)
def test_writes_take_turns_only_beneath_layers_that_lie_in_one_piece(name):
    layers, expected = STACKS[name]
    done = run(layers, [READ, WRITE], noisy({}), bindings={"iscsi-target": "127.0.0.1"} if "iSCSI" in name else {})
    assert {("read", "write")[step.workload] for step in done.steps if step.turn} == expected
    standing = set()
    for step in done.steps:
        if step.kind in ("build", "remove"):
            assert (step.layers[0] in standing) == (step.kind == "remove")
            standing ^= set(step.layers)
        elif step.kind in ("trial", "fill") and not step.turn:
            assert not any(set(own["on"]) & set(step.layers) for own in layers if own["id"] in standing)
    assert not standing


def test_a_figure_near_its_objective_is_measured_until_it_is_on_one_side():
    def storage(step, *_):
        return 10_000 + 500 * (-1) ** step.round

    near = [{"metric": "iops", "at_least": 9_350}]
    fixed, settled = (run(disks(1), [READ], storage, objectives=near, rounds=rounds).result for rounds in (3, None))
    assert (fixed.objectives[0].verdict, fixed.rounds_to_add) == ("undecided", 3)
    assert (settled.objectives[0].verdict, settled.rows[0].trials > 5) == ("met", True)


def test_where_no_layer_differs_that_is_the_first_answer():
    stack = chain(disks(1), "volume_group", "linear_lv", "crypt")
    first = run(stack, [READ], noisy({})).result.findings[0]
    assert first.text.startswith("No layer changes IOPS by more than")
    assert 0 < first.figures["within_percent"] <= 10
    assert not coded(run(stack, [READ], noisy({"crypt": 0.5})).result, "no-layer-differs")
