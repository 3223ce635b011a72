"""Whether trials kept the rates that their workload sets."""

import math
from collections.abc import Iterator, Mapping

from iostrata_server.analysis.checks.catalogue import Checks, failed_check
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.figures import Metric, of_direction
from iostrata_server.formats.fio_json import FioReport
from iostrata_spec.wording import number, rate
from iostrata_spec.workloads.rates import Rate, set_rates
from iostrata_spec.workloads.workload import Workload

_MOST_SHORTFALL = 0.05
_STANDARD_ERRORS = 3


def shortfalls(workload: Workload, figures: Mapping[Metric, float], seconds: float, trials: int = 1) -> Iterator[str]:
    """`seconds` are those of all the trials that the figures are of."""
    by_chance = workload.arrivals == "poisson" or not workload.fixed_block_bytes
    for direction, wanted in set_rates(workload).items():
        own = of_direction(figures, direction, workload)
        requests = max(1, own.get("iops", 0) * seconds)
        # The last request of each job may just miss the end.
        noise = trials * workload.jobs / requests + by_chance * _STANDARD_ERRORS / math.sqrt(requests)
        yield from _short_of(wanted, own, max(0.5, 1 - _MOST_SHORTFALL - noise), direction, workload)


def _short_of(
    wanted: Rate, reached: Mapping[Metric, float], share: float, direction: str, workload: Workload
) -> Iterator[str]:
    noun = "trims" if workload.trim == "only" else f"{direction}s"
    iops, bytes_per_s = reached.get("iops", 0), reached.get("bw_bytes_per_s", 0)
    if wanted.iops and iops < share * wanted.iops * workload.jobs:
        yield f"{noun} reached {number(iops)} of {number(wanted.iops * workload.jobs)} IOPS"
    elif wanted.bytes_per_s and bytes_per_s < share * wanted.bytes_per_s * workload.jobs:
        yield f"{noun} reached {rate(bytes_per_s)} of {rate(wanted.bytes_per_s * workload.jobs)}"


def rate_checks(trial: Evidence, report: FioReport) -> Checks:
    workload, figures = trial.workload, trial.figures
    lowest = Rate(workload.least_iops, workload.least_bytes_per_s)
    directions = ["read"] * workload.reads + ["write"] * (workload.read_percent < 100)
    found = {
        "rate-not-reached": list(shortfalls(workload, figures, trial.runtime_ms / 1000)),
        "under-lowest-rate": [
            text
            for direction in directions
            for text in _short_of(lowest, of_direction(figures, direction, workload), 1, direction, workload)
        ],
    }
    for code, texts in found.items():
        if texts:
            sentence = ", and ".join(texts)
            yield failed_check(code, f"{sentence[0].upper()}{sentence[1:]}.")
