"""Warnings that need no trial: what will make a run's figures misleading."""

from collections.abc import Iterator, Sequence

from iostrata_spec.planning.allowances import DEVICE_BINDS
from iostrata_spec.planning.plan import Plan, PlannedVariant, Step
from iostrata_spec.units import GIB, format_size
from iostrata_spec.wording import number
from iostrata_spec.workloads.fio_job import is_divided_mix
from iostrata_spec.workloads.rates import set_rates
from iostrata_spec.workloads.workload import WAITING_ENGINES, Workload

_DEVICE_CACHE_BYTES = GIB
_MOST_WARNINGS = 20
_OWN_PACE = "It sets its own pace, so layers that keep up show the same IOPS. Compare their latency."


def workload_warnings(workload: Workload) -> Iterator[str]:
    if workload.depth > 1 and workload.engine in WAITING_ENGINES:
        yield f"{workload.engine} keeps one request in flight, so depth {workload.depth} will not be reached."
    elif workload.depth > 1 and workload.engine == "libaio" and not workload.direct:
        yield f"Without direct I/O, libaio waits for each request, so depth {workload.depth} will not be reached."
    if workload.calls_fsync and workload.engine == "libaio":
        yield (
            f"libaio waits for each {workload.sync} before fio 3.41, and writes on past it from then on. "
            "To measure a sync as a database feels it, use psync."
        )
    if workload.is_paced:
        yield _OWN_PACE
    if workload.is_mix_at_set_rates and not workload.read_percent_of_rates and (rates := set_rates(workload)):
        yield (
            f"Its rate limits reads and writes each. At {workload.read_percent}% reads, each job makes "
            f"{number(rates['read'].iops)} reads and {number(rates['write'].iops)} writes a second."
        )
    if workload.trim == "only" and (workload.stop == "time" or workload.repeat_blocks):
        yield "It will trim blocks a second time, which is often far quicker. To avoid that, stop on bytes."
    if workload.read_percent and not workload.direct:
        yield "Without direct I/O, the page cache will answer reads. Trials in which it does are not counted."


def plan_warnings(plan: Plan, steps: Sequence[Step], adds_rounds: bool) -> list[str]:
    fills = any(step.kind == "fill" and (step.point or plan.has_scenarios) for step in steps)
    if plan.searches_load:
        return [warning for warning in _warnings(plan.baseline, fills) if _OWN_PACE not in warning][:_MOST_WARNINGS]
    found = [*plan.baseline.build.untried]
    found += (warning for variant in plan.planned_variants for warning in _warnings(variant, fills))
    compares = plan.dimensions or any(point.against for point in plan.baseline.build.points)
    if compares and plan.baseline.own_workloads and plan.rounds < 3 and not (adds_rounds or plan.settles):
        found.append("With fewer than three rounds, changes are shown with no interval or verdict.")
    if plan.tail:
        found.append("Tracing takes CPU time for each request at each layer, so fast stacks will measure slower.")
    return list(dict.fromkeys(found))[:_MOST_WARNINGS]


def small_region_warning(variant: PlannedVariant) -> str | None:
    smallest = min((workload.region_bytes for workload in variant.own_workloads), default=_DEVICE_CACHE_BYTES)
    if smallest >= _DEVICE_CACHE_BYTES or not any(layer.binds in DEVICE_BINDS for layer in variant.build.layers):
        return None
    return f"A region of {format_size(smallest)} can fit in a drive's or controller's cache, which no check can see."


def _warnings(variant: PlannedVariant, fills: bool) -> Iterator[str]:
    if variant.plan.sync and variant.plan.sync.split:
        yield "LVM splits a mirror only once it is in sync, so the run waits for the whole sync."
    workloads = variant.own_workloads
    if not workloads:
        return
    for workload in workloads:
        yield from (f"{workload.name}: {warning}" for warning in workload_warnings(workload))
        if is_divided_mix(workload, variant.plan.drives_several_members) and workload.in_flight == workload.jobs:
            yield (
                f"{workload.name}: fio can abort on a mix at set rates over several devices or files, so each job "
                "runs as a reader and a writer. It can then have two requests in flight, and not only one."
            )
    for layer in variant.build.layers:
        yield from (
            f"{variant.layer_title(layer)}: {warning}"
            for warning in layer.warnings(variant.stack)
            if layer is not variant.synced_layer
        )
    smallest = min(workload.region_bytes for workload in workloads)
    for layer in variant.build.layers:
        if smallest <= layer.cached_bytes:
            yield f"{variant.layer_title(layer)} can hold the whole region, so warm trials measure only the cache."
    yield from filter(None, [small_region_warning(variant)])
    if not fills and not variant.build.layers[0].is_read_only:
        yield "Nothing is written first, so reads of new files and thin volumes will not reach a device."
