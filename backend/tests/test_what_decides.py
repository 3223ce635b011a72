"""What a verdict goes by: latency for a paced workload, objectives before speed, and an interval's own sign."""

import pytest

from backend.tests.made_up import analysed, coded, report, trials_of
from backend.tests.test_passes import Worker
from e2e.definitions import chain, disks, plan, workload
from iostrata_server.analysis.recommendation import Contest, recommend
from iostrata_server.analysis.result import Change
from iostrata_server.analysis.statistics.estimates import Standard

LOG = workload("log", read_percent=0, engine="psync", depth=1, sync="fdatasync", rate_iops=300, runtime_s=10)
DATABASE = workload("database", engine="psync", depth=1, rate_iops=300, runtime_s=10)
BACKUP = workload("backup", runtime_s=10)
CRYPT = chain(disks(1), "crypt")
TWO_ENGINES = {"axes": [{"setting": "engine", "values": ["psync", "sync"]}]}
P99 = {"workload": "database", "metric": "lat_p99_us", "at_most": "2 ms"}


def reading(iops, latency_us):
    return report(iops, iops * latency_us / 1e6)


def logging(write_us, sync_us):
    reads = reading(300, write_us)
    syncs = {"version": "fio-3.33", "sync_mean_ns": 1000 * sync_us, "sync_histogram": {1000 * sync_us: 3000}}
    return reads.model_copy(update={"read": reads.write, "write": reads.read} | syncs)


def layered(load, below, above):
    planned = plan(CRYPT, [load], rounds=3)
    return analysed(planned, trials_of(planned, lambda _, step: below if step.layers == ["d1"] else above))


@pytest.mark.parametrize(
    ("above", "metric", "said"),
    [
        ((100, 2000), "sync_mean_us", "raises mean sync time on log by 300%"),
        ((1500, 500), "lat_mean_us", "raises mean latency on log by 1,400%"),
    ],
)
def test_a_paced_workload_is_judged_by_its_longer_wait(above, metric, said):
    result = layered(LOG, logging(100, 500), logging(*above))
    (change,) = [change for change in result.changes if change.primary]
    assert (change.metric, change.verdict, result.workloads[0].primary_metric) == (metric, "worse", metric)
    assert (result.findings[0].tone, said in result.findings[0].text) == ("worse", True)


def test_a_paced_workload_with_untimed_syncs_is_not_told_that_nothing_differs():
    result = layered(LOG | {"engine": "libaio"}, logging(100, 1), logging(100, 1))
    assert (len(coded(result, "wait-unknown")), coded(result, "no-difference")) == (1, [])


def swept(loads, report_of, sweep=TWO_ENGINES, objectives=()):
    planned = plan(disks(1), loads, rounds=3, sweep=sweep, objectives=list(objectives)).confirming([0, 1])
    trials = trials_of(planned, lambda variant, step: report_of(variant.index, variant.workload_of(step).name))
    return analysed(planned, trials, objectives=planned.definition.objectives)


def test_a_sweep_of_a_paced_workload_recommends_the_shortest_wait():
    (advice,) = swept([LOG], lambda variant, _: logging(100, (2000, 1500)[variant])).sweep.recommendations
    assert (advice.status, advice.variants, advice.gain_percent) == ("best", [1], pytest.approx(25))
    assert "25% lower mean sync time" in advice.text


def test_a_paced_workload_with_an_objective_on_its_p99_is_ranked_by_that():
    def with_a_tail(variant, _):
        """The second has the lower mean, and the longer tail."""
        mean_us, tail_us = ((2000, 3000), (1500, 9000))[variant]
        histogram = {1000_000: 2900, 1000 * tail_us: 100}
        return logging(100, mean_us).model_copy(update={"sync_histogram": histogram})

    result = swept([LOG], with_a_tail, objectives=[{"metric": "lat_p99_us", "at_most": "50 ms"}])
    (advice,) = result.sweep.recommendations
    assert (advice.status, advice.variants, result.workloads[0].primary_metric) == ("best", [0], "sync_p99_us")
    assert "67% lower p99 sync time" in advice.text


def test_a_sweep_of_the_rate_itself_does_not_favour_the_lightest_load():
    rates = {"axes": [{"setting": "rate_iops", "values": [300, 600]}]}
    result = swept([DATABASE], lambda variant, _: reading(*((300, 500), (600, 900))[variant]), rates)
    assert (result.workloads[0].primary_metric, result.sweep.recommendations[0].variants) == ("iops", [1])


