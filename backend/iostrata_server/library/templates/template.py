"""What a template is, and the parts that templates are made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from iostrata_server.library.workloads.presets import PRESETS
from iostrata_spec.inventory import Inventory
from iostrata_spec.layers.base import MOST_MEMBERS
from iostrata_spec.model import Spec
from iostrata_spec.planning.run_definition import MOST_LOADS, RunDefinition
from iostrata_spec.units import GIB, MIB, BytesPerS, Seconds, VolumeSize, rate_between
from iostrata_spec.validation import validated
from iostrata_spec.workloads.objectives import Limit, parse_iops

Fields = dict[str, Any]


def _as_number(value: object) -> object:
    """A query has only text, also for the bytes a second that the page was given."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value


# The lower limit refuses a number of megabytes that lacks its unit.
_PaidRate = Annotated[BytesPerS, rate_between(MIB, 1024 * GIB), BeforeValidator(_as_number)]


class Parameters(Spec):
    """A template takes those that it has a default for."""

    iops: Annotated[Limit, BeforeValidator(parse_iops)] | None = Field(None, title="IOPS paid for")
    bytes_per_s: _PaidRate | None = Field(None, title="Throughput paid for")
    size_bytes: VolumeSize | None = Field(None, title="Size", description="The region, or the volume that syncs.")
    runtime_s: Seconds | None = Field(None, title="Runtime", description="Of each trial, or of the sync.")
    disks: int | None = Field(None, ge=2, le=MOST_MEMBERS, title="Disks")
    clients: int | None = Field(None, ge=2, le=MOST_LOADS, title="Clients")
    layouts: str | None = Field(None, max_length=2000, title="Layouts", description="Their names, with commas between.")
    survive: int | None = Field(None, ge=0, le=8, title="Disk failures to survive")


@dataclass(frozen=True)
class Filling:
    """A template's parameters, and the host that it is filled in for."""

    parameters: Parameters
    inventory: Inventory | None
    # The saved topologies that the parameters name.
    saved: Mapping[str, Fields] = field(default_factory=dict)

    @property
    def emulated(self) -> bool:
        return self.inventory is not None and self.inventory.emulated

    def allows(self, binds: str) -> bool:
        return self.inventory is not None and any(entry.binds == binds for entry in self.inventory.allowed)

    def disks(self) -> list[Fields]:
        numbers = range(1, (self.parameters.disks or 1) + 1)
        return [layer("disk", f"disk{number if number > 1 else ''}") for number in numbers]

    def workload(self, preset: str, **changes: Any) -> Fields:
        scale: Fields = {"region_bytes": self.parameters.size_bytes}
        if seconds := self.parameters.runtime_s:
            scale |= {"stop": "time", "runtime_s": seconds, "ramp_s": min(2, seconds // 3)}
        return PRESETS[preset].workload.model_dump() | scale | changes


@dataclass(frozen=True)
class Template:
    name: str
    title: str
    question: str
    needs: str
    make: Callable[[Filling], Fields]
    defaults: Fields
    # An emulated disk would need hours for the usual sizes.
    emulated: Fields = field(default_factory=lambda: {"size_bytes": "32M", "runtime_s": 4})
    note: Callable[[Inventory], str | None] = lambda inventory: None

    def parameters(self, inventory: Inventory | None, chosen: Fields) -> Parameters:
        scaled = self.emulated if inventory and inventory.emulated else {}
        return validated(Parameters, self.defaults | scaled | chosen)

    def define(
        self, inventory: Inventory | None, chosen: Fields | None = None, saved: Mapping[str, Fields] | None = None
    ) -> RunDefinition:
        filling = Filling(self.parameters(inventory, chosen or {}), inventory, saved or {})
        return validated(RunDefinition, {"name": self.title} | self.make(filling))


def layer(kind: str, layer_id: str | None = None, **settings: Any) -> Fields:
    return {"kind": kind, "id": layer_id or kind, **settings}


def chain(name: str, *tiers: Fields | list[Fields]) -> Fields:
    """A topology with each tier on the one before, unless a layer says what it sits on."""
    rows = [tier if isinstance(tier, list) else [tier] for tier in tiers]
    upper = [{"on": [beneath["id"] for beneath in lower]} | one for lower, row in pairwise(rows) for one in row]
    return {"name": name, "layers": rows[0] + upper}


def axis(layer_id: str | None, setting: str, *values: str | int) -> Fields:
    return {"layers": [layer_id] if layer_id else [], "setting": setting, "values": list(values)}
