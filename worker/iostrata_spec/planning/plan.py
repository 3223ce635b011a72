"""A run compiled to typed stacks, workloads and steps. It holds no commands: both sides derive those from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from iostrata_spec.layers import AnyLayer
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.controls import AnyControl
from iostrata_spec.layers.raid import Syncing
from iostrata_spec.model import LayerId, Spec, Token, copy_with
from iostrata_spec.planning.knobs import Knob, Picks, Purpose, tuned_layers
from iostrata_spec.planning.load_ladder import LOAD_SETTING
from iostrata_spec.planning.points import TOGETHER, MeasuringPoint, Phase, PlacedLoad, takes_scratch
from iostrata_spec.planning.run_definition import Binding, Layouts, SyncStudy
from iostrata_spec.planning.sweep import Dimension
from iostrata_spec.planning.sync_study import MEMBER_WORKLOAD_COUNT
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.host_facts import HostFacts
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.workloads.fio_job import FioTarget
from iostrata_spec.workloads.groups import JobGroup, groups_of
from iostrata_spec.workloads.workload import Workload

MOST_STEPS = 20_000

StepKind = Literal[
    "build", "sync", "precondition", "fill", "steady", "warm", "trial", "hold", "remove", "pause", "resume", "split",
    "gauge", "observe", "retune", "cool", "cache", "fail", "rebuild",
]  # fmt: skip
FIO_STEPS: tuple[StepKind, ...] = ("precondition", "fill", "steady", "warm", "gauge", "trial")
# Each ends with evidence. A host that serves other hosts' loads observes their trial.
EVIDENCE_STEPS: tuple[StepKind, ...] = ("trial", "observe")


class Step(Spec):
    kind: StepKind
    host: str
    round: int
    # The layer that it builds, syncs or removes, or those that fio drives.
    layers: list[LayerId]
    point: str | None = None
    workload: int | None = Field(None, ge=0)
    seed: int = Field(0, ge=0)
    # A repeat of the bottom layer's trial after the teardown, which shows drift.
    control: bool = False
    variant: int = Field(0, ge=0)
    # Part of a round in which a sweep measures its leaders again.
    confirming: bool = False
    # In a search for better settings: those of its stack, and why a trial is made.
    picks: list[Annotated[int, Field(ge=0)]] = []
    purpose: Purpose | None = None
    reason: str = ""
    # A trial that is made while the whole stack stands, with its runtime if that is shorter than the workload's.
    turn: bool = False
    runtime_s: int | None = Field(None, ge=1)
    # For a turn that writes beneath other layers, where their data begins. The worker sets it from the kernel's tables.
    offset_bytes: int | None = Field(None, ge=0)


class Pass(Spec):
    """One stack in one round: built, measured under some variants, and removed."""

    number: int
    # By their index in the run, which is how events and stored trials refer to them.
    steps: dict[int, Step] = Field(min_length=1, max_length=MOST_STEPS)

    @property
    def round(self) -> int:
        return next(iter(self.steps.values())).round

    @property
    def confirming(self) -> bool:
        return next(iter(self.steps.values())).confirming

    @property
    def is_closing(self) -> bool:
        """It measures nothing: it keeps the chosen stack up, or takes a search's down."""
        steps = self.steps.values()
        # A sync that is followed has no trial, where a sweep shares that of its member.
        return not self.variants and (
            any(step.kind == "hold" for step in steps) or all(step.kind == "remove" for step in steps)
        )

    @property
    def builds(self) -> bool:
        """Otherwise it needs the stack that an earlier pass left standing."""
        return any(step.kind == "build" for step in self.steps.values())

    @property
    def leaves_standing(self) -> bool:
        return next(reversed(self.steps.values())).kind != "remove"

    @property
    def variants(self) -> set[int]:
        return {step.variant for step in self.steps.values() if step.kind == "trial"}


def steps_in(passes: Iterable[Pass]) -> dict[int, Step]:
    return {index: step for one in passes for index, step in one.steps.items()}


def at_once(plan: "Plan", steps: Mapping[int, Step]) -> Iterator[dict[int, Step]]:
    """The steps in order: each alone, or together with the others of its scenario's trial."""

    def trial_of(index: int) -> object:
        step = steps[index]
        return (step.round, step.variant, step.point) if plan.variant_of(step).loads_with(step) else index

    for _, indexes in groupby(steps, trial_of):
        yield {index: steps[index] for index in indexes}


