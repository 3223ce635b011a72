"""SNIA's test of steady state, over the results of repeated passes."""

from collections.abc import Sequence
from statistics import fmean, linear_regression

WINDOW = 5
MOST_PASSES = 25
WIDEST_RANGE = 0.2
STEEPEST_DRIFT = 0.1


def is_steady(values: Sequence[float]) -> bool:
    window = values[-WINDOW:]
    if len(window) < WINDOW:
        return False
    drift = abs(linear_regression(range(WINDOW), window).slope) * (WINDOW - 1)
    return max(window) - min(window) <= WIDEST_RANGE * fmean(window) and drift <= STEEPEST_DRIFT * fmean(window)