@pytest.mark.parametrize(
    ("database_us", "status", "variants", "said"),
    [
        ((1500, 2500), "best", [0], "it alone meets the objectives"),
        ((1500, 1900), "best", [1], "more performance"),
        ((2200, 2500), "objectives-missed", [], "none meets the objectives"),
        ((1500, 2000), "too-little-evidence", [0], "is undecided"),
        ((2000, 2500), "too-little-evidence", [], "none is shown to meet the objectives"),
    ],
)
def test_objectives_decide_first_in_best_overall(database_us, status, variants, said):
    def faster_backup(variant, name):
        return reading(300, database_us[variant]) if name == "database" else report((1000, 9000)[variant], 8)

    overall, _, backup = swept([DATABASE, BACKUP], faster_backup, objectives=[P99]).sweep.recommendations
    assert (overall.status, overall.variants, said in overall.text) == (status, variants, True)
    assert (backup.status, backup.variants) == ("best", [1])


@pytest.mark.parametrize("confirmed", [False, True])
def test_no_leader_is_slower_than_a_variant_that_was_left_out(confirmed):
    rates = [(200, 201, 199), (141, 142, 140), (30, 190, 77), (185, 29, 75)]
    scores = {variant: dict(enumerate(rounds)) for variant, rounds in enumerate(rates)}
    fresh = {variant: dict(enumerate(rates[variant], 3)) for variant in (0, 1)} if confirmed else {}
    advice = recommend(Contest("backup", "throughput", ["A", "B", "C", "D"], scores, fresh, Standard(3)))
    assert (advice.variants, advice.finalists) == ([0], [0, 1])
    assert advice.status == ("too-little-evidence" if confirmed else "unconfirmed")
    assert "C; D did worse than B, but varied too much to be ruled out." in advice.text


def test_an_interval_that_excludes_zero_is_never_worded_as_no_difference():
    def slightly_slower(slower, step):
        return report((966, 971, 975)[step.round - 1] if slower else 1000, 8)

    layers = plan(CRYPT, [BACKUP], rounds=3)
    result = analysed(layers, trials_of(layers, lambda _, step: slightly_slower(step.layers != ["d1"], step)))
    (finding,) = coded(result, "no-difference")
    assert finding.text.endswith(
        "−2.9% IOPS on backup against Disk (−4.0 to −1.8%), which is too small to count as better or worse."
    )
    sweep = plan(disks(1), [BACKUP], rounds=3, sweep=TWO_ENGINES)
    (advice,) = analysed(
        sweep,
        trials_of(sweep, lambda variant, step: report((1000, (1018, 1020, 1022)[step.round - 1])[variant.index], 8)),
    ).sweep.recommendations
    assert (advice.status, "is too small to recommend one" in advice.text) == ("tied", True)


def test_the_gate_and_the_trend_judge_a_paced_workload_by_its_latency(server, host):
    """The scripted host's latency is eight requests over its IOPS."""
    worker = Worker(host)

    def measured(iops):
        run_id = worker.launch(disks(1), workload(rate_iops=500))
        worker.carry_out(run_id, lambda _: iops)
        return run_id

    runs = [measured(iops) for iops in (1900, 1900, 1900, 950, 950, 950)]
    comparison = server.call("POST", "/comparisons", {"runs": [runs[0], runs[-1]]})
    assert (comparison["regression"], comparison["findings"][0]["tone"]) == (True, "worse")
    assert "100% higher mean latency on read" in comparison["findings"][0]["text"]
    assert not server.call("POST", "/comparisons", {"runs": [runs[-1], runs[0]]})["regression"]
    (shift,) = server.get(f"/runs/{runs[-1]}/trend")["findings"]
    assert (shift["tone"], "higher mean latency" in shift["text"]) == ("worse", True)


@pytest.mark.parametrize(
    ("verdict", "interval", "needed", "text"),
    [
        ("no-difference", (-4.1, -1.8), None, "small difference, within ±4.1%"),
        ("no-difference", (-4.1, 1.8), None, "no difference found, within ±4.1%"),
        ("too-little-evidence", (-20, 5), 8, "too little evidence"),
        ("no-valid-trials", None, None, "no valid trials on one side"),
    ],
)
def test_a_change_carries_the_words_of_its_verdict(verdict, interval, needed, text):
    measured = {"layer": "lv", "against": "disk", "workload": "backup", "metric": "iops", "trials": 3, "primary": True}
    change = Change(**measured, change_percent=None, verdict=verdict, interval_percent=interval, trials_needed=needed)
    sent = change.model_dump()
    assert sent["verdict_text"] == text
    assert text.startswith(sent["verdict_word"])
