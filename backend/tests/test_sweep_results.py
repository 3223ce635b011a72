"""Recommendations, knees and losses won back, on made-up trials."""

import math
import random

import pytest

from backend.tests.made_up import report
from e2e.definitions import READ, chain, disks, plan
from iostrata_server.analysis.analyse import Observations
from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.recommendation import recommend
from iostrata_server.analysis.sweep import analyse_sweep

LOAD = READ | {"runtime_s": 10}


def swept(planned, iops, finalists=(), until=None):
    noise = random.Random(1)
    trials = []
    for index, step in list(planned.performed(finalists))[:until]:
        if step.kind == "trial":
            own = planned.at(step)
            value = iops(own, step) * noise.uniform(0.99, 1.01)
            trials.append(Evidence(own, index, 0, 10_000, report(value, own.workload_of(step).in_flight)))
    return analyse_sweep(planned, Observations(trials))


def texts(result, code):
    return [finding.text for finding in result.findings if finding.code == code]


DEPTHS = plan(
    disks(1), [LOAD], rounds=5, sweep={"axes": [{"setting": "depth", "values": [1, 4, 16, 64]}], "p99_limit_us": "2 ms"}
)


def saturating(own, step):
    return min(1000 * own.workload_of(step).depth, 16_000)


def test_the_knee_and_the_best_under_a_latency_limit():
    result = swept(DEPTHS, saturating)
    assert [curve.knee for curve in result.sweep.curves] == [2]
    assert "The knee is at Depth 16" in texts(result, "knee")[0]
    assert "with Depth 16" in texts(result, "under-p99-limit")[0]
    assert all(row.intervals["iops"][0] < row.figures["iops"] < row.intervals["iops"][1] for row in result.rows)


def test_a_leader_is_recommended_only_once_fresh_trials_repeat_its_lead():
    (before,) = swept(DEPTHS, saturating).sweep.recommendations
    assert (before.status, sorted(before.variants), before.finalists[1]) == ("unconfirmed", [2, 3], 1)
    (after,) = swept(DEPTHS, saturating, before.finalists).sweep.recommendations
    assert (after.status, after.gain_percent) == ("tied", pytest.approx(300, abs=8))
    assert "are best for read, and too close to separate" in after.text

    (fluke,) = swept(
        DEPTHS, lambda *at: 5000 if at[1].confirming else saturating(*at), before.finalists
    ).sweep.recommendations
    assert (fluke.status, sorted(fluke.variants)) == ("tied", [1, 2, 3])
    assert "did not repeat" in fluke.text


def test_a_sweep_that_ends_early_keeps_its_finished_trials():
    result = swept(DEPTHS, saturating, until=5)
    assert [row.valid_trials for row in result.rows] == [1, 1, 1]
    assert result.sweep.recommendations[0].status == "too-few-trials"


def test_each_setting_is_told_with_the_share_of_the_loss_that_it_wins_back():
    axes = [{"layers": ["iscsi-initiator"], "setting": "queue_depth", "values": [32, 64]}]
    planned = plan(chain(disks(1), "iscsi_target", "iscsi_initiator"), [LOAD], rounds=5, sweep={"axes": axes})
    result = swept(
        planned, lambda own, step: 1280 if step.point == "d1" else 10 * own.stack["iscsi-initiator"].queue_depth
    )
    assert result.rows[1].won_back_percent == pytest.approx(100 / 3, abs=1)
    assert "Queue depth 64 wins back 34%" in texts(result, "won-back")[0]


@pytest.mark.parametrize(
    ("noise", "lead", "least", "most"), [(0.03, 1, 0, 0.01), (0.1, 1, 0, 0.01), (0.03, 1.15, 0.9, 1)]
)
def test_how_often_one_of_twelve_variants_is_called_best(noise, lead, least, most):
    generator, labels, called = random.Random(5), [str(variant) for variant in range(12)], 0

    def scores():
        return {
            v: {n: (lead if v == 7 else 1) * math.exp(generator.gauss(0, noise)) for n in range(5)} for v in range(12)
        }

    for _ in range(1000):
        answer = recommend("read", "IOPS", labels, scores(), scores(), 3)
        called += answer.status == "best" and (lead == 1 or answer.variants == [7])
    print(f"noise {noise}, lead {lead}: {called / 10}%")
    assert least <= called / 1000 <= most
