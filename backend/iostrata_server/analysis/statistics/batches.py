"""Turns are seconds apart on one build, so they share whatever the storage was doing then.

A layer's difference from its reference is free of that. Its own figure is not, and so gets its interval from batches
of consecutive turns.
"""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Protocol

import numpy as np

from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS
from iostrata_spec.workloads.metrics import Metric

_MOST_BATCHES = 4


class Timed(Protocol):
    @property
    def figures(self) -> dict[Metric, float]: ...

    @property
    def turn(self) -> bool: ...


def in_batches(values: Iterable[tuple[float, bool]]) -> list[list[float]]:
    """Each value comes with whether it is a turn's. One of a trial with a build of its own is a batch by itself."""
    each = list(values)
    alone, turns = [[value] for value, turn in each if not turn], [value for value, turn in each if turn]
    if not turns:
        return alone
    count = min(len(turns), max(1, FEWEST_TRIALS - len(alone), min(_MOST_BATCHES, len(turns) // 2)))
    return [*alone, *(batch.tolist() for batch in np.array_split(np.array(turns), count))]


def independent_values(trials: Sequence[Timed], metric: Metric) -> list[float]:
    batches = in_batches((trial.figures[metric], trial.turn) for trial in trials if metric in trial.figures)
    return [geometric_mean(batch) if batch[1:] else batch[0] for batch in batches]
