"""What a rule that looks for a cause is given, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from iostrata_server.analysis.result import Row
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.flow import Flow, trial_flow
from iostrata_spec.layers.base import Layer, Reported


@dataclass(frozen=True)
class Case:
    """One trial of a row that measures one layer."""

    row: Row
    layer: Layer
    trial: Evidence
    # By layer, as read back from the kernel.
    settings: Mapping[str, Reported]
    has_slow_member: bool = False

    @cached_property
    def flow(self) -> Flow:
        return trial_flow(self.trial)


@dataclass(frozen=True)
class Lever:
    """The setting that would lift a cause."""

    layer: str
    setting: str
    # The least value that would do, None for the highest, or 0 to turn it off.
    least: float | None


@dataclass(frozen=True)
class Cause:
    text: str
    figures: dict[str, float]
    # Trials agree when this is the same, whatever their figures.
    conclusion: str = ""
    lever: Lever | None = None
