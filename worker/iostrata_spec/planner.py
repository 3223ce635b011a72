"""Compiles a run definition to a plan, or refuses it with a message on each field at fault."""

from collections import Counter
from collections.abc import Iterator, Mapping

from iostrata_spec.binding import Bound, bind, lacking
from iostrata_spec.fio_job import member_bytes
from iostrata_spec.inventory import Inventory
from iostrata_spec.layers import AnyLayer
from iostrata_spec.layers.filesystems import Btrfs, Ext4, Xfs
from iostrata_spec.model import FieldPath, Problem, Refusal, refuse_any
from iostrata_spec.plan import MOST_STEPS, Plan
from iostrata_spec.points import Point, default_measured, find_points
from iostrata_spec.run_definition import RunDefinition
from iostrata_spec.schedule import schedule
from iostrata_spec.sizing import Need, check_fit, size_layers
from iostrata_spec.stack import Stack
from iostrata_spec.topology import checked_stack, dead_ends
from iostrata_spec.units import KIB, format_size

_SCRATCH_MODELS: dict[str, type[Ext4 | Xfs | Btrfs]] = {"ext4": Ext4, "xfs": Xfs, "btrfs": Btrfs}


def plan_run(definition: RunDefinition, inventories: Mapping[str, Inventory], token: str) -> Plan:
    try:
        stack = checked_stack(definition.topology.layers)
    except Refusal as refusal:
        raise refusal.under("topology") from None
    choice_problems = list(_choice_problems(definition, stack))
    try:
        bound = bind(definition, stack, inventories)
    except Refusal as refusal:
        raise Refusal([*refusal.problems, *choice_problems]) from None
    refuse_any(choice_problems)

    stack.bindings = {layer_id: allowed.value for layer_id, allowed in bound.allowed.items()}
    stack.sizes = {layer_id: allowed.size_bytes for layer_id, allowed in bound.allowed.items()}
    check_fit(stack, {}, ("topology",))  # which devices a volume lies on follows from their sizes
    writes = any(workload.writes for workload in definition.workloads)
    points = find_points(stack, definition.measure or default_measured(stack), definition.through != "raw", writes)
    scratch = _scratch_filesystems(definition, stack, points)
    refuse_any(_scratch_problems(scratch, bound, inventories))
    regions = _regions(definition, stack, points, scratch)
    size_layers(stack, regions, ("topology",))
    refuse_any(_directory_problems(stack, bound, next(iter(regions.values())).cause))

    hosts = bound.hosts | {filesystem.id: bound.hosts[lower] for lower, filesystem in scratch.items()}
    steps = schedule(definition, stack, points, scratch, hosts, token)
    if len(steps) > MOST_STEPS:
        message = f"This run is over the limit of {MOST_STEPS:,} steps. Use fewer rounds or workloads."
        raise Refusal([Problem(path=("rounds",), message=message)])
    return Plan(
        token=token,
        layers=definition.topology.layers,
        scratch=list(scratch.values()),
        sizes=stack.sizes,
        bindings=dict(stack.bindings),
        identities={layer_id: each.identity for layer_id, each in bound.allowed.items() if each.identity},
        hosts=hosts,
        workloads=definition.workloads,
        points=points,
        rounds=definition.rounds,
        threshold_percent=definition.threshold_percent,
        steps=steps,
    )


def _choice_problems(definition: RunDefinition, stack: Stack) -> Iterator[Problem]:
    if not definition.workloads:
        yield Problem(path=("workloads",), message="Choose at least one workload.")
    names = [workload.name for workload in definition.workloads]
    read_only = any(layer.binds == "read_only_device" for layer in stack.layers)
    for index, workload in enumerate(definition.workloads):
        if workload.name in names[:index]:
            yield Problem(path=("workloads", index, "name"), message=f"Two workloads are called “{workload.name}”.")
        if read_only and workload.writes:
            message = f"“{workload.name}” writes, and this topology has a read-only device."
            yield Problem(path=("workloads", index, "read_percent"), message=message)
    measurable = default_measured(stack)
    for layer_id in definition.measure or []:
        if layer_id not in measurable:
            message = f"“{layer_id}” is not a layer that can be measured. Choose from: {', '.join(measurable)}."
            yield Problem(path=("measure",), message=message)
    if definition.precision and definition.keep_stack_up:
        message = "A stack cannot be kept up while rounds are added, since the last round is not known ahead."
        yield Problem(path=("keep_stack_up",), message=message)
    if definition.measure == []:
        yield Problem(path=("measure",), message="Choose at least one layer to measure.")
    yield from Refusal(dead_ends(stack)).under("topology").problems


def _scratch_filesystems(definition: RunDefinition, stack: Stack, points: list[Point]) -> dict[str, AnyLayer]:
    """By the id of the layer that each stands on."""
    wanted = dict.fromkeys(layer_id for point in points if point.through_scratch for layer_id in point.layers)
    ids = (name for number in range(1000) if (name := f"scratch{number}") not in stack.by_id)
    return {
        lower: _SCRATCH_MODELS[definition.through].model_validate(
            {"kind": definition.through, "id": next(ids), "on": [lower], "atime": "noatime"}
        )
        for lower in wanted
    }


def _scratch_problems(
    scratch: dict[str, AnyLayer], bound: Bound, inventories: Mapping[str, Inventory]
) -> Iterator[Problem]:
    for lower, filesystem in scratch.items():
        host = bound.hosts[lower]
        if reasons := lacking(filesystem.kind, inventories[host]):
            message = f"{host} cannot make {filesystem.traits.title}. {' '.join(reasons)}"
            yield Problem(path=("through",), message=message)


def _directory_problems(stack: Stack, bound: Bound, region_field: FieldPath) -> Iterator[Problem]:
    taken: Counter[tuple[str, str]] = Counter()
    for index, layer in enumerate(stack.layers):
        if layer.kind == "file" and (directory := bound.allowed.get(layer.id)):
            place = (bound.hosts[layer.id], directory.value)
            taken[place] += stack.sizes[layer.id] or 0
            if taken[place] > (room := directory.size_bytes or 0):
                yield Problem(
                    path=("topology", "layers", index, "size_bytes") if layer.chosen_size else region_field,
                    message=f"This does not fit: it takes {format_size(taken[place])} of {directory.value}, "
                    f"which can spare {format_size(room)}.",
                )


def _regions(
    definition: RunDefinition, stack: Stack, points: list[Point], scratch: dict[str, AnyLayer]
) -> dict[str, Need]:
    """The room that trials need on each layer."""
    index, workload = max(enumerate(definition.workloads), key=lambda each: member_bytes(each[1], 1))
    cause = ("workloads", index, "region_bytes")
    # An unmeasured top layer still needs a size.
    sizes = {layer.id: member_bytes(workload, 1) for layer in stack.layers if not stack.above(layer)}
    for point in points:
        layers = [stack[layer_id] for layer_id in point.layers]
        size = max(member_bytes(each, len(layers)) for each in definition.workloads)
        padding = 64 * KIB * max(each.file_count for each in definition.workloads)
        for layer in layers:
            if point.through_scratch:
                needed = scratch[layer.id].needs(size + padding, stack)[layer.id]
            elif layer.traits.provides == "directory":
                needed = size + padding
            else:
                needed = size + max(each.traits.region_offset_bytes for each in layers)
            sizes[layer.id] = max(sizes.get(layer.id, 0), needed)
    return {layer_id: Need(size, cause) for layer_id, size in sizes.items()}
