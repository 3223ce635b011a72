"""How a layer kind says which of its settings are worth tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from iostrata_spec.units import KIB
from iostrata_spec.workloads.groups import JobGroup

# What a trial's counters can show of a layer.
Signal = Literal["full-queue", "busy-core", "adds-time", "splits", "reads-to-write"]

SIGNALS: dict[Signal, str] = {
    "full-queue": "more requests are offered than its queue takes",
    "busy-core": "one core is saturated",
    "adds-time": "requests take longer here than beneath",
    "splits": "requests are larger than it takes in one piece",
    "reads-to-write": "its members read while it only writes",
}


def writes(load: JobGroup) -> bool:
    return load.writes


def reads(load: JobGroup) -> bool:
    return any(workload.reads for workload in load.workloads)


def reads_ahead(load: JobGroup) -> bool:
    return any(own.reads and not own.direct and own.pattern == "sequential" for own in load.workloads)


def writes_back(load: JobGroup) -> bool:
    return any(workload.writes and not workload.direct for workload in load.workloads)


def has_large_requests(load: JobGroup) -> bool:
    return any(workload.largest_block_bytes > 64 * KIB for workload in load.workloads) or not load.direct


def has_a_queue(load: JobGroup) -> bool:
    return sum(workload.in_flight for workload in load.workloads) > 1 or not load.direct


@dataclass(frozen=True)
class Tunable:
    field: str
    # For a limit, in rising order.
    values: tuple[bool | int | str, ...]
    signal: Signal | None = None
    # Whether it can matter to these workloads.
    matters: Callable[[JobGroup], bool] = lambda load: True
    # The durability or security that a change gives up, as a clause. It is tried only if the user opts in.
    gives_up: str | None = None
