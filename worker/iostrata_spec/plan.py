"""A run compiled to ordered, typed steps. It holds no commands: both sides derive those from it."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Literal

from pydantic import Field

from iostrata_spec.fio_job import Place
from iostrata_spec.host_facts import HostFacts
from iostrata_spec.layers import AnyLayer
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.raid import Syncing
from iostrata_spec.model import LayerId, Spec, Token
from iostrata_spec.points import Point
from iostrata_spec.run_definition import Binding, SyncStudy
from iostrata_spec.stack import Site, Stack
from iostrata_spec.sweep import Dimension
from iostrata_spec.workload import Workload

MOST_STEPS = 20_000

StepKind = Literal[
    "build", "sync", "precondition", "fill", "steady", "warm", "trial", "hold", "remove", "pause", "resume", "split"
]
FIO_STEPS: tuple[StepKind, ...] = ("precondition", "fill", "steady", "warm", "trial")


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
    # Part of a sweep's last rounds, which only its finalists run.
    confirming: bool = False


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
    points: list[Point]
    label: str = ""
    # Left out when empty, since workers that predate it refuse a field that they do not know.
    facts: HostFacts = Field(HostFacts(), exclude_if=lambda facts: facts == HostFacts())

    @cached_property
    def stack(self) -> Stack:
        return Stack([*self.layers, *self.scratch], dict(self.sizes), self.bindings, self.facts)

    @cached_property
    def topology(self) -> Stack:
        """The stack without its scratch filesystems."""
        return Stack(self.layers, dict(self.sizes), self.bindings, self.facts)


class Variant(Spec):
    """One build under one set of workloads. A run with no sweep has one variant."""

    build: int = Field(0, ge=0)
    load: int = Field(0, ge=0)
    label: str = ""
    # Its value in each of the plan's dimensions, as an index.
    picks: list[int] = []


class Plan(Spec):
    """Seen from one of its variants: `at` and `of_variant` give the others."""

    token: Token
    builds: list[Build] = Field(min_length=1)
    loads: list[list[Workload]] = Field(min_length=1)
    variants: list[Variant] = Field(min_length=1)
    variant: int = 0
    dimensions: list[Dimension] = []
    p99_limit_us: float | None = None
    sync: SyncStudy | None = None
    # Rounds beyond these run only while the server asks for more, or to confirm a sweep's leaders.
    rounds: int
    threshold_percent: float
    steps: list[Step] = Field(max_length=MOST_STEPS)

    def of_variant(self, variant: int) -> "Plan":
        return self if variant == self.variant else self.model_copy(update={"variant": variant})

    def at(self, step: Step) -> "Plan":
        return self.of_variant(step.variant)

    def for_undo(self) -> "Plan":
        """This variant's stack alone."""
        alone = {"builds": [self.build], "loads": [[]], "variants": [Variant()], "variant": 0, "dimensions": []}
        return self.model_copy(update=alone | {"steps": []})

    @property
    def build(self) -> Build:
        return self.builds[self.variants[self.variant].build]

    @property
    def workloads(self) -> list[Workload]:
        return self.loads[self.variants[self.variant].load]

    @property
    def stack(self) -> Stack:
        return self.build.stack

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys(host for build in self.builds for host in build.hosts.values()))

    @property
    def synced_layer(self) -> Syncing | None:
        """The layer whose sync the run measures."""
        top = self.build.topology.bottom_up[-1]
        return top if self.sync and isinstance(top, Syncing) else None

    def performed(self, finalists: Collection[int]) -> Iterator[tuple[int, Step]]:
        """The steps with their indexes, less the confirming ones that these variants do not need."""
        builds = {self.variants[each].build for each in finalists}
        fill: list[tuple[int, Step]] = []
        for index, step in enumerate(self.steps):
            if not step.confirming:
                yield index, step
            elif self.variants[step.variant].build not in builds:
                continue
            elif step.kind == "fill" and step.point:
                fill = [(index, step)]  # it waits for a trial that needs it
            elif not step.point or step.variant in finalists:
                yield from [*(fill if step.point else []), (index, step)]
                fill = []

    def point(self, key: str | None) -> Point:
        return next(point for point in self.build.points if point.key == key)

    def workload_of(self, step: Step) -> Workload:
        assert step.workload is not None, f"a {step.kind} step has no workload"
        return self.loads[self.variants[step.variant].load][step.workload]

    def writes(self, step: Step) -> bool:
        return step.kind in ("precondition", "fill") or self.workload_of(step).writes

    def ramp_s(self, step: Step) -> int:
        return 0 if step.point and self.point(step.point).first_touch else self.workload_of(step).counted_ramp_s

    def place(self, step: Step, site: Site) -> Place:
        layers = [self.stack[layer_id] for layer_id in step.layers]
        return Place(
            paths=tuple(map(site.path, layers)),
            directories=layers[0].traits.provides == "directory",
            offset_bytes=max(layer.traits.region_offset_bytes for layer in layers),
        )

    def layer_title(self, layer: Layer) -> str:
        if layer.id in self.build.topology.by_id:
            return self.build.topology.title(layer)
        return f"scratch {layer.traits.title} on {self.layer_title(self.stack[layer.on[0]])}"

    @cached_property
    def layer_titles(self) -> dict[str, str]:
        """By id, over all builds. A layer whose title changes with its settings goes by its kind or its id."""
        found: dict[str, list[tuple[str, str]]] = {}
        for variant in {each.build: index for index, each in enumerate(self.variants)}.values():
            plan = self.of_variant(variant)
            for layer in plan.stack.layers:
                found.setdefault(layer.id, []).append((plan.layer_title(layer), layer.traits.title))
        return {
            layer_id: next((names[0] for names in zip(*titles, strict=True) if len(set(names)) == 1), layer_id)
            for layer_id, titles in found.items()
        }

    def step_title(self, step: Step) -> str:
        own = self.at(step)
        label = self.variants[step.variant].label if step.point else own.build.label
        return own._plain_title(step) + (f" ({label})" if label else "")

    def _plain_title(self, step: Step) -> str:
        if step.kind == "hold":
            return "Keep the stack up until released"
        if step.kind == "split":
            return "Split the mirror, which LVM refuses until it is in sync"
        layer = self.stack[step.layers[0]]
        subject = self.point(step.point).title if step.point else self.layer_title(layer)
        if step.kind in ("trial", "steady", "warm"):
            doing = {"trial": "Measure", "steady": "Reach steady state on", "warm": "Warm up"}[step.kind]
            return f"{'Control on' if step.control else doing} {subject}: {self.workload_of(step).name}"
        borrowed = layer.binds and not layer.on and layer.kind not in ("file", "directory")
        verbs = {"build": "Check" if borrowed else "Build", "remove": "Release" if borrowed else "Remove"}
        verbs |= {"pause": "Pause the sync of", "resume": "Resume the sync of"}
        return f"{verbs.get(step.kind, step.kind.capitalize())} {subject}"
