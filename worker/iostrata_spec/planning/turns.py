"""Which trials can be made while the whole stack stands, so that its layers are measured seconds apart."""

from typing import NamedTuple

from iostrata_spec.layers.base import Layer
from iostrata_spec.planning.plan import Plan, PlannedVariant
from iostrata_spec.planning.points import MeasuringPoint
from iostrata_spec.stack.graph import Stack
from iostrata_spec.workloads.fio_job import fill_serves
from iostrata_spec.workloads.groups import JobGroup


class Cell(NamedTuple):
    """One group of workloads at one measuring point of one variant."""

    variant: int
    point: str
    workload: int


def turn_cells(plan: Plan, fills: bool) -> frozenset[Cell]:
    """Those that can take turns with a reference, or with a layer that they are the reference of."""
    variant = plan.baseline
    if not plan.settles or plan.dimensions or plan.has_scenarios or not fills or not _data_stays(variant):
        return frozenset()
    able = {
        Cell(0, point.key, index): point.against
        for point in variant.build.points
        for index, group in variant.groups.items()
        if _can_take_turns(point, group, variant)
    }
    pairs = [(cell, cell._replace(point=against)) for cell, against in able.items() if against]
    return frozenset(cell for pair in pairs if pair[1] in able for cell in pair)


def _data_stays(variant: PlannedVariant) -> bool:
    """What one fill wrote serves every workload, and nothing works on it in the background."""
    groups = list(variant.groups.values())
    largest = max(groups, key=lambda group: group.region_bytes)
    has_files = any(variant.stack[point.layers[0]].traits.provides == "directory" for point in variant.build.points)
    layers = variant.build.layers
    return all(fill_serves(largest, group, has_files) and not group.trims for group in groups) and not any(
        layer.memory_cache or layer.traits.takes_origin or layer.traits.needs_written_origin or layer.syncs_meanwhile
        for layer in layers
    )


def _can_take_turns(point: MeasuringPoint, group: JobGroup, variant: PlannedVariant) -> bool:
    if point.through_scratch or point.first_touch or not group.direct:
        return False
    stack = variant.build.topology
    layers = [stack[layer_id] for layer_id in point.layers]
    if not any(map(stack.above, layers)):
        return True
    if layers[0].traits.provides == "directory":  # its files are deleted to make room for the layer above
        return False
    if not group.destroys_data:
        return True
    uppers, hosts = mapped_onto(layers, stack), variant.build.hosts
    return bool(uppers) and all(hosts[own.id] == hosts[layers[0].id] or own.traits.mapped == "whole" for own in uppers)


def mapped_onto(layers: list[Layer], stack: Stack) -> list[Layer]:
    """All above one layer, from the bottom up, if the top is a raw device that lies on it in one piece. Else none.

    Those blocks are then the only ones that can be written there: they hold the top's data and no layer's metadata.
    """
    uppers: list[Layer] = []
    layer, *others = layers
    while above := stack.above(layer):
        layer = above[0]
        if others or above[1:] or layer.on[1:] or layer.traits.mapped == "unknown":
            return []
        if not layer.passes_io_unchanged(writes=True):
            return []
        uppers.append(layer)
    return uppers


def can_be_shortened(group: JobGroup) -> bool:
    """A short sequential trial would cover the same few blocks each time, which a drive's cache would then hold."""
    workload = group.workloads[0]
    is_even = workload.pattern == "random" and workload.verify == "none" and not workload.is_paced
    return not group.is_several and workload.stop == "time" and is_even
