"""A run's result, as the page, the API and the command line all show it."""

from typing import Literal

from pydantic import ConfigDict, computed_field

from iostrata_server.analysis.checks.catalogue import FailedCheck
from iostrata_server.analysis.configuration.advice import Advice
from iostrata_server.analysis.layer_cost import LayerCost
from iostrata_server.analysis.layouts.ranked import Ranked
from iostrata_server.analysis.statistics.estimates import ObjectiveVerdict, Verdict
from iostrata_server.analysis.trials.figures import Metric, longer_wait
from iostrata_server.analysis.tuning.history import Hint
from iostrata_server.analysis.wording import excludes_zero, within
from iostrata_server.schema import View
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.findings import Finding
from iostrata_spec.planning.knobs import Purpose
from iostrata_spec.planning.plan import Variant
from iostrata_spec.planning.points import Phase
from iostrata_spec.planning.run_definition import Role, Value
from iostrata_spec.planning.sweep import Dimension


class RowKey(View):
    """What was measured. A row's `layer` is only its name."""

    model_config = ConfigDict(frozen=True)

    workload: str = ""
    # Of a launched run: the layers that fio drove together, and which of their measurements this is.
    variant: int = 0
    layers: tuple[str, ...] = ()
    phases: tuple[Phase, ...] = ()
    # The key of its scenario, where several loads ran together.
    scenario: str | None = None
    # Of an import: the layer or variant that the user assigned it to.
    group: str | None = None


class TrialResult(View):
    step: int
    layer: str
    workload: str
    round: int
    control: bool
    variant: int = 0
    # One of a sweep's fresh trials of its leaders, which count only towards its recommendation.
    confirming: bool = False
    # It was made while the whole stack stood, seconds from those of the layers next to it.
    turn: bool = False
    started_ms: int
    ended_ms: int
    valid: bool
    figures: dict[Metric, float]
    checks: list[FailedCheck]
    # Whether the kernel had counters to check fio's bytes against.
    cross_checked: bool
    # Of loads that ran together, from the first one's first request to the last one's.
    skew_ms: int | None = None


class Ideal(View):
    """What the measured members would give if the layer cost only what its geometry must. In the primary metric."""

    value: float
    reached_percent: float
    # The change from the members together to the ideal.
    geometry_percent: float
    members: int
    times_one_member: float | None


class LayerTime(View):
    """A layer's part of the await at the top of a row's stack, by the rules of a diagnosis."""

    layer: str
    title: str
    own_us: float
    # The counters cannot divide it between the layer and those beneath.
    includes_beneath: bool


class Row(View):
    """One workload at one layer, over its valid trials."""

    # Empty in a link that an older release made.
    key: RowKey = RowKey()
    # The name by which changes, trials and findings refer to it.
    layer: str
    title: str
    workload: str
    # Of a launched run. A workload is one job, whose name it has.
    job: str | None = None
    against: str | None
    trials: int
    valid_trials: int
    figures: dict[Metric, float]
    # The 95% interval of each figure, from three trials on.
    intervals: dict[Metric, tuple[float, float]] = {}
    # Set when no trial is valid because some reads were false: the primary metric, as the device saw it.
    device_side_estimate: float | None = None
    # (percentile, µs), from the merged histograms.
    latency_curve: list[tuple[float, float]] = []
    # False where the curve is of completion alone, since fio kept no other.
    curve_has_submission: bool = False
    # The same for the time of each fsync or fdatasync.
    sync_curve: list[tuple[float, float]] = []
    added_latency_us: float | None = None
    added_sync_us: float | None = None
    # The same as in `figures`.
    sync_mean_us: float | None = None
    # For libaio with fsync, whether its fio writes on while one is pending. Rows that differ in it are not compared.
    overlaps_fsync: bool | None = None
    cpu_us_per_io: float | None = None
    cost: LayerCost | None = None
    cache_hit_percent: float | None = None
    ideal: Ideal | None = None
    # From the top down. Of workloads that run together in one fio, it is for them all.
    where: list[LayerTime] = []
    variant: int | None = None
    # In a sweep, the earlier variant whose settings the kernel made the same as this one's.
    same_as: int | None = None
    # In a sweep, the share of the baseline's loss against the layer beneath that this variant does not have.
    won_back_percent: float | None = None

    def set_against(self, reference: "Row | None") -> None:
        def added(metric: Metric) -> float | None:
            if reference and metric in self.figures and metric in reference.figures:
                return self.figures[metric] - reference.figures[metric]
            return None

        self.added_latency_us, self.added_sync_us = added("lat_mean_us"), added("sync_mean_us")

    @property
    def limiting_mean(self) -> Metric:
        """The mean latency, or the mean sync time where that is longer."""
        return longer_wait("lat_mean_us", self.figures)

    @property
    def limiting_p99(self) -> Metric | None:
        """What a limit on p99 latency is held against. None unless fio gave the p99 of every wait."""
        lacks_sync = self.overlaps_fsync is False or (
            "sync_mean_us" in self.figures and "sync_p99_us" not in self.figures
        )
        return None if lacks_sync or "lat_p99_us" not in self.figures else longer_wait("lat_p99_us", self.figures)


