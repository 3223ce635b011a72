"""Orders a run's steps. Writing to a layer destroys what sits on it, so each is measured before it is built on."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.lvm_derived import Cache, OnOrigin
from iostrata_spec.plan import MOST_STEPS, Step, StepKind
from iostrata_spec.points import Point
from iostrata_spec.run_definition import MOST_ROUNDS, RunDefinition
from iostrata_spec.stack import Stack


def schedule(
    definition: RunDefinition,
    stack: Stack,
    points: list[Point],
    scratch: Mapping[str, Layer],
    hosts: Mapping[str, str],
    token: str,
) -> list[Step]:
    seeds = random.Random(token)
    steps: list[Step] = []
    for number in range(1, (MOST_ROUNDS if definition.precision else definition.rounds) + 1):
        more = list(_Round(definition, stack, points, scratch, hosts, number, seeds).steps())
        if number > definition.rounds and len(steps) + len(more) > MOST_STEPS:
            break
        steps += more
        if len(steps) > MOST_STEPS:
            break  # the planner refuses it
    return steps


@dataclass
class _Round:
    definition: RunDefinition
    stack: Stack
    points: list[Point]
    scratch: Mapping[str, Layer]
    hosts: Mapping[str, str]
    number: int
    seeds: random.Random
    built: list[Layer] = field(default_factory=list)
    measured: set[str] = field(default_factory=set)

    def steps(self) -> Iterator[Step]:
        for point in self.points:
            yield from self._measure_once(point)
        for layer in self.stack.bottom_up:
            yield from self._build(layer)
        if self.definition.keep_stack_up and self.number == self.definition.rounds:
            yield self._step("hold", [self.built[-1].id])

        bottom = self.points[0]
        footing = self._with_all_beneath(bottom)
        upper = [layer for layer in self.built if layer not in footing]
        for layer in reversed(upper):
            yield self._step("remove", [layer.id])
        # Removing a cache takes its origin with it.
        gone = any(isinstance(layer, Cache) and self.stack[layer.on[0]] in footing for layer in upper)
        if (
            len(self.points) > 1
            and (self.definition.rounds > 1 or self.definition.precision)
            and not gone
            and not bottom.first_touch
        ):
            yield from self._measure(bottom, control=True)
        for layer in reversed(self.built):
            if layer in footing:
                yield self._step("remove", [layer.id])

    def _with_all_beneath(self, point: Point) -> list[Layer]:
        layers = [self.stack[layer_id] for layer_id in point.layers]
        return [*layers, *(lower for layer in layers for lower in self.stack.all_beneath(layer))]

    def _has_cache(self, point: Point) -> bool:
        return any(isinstance(layer, Cache) for layer in self._with_all_beneath(point))

    def _step(self, kind: StepKind, layers: Sequence[str], **details: Any) -> Step:
        return Step(kind=kind, host=self.hosts[layers[0]], round=self.number, layers=list(layers), **details)

    def _build(self, layer: Layer) -> Iterator[Step]:
        if layer in self.built:
            return
        for lower in self.stack.beneath(layer):
            yield from self._build(lower)
        for point in self.points:
            if set(point.layers) & set(layer.on):
                yield from self._measure_once(point)
        if layer in self.built:
            return
        self.built.append(layer)
        yield from self._prepare_origin(layer)
        for point in self.points:
            if point.first_touch and point.layers == [layer.id]:
                yield from self._measure_first_touch(point, layer)
        yield from self._create(layer)

    def _create(self, layer: Layer) -> Iterator[Step]:
        yield self._step("build", [layer.id])
        if layer.waits_for_sync:
            yield self._step("sync", [layer.id])

    def _prepare_origin(self, layer: Layer) -> Iterator[Step]:
        """A snapshot copies, and a cache fetches, data that was there before it."""
        if isinstance(layer, OnOrigin) and self.definition.fill:
            yield self._step("fill", layer.on, workload=max(range(len(self.definition.workloads)), key=self._region))

    def _measure_first_touch(self, point: Point, layer: Layer) -> Iterator[Step]:
        for index, workload in enumerate(self.definition.workloads):
            if workload.writes or isinstance(layer, Cache):
                yield from self._create(layer)
                yield self._trial("trial", point, point.layers, index)
                yield self._step("remove", [layer.id])
                if isinstance(layer, Cache):  # the origin went with it
                    yield self._step("remove", layer.on)
                    yield from self._create(self.stack[layer.on[0]])
                    yield from self._prepare_origin(layer)

    def _trial(self, kind: StepKind, point: Point, driven: list[str], workload: int, control: bool = False) -> Step:
        seed = self.seeds.randrange(1, 2**30)
        return self._step(kind, driven, point=point.key, workload=workload, seed=seed, control=control)

    def _region(self, workload: int) -> int:
        return self.definition.workloads[workload].region_bytes

    def _measure_once(self, point: Point) -> Iterator[Step]:
        for layer_id in point.layers:
            yield from self._build(self.stack[layer_id])
        if point.key not in self.measured and not point.first_touch:
            self.measured.add(point.key)
            yield from self._measure(point)

    def _measure(self, point: Point, control: bool = False) -> Iterator[Step]:
        filesystems = [self.scratch[layer_id].id for layer_id in point.layers if point.through_scratch]
        driven = filesystems or point.layers
        traits = self.stack[point.layers[0]].traits
        has_files = point.through_scratch or traits.provides == "directory"
        first_time = self.number == 1 and not control and point.against is None
        if (
            first_time
            and self.definition.precondition
            and traits.provides != "directory"
            and not traits.measured_as_found
        ):
            yield self._step("precondition", point.layers, point=point.key, workload=0)
        for filesystem in filesystems:
            yield self._step("build", [filesystem])

        filled: tuple[int, ...] | None = None
        for index, workload in enumerate(self.definition.workloads):
            # Files must match the workload exactly; a raw device need only be written far enough.
            layout = (
                workload.region_bytes,
                workload.file_count,
                workload.block_size_bytes * (workload.file_count > 1),
            )
            stale = layout != filled if has_files else filled is None or workload.region_bytes > filled[0]
            if stale and (self.definition.fill or has_files) and not traits.measured_as_found:
                filled = layout
                yield self._step("fill", driven, point=point.key, workload=index)
            if first_time and self.definition.steady_state:
                yield self._trial("steady", point, driven, index)
            if self._has_cache(point):
                yield self._trial("warm", point, driven, index)
            yield self._trial("trial", point, driven, index, control)

        for filesystem in reversed(filesystems):
            yield self._step("remove", [filesystem])
