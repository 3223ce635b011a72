"""Gives a size to each region that was asked for as a share of all that fits."""

import math
from collections.abc import Callable

from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.units import LARGEST_SIZE, MIB, round_down, round_up
from iostrata_spec.workloads.workload import Workload

# The search stops within this share of the largest region, since each try plans the whole run.
_NEAR_ENOUGH = 0.002


def _least_bytes(workload: Workload) -> int:
    return round_up(workload.largest_block_bytes * workload.jobs * workload.files_each, MIB)


def _sized(definition: RunDefinition, size_of: Callable[[int], int]) -> RunDefinition:
    """`size_of` takes a workload's share."""
    workloads = [
        workload.model_copy(
            update={"region_bytes": max(size_of(share), _least_bytes(workload)), "region_percent": None}
        )
        if (share := workload.region_percent)
        else workload
        for workload in definition.workloads
    ]
    return definition.model_copy(update={"workloads": workloads})


def with_regions(definition: RunDefinition, fits: Callable[[RunDefinition], bool]) -> RunDefinition:
    """A run that cannot be planned at all gets the smallest regions, so that its own faults are reported."""
    if not any(workload.region_percent for workload in definition.workloads):
        return definition
    fitting, too_large = MIB, LARGEST_SIZE if fits(_sized(definition, lambda _: MIB)) else MIB
    while too_large - fitting > max(MIB, _NEAR_ENOUGH * fitting):
        middle = max(fitting + MIB, round_down(math.isqrt(fitting * too_large), MIB))
        if fits(_sized(definition, lambda _: middle)):  # noqa: B023
            fitting = middle
        else:
            too_large = middle
    return _sized(definition, lambda share: round_down(fitting * share // 100, MIB))