class Change(View):
    layer: str
    against: str
    workload: str
    metric: Metric
    change_percent: float | None
    interval_percent: tuple[float, float] | None
    verdict: Verdict
    # The valid trials of whichever side has fewer.
    trials: int
    primary: bool
    # A primary change that is better or worse.
    confirmed: bool = False
    # With too little evidence, a rough guess at the trials of each side that would settle it. None if over the limit.
    trials_needed: int | None = None
    # It would be better or worse, were it the only comparison on its page.
    would_stand_alone: bool = False
    # Against the reference's device-side estimate, when its own trials are invalid.
    estimate_percent: float | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict_word(self) -> str:
        """The verdict as the page, the terminal and Markdown all show it."""
        if self.verdict == "no-difference":
            # A change too small to be better or worse is still a difference if its interval excludes zero.
            return "small difference" if excludes_zero(self.interval_percent or (0, 0)) else "no difference found"
        return "no valid trials on one side" if self.verdict == "no-valid-trials" else self.verdict.replace("-", " ")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict_text(self) -> str:
        """The same, with the bound on a change that was not found."""
        if self.verdict == "no-difference" and self.interval_percent:
            return f"{self.verdict_word}, within {within(self.interval_percent)}"
        return self.verdict_word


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


class WorkloadResult(View):
    name: str
    primary_metric: Metric
    # Only for a workload that sets its own pace, and so is judged by its latency: what that pace is given in.
    rate_metric: Metric | None = None


class Recommendation(View):
    # None is over all workloads.
    workload: str | None
    status: Literal["best", "tied", "unconfirmed", "too-little-evidence", "too-few-trials", "objectives-missed"]
    # The leader, and then those that cannot be told from it.
    variants: list[int]
    # The leader and the nearest variant that it beat, which fresh trials compare again.
    finalists: list[int]
    # The leader over that variant, in the fresh trials. It is positive for a lower latency too.
    gain_percent: float | None = None
    interval_percent: tuple[float, float] | None = None
    # Fresh trials showed that the leader is no better than that variant.
    refuted: bool = False
    # With too little evidence, how many rounds would settle it. None if no run could have so many.
    rounds_needed: int | None = None
    rounds_to_add: int | None = None
    text: str


class LoadCurve(View):
    """Variants that differ only in depth or jobs, from the lightest load up."""

    workload: str
    label: str
    variants: list[int]
    # Where IOPS ÷ mean latency peaks. None while it still rises at the heaviest load.
    knee: int | None
    # The peak, and the variants whose IOPS ÷ mean latency the trials cannot tell from it.
    knee_among: list[int] = []


class SweepResult(View):
    dimensions: list[Dimension]
    variants: list[Variant]
    recommendations: list[Recommendation]
    curves: list[LoadCurve]
    p99_limit_us: float | None


class SyncPhase(View):
    """A stretch under one pair of limits. Rates are md's: for each member, except that raid10 counts the array."""

    step: int
    # What ran in the foreground.
    workload: str | None
    from_ms: int
    to_ms: int
    bytes_per_s: float | None
    min_bytes_per_s: int
    max_bytes_per_s: int
    default_cap: bool


class SyncMember(View):
    title: str
    read_bytes_per_s: float
    write_bytes_per_s: float
    # Reads and writes together, over equal spans of the time in which the sync ran alone.
    over_time: list[float]


class SyncResult(View):
    variant: int
    round: int
    step: int
    title: str
    volume_bytes: int
    fraction: float
    # (ms, fraction)
    curve: list[tuple[int, float]]
    phases: list[SyncPhase]
    # These follow from the last phase in which it ran alone.
    bytes_per_s: float | None
    seconds_left: float | None
    whole_seconds: float | None
    projected_seconds: float | None
    # What the members could stream: those that the sync uses at one time, and all at once if that is more.
    members_bytes_per_s: float | None
    parallel_bytes_per_s: float | None
    members: list[SyncMember]
    busy_members: int | None


