"""Keeps ZFS's ARC and an NFS server's page cache from answering the trials that are meant for the disks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from iostrata_spec.layers.base import Layer
from iostrata_spec.stack.graph import Stack
from iostrata_spec.workloads.groups import JobGroup

CacheStep = tuple[Literal["cool", "cache"], str]


def caching_layers(layer_ids: Iterable[str], stack: Stack) -> list[Layer]:
    """At or beneath these layers, from the top down, those that keep data in memory whatever fio asks for."""
    driven = (stack[layer_id] for layer_id in layer_ids)
    reached = {own.id: own for layer in driven for own in (layer, *stack.all_beneath(layer))}
    return [layer for layer in reached.values() if layer.memory_cache]


@dataclass(frozen=True)
class Cooling:
    """The steps around one trial, each with its layer's id."""

    before: list[CacheStep]
    after: list[CacheStep]

    @property
    def leaves_data_cached(self) -> bool:
        """The ARC cannot be emptied for one pool. Only a new fill makes its copies stale."""
        return bool(self.after)


def cooling_for(layer_ids: Iterable[str], groups: Iterable[JobGroup], stack: Stack, warm: bool = False) -> Cooling:
    layers = caching_layers(layer_ids, stack)
    # ZFS reads ahead only into the ARC.
    reads_ahead = any(own.reads and own.pattern == "sequential" for group in groups for own in group.workloads)
    switched = [own.id for own in layers if own.memory_cache and own.memory_cache.has_switch and (warm or reads_ahead)]
    cool: list[CacheStep] = [("cool", layer.id) for layer in layers]
    cache: list[CacheStep] = [("cache", layer_id) for layer_id in switched]
    return Cooling([*cool, *cache], [("cool", layer_id) for layer_id in switched])
