"""Whether a workload's short turns can stand for trials of its full length."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import geometric_mean

from iostrata_server.analysis.checks.catalogue import FailedCheck, failed_check
from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.result import RowKey
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, paired, students_t
from iostrata_server.analysis.wording import amount

TURNS_DIFFER = "turns-differ"
_LEAST_THAT_MATTERS = math.log(1.05)
_LEVEL = 0.01


def differing_turns(measurements: Iterable[Measurement], titles: Mapping[RowKey, str]) -> dict[str, FailedCheck]:
    """By workload. A difference at one layer puts the short turns of all its layers in doubt."""
    rows: dict[RowKey, list[Measurement]] = defaultdict(list)
    for trial in measurements:
        if trial.valid and not trial.control:
            rows[trial.key].append(trial)
    return {key.workload: check for key, trials in rows.items() for check in _difference(trials, titles[key])}


def _difference(trials: Sequence[Measurement], title: str) -> Iterator[FailedCheck]:
    short, whole = ([own.figures["iops"] for own in trials if own.is_short == wanted] for wanted in (True, False))
    if len(short) < FEWEST_TRIALS or not whole:
        return
    # A whole trial was made at another time, so it is allowed to stray as far as one more turn might.
    ratio = paired([(geometric_mean(whole), value) for value in short])
    stray = students_t(ratio.degrees_of_freedom, _LEVEL) * ratio.standard_error * math.sqrt(1 + len(short) / len(whole))
    if abs(ratio.mean) > max(_LEAST_THAT_MATTERS, stray):
        turns, full = (amount("iops", geometric_mean(values)) for values in (short, whole))
        yield failed_check(TURNS_DIFFER, f"{title} gave {turns} in short turns, and {full} at full length.", True)
