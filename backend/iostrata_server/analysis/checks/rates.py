"""Whether a trial kept the rates that its workload sets."""

import math

from iostrata_server.analysis.checks.catalogue import Checks, failed_check
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.formats.fio_json import Direction, FioReport
from iostrata_spec.wording import number, rate
from iostrata_spec.workloads.workload import Workload

_MOST_SHORTFALL = 0.05
_STANDARD_ERRORS = 3


def rate_checks(trial: Evidence, report: FioReport) -> Checks:
    workload = trial.workload
    own = {"reads": report.read} if workload.reads else {}
    own |= {"writes": report.write} if workload.writes else {"trims": report.trim} if report.trim else {}
    asked = {name: _set_rates(workload, name) for name in own}
    # In a mix, a direction with no rate leaves the other only its share of the requests.
    if all(any(rates) for rates in asked.values()) and not workload.think_us:
        short = [text for name in own if (text := _shortfall(workload, name, own[name], *asked[name], noisy=True))]
        yield from [failed_check("rate-not-reached", " ".join(short))] if short else []
    lowest = workload.least_iops, workload.least_bytes_per_s
    if short := [text for name in own if (text := _shortfall(workload, name, own[name], *lowest, noisy=False))]:
        yield failed_check("under-lowest-rate", " ".join(short))


def _set_rates(workload: Workload, direction: str) -> tuple[int | None, int | None]:
    """For each job, in IOPS and in bytes."""
    if direction == "writes":
        return (
            workload.write_rate_iops or workload.rate_iops,
            workload.write_rate_bytes_per_s or workload.rate_bytes_per_s,
        )
    return workload.rate_iops, workload.rate_bytes_per_s


def _shortfall(
    workload: Workload, name: str, served: Direction, iops: int | None, bytes_per_s: int | None, noisy: bool
) -> str | None:
    """`noisy` allows for what a set rate can fall short by with no fault of the stack's."""
    least_share = 1.0
    if noisy:
        requests = max(1, served.ios)
        by_chance = workload.arrivals == "poisson" or not workload.fixed_block_bytes
        least_share -= _MOST_SHORTFALL + workload.jobs / requests + by_chance * _STANDARD_ERRORS / math.sqrt(requests)
    for wanted, reached, shown in ((iops, served.iops, _iops), (bytes_per_s, served.bw_bytes_per_s, rate)):
        if wanted and (reached < least_share * wanted * workload.jobs or not served.ios):
            return f"{name.capitalize()} reached {shown(reached)} of {shown(wanted * workload.jobs)}."
    return None


def _iops(iops: float) -> str:
    return f"{number(iops)} IOPS"