class ObjectiveAtRow(View):
    layer: str
    title: str
    # What the value is of, such as the sync time where that is the longer wait. None in an older release's link.
    metric: Metric | None = None
    value: float | None
    interval: tuple[float, float] | None
    verdict: ObjectiveVerdict
    # Where the value and its interval do not give the verdict. It follows "since".
    reason: str | None = None
    # It is undecided, and a higher load would bring the requests that it needs.
    too_few_requests: bool = False


class ObjectiveResult(View):
    """One objective on one workload."""

    workload: str
    job: str
    metric: Metric
    at_most: float | None
    at_least: float | None
    title: str
    # At the top of the stack. Of a sweep, the worst of its variants.
    verdict: ObjectiveVerdict
    # The lowest layer from which on it is missed all the way up.
    first_missed_at: str | None
    rows: list[ObjectiveAtRow]


class TriedLoad(View):
    variant: int
    # The name of its rows.
    layer: str
    offered: float
    # By the workloads that have a rate. None without a valid trial.
    reached: float | None
    trials: int
    # The worst over all objectives and rates.
    verdict: ObjectiveVerdict
    too_few_requests: bool
    # Unless it is met, a clause that says why.
    reason: str | None


class Capacity(View):
    """What a search for the highest load found."""

    metric: Metric
    # From the lightest up.
    loads: list[TriedLoad]
    # The highest load that meets every objective, with no miss beneath it, and the next that could have.
    highest_met: TriedLoad | None
    lowest_not_met: TriedLoad | None
    # What `highest_met` reached, and no more than it offered.
    value: float | None


class LoadResult(View):
    """One load in one scenario, with its jobs added up."""

    name: str
    host: str
    role: Role
    # The names of its rows' workloads.
    workloads: list[str]
    figures: dict[Metric, float]
    # Of the scenario's total.
    share_percent: float | None


class Scenario(View):
    # The name of its rows.
    layer: str
    title: str
    loads: list[LoadResult]
    # Jain's index, which is 1 for equal shares and 1 ÷ n when one of n gets all. Only among equal workloads.
    fairness: float | None
    worst_skew_ms: int | None


Limit = Literal["disk", "target-cpu", "client-cpu", "queue", "network", "path"]


class ContentionResult(View):
    scenarios: list[Scenario]
    # What shares and totals are of.
    metric: Metric
    # In a run with no neighbours: the workload of the rows that add up its clients, and the count of clients from
    # which more gain little. `limit` is what holds back the largest count.
    total: str | None = None
    scales_until: int | None = None
    limit: Limit | None = None


class TuningStep(View):
    step: int
    purpose: Purpose
    picks: list[int]
    # Those that differ from the stack as it is.
    settings: list[str]
    reason: str
    # In the goal's metric. None for a trial that does not count, and `fault` then says why.
    figure: float | None
    fault: str | None
    hints: list[Hint]


class TunedSetting(View):
    layer: str
    setting: str
    title: str
    before: Value
    after: Value
    before_label: str
    after_label: str
    gives_up: str | None
    # All the changes against all but this one, in fresh trials.
    change: Change | None


TuningStatus = Literal["searching", "confirmed", "unconfirmed", "nothing-helped", "cannot-tell"]


class TuningResult(View):
    workload: str
    metric: Metric
    status: TuningStatus
    # From fresh trials alone. It is positive for a lower latency too.
    gain_percent: float | None = None
    interval_percent: tuple[float, float] | None = None
    # Of a confirmed winner, or of the best so far.
    settings: list[TunedSetting] = []
    steps: list[TuningStep]
    # (knob, pick) of each value that the stack has already, though its definition does not say so.
    in_effect: list[tuple[int, int]]


class Result(View):
    workloads: list[WorkloadResult]
    threshold_percent: float
    findings: list[Finding] = []
    rows: list[Row]
    changes: list[Change]
    drifts: list[Drift]
    convergence: list[Convergence] = []
    trials: list[TrialResult]
    sweep: SweepResult | None = None
    # Of layouts, best first.
    ranking: list[Ranked] = []
    syncs: list[SyncResult] = []
    # Of a launched run with too little evidence, how many more rounds are likely to settle all that they can.
    rounds_to_add: int | None = None
    objectives: list[ObjectiveResult] = []
    capacity: Capacity | None = None
    contention: ContentionResult | None = None
    tuning: TuningResult | None = None
    # For a search's or a sweep's winner.
    configuration: list[Advice] = []
    # A diagnosis has one, once its host has reported. An import has one for each stretch of iostat that lsblk explains.
    diagnoses: list[Diagnosis] = []

    def row(self, layer: str | None, workload: str) -> Row | None:
        return next((row for row in self.rows if row.layer == layer and row.workload == workload), None)
