"""Warnings that need no trial: what will make a run's figures misleading."""

from collections.abc import Iterator

from iostrata_spec.binding import DEVICE_BINDS
from iostrata_spec.layers.lvm_derived import Cache
from iostrata_spec.plan import Plan
from iostrata_spec.sync_study import MEMBER_WORKLOAD_COUNT
from iostrata_spec.units import GIB, format_size
from iostrata_spec.workload import Workload

_DEVICE_CACHE_BYTES = GIB
_MOST_WARNINGS = 20


def workload_warnings(workload: Workload) -> Iterator[str]:
    if workload.depth > 1 and workload.engine in ("psync", "sync"):
        yield f"{workload.engine} keeps one request in flight, so depth {workload.depth} will not be reached."
    elif workload.depth > 1 and workload.engine == "libaio" and not workload.direct:
        yield f"Without direct I/O, libaio waits for each request, so depth {workload.depth} will not be reached."
    if workload.calls_fsync and workload.engine == "libaio":
        yield (
            f"libaio waits for each {workload.sync} before fio 3.41, and writes on past it from then on. "
            "To measure a sync as a database feels it, use psync."
        )
    if workload.read_percent and not workload.direct:
        yield "Without direct I/O, the page cache will answer reads. Trials in which it does are not counted."


def plan_warnings(plan: Plan) -> list[str]:
    each_variant = map(plan.of_variant, range(len(plan.variants)))
    return list(dict.fromkeys(warning for variant in each_variant for warning in _warnings(variant)))[:_MOST_WARNINGS]


def _warnings(plan: Plan) -> Iterator[str]:
    if plan.sync and plan.sync.split:
        yield "LVM splits a mirror only once it is in sync, so the run waits for the whole sync."
    workloads = plan.workloads[:-MEMBER_WORKLOAD_COUNT] if plan.sync else plan.workloads
    if not workloads:
        return
    for workload in workloads:
        yield from (f"{workload.name}: {warning}" for warning in workload_warnings(workload))
    for layer in plan.build.layers:
        yield from (
            f"{plan.layer_title(layer)}: {warning}"
            for warning in layer.warnings(plan.stack)
            if layer is not plan.synced_layer
        )
    smallest = min(workload.region_bytes for workload in workloads)
    for layer in plan.build.layers:
        if isinstance(layer, Cache) and smallest <= layer.cache_size_bytes:
            yield f"{plan.layer_title(layer)} can hold the whole region, so warm trials measure only the cache."
    if smallest < _DEVICE_CACHE_BYTES and any(layer.binds in DEVICE_BINDS for layer in plan.build.layers):
        yield f"A region of {format_size(smallest)} can fit in a drive's or controller's cache, which no check can see."
    if (
        not any(step.kind == "fill" and step.point for step in plan.steps)
        and not plan.build.layers[0].traits.measured_as_found
    ):
        yield "Nothing is written first, so reads of new files and thin volumes will not reach a device."
    if plan.steps[-1].round < 3 and (plan.dimensions or any(point.against for point in plan.build.points)):
        yield "With fewer than three rounds, changes are shown with no interval or verdict."
