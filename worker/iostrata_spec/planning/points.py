"""Where trials run, and what each is compared with."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, cast

from pydantic import Field

from iostrata_spec.layers import KINDS, AnyLayer
from iostrata_spec.layers.base import Layer
from iostrata_spec.model import LayerId, Spec
from iostrata_spec.planning.run_definition import Role
from iostrata_spec.stack.graph import Stack

# Without a scratch filesystem in a run that has them; at first touch; with ZFS's cache on; and beside a sync that is
# paused or running; and with a member of its array failed, or being rebuilt.
Phase = Literal["raw", "first", "warm", "paused", "syncing", "degraded", "rebuilding"]
Damage = Literal["degraded", "rebuilding"]


# The key of the scenario in which the subjects run beside their neighbours, with no remedy.
TOGETHER = "together"


class PlacedLoad(Spec):
    """One of the fios that run at the same time in a scenario."""

    layer: LayerId
    # The index of its first workload.
    workload: int = Field(ge=0)
    role: Role
    cgroup: LayerId | None = None


class MeasuringPoint(Spec):
    """A place to measure: one layer, several members driven together, or a scenario of several loads."""

    # Its name in the API. It is only ever compared.
    key: str
    title: str
    layers: list[LayerId]
    through_scratch: bool
    # The key of its reference.
    against: str | None = None
    # For a layer on several devices, the key of one of them alone.
    against_one: str | None = None
    # Each of its trials has a fresh volume, snapshot or cache.
    first_touch: bool = False
    # Its layer's memory cache is on, and has been warmed. It is compared with the same layer, cold.
    warm: bool = False
    # The state of the array beneath it. It is compared with the same layer, healthy.
    damage: Damage | None = None
    # Set for a reference in a sweep. Builds whose points have the same one share its trials.
    signature: str | None = None
    # Of a scenario: its loads, and the cgroups and schedulers that stand while it is measured.
    loads: list[PlacedLoad] = []
    controls: list[LayerId] = []


def default_measured(stack: Stack) -> list[str]:
    return [layer.id for layer in stack.bottom_up if layer.traits.measurable]


def takes_scratch(layers: Sequence[Layer]) -> bool:
    return all(layer.traits.provides == "device" and not layer.is_read_only for layer in layers)


def scratch_filesystems(kind: str, on: Iterable[str], stack: Stack) -> dict[str, AnyLayer]:
    """By the id of the layer that each stands on."""
    ids = (name for number in count() if (name := f"scratch{number}") not in stack.by_id)
    made = {
        lower: KINDS[kind].model_validate({"kind": kind, "id": next(ids), "on": [lower], "atime": "noatime"})
        for lower in dict.fromkeys(on)
    }
    return cast(dict[str, AnyLayer], made)


def find_points(stack: Stack, measured: Collection[str], through_scratch: bool, writes: bool) -> list[MeasuringPoint]:
    """The points, each after its references."""
    finder = _PointFinder(stack, measured, through_scratch, writes)
    chosen = [layer for layer in stack.bottom_up if layer.id in measured]
    # A device that is one of several under a measured layer is covered by their trials together.
    references = [_reference([layer], stack, measured) for layer in chosen]
    members = {lower.id for reference in references if len(reference) > 1 for lower in reference}
    physical_volumes = _bottom_physical_volumes(stack)
    for layer in chosen:
        if layer.id not in members | physical_volumes:
            finder.add_chosen(layer)
    for layer in chosen:
        is_unused_volume = layer.id in physical_volumes and bool(finder.points)
        if not finder.drives(layer) and not is_unused_volume:
            finder.add_chosen(layer)
    return list(finder.points.values())


def with_warm_points(points: Sequence[MeasuringPoint], stack: Stack) -> list[MeasuringPoint]:
    """Each comes before its cold twin, since the last point stands for the whole stack."""
    found = []
    for point in points:
        cache = stack[point.layers[0]].memory_cache
        if cache and cache.has_switch and len(point.layers) == 1 and not point.through_scratch:
            warm = {"key": f"{point.key}@warm", "title": f"{point.title}, warm", "warm": True}
            found.append(point.model_copy(update=warm | {"against": point.key, "against_one": None}))
            point = point.model_copy(update={"title": f"{point.title}, cold"})
        found.append(point)
    return found


def _bottom_physical_volumes(stack: Stack) -> set[str]:
    """They are measured only as references, so those that no volume lies on are left out."""
    groups = [layer for layer in stack.layers if layer.traits.provides == "group" and stack.above(layer)]
    return {device.id for group in groups for device in stack.beneath(group) if not device.on}


@dataclass
class _PointFinder:
    stack: Stack
    measured: Collection[str]
    # Whether the run measures through scratch filesystems, and whether any of its workloads writes.
    through_scratch: bool
    writes: bool
    points: dict[str, MeasuringPoint] = field(default_factory=dict)

    def drives(self, layer: Layer) -> bool:
        return any(layer.id in point.layers for point in self.points.values())

    def add_chosen(self, layer: Layer) -> None:
        self._add([layer], self.through_scratch and takes_scratch([layer]))

    def _add(self, layers: Sequence[Layer], scratch: bool, with_reference: bool = True) -> str:
        """Returns the point's key."""
        ids = [layer.id for layer in layers]
        key, title = "+".join(ids), _title(layers, self.stack)
        if self.through_scratch and not scratch and takes_scratch(layers):
            key, title = f"{key}@raw", f"{title}, raw"
        if key in self.points and (self.points[key].against or not with_reference):
            return key
        against, against_one = self._add_references(layers, scratch) if with_reference else (None, None)
        if with_reference and not scratch and _has_first_touch(layers, self.stack, self.writes):
            first, steady = ("cold", "warm") if layers[0].traits.caches else ("first touch", "steady")
            self.points[f"{key}@first"] = MeasuringPoint(
                key=f"{key}@first",
                title=f"{title}, {first}",
                layers=ids,
                through_scratch=False,
                against=against,
                first_touch=True,
            )
            title = f"{title}, {steady}"
        self.points[key] = MeasuringPoint(
            key=key, title=title, layers=ids, through_scratch=scratch, against=against, against_one=against_one
        )
        return key

    def _add_references(self, layers: Sequence[Layer], scratch: bool) -> tuple[str | None, str | None]:
        """The keys of the reference and, where that has several members, of one of them alone."""
        reference = _reference(layers, self.stack, self.measured)
        if not reference:
            return None, None
        # Like is compared with like: where the reference cannot take a scratch filesystem, both are measured raw.
        if scratch and not takes_scratch(reference):
            self._add(layers, scratch=False)
            return None, None
        if scratch and _has_first_touch(layers, self.stack, self.writes):
            self._add(layers, scratch=False)  # making a filesystem would use up the first touch
        # A raw point that is there only for this comparison needs no reference of its own.
        in_main_chain = scratch == self.through_scratch
        against_one = self._add(reference[:1], scratch, in_main_chain) if len(reference) > len(layers) else None
        return self._add(reference, scratch, in_main_chain), against_one


def _has_first_touch(layers: Sequence[Layer], stack: Stack, writes: bool) -> bool:
    chunk_bytes = layers[0].first_touch_bytes(stack)
    return len(layers) == 1 and chunk_bytes is not None and (writes or chunk_bytes == 0)


def _reference(layers: Sequence[Layer], stack: Stack, measured: Collection[str]) -> list[Layer]:
    """The nearest measured layers beneath, if they can be driven together."""
    while True:
        each_beneath = [stack.devices_beneath(layer) for layer in layers]
        if not all(each_beneath):
            return []
        layers = list({lower.id: lower for beneath in each_beneath for lower in beneath}.values())
        stacked = any(lower in layers for layer in layers for lower in stack.all_beneath(layer))
        if stacked or len({layer.traits.provides for layer in layers}) > 1:
            return []
        if any(layer.id in measured for layer in layers):
            return list(layers)


def _title(layers: Sequence[Layer], stack: Stack) -> str:
    if len(layers) == 1:
        return stack.title(layers[0])
    kinds = {layer.traits.title for layer in layers}
    return f"{kinds.pop() if len(kinds) == 1 else 'Member'} × {len(layers)}, together"
