"""Everything a user chooses for one launch. A run file holds the same."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from iostrata_spec.model import Label, LayerId, Name, Prose, Spec
from iostrata_spec.planning.topology import MOST_LAYERS, Topology
from iostrata_spec.units import GIB, KIB, BytesPerS, Microseconds, Seconds, VolumeSize, rate_between
from iostrata_spec.workloads.metrics import Metric
from iostrata_spec.workloads.objectives import Objective
from iostrata_spec.workloads.workload import Workload

MOST_WORKLOADS = 64
MOST_OBJECTIVES = 32
MOST_ROUNDS = 100
USUAL_ROUNDS = 5
# With no budget of its own, a run until settled may take this many times as long as its first round.
BUDGET_IN_FIRST_ROUNDS = 8
MOST_VARIANTS = 256
MOST_TRIALS = 5000
MOST_LOADS = 64

Binding = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1024)]


class Precision(Spec):
    """Adds rounds until every primary change is known to within this, or the time is spent."""

    within_percent: float = Field(3, ge=0.1, le=100)
    budget_minutes: float = Field(60, ge=0.1, le=7 * 24 * 60)


Value = bool | int | float | Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] | None


class Axis(Spec):
    """One setting, and the values to try."""

    layers: list[LayerId] = Field([], max_length=MOST_LAYERS, description="If empty, a workload option.")
    setting: str = Field(max_length=60)
    values: list[Value] = Field(max_length=MOST_VARIANTS)


class Sweep(Spec):
    """Every combination of the axes' values, on the topology and each alternative. The first is the baseline."""

    axes: list[Axis] = Field([], max_length=8)
    alternatives: list[Topology] = Field([], max_length=16, description="Layers with the same id share a binding.")
    p99_limit_us: Microseconds | None = Field(None, description="Asks for the best IOPS under this p99 latency.")
    confirm: bool = Field(True, description="Measures the leaders again before recommending them.")


class SyncStudy(Spec):
    """Makes the top layer's first sync the thing measured. Any workloads run in its foreground."""

    stop_after_s: Seconds | None = Field(None, title="Stop after", description="If empty, it is followed to the end.")
    stop_at_percent: float | None = Field(None, gt=0, le=100, title="Or at (% synced)")
    project_to_bytes: VolumeSize | None = Field(
        None, title="Project the time to", description="A size, such as 60 TiB."
    )
    split: bool = Field(
        False, title="Then split the mirror", description="LVM splits a mirror only once it is in sync, so this waits."
    )


class Layouts(Spec):
    """Ranks a sweep's topologies as layouts of the same disks. Each is measured healthy, degraded and rebuilding."""

    survive: int = Field(1, ge=0, le=8, title="Disk failures to survive")


Role = Literal["subject", "neighbour"]


class Load(Spec):
    """A workload at one layer, on that layer's host."""

    layer: LayerId
    workload: Name | None = Field(None, description="If empty, the run's first, or for a neighbour its last.")
    role: Role = "subject"


class Contention(Spec):
    """Loads that run at the same time.

    With neighbours, the subjects run alone, beside them, and with each remedy. With none, 1, 2, 4… of the loads run.
    """

    loads: list[Load] = Field(max_length=MOST_LOADS)
    cap_percents: list[Annotated[int, Field(ge=1, le=99)]] = Field(
        [50, 20], max_length=8, description="Caps to try with io.max, as shares of what each neighbour gets alone."
    )
    caps_bytes_per_s: list[Annotated[BytesPerS, rate_between(4 * KIB, 1024 * GIB)]] = Field(
        [], max_length=8, description="Caps to try with io.max, as rates."
    )
    weights: bool = Field(True, description="Tries BFQ on the shared disks, with the subjects' weights raised.")
    apart: LayerId | None = Field(
        None, description="A layer on other disks to move the neighbour to. It is left out unless they are bound."
    )


SettingKey = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=100)]


class Tuning(Spec):
    """Searches the stack's settings for a better figure at its top. A setting goes by LAYER.SETTING."""

    goal: Metric | Literal["objective"] | None = Field(
        None, description="If empty, the workload's primary metric, or its p99 if it has a rate."
    )
    workload: Name | None = Field(None, description="The one that the goal is for. If empty, the first.")
    budget_s: Seconds = Field(1800, title="Time budget")
    leave_alone: list[SettingKey] = Field([], max_length=1000)
    may_trade: list[SettingKey] = Field(
        [], max_length=1000, description="Settings that may give up durability or security."
    )
    ranges: dict[SettingKey, Annotated[list[Value], Field(min_length=1, max_length=16)]] = Field(
        {}, max_length=1000, description="Values to try, in place of the usual ones."
    )
    rebuilt: Prose = Field("", description="For a stack that stands for a diagnosed one, how it differs.")


class RunDefinition(Spec):
    name: Label = Field("", description="If empty, the topology's name.")
    host: Name | None = Field(None, description="If empty, the only host.")
    topology: Topology
    bindings: dict[LayerId, Binding] = Field(
        {},
        max_length=MOST_LAYERS,
        description="By layer: a source's device, directory or group; a target's address; an initiator's host.",
    )
    workloads: list[Workload] = Field([], max_length=MOST_WORKLOADS)
    objectives: list[Objective] = Field([], max_length=MOST_OBJECTIVES)
    search_load: bool = Field(False, description="Searches for the highest load that meets the objectives.")
    measure: list[LayerId] | None = Field(
        None, max_length=MOST_LAYERS, description="If empty, every layer, or none beside loads that run together."
    )
    sweep: Sweep | None = None
    layouts: Layouts | None = None
    sync: SyncStudy | None = None
    contention: Contention | None = None
    tuning: Tuning | None = None
    through: Literal["raw", "ext4", "xfs", "btrfs"] = Field("raw", description="Raw, or a scratch filesystem.")
    rounds: int | None = Field(None, ge=1, le=MOST_ROUNDS, description="If empty, until it is settled.")
    budget_s: Seconds | None = Field(
        None, title="Time budget", description="Of a run until settled. If empty, eight times its first round."
    )
    precision: Precision | None = None
    threshold_percent: float = Field(3, ge=0, le=100, description="Smaller changes are not called better or worse.")
    fill: bool = Field(True, description="Writes the region of raw devices and files before their trials.")
    precondition: bool = Field(False, description="First writes the bottom devices twice over.")
    steady_state: bool = Field(False, description="First repeats each workload on the bottom layer until steady.")
    keep_stack_up: bool = Field(
        False, description="Leaves the last stack standing until released, or the best of a sweep or a tuning."
    )
    tail: bool = Field(False, description="Traces each trial, for the p99 of every device under it.")

    @property
    def settles(self) -> bool:
        """It goes on until its comparisons have verdicts. The searches, a sync and `precision` have other ends."""
        return self.rounds is None and not (self.tuning or self.search_load or self.sync or self.precision)

    @property
    def set_rounds(self) -> int:
        """Of a run that does not go on until settled."""
        return self.rounds or USUAL_ROUNDS