class Build(Spec):
    """One stack, sized and bound. A sweep has one for each combination of layer settings."""

    layers: list[AnyLayer]
    # Filesystems that stand on a layer only while it is measured.
    scratch: list[AnyLayer]
    sizes: dict[LayerId, int | None]
    bindings: dict[LayerId, Binding]
    # The WWN, serial or UUID of each bound device, as previewed.
    identities: dict[LayerId, str]
    hosts: dict[LayerId, str]
    points: list[MeasuringPoint]
    label: str = ""
    facts: HostFacts = HostFacts()
    # Of a run of scenarios: the layers of its remedies, why others are not tried, and where each load's range of a
    # shared LUN begins.
    controls: list[AnyControl] = []
    untried: list[str] = []
    range_starts: dict[LayerId, Annotated[int, Field(ge=0)]] = {}
    # Among layouts: what its top would offer on the whole disks, the array whose member is failed, and how much of
    # that member is rebuilt before the trials' data.
    usable_bytes: int | None = None
    array: LayerId | None = None
    rebuild_room_bytes: int = 0

    @cached_property
    def top(self) -> MeasuringPoint:
        """Where it is ranked, tuned and held to its objectives."""
        return next((point for point in self.points if point.loads and point.key == TOGETHER), self.points[-1])

    @cached_property
    def stack(self) -> Stack:
        return Stack([*self.layers, *self.scratch, *self.controls], dict(self.sizes), self.bindings, self.facts)

    @cached_property
    def topology(self) -> Stack:
        """The stack without its scratch filesystems, cgroups and schedulers."""
        return Stack(self.layers, dict(self.sizes), self.bindings, self.facts)


class Variant(Spec):
    """One build under one set of workloads. A run with no sweep has one variant."""

    build: int = Field(0, ge=0)
    load: int = Field(0, ge=0)
    label: str = ""
    # Its value in each of the plan's dimensions, as an index.
    picks: list[int] = []


class Plan(Spec):
    """All that a run may build and measure. The user approves it once, and the run's passes choose from it."""

    token: Token
    builds: list[Build] = Field(min_length=1)
    loads: list[list[Workload]] = Field(min_length=1)
    variants: list[Variant] = Field(min_length=1)
    dimensions: list[Dimension] = []
    p99_limit_us: float | None = None
    sync: SyncStudy | None = None
    layouts: Layouts | None = None
    # As launched. More may follow.
    rounds: int
    # It stops on what it sees, so its verdicts and intervals allow for a look after every round.
    settles: bool = False
    threshold_percent: float
    tail: bool = False
    knobs: list[Knob] = []

    @cached_property
    def planned_variants(self) -> list["PlannedVariant"]:
        return [
            PlannedVariant(self, index, self.builds[variant.build], self.loads[variant.load])
            for index, variant in enumerate(self.variants)
        ]

    @cached_property
    def drives_several_members(self) -> bool:
        """At some measuring point, one fio job drives several layers together."""
        return any(len(point.layers) > 1 and not point.loads for build in self.builds for point in build.points)

    @property
    def baseline(self) -> "PlannedVariant":
        """The first variant, and the only one of a run that is no sweep."""
        return self.planned_variants[0]

    @property
    def searches_load(self) -> bool:
        """Its variants are the loads that it may try, of which it measures a few."""
        return any(dimension.setting == LOAD_SETTING for dimension in self.dimensions)

    @cached_property
    def has_scenarios(self) -> bool:
        """It has trials of several loads at once."""
        return bool(self.builds[0].top.loads)

    @property
    def measures_layers(self) -> bool:
        """Its variants can be shown layer by layer."""
        return not self.has_scenarios and not self.knobs

    @property
    def one_variant_per_build(self) -> list["PlannedVariant"]:
        return list({variant.build_index: variant for variant in self.planned_variants}.values())

    def variant_of(self, step: Step) -> "PlannedVariant":
        return self.tuned(tuple(step.picks)) if any(step.picks) else self.planned_variants[step.variant]

    def tuned(self, picks: Picks) -> "PlannedVariant":
        """The baseline with other settings. Its sizes and bindings stay."""
        if not any(picks):
            return self.baseline
        if picks not in self._tuned:
            base = self.baseline.build
            build = copy_with(base, layers=tuned_layers(base.layers, self.knobs, picks))
            self._tuned[picks] = PlannedVariant(self, 0, build, self.loads[0])
        return self._tuned[picks]

    @cached_property
    def _tuned(self) -> dict[Picks, "PlannedVariant"]:
        return {}

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys(host for build in self.builds for host in build.hosts.values()))

    @cached_property
    def layer_titles(self) -> dict[str, str]:
        """By id, over all builds. A layer whose title changes with its settings goes by its kind or its id."""
        titles: dict[str, set[str]] = defaultdict(set)
        kinds: dict[str, set[str]] = defaultdict(set)
        for variant in self.one_variant_per_build:
            for layer in variant.stack.layers:
                titles[layer.id].add(variant.layer_title(layer))
                kinds[layer.id].add(layer.traits.title)
        return {layer_id: _only(titles[layer_id]) or _only(kinds[layer_id]) or layer_id for layer_id in titles}


