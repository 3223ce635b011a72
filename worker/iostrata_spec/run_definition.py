"""Everything a user chooses for one launch. A run file holds the same."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from iostrata_spec.model import Label, LayerId, Name, Spec
from iostrata_spec.topology import MOST_LAYERS, Topology
from iostrata_spec.workload import Workload

MOST_WORKLOADS = 64
MOST_ROUNDS = 100

Binding = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1024)]


class Precision(Spec):
    """Adds rounds until every primary change is known to within this, or the time is spent."""

    within_percent: float = Field(3, ge=0.1, le=100)
    budget_minutes: float = Field(60, ge=0.1, le=7 * 24 * 60)


class RunDefinition(Spec):
    name: Label = Field("", description="Empty takes the topology's name.")
    host: Name | None = Field(None, description="Empty takes the only host.")
    topology: Topology
    bindings: dict[LayerId, Binding] = Field(
        {},
        max_length=MOST_LAYERS,
        description="By layer: a source's device, directory or group; a target's address; an initiator's host.",
    )
    workloads: list[Workload] = Field(max_length=MOST_WORKLOADS)
    measure: list[LayerId] | None = Field(None, max_length=MOST_LAYERS, description="Empty measures every layer.")
    through: Literal["raw", "ext4", "xfs", "btrfs"] = Field("raw", description="Raw, or a scratch filesystem.")
    rounds: int = Field(5, ge=1, le=MOST_ROUNDS)
    precision: Precision | None = None
    threshold_percent: float = Field(3, ge=0, le=100, description="Smaller changes are not called better or worse.")
    fill: bool = Field(True, description="Writes the region of raw devices and files before their trials.")
    precondition: bool = Field(False, description="First writes the bottom devices twice over.")
    steady_state: bool = Field(False, description="First repeats each workload on the bottom layer until steady.")
    keep_stack_up: bool = Field(False, description="Leaves the last round's stack standing until released.")
