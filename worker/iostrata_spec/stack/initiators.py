"""Where a stack's I/O leaves for a target."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from iostrata_spec.stack.graph import Stack

if TYPE_CHECKING:
    from iostrata_spec.layers.base import Layer


def initiators_under(layer_ids: Iterable[str], stack: Stack) -> list["Layer"]:
    """At or beneath these layers, from the top down: the initiators and NFS mounts whose targets the run builds."""
    reached = {own.id: own for top in layer_ids for own in (stack[top], *stack.all_beneath(stack[top]))}
    return [layer for layer in reached.values() if layer.binds == "host" and layer.on]
