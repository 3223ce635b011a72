"""Compares each layer with its reference: round by round where there are rounds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from iostrata_server.analysis.figures import HIGHER_IS_BETTER, METRICS, Metric
from iostrata_server.analysis.result import Change, Drift, TrialResult
from iostrata_server.analysis.statistics import ALPHA, Estimate, explained_by_drift, holm, paired, verdict, welch

_ByRound = dict[int, dict[Metric, float]]


def _estimate(base: _ByRound, new: _ByRound, metric: Metric) -> Estimate | None:
    pairs = [
        (base[number][metric], figures[metric])
        for number, figures in new.items()
        if metric in figures and metric in base.get(number, {})
    ]
    return paired(pairs) if pairs else None


def _over_all_valid(base: _ByRound, new: _ByRound, metric: Metric) -> Estimate | None:
    """From the very trials that the two rows show. They are in pairs unless a round has only one of them."""
    sides = [{number: figures[metric] for number, figures in side.items() if metric in figures} for side in (base, new)]
    if all(sides) and sides[0].keys() != sides[1].keys():
        return welch(*(list(side.values()) for side in sides))
    return _estimate(base, new, metric)


def unpaired(base: Sequence[TrialResult], new: Sequence[TrialResult], metric: Metric) -> Estimate | None:
    sides = [[each.figures[metric] for each in side if each.valid and metric in each.figures] for side in (base, new)]
    return welch(*sides) if all(sides) else None


def change_of(
    estimate: Estimate | None, names: tuple[str, str, str], metric: Metric, primary: Metric, threshold_percent: float
) -> Change:
    """`names` are the layer, its reference and the workload."""
    return Change(
        layer=names[0],
        against=names[1],
        workload=names[2],
        metric=metric,
        change_percent=estimate.percent if estimate else None,
        interval_percent=estimate.interval_percent if estimate else None,
        verdict=verdict(estimate, metric in HIGHER_IS_BETTER, threshold_percent) if estimate else "no-valid-trials",
        trials=estimate.trials if estimate else 0,
        primary=metric == primary,
    )


def confirm(candidates: Sequence[tuple[Change, float]]) -> None:
    """Holm's correction over a page's primary changes, each given with its p-value."""
    for (change, _), believed in zip(candidates, holm([p_value for _, p_value in candidates]), strict=True):
        change.confirmed = believed and change.verdict in ("better", "worse")


def compare_layers(
    trials: Iterable[TrialResult],
    references: Mapping[str, str],
    primary_metrics: Mapping[str, Metric],
    threshold_percent: float,
    metrics: Sequence[Metric] = METRICS,
) -> tuple[list[Change], list[Drift]]:
    """`references` gives each layer's reference, and `primary_metrics` each workload's metric."""
    valid: dict[tuple[str, str, bool], _ByRound] = defaultdict(dict)
    for trial in trials:
        rounds = valid[trial.layer, trial.workload, trial.control]
        if trial.valid:
            rounds[trial.round] = trial.figures

    changes, drifts = [], []
    candidates: list[tuple[Change, float]] = []
    for workload, primary in primary_metrics.items():
        bottom = next((layer for layer, name, control in valid if control and name == workload), "")
        before, after = (valid.get((bottom, workload, control), {}) for control in (False, True))
        drift = {metric: _estimate(before, after, metric) for metric in metrics}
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
            for metric in metrics:
                estimate = _over_all_valid(base, new, metric)
                change = change_of(estimate, (layer, against, workload), metric, primary, threshold_percent)
                if estimate and (control := drift[metric]) and change.verdict in ("better", "worse"):
                    from_control = _estimate(after, new, metric) if against == bottom else None
                    if explained_by_drift(estimate, control, from_control):
                        change.verdict = "inconclusive"
                changes.append(change)
                if estimate and change.primary:
                    candidates.append((change, estimate.p_value))
    confirm(candidates)
    return changes, drifts
