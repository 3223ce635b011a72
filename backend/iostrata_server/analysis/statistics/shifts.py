"""Finds lasting shifts in a series of runs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import stdtr

# A level has lasted when it has held for this many runs.
FEWEST_RUNS = 3
_WINDOW = 2 * FEWEST_RUNS - 1
# Below 5%, since taming the outliers also narrows the spread.
_ALPHA = 0.02
_OUTLIER_DEVIATIONS = 3

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Shift:
    # Of the first run at the new level.
    index: int
    percent: float


def find_shifts(values: list[float], threshold_percent: float, series_count: int = 1) -> list[Shift]:
    """`values` are positive. The chance of any false shift is shared among `series_count` series."""
    if len(values) < 2 * FEWEST_RUNS:
        return []
    logs = _without_outliers(np.log(values))
    edges = [0, *_splits(logs, 0, len(logs), _ALPHA / series_count), len(logs)]
    shifts = (
        Shift(at, 100 * float(np.expm1(logs[at:end].mean() - logs[start:at].mean())))
        for start, at, end in zip(edges, edges[1:], edges[2:], strict=False)
    )
    return [shift for shift in shifts if abs(shift.percent) > threshold_percent]


def _without_outliers(logs: Values) -> Values:
    """A running median keeps steps and drops one or two odd runs. It replaces only values that are far from it."""
    medians = np.pad(np.median(sliding_window_view(logs, _WINDOW), axis=1), _WINDOW // 2, mode="edge")
    # For normal noise, the median distance between neighbours is 0.954 deviations.
    deviation = np.median(np.abs(np.diff(logs))) / 0.954
    return np.where(np.abs(logs - medians) > _OUTLIER_DEVIATIONS * deviation, medians, logs)


def _splits(logs: Values, start: int, end: int, alpha: float) -> list[int]:
    """The stretch that differs most from the rest, if a t-test over all stretches believes it; then within each part.

    A stretch, and not one cut, since a level that comes and goes leaves the two halves alike.
    """
    count = end - start
    if count < 2 * FEWEST_RUNS:
        return []
    centred = logs[start:end] - logs[start:end].mean()
    sums = np.concatenate([[0], np.cumsum(centred)])
    cuts = np.arange(FEWEST_RUNS, count - FEWEST_RUNS + 1)
    first, last = (grid.ravel() for grid in np.meshgrid(cuts, np.append(cuts, count)))
    first, last = first[last - first >= FEWEST_RUNS], last[last - first >= FEWEST_RUNS]
    lengths = last - first
    explained = (sums[last] - sums[first]) ** 2 * count / (lengths * (count - lengths))
    t = np.sqrt(explained * (count - 2) / np.maximum((centred**2).sum() - explained, 1e-12))
    # Half of the chance goes to single cuts, and half to the many more stretches.
    is_cut = last == count
    tried = 2 * np.where(is_cut, is_cut.sum(), (~is_cut).sum())
    believed = 2 * stdtr(count - 2, -t) * tried < alpha
    if not believed.any():
        return []
    # A second edge must explain more than noise would.
    variance = ((centred**2).sum() - explained.max()) / (count - 2)
    best = np.argmax(np.where(believed, explained - ~is_cut * 3 * np.log(count) * variance, -np.inf))
    edges = sorted({start, start + int(first[best]), start + int(last[best]), end})
    inner = [at for low, high in pairwise(edges) for at in _splits(logs, low, high, alpha)]
    return sorted([*edges[1:-1], *inner])
