"""Compares each row with its reference: round by round where there are rounds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from iostrata_server.analysis.result import Change, Drift, TrialResult
from iostrata_server.analysis.statistics.batches import independent_values
from iostrata_server.analysis.statistics.estimates import (
    ALPHA,
    Estimate,
    Standard,
    by_round,
    explained_by_drift,
    holm_share,
    paired,
    trials_to_settle,
    verdict,
    welch,
)
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER, METRICS, Figures, Metric, longer_wait

_ByRound = dict[int, Figures]


@dataclass(frozen=True)
class Compared:
    """A row's valid trials."""

    name: str
    workload: str
    against: str | None
    rounds: _ByRound
    # Of the bottom layer, its trials after each teardown.
    controls: _ByRound
    metrics: Sequence[Metric]
    # Over all its valid trials.
    figures: Figures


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


def judge(contrasts: Sequence[Contrast], standard: Standard) -> list[Change]:
    """All of a page's changes, in the same order, with Holm's correction over the primary ones."""
    p_values = [contrast.estimate.p_value for contrast in contrasts if contrast.primary and contrast.estimate]
    share = holm_share(p_values, standard.alpha)
    return [_change(contrast, standard, share) for contrast in contrasts]


def _change(contrast: Contrast, standard: Standard, share: float) -> Change:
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
    change.verdict = verdict(estimate, contrast.metric in HIGHER_IS_BETTER, standard, share)
    change.would_stand_alone = verdict(estimate, True, standard) in ("better", "worse")
    if contrast.within_drift and change.would_stand_alone:
        change.verdict = "inconclusive"
    elif change.verdict == "too-little-evidence":
        change.trials_needed = trials_to_settle(estimate, standard, share)
    change.confirmed = change.primary and change.verdict in ("better", "worse")
    return change


def unpaired(base: Sequence[TrialResult], new: Sequence[TrialResult], metric: Metric) -> Estimate | None:
    """The ratio of the two rows, which is as uncertain as their independent trials make it."""
    sides = [[trial for trial in side if trial.valid and metric in trial.figures] for side in (base, new)]
    if not all(sides):
        return None
    ratio = welch(*([trial.figures[metric] for trial in side] for side in sides))
    return replace(welch(*(independent_values(side, metric) for side in sides)), mean=ratio.mean)


def _values(rounds: _ByRound, metric: Metric) -> dict[int, float]:
    return {number: figures[metric] for number, figures in rounds.items() if metric in figures}


def _within_rounds(base: _ByRound, new: _ByRound, metric: Metric) -> Estimate | None:
    """From only the rounds that have both."""
    before, after = _values(base, metric), _values(new, metric)
    pairs = [(before[number], value) for number, value in after.items() if number in before]
    return paired(pairs) if pairs else None


def compare_rows(
    rows: Iterable[Compared], primary_metrics: Mapping[str, Metric], standard: Standard, has_rounds: bool
) -> tuple[list[Change], list[Drift]]:
    by_workload: dict[str, dict[str, Compared]] = defaultdict(dict)
    for row in rows:
        by_workload[row.workload][row.name] = row
    contrasts: list[Contrast] = []
    drifts = []
    for workload, primary in primary_metrics.items():
        own = by_workload[workload]
        bottom = next((row for row in own.values() if row.controls), None)
        contrasts += _contrasts(own, bottom, primary, has_rounds, standard)
        if bottom is None:
            continue
        metric = longer_wait(primary, bottom.figures)
        if drift := _within_rounds(bottom.rounds, bottom.controls, metric):
            drifts.append(
                Drift(
                    layer=bottom.name,
                    workload=workload,
                    metric=metric,
                    change_percent=drift.percent,
                    interval_percent=drift.interval_percent,
                    moved=drift.p_value < ALPHA and abs(drift.percent) > standard.threshold_percent,
                )
            )
    return judge(contrasts, standard), drifts


def _contrasts(
    rows: Mapping[str, Compared], bottom: Compared | None, primary: Metric, has_rounds: bool, standard: Standard
) -> Iterator[Contrast]:
    """`rows` are those of one workload, by name."""
    present = {metric for row in rows.values() for metric in row.metrics}
    metrics = [metric for metric in METRICS if metric in present]
    drifts = {metric: _within_rounds(bottom.rounds, bottom.controls, metric) for metric in metrics} if bottom else {}
    for row in rows.values():
        if row.against is None or (base := rows.get(row.against)) is None:
            continue
        deciding = longer_wait(primary, base.figures, row.figures)
        for metric in metrics:
            before, after = _values(base.rounds, metric), _values(row.rounds, metric)
            if has_rounds:
                estimate = by_round(before, after, standard.is_sequential)
            else:
                estimate = welch(list(before.values()), list(after.values())) if before and after else None
            estimate = estimate and estimate.between(base.figures.get(metric), row.figures.get(metric))
            within_drift = False
            if estimate and (drift := drifts.get(metric)):
                from_control = _within_rounds(base.controls, row.rounds, metric)
                within_drift = explained_by_drift(estimate, drift, from_control)
            yield Contrast(row.name, base.name, row.workload, metric, metric == deciding, estimate, within_drift)
