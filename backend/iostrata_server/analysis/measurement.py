"""One trial's figures and checks, whether it was launched, imported, or a followed sync."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from iostrata_server.analysis.checks.catalogue import FailedCheck
from iostrata_server.analysis.result import RowKey, TrialResult
from iostrata_server.analysis.trials.figures import Figures, Metric

Curve = list[tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Measurement:
    key: RowKey
    # The step of a launched run, or the item of an import.
    step: int
    round: int
    figures: Figures
    checks: Sequence[FailedCheck] = ()
    control: bool = False
    confirming: bool = False
    # It was made while the whole stack stood, and perhaps for less than its workload's runtime.
    turn: bool = False
    is_short: bool = False
    started_ms: int = 0
    ended_ms: int = 0
    cross_checked: bool = False
    # By the percentile that is read from each. An import has only the percentiles that fio printed.
    histograms: Mapping[Metric, Mapping[int, int]] = field(default_factory=dict)
    printed_curves: Mapping[Metric, Curve] = field(default_factory=dict)
    # The share of its reads that a device saw, for a workload that only reads.
    device_read_share: float | None = None
    overlaps_fsync: bool | None = None
    cpu_us_per_io: float | None = None
    cache_hit_percent: float | None = None
    skew_ms: int | None = None

    @cached_property
    def valid(self) -> bool:
        return bool(self.figures) and not any(check.invalidates for check in self.checks)

    def device_side(self, metric: Metric) -> float | None:
        """The reads that were real, over the same time. With almost none, the device was idle and shows nothing."""
        faults = {check.code for check in self.checks if check.invalidates}
        share = self.device_read_share or 0
        if faults != {"reads-not-from-device"} or share < 0.001 or metric not in self.figures:
            return None
        return share * self.figures[metric]

    def shown_under(self, row_name: str) -> TrialResult:
        return TrialResult(
            step=self.step,
            layer=row_name,
            workload=self.key.workload,
            round=self.round,
            control=self.control,
            variant=self.key.variant,
            confirming=self.confirming,
            turn=self.turn,
            started_ms=self.started_ms,
            ended_ms=self.ended_ms,
            valid=self.valid,
            figures=self.figures,
            checks=list(self.checks),
            cross_checked=self.cross_checked,
            skew_ms=self.skew_ms,
        )
