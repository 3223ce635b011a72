"""Orders a run's steps. Writing to a layer destroys what sits on it, so each is measured before it is built on."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from iostrata_spec.layers.base import Layer
from iostrata_spec.planning.cooling import cooling_for
from iostrata_spec.planning.loads import as_planned
from iostrata_spec.planning.plan import Pass, Plan, PlannedVariant, Step, StepKind
from iostrata_spec.planning.points import MeasuringPoint
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.scenario_schedule import ScenarioWriter
from iostrata_spec.planning.sync_study import MEMBER_WORKLOAD_COUNT
from iostrata_spec.planning.tuning_schedule import TuningWriter, preconditioning
from iostrata_spec.planning.turns import Cell, turn_cells
from iostrata_spec.workloads.fio_job import fill_serves
from iostrata_spec.workloads.groups import JobGroup

# A variant, and one of its groups of workloads with the index of the first.
_Load = tuple[int, int, JobGroup]


def holds_in_its_last_round(definition: RunDefinition) -> bool:
    """Otherwise which round is the last, or which stack is the best, is known only afterwards."""
    decides_later = definition.sweep or definition.precision or definition.search_load or definition.tuning
    return definition.keep_stack_up and not (decides_later or definition.settles)


def schedule(
    definition: RunDefinition, plan: Plan, rounds: Iterable[Round], after: Pass | None = None, has_ended: bool = False
) -> Iterator[Pass]:
    """The passes of these rounds, numbered on from the run's last. If it `has_ended`, nothing stands any more."""
    numbers = count(after.number + 1 if after else 0)
    indexes = count(max(after.steps) + 1 if after else 0)
    for one_round in rounds:
        for steps in _steps_by_build(definition, plan, one_round, None if has_ended else after):
            after, has_ended = Pass(number=next(numbers), steps={next(indexes): step for step in steps}), False
            yield after


def _steps_by_build(
    definition: RunDefinition, plan: Plan, one_round: Round, after: Pass | None
) -> Iterator[Iterator[Step]]:
    """Shuffled, so that a drift does not always favour the same variant."""
    seeds = random.Random(f"{plan.token}/{one_round.number}")
    if one_round.attempt:
        previous = [step for step in after.steps.values() if step.kind == "trial"][-1] if after else None
        yield TuningWriter(
            as_planned(definition, plan.loads[0]), plan, one_round.number, one_round.attempt, previous, seeds
        ).steps()
        return
    chosen = range(len(plan.variants)) if one_round.finalists is None else one_round.finalists
    if one_round.only_variant is not None:
        chosen = (one_round.only_variant,)
    elif one_round.cells:
        chosen = tuple(sorted({cell.variant for cell in one_round.cells}))
    by_build: dict[int, list[PlannedVariant]] = defaultdict(list)
    for index in seeds.sample(chosen, len(chosen)):
        by_build[plan.variants[index].build].append(plan.planned_variants[index])
    # A shared bottom layer needs its control only once, at the end.
    last_build_on = {plan.builds[build].points[0].signature or build: build for build in by_build}
    with_control = set(last_build_on.values())
    shared: set[str] = set()
    for build, variants in by_build.items():
        writer = _PassWriter(definition, variants, one_round, seeds, shared)
        if plan.sync and not one_round.is_closing:
            yield writer.sync_steps()
        else:
            yield writer.steps(build in with_control, stands=bool(after and after.leaves_standing))