def _only(names: set[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None


@dataclass(frozen=True, eq=False)
class PlannedVariant:
    """One variant with its stack and workloads at hand."""

    plan: Plan = field(repr=False)
    index: int
    build: Build
    workloads: list[Workload]

    @property
    def build_index(self) -> int:
        return self.plan.variants[self.index].build

    @property
    def load_index(self) -> int:
        return self.plan.variants[self.index].load

    @property
    def label(self) -> str:
        return self.plan.variants[self.index].label

    @property
    def stack(self) -> Stack:
        return self.build.stack

    @property
    def own_workloads(self) -> list[Workload]:
        """Without those that a sync study adds, to measure one member."""
        return self.workloads[:-MEMBER_WORKLOAD_COUNT] if self.plan.sync else self.workloads

    @property
    def subject_workloads(self) -> list[Workload]:
        """Its own, without those of any neighbour."""
        groups = [self.groups[load.workload] for load in self.build.top.loads if load.role == "subject"]
        return [workload for group in groups for workload in group.workloads] or self.own_workloads

    @property
    def has_only_clients(self) -> bool:
        """Its loads run together and none is a neighbour, so it is their total that counts."""
        return {load.role for load in self.build.top.loads} == {"subject"}

    @property
    def synced_layer(self) -> Syncing | None:
        """The layer whose sync the run measures."""
        top = self.build.topology.bottom_up[-1]
        return top if self.plan.sync and isinstance(top, Syncing) else None

    def for_undo(self) -> Plan:
        """A plan of this stack alone."""
        return copy_with(self.plan, builds=[self.build], loads=[[]], variants=[Variant()], dimensions=[])

    def point(self, key: str | None) -> MeasuringPoint:
        return next(point for point in self.build.points if point.key == key)

    def phases_of(self, point: MeasuringPoint) -> tuple[Phase, ...]:
        """What tells the point from others on the same layers."""
        if (synced := self.synced_layer) and point.layers == [synced.id]:
            return ("syncing",) if point.against else ("paused",)
        layers = [self.stack[layer_id] for layer_id in point.layers]
        phases: list[Phase] = []
        if self.build.scratch and not point.through_scratch and takes_scratch(layers):
            phases.append("raw")
        if point.first_touch:
            phases.append("first")
        if point.warm:
            phases.append("warm")
        if point.damage:
            phases.append(point.damage)
        return tuple(phases)

    def workload_of(self, step: Step) -> Workload:
        return self.group_of(step).workloads[0]

    @cached_property
    def groups(self) -> dict[int, JobGroup]:
        return groups_of(self.workloads)

    def group_of(self, step: Step) -> JobGroup:
        """The step's workload, with all that run beside it."""
        assert step.workload is not None, f"a {step.kind} step has no workload"
        group = self.groups[step.workload]
        return group.shortened(step.runtime_s) if step.runtime_s else group

    def runs_alone(self, workload_name: str) -> bool:
        is_single = any(not group.is_several and group.name == workload_name for group in self.groups.values())
        return is_single and not self.plan.has_scenarios

    def loads_with(self, step: Step) -> list[PlacedLoad]:
        """Of a step in a scenario's trial, all the loads of that trial."""
        is_in_scenario = self.plan.has_scenarios and step.point and step.kind in EVIDENCE_STEPS
        return self.point(step.point).loads if is_in_scenario else []

    def takes_own_time(self, step: Step) -> bool:
        """The steps of a scenario's trial run at once, so its first stands for them all."""
        loads = self.loads_with(step)
        return not loads or (step.kind == "trial" and step.workload == loads[0].workload)

    def writes(self, step: Step) -> bool:
        return step.kind in ("precondition", "fill") or self.group_of(step).destroys_data

    def ramp_s(self, step: Step) -> int:
        return 0 if step.point and self.point(step.point).first_touch else self.group_of(step).ramp_s

    def fio_target(self, step: Step, naming: DeviceNaming) -> FioTarget:
        layers = [self.stack[layer_id] for layer_id in step.layers]
        own_offset = max(layer.traits.region_offset_bytes for layer in layers)
        return FioTarget(
            paths=tuple(map(naming.path, layers)),
            directories=layers[0].traits.provides == "directory",
            offset_bytes=(own_offset if step.offset_bytes is None else step.offset_bytes)
            + self.build.range_starts.get(layers[0].id, 0),
            is_beside_several=self.plan.drives_several_members,
        )

    def layer_title(self, layer: Layer) -> str:
        if layer.id in self.build.topology.by_id:
            return self.build.topology.title(layer)
        scratch = "scratch " if layer.traits.measurable else ""
        return f"{scratch}{layer.traits.title} on {self.layer_title(self.stack[layer.on[0]])}"
