"""A layout's place and figures in a ranking."""

from typing import Literal

from iostrata_server.analysis.statistics.estimates import ObjectiveVerdict, Verdict
from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.schema import View

LayoutState = Literal["healthy", "degraded", "rebuilding"]


class LayoutFigure(View):
    """One workload on one layout, in one state."""

    workload: str
    state: LayoutState
    metric: Metric
    trials: int
    valid_trials: int
    # None without a valid trial.
    value: float | None
    # Against the same layout when it is healthy.
    change_percent: float | None = None
    interval_percent: tuple[float, float] | None = None
    verdict: Verdict | None = None
    # The worst of its objectives, if it has any.
    objectives: ObjectiveVerdict | None = None
    # While rebuilding: how long one whole disk would take, at the pace that this workload left the rebuild.
    rebuild_seconds: float | None = None


class Ranked(View):
    variant: int
    title: str
    # Layouts that the trials do not put in order share one.
    rank: int
    usable_bytes: int
    failures_survived: int
    # It has an array that the run fails and rebuilds.
    has_array: bool = True
    figures: list[LayoutFigure]
    # Beside the workload that slows it most.
    rebuild_seconds: float | None
    # Why it is not what was asked for.
    ruled_out: str | None
    # More trials could still change its place.
    is_open: bool