@dataclass
class _PassWriter:
    """Writes the steps of one build in one round: up, measured under each of its variants, and down."""

    definition: RunDefinition
    variants: list[PlannedVariant]
    round: Round
    seeds: random.Random
    # The signatures of the points that this round has measured.
    shared: set[str]
    built: list[Layer] = field(default_factory=list)
    measured: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.build = self.variants[0].build
        self.stack = self.build.topology
        self.scratch = {filesystem.on[0]: filesystem for filesystem in self.build.scratch}
        self.confirming = self.round.finalists is not None
        is_last = self.round.number == self.definition.set_rounds and holds_in_its_last_round(self.definition)
        self.holds = is_last or (self.round.is_closing and self.definition.keep_stack_up)
        wanted = [] if self.round.is_closing else [self.build.top] if self.confirming else self.build.points
        self.scenarios = [point for point in wanted if point.loads]
        self.loads = [
            (variant.index, index, group) for variant in self.variants for index, group in variant.groups.items()
        ]
        takes_turns = turn_cells(self.variants[0].plan, self.definition.fill) if self.round.turns else ()
        # Any of them may be asked for while the stack stands, so they are all filled.
        self.for_turns = {cell.point for cell in takes_turns}
        wanted = [point for point in wanted if self._loads_at(point) or point.key in self.for_turns]
        self.damaged = [point for point in wanted if point.damage]
        self.points = [point for point in wanted if not (point.loads or point.damage or point.signature in self.shared)]
        self.shared.update(point.signature for point in self.points if point.signature)

    def _loads_at(self, point: MeasuringPoint) -> list[_Load]:
        cells = self.round.cells
        return [load for load in self.loads if cells is None or Cell(load[0], point.key, load[1]) in cells]

    def steps(self, with_control: bool, stands: bool) -> Iterator[Step]:
        """`stands` if the last pass has left the stack up."""
        if stands and (self.round.is_closing or self.round.cells == frozenset()):
            self.built = list(self.stack.bottom_up)
        else:
            yield from (self._step("remove", [layer.id]) for layer in reversed(self.stack.bottom_up) if stands)
            yield from self._way_up()
        yield from self._turns()
        if self.holds:
            yield self._step("hold", [self.built[-1].id])
        if not self.round.leaves_standing:
            yield from self._way_down(with_control)

    def _way_up(self) -> Iterator[Step]:
        for point in self.points:
            yield from self._measure_once(point)
        for layer in self.stack.bottom_up:
            yield from self._build(layer)
        filled: dict[str, JobGroup] = {}
        for variant in self.variants if self.scenarios else ():
            writer = ScenarioWriter(variant, self._step, self.seeds, self.definition.fill, filled)
            yield from writer.steps(self.scenarios, self.round.prepares and self.definition.steady_state)

    def _turns(self) -> Iterator[Step]:
        """Up or down the stack at random, so that a drift favours neither side of a comparison, however it goes."""
        for load in self.loads if self.round.turns else ():
            for point in self.build.points[:: self.seeds.choice((1, -1))]:
                if (cell := Cell(load[0], point.key, load[1])) in self.round.turns:
                    shape = {"turn": True, "runtime_s": self.round.turns[cell]}
                    yield self._trial("trial", point, point.layers, load).model_copy(update=shape)

    def _way_down(self, with_control: bool) -> Iterator[Step]:
        bottom = self.build.points[0]
        lower = self._with_all_beneath(bottom)
        upper = [layer for layer in self.built if layer not in lower]
        for layer in reversed(upper):
            yield self._step("remove", [layer.id])
        bottom_is_gone = any(layer.traits.takes_origin and self.stack[layer.on[0]] in lower for layer in upper)
        if with_control and self._needs_control() and not bottom_is_gone:
            yield from self._measure(bottom, control=True)
        for layer in reversed(self.built):
            if layer in lower:
                yield self._step("remove", [layer.id])

    def _needs_control(self) -> bool:
        repeated = self.definition.set_rounds > 1 or self.round.number > 1 or self.definition.precision is not None
        has_layers = sum(not (point.loads or point.damage) for point in self.build.points) > 1
        bottom = self.build.points[0]
        is_plain = not (bottom.first_touch or bottom.warm or self.confirming or self.round.is_closing)
        return repeated and has_layers and is_plain and bool(self._loads_at(bottom))

    def sync_steps(self) -> Iterator[Step]:
        """One member alone; then the workloads with the sync paused and running; then the sync alone."""
        member, *foreground = self.build.points
        *lower, top = self.stack.bottom_up
        own_count = len(self.variants[0].own_workloads)
        own = [load for load in self.loads if load[1] < own_count]
        of_member = [load for load in self.loads if load[1] >= own_count]
        for layer in lower:
            yield from self._create(layer)
            if member.layers == [layer.id] and member in self.points:
                yield from self._measure(member, loads=of_member[:MEMBER_WORKLOAD_COUNT])
        yield from self._create(top)
        if foreground:
            paused, syncing = foreground
            yield self._step("pause", [top.id])
            with_filesystem = [self.scratch[top.id].id] if paused.through_scratch else []
            yield from (self._step("build", [filesystem]) for filesystem in with_filesystem)
            yield from self._trials(paused, with_filesystem or [top.id], own)
            yield self._step("resume", [top.id])
            filled = own[-1][2]
            for variant, index, group in own:
                if with_filesystem and not fill_serves(filled, group, True):
                    filled = group
                    yield self._step("fill", with_filesystem, point=syncing.key, variant=variant, workload=index)
                yield self._trial("trial", syncing, with_filesystem or [top.id], (variant, index, group))
            yield from (self._step("remove", [filesystem]) for filesystem in with_filesystem)
        yield self._step("sync", [top.id])
        if self.definition.sync and self.definition.sync.split:
            yield self._step("split", [top.id])
        if self.holds:
            yield self._step("hold", [top.id])
        yield from (self._step("remove", [layer.id]) for layer in (top, *reversed(lower)))

    def _with_all_beneath(self, point: MeasuringPoint) -> list[Layer]:
        layers = [self.stack[layer_id] for layer_id in point.layers]
        return [*layers, *(lower for layer in layers for lower in self.stack.all_beneath(layer))]

    def _has_cache(self, point: MeasuringPoint) -> bool:
        return any(layer.traits.caches for layer in self._with_all_beneath(point))

    def _step(self, kind: StepKind, layers: Sequence[str], **details: Any) -> Step:
        details = {"variant": self.variants[0].index, "confirming": self.confirming} | details
        details |= {"purpose": "end"} if self.round.is_closing else {}
        return Step(
            kind=kind, host=self.build.hosts[layers[0]], round=self.round.number, layers=list(layers), **details
        )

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
        # Elsewhere the bottom is a measuring point, which does this before its first trial.
        if (self.scenarios or self.definition.sync) and self.round.prepares:
            yield from preconditioning(self.definition, layer, self._step)

    def _prepare_origin(self, layer: Layer) -> Iterator[Step]:
        if layer.traits.needs_written_origin and self.definition.fill:
            variant, index, _ = max(self.loads, key=lambda load: load[2].region_bytes)
            yield self._step("fill", layer.on, variant=variant, workload=index)

    def _measure_first_touch(self, point: MeasuringPoint, layer: Layer) -> Iterator[Step]:
        for load in self._loads_at(point):
            workload, *others = load[2].workloads
            # Other workloads cannot be kept from touching a chunk twice.
            if (workload.writes and workload.is_uniform and not others) or layer.traits.caches:
                yield from self._create(layer)
                yield self._trial("trial", point, point.layers, load)
                yield self._step("remove", [layer.id])
                if layer.traits.takes_origin:
                    yield self._step("remove", layer.on)
                    yield from self._create(self.stack[layer.on[0]])
                    yield from self._prepare_origin(layer)

    def _trial(
        self, kind: StepKind, point: MeasuringPoint, driven: list[str], load: _Load, control: bool = False
    ) -> Step:
        seed = self.seeds.randrange(1, 2**30)
        return self._step(kind, driven, point=point.key, variant=load[0], workload=load[1], seed=seed, control=control)

    def _measure_once(self, point: MeasuringPoint) -> Iterator[Step]:
        for layer_id in point.layers:
            yield from self._build(self.stack[layer_id])
        if point.key not in self.measured and not point.first_touch:
            self.measured.add(point.key)
            yield from self._measure(point)

    def _measure(
        self, point: MeasuringPoint, control: bool = False, loads: list[_Load] | None = None
    ) -> Iterator[Step]:
        filesystems = [self.scratch[layer_id].id for layer_id in point.layers if point.through_scratch]
        layer, is_the_bottom = (
            self.stack[point.layers[0]],
            not (point.against or self.scenarios or self.definition.sync),
        )
        is_raw = layer.traits.provides != "directory" and not layer.is_read_only
        if self.round.prepares and not control and is_the_bottom and self.definition.precondition and is_raw:
            yield self._step("precondition", point.layers, point=point.key, workload=0)
        yield from (self._step("build", [filesystem]) for filesystem in filesystems)
        driven = filesystems or point.layers
        if point.key in self.for_turns and not control:
            variant, index, largest = max(self.loads, key=lambda load: load[2].region_bytes)
            yield self._step("fill", driven, point=point.key, variant=variant, workload=index)
            yield from self._trials(point, driven, self._loads_at(point), filled=largest)
        else:
            yield from self._trials(point, driven, loads or self._loads_at(point), control)
        for damaged in self.damaged:
            yield from self._while_damaged(damaged, driven, self._loads_at(point)[-1][2])
        yield from (self._step("remove", [filesystem]) for filesystem in reversed(filesystems))

    def _while_damaged(self, point: MeasuringPoint, driven: list[str], last_run: JobGroup) -> Iterator[Step]:
        """Each rebuild begins just before its trial, and is broken off after it."""
        assert self.build.array
        if point is self.damaged[0]:
            yield self._step("fail", [self.build.array])
        has_files = point.through_scratch or self.stack[point.layers[0]].traits.provides == "directory"
        groups = [load[2] for load in self.loads]
        # Where the workloads have other data or files, each is filled again.
        shares_a_fill = all(fill_serves(one, other, has_files) and not one.trims for one in groups for other in groups)
        for step in self._trials(point, driven, self._loads_at(point), filled=last_run if shares_a_fill else None):
            if step.kind == "trial" and point.damage == "rebuilding":
                yield from (self._step("rebuild", [self.build.array]), step, self._step("fail", [self.build.array]))
            else:
                yield step

    def _trials(
        self,
        point: MeasuringPoint,
        driven: list[str],
        loads: list[_Load],
        control: bool = False,
        filled: JobGroup | None = None,
    ) -> Iterator[Step]:
        traits, is_read_only = self.stack[point.layers[0]].traits, self.stack[point.layers[0]].is_read_only
        has_files = point.through_scratch or traits.provides == "directory"
        first_time = self.round.prepares and not control and point.against is None
        for load in loads:
            variant, index, group = load
            if point.warm and not any(workload.reads for workload in group.workloads):
                continue
            stale = filled is None or not fill_serves(filled, group, has_files)
            if stale and (self.definition.fill or has_files) and not is_read_only:
                filled = group
                yield self._step("fill", driven, point=point.key, variant=variant, workload=index)
            if first_time and self.definition.steady_state:
                yield self._trial("steady", point, driven, load)
            cooling = cooling_for(point.layers, [group], self.stack, point.warm)
            if self._has_cache(point):
                yield self._trial("warm", point, driven, load)
            yield from (self._step(kind, [layer_id]) for kind, layer_id in cooling.before)
            if point.warm:
                yield self._trial("warm", point, driven, load)
            yield self._trial("trial", point, driven, load, control)
            yield from (self._step(kind, [layer_id]) for kind, layer_id in cooling.after)
            if group.trims or (cooling.leaves_data_cached and not point.warm):
                filled = None
