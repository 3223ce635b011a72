"""Seeded simulations through the analysis that runs use."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from iostrata_server.analysis.comparison import compare_layers
from iostrata_spec.steady_state import is_steady

SIMULATIONS = 5000


def simulate(count, noise, upper=1.0, control=1.0, rounds=5, layers=1):
    """Yields each simulated page's changes. The bottom layer truly gives 1, and its control `control`."""
    names = [f"layer{number}" for number in range(layers)]
    truths = [("bottom", False, 1.0), *((name, False, upper) for name in names), ("bottom", True, control)]
    draws = np.exp(np.random.default_rng(2026).normal(0, noise, (count, rounds, len(truths))))
    for page in draws.tolist():
        trials = [
            SimpleNamespace(
                layer=name, workload="w", control=is_control, round=number, valid=True, figures={"iops": truth * factor}
            )
            for number, factors in enumerate(page)
            for (name, is_control, truth), factor in zip(truths, factors, strict=True)
        ]
        yield compare_layers(trials, dict.fromkeys(names, "bottom"), {"w": "iops"}, 3, metrics=["iops"])[0]


def shares(pages):
    counts = Counter(change.verdict for page in pages for change in page)
    return Counter({verdict: count / counts.total() for verdict, count in counts.items()})


@pytest.mark.parametrize("rounds", [3, 5])
@pytest.mark.parametrize("noise", [0.03, 0.10])
def test_no_true_difference_rarely_gets_a_verdict_and_intervals_cover_it(noise, rounds):
    pages = list(simulate(SIMULATIONS, noise, rounds=rounds))
    found = shares(pages)
    covered = np.mean([change.interval_percent[0] <= 0 <= change.interval_percent[1] for (change,) in pages])
    print(f"false verdicts {found['better'] + found['worse']:.2%}, coverage {covered:.2%}")
    assert found["better"] + found["worse"] <= 0.05
    assert 0.93 <= covered <= 0.97


@pytest.mark.parametrize(("rounds", "least"), [(3, 0.5), (5, 0.94)])
def test_a_ten_percent_loss_is_found_and_covered(rounds, least):
    pages = list(simulate(SIMULATIONS, 0.03, upper=0.9, rounds=rounds))
    covered = np.mean([change.interval_percent[0] <= -10 <= change.interval_percent[1] for (change,) in pages])
    print(f"found {shares(pages)['worse']:.2%}, coverage {covered:.2%}")
    assert shares(pages)["worse"] >= least
    assert 0.93 <= covered <= 0.97


@pytest.mark.parametrize("rounds", [3, 5])
@pytest.mark.parametrize("noise", [0.03, 0.10])
def test_a_true_loss_is_seldom_called_no_difference(noise, rounds):
    found = shares(simulate(2000, noise, upper=0.85, rounds=rounds))
    print(dict(found))
    assert found["no-difference"] <= 0.005


@pytest.mark.parametrize("rounds", [3, 5])
def test_a_page_of_32_unchanged_comparisons_rarely_has_a_finding(rounds):
    pages = simulate(1000, 0.10, rounds=rounds, layers=32)
    false = np.mean([any(change.confirmed for change in page) for page in pages])
    print(f"pages with a false finding {false:.2%}")
    assert false <= 0.05


@pytest.mark.parametrize("drift", [0.04, 0.10, 0.30])
@pytest.mark.parametrize("reached", [0.5, 1])
def test_a_drifting_bottom_is_not_blamed_on_the_layer_above(drift, reached):
    """`reached` is how much of the drift had happened when the upper layer was measured."""
    blamed = shares(simulate(4000, 0.03, upper=1 - drift * reached, control=1 - drift))["worse"]
    print(f"blamed {blamed:.2%}")
    assert blamed <= 0.05


def test_a_loss_well_beyond_the_drift_is_still_found():
    assert shares(simulate(1000, 0.03, upper=0.5, control=0.9))["worse"] == 1


def test_two_rounds_show_the_change_with_no_interval():
    ((change,),) = simulate(1, 0, upper=0.4, rounds=2)
    assert (change.verdict, change.interval_percent) == ("too-few-trials", None)
    assert change.change_percent == pytest.approx(-60)


def test_a_wide_interval_is_too_little_evidence_with_the_rounds_that_would_settle_it():
    ((change,),) = simulate(1, 0.15, rounds=3)
    assert change.verdict == "too-little-evidence"
    assert 3 < change.trials_needed <= 100


def test_a_certain_but_tiny_change_is_no_difference():
    ((change,),) = simulate(1, 0.001, upper=0.98)
    assert change.interval_percent[1] < 0
    assert change.verdict == "no-difference"


@pytest.mark.parametrize(
    ("values", "steady"),
    [
        ([300, 200, 100, 104, 98, 102, 100], True),
        ([100, 100, 100, 100], False),
        ([100, 125, 100, 100, 110], False),
        ([108, 104, 100, 96, 92], False),
    ],
)
def test_steady_state_is_snias(values, steady):
    assert is_steady(values) == steady
