"""Orders a run's steps. Writing to a layer destroys what sits on it, so each is measured before it is built on."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.lvm_derived import Cache, OnOrigin
from iostrata_spec.layers.lvm_mirror import Mirror
from iostrata_spec.plan import MOST_STEPS, Plan, Step, StepKind
from iostrata_spec.points import Point
from iostrata_spec.run_definition import MOST_ROUNDS, RunDefinition
from iostrata_spec.sync_study import MEMBER_WORKLOAD_COUNT
from iostrata_spec.workload import Workload

MOST_CONFIRMING_ROUNDS = 5

# A variant, and one of its workloads with its index.
_Load = tuple[int, int, Workload]


def confirming_rounds(definition: RunDefinition) -> int:
    wanted = definition.sweep and definition.sweep.confirm and not definition.sync and definition.rounds >= 3
    return min(definition.rounds, MOST_CONFIRMING_ROUNDS) if wanted else 0


def schedule(definition: RunDefinition, plan: Plan) -> list[Step]:
    """`plan` has all but its steps."""
    seeds = random.Random(plan.token)
    steps: list[Step] = []
    last = MOST_ROUNDS if definition.precision else definition.rounds + confirming_rounds(definition)
    for number in range(1, last + 1):
        more = list(_round(definition, plan, number, seeds))
        if definition.precision and number > definition.rounds and len(steps) + len(more) > MOST_STEPS:
            break
        steps += more
        if len(steps) > MOST_STEPS:
            break  # the planner refuses it
    return steps


def _round(definition: RunDefinition, plan: Plan, number: int, seeds: random.Random) -> Iterator[Step]:
    """Shuffled, so that a drift does not always favour the same variant."""
    by_build: dict[int, list[int]] = {}
    for index in seeds.sample(range(len(plan.variants)), len(plan.variants)):
        by_build.setdefault(plan.variants[index].build, []).append(index)
    # A shared bottom layer needs its control only once, at the end.
    last_on = {plan.builds[build].points[0].signature or build: build for build in by_build}
    shared: set[str] = set()
    for build, variants in by_build.items():
        one = _Pass(definition, plan.of_variant(variants[0]), variants, number, seeds, shared)
        yield from one.sync_steps() if plan.sync else one.steps(build in last_on.values())


@dataclass
class _Pass:
    """One build in one round: up, measured under each of its variants, and down."""

    definition: RunDefinition
    plan: Plan
    variants: list[int]
    number: int
    seeds: random.Random
    # The signatures of the points that this round has measured.
    shared: set[str]
    built: list[Layer] = field(default_factory=list)
    measured: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        build = self.plan.build
        self.stack = build.topology
        self.scratch = {filesystem.on[0]: filesystem for filesystem in build.scratch}
        self.confirming = self.definition.sweep is not None and self.number > self.definition.rounds
        self.points = [
            point
            for point in (build.points[-1:] if self.confirming else build.points)
            if point.signature not in self.shared
        ]
        self.shared.update(point.signature for point in self.points if point.signature)
        self.loads = [
            (variant, index, workload)
            for variant in self.variants
            for index, workload in enumerate(self.plan.of_variant(variant).workloads)
        ]

    def steps(self, with_control: bool) -> Iterator[Step]:
        for point in self.points:
            yield from self._measure_once(point)
        for layer in self.stack.bottom_up:
            yield from self._build(layer)
        if self.definition.keep_stack_up and self.number == self.definition.rounds:
            yield self._step("hold", [self.built[-1].id])

        bottom = self.plan.build.points[0]
        footing = self._with_all_beneath(bottom)
        upper = [layer for layer in self.built if layer not in footing]
        for layer in reversed(upper):
            yield self._step("remove", [layer.id])
        gone = any(layer.traits.takes_origin and self.stack[layer.on[0]] in footing for layer in upper)
        repeated = self.definition.rounds > 1 or self.definition.precision
        has_layers = len(self.plan.build.points) > 1
        if with_control and has_layers and repeated and not (gone or bottom.first_touch or self.confirming):
            yield from self._measure(bottom, control=True)
        for layer in reversed(self.built):
            if layer in footing:
                yield self._step("remove", [layer.id])

    def sync_steps(self) -> Iterator[Step]:
        """One member alone; then the workloads with the sync paused and running; then the sync alone."""
        member, *foreground = self.plan.build.points
        *lower, top = self.stack.bottom_up
        count = len(self.plan.workloads) - MEMBER_WORKLOAD_COUNT
        own, of_member = ([load for load in self.loads if (load[1] < count) == wanted] for wanted in (True, False))
        for layer in lower:
            yield from self._create(layer)
            if member.layers == [layer.id] and member in self.points:
                yield from self._measure(member, loads=of_member[:MEMBER_WORKLOAD_COUNT])
        yield from self._create(top)
        if foreground:
            paused, syncing = foreground
            yield self._step("pause", [top.id])
            yield from self._measure(paused, loads=own)
            yield self._step("resume", [top.id])
            yield from (self._trial("trial", syncing, [top.id], load) for load in own)
        yield self._step("sync", [top.id])
        if self.plan.sync and self.plan.sync.split:
            yield self._step("split", [top.id])
        if self.definition.keep_stack_up and self.number == self.definition.rounds:
            yield self._step("hold", [top.id])
        yield from (self._step("remove", [layer.id]) for layer in (top, *reversed(lower)))

    def _with_all_beneath(self, point: Point) -> list[Layer]:
        layers = [self.stack[layer_id] for layer_id in point.layers]
        return [*layers, *(lower for layer in layers for lower in self.stack.all_beneath(layer))]

    def _has_cache(self, point: Point) -> bool:
        return any(isinstance(layer, Cache) for layer in self._with_all_beneath(point))

    def _step(self, kind: StepKind, layers: Sequence[str], **details: Any) -> Step:
        details = {"variant": self.variants[0], "confirming": self.confirming} | details
        return Step(kind=kind, host=self.plan.build.hosts[layers[0]], round=self.number, layers=list(layers), **details)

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
        if isinstance(layer, OnOrigin) and not isinstance(layer, Mirror) and self.definition.fill:
            variant, index, _ = max(self.loads, key=lambda load: load[2].region_bytes)
            yield self._step("fill", layer.on, variant=variant, workload=index)

    def _measure_first_touch(self, point: Point, layer: Layer) -> Iterator[Step]:
        for load in self.loads:
            if load[2].writes or isinstance(layer, Cache):
                yield from self._create(layer)
                yield self._trial("trial", point, point.layers, load)
                yield self._step("remove", [layer.id])
                if isinstance(layer, Cache):  # the origin went with it
                    yield self._step("remove", layer.on)
                    yield from self._create(self.stack[layer.on[0]])
                    yield from self._prepare_origin(layer)

    def _trial(self, kind: StepKind, point: Point, driven: list[str], load: _Load, control: bool = False) -> Step:
        seed = self.seeds.randrange(1, 2**30)
        return self._step(kind, driven, point=point.key, variant=load[0], workload=load[1], seed=seed, control=control)

    def _measure_once(self, point: Point) -> Iterator[Step]:
        for layer_id in point.layers:
            yield from self._build(self.stack[layer_id])
        if point.key not in self.measured and not point.first_touch:
            self.measured.add(point.key)
            yield from self._measure(point)

    def _measure(self, point: Point, control: bool = False, loads: list[_Load] | None = None) -> Iterator[Step]:
        filesystems = [self.scratch[layer_id].id for layer_id in point.layers if point.through_scratch]
        driven = filesystems or point.layers
        traits = self.stack[point.layers[0]].traits
        has_files = point.through_scratch or traits.provides == "directory"
        first_time = self.number == 1 and not control and point.against is None and not self.plan.sync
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
        for load in loads or self.loads:
            variant, index, workload = load
            # Files must match the workload exactly; a raw device need only be written far enough.
            layout = (
                workload.region_bytes,
                workload.file_count,
                workload.block_size_bytes * (workload.file_count > 1),
            )
            stale = layout != filled if has_files else filled is None or workload.region_bytes > filled[0]
            if stale and (self.definition.fill or has_files) and not traits.measured_as_found:
                filled = layout
                yield self._step("fill", driven, point=point.key, variant=variant, workload=index)
            if first_time and self.definition.steady_state:
                yield self._trial("steady", point, driven, load)
            if self._has_cache(point):
                yield self._trial("warm", point, driven, load)
            yield self._trial("trial", point, driven, load, control)

        for filesystem in reversed(filesystems):
            yield self._step("remove", [filesystem])
