"""Whether trials kept the rates that their workload sets."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from iostrata_server.analysis.checks.catalogue import Checks, failed_check
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.figures import Metric, of_direction
from iostrata_server.formats.fio_json import FioReport
from iostrata_spec.wording import number, rate
from iostrata_spec.workloads.workload import Workload

_MOST_SHORTFALL = 0.05
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Rate:
    """Of one job in one direction. It is set in IOPS or in bytes."""

    iops: int | None
    bytes_per_s: int | None


def set_rates(workload: Workload) -> dict[str, Rate]:
    """By direction. Empty unless each has one: a direction with no rate leaves the other only its share."""
    reads = Rate(workload.rate_iops, workload.rate_bytes_per_s)
    writes = Rate(workload.write_rate_iops or reads.iops, workload.write_rate_bytes_per_s or reads.bytes_per_s)
    rates = {"read": reads} if workload.reads else {}
    rates |= {"write": writes} if workload.read_percent < 100 else {}
    is_set = all(own.iops or own.bytes_per_s for own in rates.values())
    return rates if is_set and not workload.think_us and workload.trim != "then_write" else {}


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
