"""What a run measures and works out for each layout of the same disks."""

from collections.abc import Iterator, Sequence
from typing import get_args

from iostrata_spec.layers import AnyLayer
from iostrata_spec.layers.base import Layer, data_start_bytes
from iostrata_spec.layers.block import Partition
from iostrata_spec.layers.raid import Raid
from iostrata_spec.model import Problem, Refusal
from iostrata_spec.planning.points import Damage, MeasuringPoint
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.sizing import Need, check_fit
from iostrata_spec.planning.topology import Topology
from iostrata_spec.stack.graph import Stack
from iostrata_spec.units import KIB, MIB, round_down
from iostrata_spec.workloads.workload import Workload

# md's speed_limit_max, unless the host has changed it.
_USUAL_CAP_BYTES_PER_S = 200_000 * KIB
# Between the start of a rebuild and that of its trial.
_SPARE_S = 5
_ARRAYS_END = "array-end"
_LONGEST_TRIAL_TO_OUTLAST_S = 120


def layout_problems(definition: RunDefinition, stack: Stack) -> Iterator[Problem]:
    if not definition.sweep or not (definition.sweep.alternatives or definition.sweep.axes):
        yield Problem(path=("layouts",), message="Choose at least two layouts.")
    elif any(not axis.layers for axis in definition.sweep.axes):
        message = "Layouts are ranked under the same workloads. Add a workload for each value instead."
        yield Problem(path=("sweep", "axes"), message=message)
    if any(layer.binds == "host" for layer in stack.layers) and array_in(stack):
        message = "A rebuild is followed on the host that is measured, so a layout cannot reach over a network."
        yield Problem(path=("layouts",), message=message)
    if sum(not stack.above(layer) for layer in stack.layers) > 1:
        yield Problem(path=("layouts",), message="A layout must end in one volume or filesystem.")


def array_in(stack: Stack) -> Layer | None:
    return next((layer for layer in stack.bottom_up if layer.can_rebuild and _is_whole_beneath(layer, stack)), None)


def _is_whole_beneath(array: Layer, stack: Stack) -> bool:
    """What stands on it stands on nothing else, as is not so in a stripe of arrays."""
    return all(upper.on == [array.id] for upper in stack.above(array))


def layout_points(stack: Stack, through_scratch: bool) -> list[MeasuringPoint]:
    """The healthy one is last, since that stands for the whole stack."""
    top = stack.bottom_up[-1]
    title, on_scratch = stack.title(top), through_scratch and top.traits.provides == "device"
    healthy = MeasuringPoint(key=top.id, title=title, layers=[top.id], through_scratch=on_scratch)
    if not (array := array_in(stack)):
        return [healthy]
    name = stack.title(array) if top.id in (array.id, _ARRAYS_END) else f"{title} on {stack.title(array)}"
    damaged = (
        {"key": f"{top.id}@{damage}", "title": f"{name}, {damage}", "against": top.id, "damage": damage}
        for damage in get_args(Damage)
    )
    return [healthy.model_copy(update=own) for own in (*damaged, {"title": f"{name}, healthy"})]


def room_to_rebuild(stack: Stack, workloads: Sequence[Workload], usable: int) -> int:
    """Of each member of the sized stack's array: as much as a rebuild can cover during one trial, if that is spare."""
    array = array_in(stack)
    assert isinstance(array, Raid)
    seconds = min(_LONGEST_TRIAL_TO_OUTLAST_S, max(own.longest_s for own in workloads)) + _SPARE_S
    spare = usable - (stack.sizes[stack.bottom_up[-1].id] or 0) - 4 * data_start_bytes(array, stack)
    wanted = seconds * (array.max_recovery_bytes_per_s or _USUAL_CAP_BYTES_PER_S)
    return max(0, round_down(min(wanted, spare // array.data_members(array.member_count(stack))), MIB))


def at_the_arrays_end(topology: Topology, member_bytes: int) -> Topology:
    """With all that is on the array moved to a partition, beyond that much of each member.

    What a rebuild has passed is healthy again. On whole disks that takes hours, but it would cross a region in seconds.
    """
    stack = Stack(topology.layers)
    array = array_in(stack)
    assert isinstance(array, Raid)
    skipped = member_bytes * array.data_members(array.member_count(stack))
    layers: list[AnyLayer] = []
    for layer in topology.layers:
        moved = layer.starting_after(skipped) or layer.model_copy(update={"on": [_ARRAYS_END]})
        layers.append(moved if layer.on == [array.id] else layer)
    if all(layer.on != [array.id] for layer in layers):
        partition = Partition(kind="partition", id=_ARRAYS_END, label="End of the array", on=[array.id])
        layers.append(partition.starting_after(skipped))
    return topology.model_copy(update={"layers": layers})


def usable_bytes(stack: Stack) -> int:
    """The most that its top can offer, to a MiB, on the whole of its bound devices."""
    sources = {layer.id: stack.sizes[layer.id] for layer in stack.layers if not layer.on}
    layers = [own.model_copy(update={"size_bytes": None}) if own.chosen_size else own for own in stack.layers]
    top = stack.bottom_up[-1].id
    fitting, too_large = 0, sum(size or 0 for size in sources.values()) // MIB + 1
    while too_large - fitting > 1:
        middle = (fitting + too_large) // 2
        try:
            check_fit(Stack(layers, dict(sources), stack.bindings, stack.facts), {top: Need(middle * MIB, ())})
            fitting = middle
        except Refusal:
            too_large = middle
    return fitting * MIB
