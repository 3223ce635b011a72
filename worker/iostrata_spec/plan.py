"""A run compiled to ordered, typed steps. It holds no commands: both sides derive those from it."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from iostrata_spec.fio_job import Place
from iostrata_spec.layers import AnyLayer
from iostrata_spec.layers.base import Layer
from iostrata_spec.model import LayerId, Spec, Token
from iostrata_spec.points import Point
from iostrata_spec.run_definition import Binding
from iostrata_spec.stack import Site, Stack
from iostrata_spec.workload import Workload

MOST_STEPS = 20_000

StepKind = Literal["build", "sync", "precondition", "fill", "steady", "warm", "trial", "hold", "remove"]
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


class Plan(Spec):
    token: Token
    layers: list[AnyLayer]
    # Filesystems that stand on a layer only while it is measured.
    scratch: list[AnyLayer]
    sizes: dict[LayerId, int | None]
    bindings: dict[LayerId, Binding]
    # The WWN, serial or UUID of each bound device, as previewed.
    identities: dict[LayerId, str]
    hosts: dict[LayerId, str]
    workloads: list[Workload]
    points: list[Point]
    # Rounds beyond these run only while the server asks for more.
    rounds: int
    threshold_percent: float
    steps: list[Step] = Field(max_length=MOST_STEPS)

    @cached_property
    def stack(self) -> Stack:
        return Stack([*self.layers, *self.scratch], dict(self.sizes), self.bindings)

    @cached_property
    def topology(self) -> Stack:
        """The stack without its scratch filesystems."""
        return Stack(self.layers, dict(self.sizes), self.bindings)

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys(self.hosts.values()))

    def point(self, key: str | None) -> Point:
        return next(point for point in self.points if point.key == key)

    def workload_of(self, step: Step) -> Workload:
        assert step.workload is not None, f"a {step.kind} step has no workload"
        return self.workloads[step.workload]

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
        if layer.id in self.topology.by_id:
            return self.topology.title(layer)
        return f"scratch {layer.traits.title} on {self.layer_title(self.stack[layer.on[0]])}"

    def step_title(self, step: Step) -> str:
        if step.kind == "hold":
            return "Keep the stack up until released"
        layer = self.stack[step.layers[0]]
        subject = self.point(step.point).title if step.point else self.layer_title(layer)
        if step.kind in ("trial", "steady", "warm"):
            doing = {"trial": "Measure", "steady": "Reach steady state on", "warm": "Warm up"}[step.kind]
            return f"{'Control on' if step.control else doing} {subject}: {self.workload_of(step).name}"
        borrowed = layer.binds and not layer.on and layer.kind not in ("file", "directory")
        verbs = {"build": "Check" if borrowed else "Build", "remove": "Release" if borrowed else "Remove"}
        return f"{verbs.get(step.kind, step.kind.capitalize())} {subject}"
