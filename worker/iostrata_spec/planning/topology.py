"""A graph of layers, and the faults that show in it without a host."""

from collections.abc import Iterator
from graphlib import CycleError

from pydantic import Field

from iostrata_spec.layers import KINDS, AnyLayer
from iostrata_spec.layers.base import FieldProblems, Layer, Provides, Traits
from iostrata_spec.model import Name, Problem, Prose, Spec, refuse_any
from iostrata_spec.stack.graph import Stack

MOST_LAYERS = 200

_NOUNS: dict[Provides, str] = {
    "device": "a block device",
    "file": "a file",
    "directory": "a filesystem",
    "group": "a volume group",
    "thin_pool": "a thin pool",
    "zpool": "a ZFS pool",
    "nfs_export": "an NFS export",
    "iscsi_target": "an iSCSI target",
    "nvme_target": "an NVMe/TCP target",
    "control": "a cgroup or a scheduler",
}
_MISSING_ABOVE: dict[Provides, str] = {
    "iscsi_target": "an initiator",
    "nvme_target": "an initiator",
    "nfs_export": "an NFS mount",
    "zpool": "a ZFS volume or filesystem",
}


class Topology(Spec):
    name: Name = Field(title="Name")
    description: Prose = Field("", title="Description")
    layers: list[AnyLayer] = Field(max_length=MOST_LAYERS)


def can_sit_on(upper: Traits, lower_kind: str) -> bool:
    lower = KINDS[lower_kind].traits
    if upper.only_on_kinds and lower_kind not in upper.only_on_kinds:
        return False
    return lower.most_above > 0 and lower.provides in upper.sits_on


def layer_problem(stack: Stack, layer: Layer, field: str, message: str) -> Problem:
    return Problem(path=("layers", stack.index(layer), field), message=message)


def checked_stack(layers: list[AnyLayer]) -> Stack:
    """Refuses in stages, since each stage relies on the one before."""
    stack = Stack(layers)
    refuse_any(_reference_problems(stack))
    refuse_any(_cycle_problems(stack))
    refuse_any(layer_problem(stack, layer, *fault) for layer in layers for fault in _fit_problems(layer, stack))
    refuse_any(layer_problem(stack, layer, *fault) for layer in layers for fault in layer.problems(stack))
    return stack


def _reference_problems(stack: Stack) -> Iterator[Problem]:
    if not stack.layers:
        yield Problem(path=("layers",), message="Add at least one layer.")
    seen = set()
    for index, layer in enumerate(stack.layers):
        if layer.id in seen:
            yield Problem(path=("layers", index, "id"), message=f"Another layer is already called “{layer.id}”.")
        seen.add(layer.id)
        for lower in layer.on:
            if lower not in stack.by_id:
                yield Problem(path=("layers", index, "on"), message=f"There is no layer called “{lower}”.")
        if len(set(layer.on)) < len(layer.on):
            yield Problem(path=("layers", index, "on"), message="Name each layer beneath only once.")


def _cycle_problems(stack: Stack) -> Iterator[Problem]:
    try:
        _ = stack.bottom_up
    except CycleError as error:
        cycle: list[str] = error.args[1]
        message = f"These layers form a cycle: {' on '.join(reversed(cycle))}."
        for layer_id in cycle[1:]:
            yield layer_problem(stack, stack[layer_id], "on", message)


def _fit_problems(layer: Layer, stack: Stack) -> FieldProblems:
    traits, count = layer.traits, len(layer.on)
    wanted = " or ".join(
        [KINDS[kind].traits.title for kind in traits.only_on_kinds] or [_NOUNS[output] for output in traits.sits_on]
    )
    if count > traits.most_beneath:
        yield "on", f"{traits.title} sits on {'only one layer' if traits.most_beneath else 'nothing'}."
        return
    if count < traits.fewest_beneath:
        amount = "" if traits.fewest_beneath == 1 else f", {traits.fewest_beneath} or more"
        yield "on", f"Choose what it sits on: {wanted}{amount}."
    for lower in stack.beneath(layer):
        users = stack.above(lower)
        if not lower.traits.most_above:
            yield "on", f"Nothing can be built on {stack.title(lower)}."
        elif not can_sit_on(traits, lower.kind):
            yield "on", f"{traits.title} cannot sit on {stack.title(lower)}. It needs: {wanted}."
        elif users.index(layer) >= lower.traits.most_above:
            yield (
                "on",
                f"{stack.title(users[0])} already uses {stack.title(lower)}; the two would overwrite each other.",
            )


def dead_ends(stack: Stack) -> Iterator[Problem]:
    """Fine in a draft, but not in a stack that is to be built."""
    for layer in stack.layers:
        if not layer.traits.measurable and not stack.above(layer):
            upper = _MISSING_ABOVE.get(layer.traits.provides, "a volume")
            yield layer_problem(
                stack, layer, "on", f"{stack.title(layer)} cannot be measured by itself. Put {upper} on it."
            )


def failures_survived(layer: Layer, stack: Stack) -> int:
    """How many source devices may fail, whichever they are, before this layer loses data."""
    members = sorted(failures_survived(member, stack) + 1 for member in layer.members(stack))
    return max(0, sum(members[: layer.spare_members(stack) + 1]) - 1)
