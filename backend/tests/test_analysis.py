"""Checks and findings, on made-up evidence."""

import numpy as np
import pytest

from backend.tests import made_up
from backend.tests.made_up import analysed
from e2e.definitions import READ, chain, disks, layer, plan
from iostrata_server.analysis.checks.launched import failed_checks
from iostrata_server.analysis.trials.evidence import Evidence

LOAD = READ | {"runtime_s": 10, "depth": 1, "jobs": 16}
PLAN = plan(chain(disks(1), "volume_group", "linear_lv"), [LOAD], rounds=3)
TRIALS = [index for index, step in enumerate(PLAN.steps) if step.kind == "trial"]


def counters(reads, writes=0):
    return [int(reads), 0, int(reads * 8), 0, int(writes), 0, int(writes * 8), 0, 0, 0]


def evidence(index=TRIALS[1], iops=1000, arriving=1.0, report=None, read=None, rates=None, **changes):
    ios = int(iops * 10)
    seen = {"d1": counters(ios * arriving), "linear-lv": counters(ios), "cpu": [10, 10, 0, 0, 1980, 15, 1000]}
    samples = {
        "linear-lv": np.array(
            [[1000 * (second + 1), 10**6, *counters(rate)] for second, rate in enumerate(rates or [iops] * 10)]
        )
    }
    changes["counters"] = seen | changes.get("counters", {})
    return Evidence(
        PLAN.variant,
        index,
        PLAN.steps[index],
        0,
        10_000,
        made_up.report(iops, 16, read, **report or {}),
        samples=samples,
        **changes,
    )


def test_a_clean_trial_passes_every_check():
    assert failed_checks(evidence()) == []


@pytest.mark.parametrize(
    ("changes", "code", "invalidates", "says"),
    [
        ({"arriving": 0.489}, "reads-not-from-device", True, "48.9% of reads reached Disk"),
        ({"counters": {"d1": counters(10_000, writes=5000)}}, "foreign-io", True, "19.5 MiB more"),
        ({"syncing": ["md0"]}, "background-sync", True, "md0"),
        ({"interrupted": True}, "interrupted", True, "stopped"),
        ({"read": {"runtime_ms": 4000}}, "interrupted", True, "4.0 s of 10"),
        ({"report": {"error": 5}}, "io-errors", True, "Input/output error"),
        ({"report": {"cpu_percent": 99}}, "cpu-bound", False, "99%"),
        ({"counters": {"cpu": [10, 990, 0, 0, 1000, 980, 1000]}}, "core-saturated", False, "98%"),
        ({"counters": {"cpu": [10, 10, 0, 400, 1580, 15, 1000]}}, "steal-time", False, "20%"),
        ({"read": {"lat_mean_ns": None}}, "latency-not-measured", False, "no latency"),
        ({"read": {"lat_mean_ns": 4e6}}, "in-flight-mismatch", False, "is 4, and 16 were offered"),
        ({"read": {"ios": 9000}}, "iops-understated", False, "1000 requests"),
        ({"rates": [1700] * 5 + [300] * 5}, "throughput-cliff", False, "After about 5 s"),
        ({"rates": list(range(1200, 800, -40))}, "throughput-drift", False, "fell by 35%"),
        ({"report": {"job_runtime_ms": 100_000}}, "jobs-uneven", False, "62%"),
        ({"kernel_errors": ["I/O error, dev sda"]}, "kernel-errors", False, "dev sda"),
    ],
)
def test_each_check_gives_its_evidence_and_a_remedy(changes, code, invalidates, says):
    (check,) = failed_checks(evidence(**changes))
    assert (check.code, check.invalidates) == (code, invalidates)
    assert says in check.evidence
    assert check.remedy


