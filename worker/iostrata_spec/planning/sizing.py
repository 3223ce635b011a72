"""Sizes every layer: from the top, what each must hold; from the bottom, what each then offers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from iostrata_spec.layers.base import Layer
from iostrata_spec.model import FieldPath, Problem, refuse_any
from iostrata_spec.stack.graph import Stack
from iostrata_spec.units import format_size


@dataclass(frozen=True)
class Need:
    size_bytes: int
    # The field to blame when it does not fit.
    cause: FieldPath


def size_layers(stack: Stack, to_measure: Mapping[str, Need], path: FieldPath = ()) -> None:
    """Fills in `stack.sizes`, which on entry holds those of the bound sources. `path` leads to the topology."""
    wanted = check_fit(stack, to_measure, path)
    for layer in stack.bottom_up:
        stack.sizes[layer.id] = layer.size(stack, wanted.get(layer.id))


def check_fit(stack: Stack, to_measure: Mapping[str, Need], path: FieldPath = ()) -> dict[str, int]:
    """Fills in only the sizes that are already fixed, and returns what each layer must hold."""
    for layer in stack.bottom_up:
        stack.sizes[layer.id] = layer.size(stack, None)

    asked: dict[str, list[Need]] = defaultdict(list)
    wanted: dict[str, int] = {}
    problems = []
    for layer in reversed(stack.bottom_up):
        need = _combined(asked[layer.id], to_measure.get(layer.id))
        limit = stack.sizes[layer.id]
        own_field = (*path, "layers", stack.index(layer), "size_bytes")
        if need and limit is not None and need.size_bytes > limit:
            problems.append(Problem(path=need.cause, message=_too_large(need, limit, layer, stack)))
            continue
        if layer.chosen_size and limit:
            need = Need(limit, own_field)
        if not need and layer.on and layer.traits.provides == "group":
            need = Need(0, (*path, "layers", stack.index(layer), "on"))  # for its metadata
        if need:
            wanted[layer.id] = need.size_bytes
            for lower, size in layer.needs(need.size_bytes, stack).items():
                asked[lower].append(Need(size, need.cause))
    refuse_any({problem.path: problem for problem in reversed(problems)}.values())
    return wanted


def _combined(from_above: list[Need], to_measure: Need | None) -> Need | None:
    """Layers above share the space; a trial has it to itself."""
    needs = [to_measure] if to_measure else []
    if from_above:
        largest = max(from_above, key=lambda need: need.size_bytes)
        needs.append(Need(sum(need.size_bytes for need in from_above), largest.cause))
    return max(needs, key=lambda need: need.size_bytes, default=None)


def _too_large(need: Need, limit: int, layer: Layer, stack: Stack) -> str:
    remedy = " Give the workload a smaller region." if need.cause[-1:] == ("region_bytes",) else ""
    return (
        f"This does not fit: with metadata it takes {format_size(need.size_bytes)} of {stack.title(layer)}, "
        f"which has {format_size(limit)}.{remedy}"
    )
