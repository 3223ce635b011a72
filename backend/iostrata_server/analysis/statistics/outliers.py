"""Which of some like machines fall behind the rest."""

from collections.abc import Sequence

import numpy as np
import scipy

from iostrata_server.analysis.statistics.estimates import ALPHA

FEWEST_PEERS = 5
# As logarithms: no smaller gap is named, and no smaller spread is believed.
_LEAST_GAP, _LEAST_SPREAD = 0.1, 0.01
# The median absolute deviation is this share as sure as a standard deviation, and this many times smaller.
_EFFICIENCY, _TO_DEVIATION = 0.37, 1.4826


def falling_behind(scores: Sequence[float], comparisons: int) -> list[bool]:
    """`scores` are logarithms, and higher is better. Over that many such calls, a healthy fleet has one named in 5%."""
    count = len(scores)
    if count < FEWEST_PEERS:
        return [False] * count
    gaps = np.median(scores) - np.array(scores)
    spread = max(_LEAST_SPREAD, _TO_DEVIATION * float(np.median(np.abs(gaps))) * count / (count - 0.8))
    critical = float(scipy.special.stdtrit(_EFFICIENCY * count, 1 - ALPHA / (count * comparisons)))
    return [bool(gap > max(_LEAST_GAP, critical * spread)) for gap in gaps]
