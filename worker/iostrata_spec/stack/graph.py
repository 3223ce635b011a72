"""A topology as a graph, with the sizes and bindings that one run gives it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

from iostrata_spec.stack.host_facts import HostFacts

if TYPE_CHECKING:
    from iostrata_spec.layers.base import Layer


@dataclass
class Stack:
    layers: Sequence["Layer"]
    sizes: dict[str, int | None] = field(default_factory=dict)
    bindings: Mapping[str, str] = field(default_factory=dict)
    facts: HostFacts = field(default_factory=HostFacts)

    @cached_property
    def by_id(self) -> dict[str, "Layer"]:
        return {layer.id: layer for layer in self.layers}

    def __getitem__(self, layer_id: str) -> "Layer":
        return self.by_id[layer_id]

    @cached_property
    def bottom_up(self) -> list["Layer"]:
        order = TopologicalSorter({layer.id: layer.on for layer in self.layers}).static_order()
        return [self[layer_id] for layer_id in order]

    def index(self, layer: "Layer") -> int:
        return list(self.by_id).index(layer.id)

    def beneath(self, layer: "Layer") -> list["Layer"]:
        return [self[layer_id] for layer_id in layer.on]

    def above(self, layer: "Layer") -> list["Layer"]:
        return [other for other in self.layers if layer.id in other.on]

    def all_beneath(self, layer: "Layer") -> list["Layer"]:
        wanted = set(layer.on)
        found = []
        for other in reversed(self.bottom_up):
            if other.id in wanted:
                found.append(other)
                wanted.update(other.on)
        return found

    def devices_beneath(self, layer: "Layer") -> list["Layer"]:
        """The nearest measurable layers that hold this layer's data."""

        def nearest(upper: "Layer") -> Iterator["Layer"]:
            for lower in upper.members(self):
                yield from [lower] if lower.traits.measurable else nearest(lower)

        return list({lower.id: lower for lower in nearest(layer)}.values())

    def title(self, layer: "Layer") -> str:
        """The layer's label, or its kind, with a number or its id added where that alone is ambiguous."""
        twins = [other for other in self.layers if other.caption == layer.caption]
        if len(twins) == 1:
            return layer.caption
        # The editor's ids are disk, disk2 and so on.
        numbered = re.fullmatch(rf"{layer.traits.id_stem}([2-9]|[1-9]\d+|)", layer.id)
        return f"{layer.caption} {numbered[1] or 1}" if numbered else f"{layer.caption} ({layer.id})"
