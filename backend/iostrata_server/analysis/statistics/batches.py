"""Turns are seconds apart on one build, so they share whatever the storage was doing then.

A layer's difference from its reference is free of that. Its own figure is not, and so gets its interval from batches
of consecutive turns.
"""

from collections.abc import Sequence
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


def independent_values(trials: Sequence[Timed], metric: Metric) -> list[float]:
    """One for each trial with a build of its own, and one for each batch of turns."""
    alone, turns = (
        [trial.figures[metric] for trial in trials if trial.turn == turn and metric in trial.figures]
        for turn in (False, True)
    )
    if not turns:
        return alone
    count = min(len(turns), max(1, FEWEST_TRIALS - len(alone), min(_MOST_BATCHES, len(turns) // 2)))
    return [*alone, *(geometric_mean(batch.tolist()) for batch in np.array_split(np.array(turns), count))]