def test_a_false_reference_blames_nothing_and_offers_the_devices_estimate():
    """Study 1: 198,594 IOPS reported, 48.9% of them real, and 90,939 at the layer above."""
    trials = [
        evidence(index, 90_939) if PLAN.steps[index].point == "linear-lv" else evidence(index, 198_594, arriving=0.489)
        for index in TRIALS
    ]
    result = analysed(PLAN, trials)
    assert result.row("d1", "read").figures == {}
    change = next(each for each in result.changes if each.primary)
    assert (change.verdict, change.change_percent) == ("no-valid-trials", None)
    assert change.estimate_percent == pytest.approx(-6.4, abs=0.1)
    assert [finding.code for finding in result.findings] == [
        "reads-not-from-device",
        "reference-invalid",
        "small-region",
    ]
    assert "Estimate from the device's counters: 97,112 IOPS" in result.findings[1].text


def test_a_loss_is_told_with_its_interval_and_added_latency():
    iops = iter([91_745, 36_724, 91_000, 92_000, 37_100, 92_500, 91_300, 36_300, 91_900])
    result = analysed(PLAN, [evidence(index, next(iops)) for index in TRIALS])
    assert result.findings[0].text == "Linear LV costs 60% of IOPS on read (59 to 61%) and adds 261 µs, against Disk."


@pytest.mark.parametrize(("idle_in", "trials"), [({3}, []), ({1, 2}, [2]), ({1, 2, 3}, [3])])
def test_a_cause_needs_most_of_the_trials_and_not_only_the_last(idle_in, trials):
    def seen(_, step):
        second = 0 if step.round in idle_in else 5000
        return {"linear-lv": counters(10_000), "d1": counters(10_000), "d2": counters(second)}

    planned = plan(chain(disks(2), "volume_group", "linear_lv"), [LOAD], rounds=3, measure=["linear-lv"])
    result = analysed(planned, made_up.trials_of(planned, lambda *_: made_up.report(1000, 16), seen))
    assert [finding.figures["trials"] for finding in made_up.coded(result, "idle-members")] == trials


def test_pooled_percentiles_come_from_merged_histograms():
    histograms = iter([{100_000: 10_000}, {100_000: 9500, 9_000_000: 500}, {100_000: 10_000}])
    trials = [evidence(index, read={"histogram": next(histograms)}) for index in TRIALS[::3]]
    assert analysed(PLAN, trials).rows[0].figures["clat_p99_us"] == 9000


def test_the_disks_of_one_filesystem_are_counted_together():
    """Btrfs moves from member to member, which is neither missing I/O nor a cliff."""
    planned = plan([layer("directory")], [LOAD])
    rates = {"directory/host disk sda": [1000] * 5 + [0] * 5, "directory/host disk sdb": [0] * 5 + [1000] * 5}
    samples = {
        key: np.array([[1000 * second, 10**6, *counters(rate)] for second, rate in enumerate(own, 1)])
        for key, own in rates.items()
    }
    seen = {key: counters(sum(own)) for key, own in rates.items()}
    assert (
        failed_checks(
            Evidence(
                planned.variant,
                2,
                planned.steps[2],
                0,
                10_000,
                made_up.report(1000, 16),
                counters=seen,
                samples=samples,
            )
        )
        == []
    )


def test_requests_in_flight_as_the_ramp_ends_count_towards_iops():
    """fio's own figure was 126 IOPS, beside 548 KiB/s of 4 KiB reads."""
    figures = evidence(iops=137, read={"ios": 1260, "iops": 126}).figures
    assert (figures["iops"], figures["bw_bytes_per_s"]) == (pytest.approx(137), 548 * 1024)


def test_a_trial_in_which_nothing_completes_had_no_errors():
    nothing = {"ios": 0, "bytes": 0, "iops": 0, "bw_bytes_per_s": 0, "histogram": {}}
    assert [(check.code, check.invalidates) for check in failed_checks(evidence(read=nothing))] == [("no-io", True)]


def test_a_change_is_the_ratio_of_its_two_rows_when_some_trials_are_invalid():
    iops = iter([30_000, 25_000, 30_000, 45_000, 35_000, 45_000, 28_000, 36_000, 28_000])
    trials = [evidence(index, next(iops), arriving=0.5 if index == TRIALS[6] else 1) for index in TRIALS]
    result = analysed(PLAN, trials)
    base, layer = (row.figures["iops"] for row in result.rows)
    assert [row.valid_trials for row in result.rows] == [2, 3]
    assert result.changes[0].change_percent == pytest.approx(100 * (layer / base - 1))
