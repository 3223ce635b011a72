"""Compares each layer with its reference: round by round where there are rounds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from iostrata_server.analysis.figures import HIGHER_IS_BETTER, Figures, Metric, metrics_in
from iostrata_server.analysis.result import Change, Drift, TrialResult
from iostrata_server.analysis.statistics import (
    ALPHA,
    Estimate,
    by_round,
    explained_by_drift,
    holm_level,
    paired,
    trials_to_settle,
    verdict,
    welch,
)

_ByRound = dict[int, Figures]


@dataclass(frozen=True)
class Contrast:
    """One metric of one row against its reference. Its verdict depends on how many others the page has."""

    layer: str
    against: str
    workload: str
    metric: Metric
    primary: bool
    estimate: Estimate | None
    # A drift of the bottom layer could account for it.
    within_drift: bool = False


def judge(contrasts: Sequence[Contrast], threshold_percent: float) -> list[Change]:
    """All of a page's changes, in the same order, with Holm's correction over the primary ones."""
    level = holm_level([contrast.estimate.p_value for contrast in contrasts if contrast.primary and contrast.estimate])
    return [_change(contrast, threshold_percent, level) for contrast in contrasts]


def _change(contrast: Contrast, threshold_percent: float, level: float) -> Change:
    estimate = contrast.estimate
    change = Change(
        layer=contrast.layer,
        against=contrast.against,
        workload=contrast.workload,
        metric=contrast.metric,
        primary=contrast.primary,
        change_percent=estimate.percent if estimate else None,
        interval_percent=estimate.interval_percent if estimate else None,
        trials=estimate.trials if estimate else 0,
        verdict="no-valid-trials",
    )
    if estimate is None:
        return change
    change.verdict = verdict(estimate, contrast.metric in HIGHER_IS_BETTER, threshold_percent, level)
    change.would_stand_alone = verdict(estimate, True, threshold_percent) in ("better", "worse")
    if contrast.within_drift and change.would_stand_alone:
        change.verdict = "inconclusive"
    elif change.verdict == "too-little-evidence":
        change.trials_needed = trials_to_settle(estimate, threshold_percent, level)
    change.confirmed = change.primary and change.verdict in ("better", "worse")
    return change


def unpaired(base: Sequence[TrialResult], new: Sequence[TrialResult], metric: Metric) -> Estimate | None:
    sides = [[each.figures[metric] for each in side if each.valid and metric in each.figures] for side in (base, new)]
    return welch(*sides) if all(sides) else None


def _values(rounds: _ByRound, metric: Metric) -> dict[int, float]:
    return {number: figures[metric] for number, figures in rounds.items() if metric in figures}


def _within_rounds(base: _ByRound, new: _ByRound, metric: Metric) -> Estimate | None:
    """From only the rounds that have both."""
    before, after = _values(base, metric), _values(new, metric)
    pairs = [(before[number], value) for number, value in after.items() if number in before]
    return paired(pairs) if pairs else None


def compare_layers(
    trials: Iterable[TrialResult],
    references: Mapping[str, str],
    primary_metrics: Mapping[str, Metric],
    threshold_percent: float,
    metrics: Sequence[Metric] | None = None,
) -> tuple[list[Change], list[Drift]]:
    """`references` gives each layer's reference, and `primary_metrics` each workload's metric."""
    valid: dict[tuple[str, str, bool], _ByRound] = defaultdict(dict)
    measured: dict[str, list[Figures]] = defaultdict(list)
    for trial in trials:
        measured[trial.workload].append(trial.figures)
        rounds = valid[trial.layer, trial.workload, trial.control]
        if trial.valid:
            rounds[trial.round] = trial.figures

    contrasts, drifts = [], []
    for workload, primary in primary_metrics.items():
        own_metrics = metrics or metrics_in(measured[workload])
        bottom = next((layer for layer, name, control in valid if control and name == workload), "")
        before, after = (valid.get((bottom, workload, control), {}) for control in (False, True))
        drift = {metric: _within_rounds(before, after, metric) for metric in own_metrics}
        if moved := drift[primary]:
            drifts.append(
                Drift(
                    layer=bottom,
                    workload=workload,
                    metric=primary,
                    change_percent=moved.percent,
                    interval_percent=moved.interval_percent,
                    moved=moved.p_value < ALPHA and abs(moved.percent) > threshold_percent,
                )
            )
        for layer, against in references.items():
            new, base = valid.get((layer, workload, False)), valid.get((against, workload, False))
            if new is None or base is None:
                continue
            for metric in own_metrics:
                estimate, within_drift = by_round(_values(base, metric), _values(new, metric)), False
                if estimate and (control := drift[metric]):
                    from_control = _within_rounds(after, new, metric) if against == bottom else None
                    within_drift = explained_by_drift(estimate, control, from_control)
                contrasts.append(Contrast(layer, against, workload, metric, metric == primary, estimate, within_drift))
    return judge(contrasts, threshold_percent), drifts
