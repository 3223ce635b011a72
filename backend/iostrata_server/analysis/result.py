"""A run's result, as the page, the API and the command line all show it."""

from typing import Literal

from iostrata_server.analysis.checks import FailedCheck
from iostrata_server.analysis.figures import Metric
from iostrata_server.analysis.statistics import Verdict
from iostrata_server.schema import View


class TrialResult(View):
    step: int
    layer: str
    workload: str
    round: int
    control: bool
    started_ms: int
    ended_ms: int
    valid: bool
    figures: dict[Metric, float]
    checks: list[FailedCheck]
    # Whether the kernel had counters to check fio's bytes against.
    cross_checked: bool


class Ideal(View):
    """What the measured members would give if the layer cost only what its geometry must. In the primary metric."""

    value: float
    reached_percent: float
    # The change from the members together to the ideal.
    geometry_percent: float
    members: int
    times_one_member: float | None


class Row(View):
    """One workload at one layer, over its valid trials."""

    # A layer's id; `a+b` for members together; with `@raw` or `@first` for a layer's other measurements.
    layer: str
    title: str
    workload: str
    against: str | None
    trials: int
    valid_trials: int
    figures: dict[Metric, float]
    # Set when no trial is valid because some reads were false: the primary metric, as the device saw it.
    device_side_estimate: float | None = None
    # (percentile, µs), from the merged histograms.
    latency_curve: list[tuple[float, float]]
    added_latency_us: float | None = None
    sync_mean_us: float | None
    cpu_us_per_io: float | None
    cache_hit_percent: float | None
    ideal: Ideal | None = None


class Change(View):
    layer: str
    against: str
    workload: str
    metric: Metric
    change_percent: float | None
    interval_percent: tuple[float, float] | None
    verdict: Verdict
    # Rounds in which both trials were valid.
    trials: int
    primary: bool
    # Still believed after Holm's correction over the run's primary changes.
    confirmed: bool = False
    # Against the reference's device-side estimate, when its own trials are invalid.
    estimate_percent: float | None = None


class Drift(View):
    """The bottom layer after each round's teardown, against itself at the round's start."""

    layer: str
    workload: str
    metric: Metric
    change_percent: float
    interval_percent: tuple[float, float] | None
    moved: bool


class Convergence(View):
    layer: str
    title: str
    workload: str
    metric: Metric
    values: list[float]
    steady: bool


class Finding(View):
    code: str
    tone: Literal["invalid", "worse", "better", "warning", "neutral"]
    text: str
    workload: str | None = None
    layer: str | None = None
    # The trial that shows it.
    step: int | None = None


class WorkloadResult(View):
    name: str
    primary_metric: Metric


class Result(View):
    workloads: list[WorkloadResult]
    threshold_percent: float
    findings: list[Finding] = []
    rows: list[Row]
    changes: list[Change]
    drifts: list[Drift]
    convergence: list[Convergence] = []
    trials: list[TrialResult]

    def row(self, layer: str | None, workload: str) -> Row | None:
        return next((row for row in self.rows if row.layer == layer and row.workload == workload), None)
