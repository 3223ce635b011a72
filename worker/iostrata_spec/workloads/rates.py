"""The rates that a workload sets."""

from dataclasses import dataclass

from iostrata_spec.workloads.workload import Workload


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
