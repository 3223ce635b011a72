"""Rows from measurements, for every kind of run."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

from iostrata_server.analysis.comparison import Compared, compare_rows
from iostrata_server.analysis.findings.unlike import lacks_figure, withdraw
from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.pacing import paced_metric, withdraw_equal_rates
from iostrata_server.analysis.result import Change, LayerTime, Result, Row, RowKey, WorkloadResult
from iostrata_server.analysis.statistics.batches import independent_values
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, Standard, spread
from iostrata_server.analysis.trials.figures import (
    HIGHER_IS_BETTER,
    TOP_BUCKET_US,
    Figures,
    Metric,
    latency_curve,
    longer_wait,
    merged_histograms,
    metrics_in,
    percentiles_us,
    pooled,
)
from iostrata_spec.workloads.metrics import with_submission


@dataclass(frozen=True, eq=False)
class Entry:
    """The measurements of one row, and what the row is called."""

    key: RowKey
    name: str
    title: str
    # The name of its reference.
    against: str | None
    measurements: Sequence[Measurement]
    # Of the bottom layer, its trials after each teardown.
    controls: Sequence[Measurement] = ()
    where: Sequence[LayerTime] = ()

    @property
    def valid_rounds(self) -> dict[int, Figures]:
        return {trial.round: trial.figures for trial in self.measurements if trial.valid}


def row_of(entry: Entry, primary: Metric) -> Row:
    valid = [trial for trial in entry.measurements if trial.valid]
    figures, intervals = pooled(_comparable_figures(valid))
    if any(trial.turn for trial in valid):
        intervals = dict(_intervals_from_batches(valid, figures))
    histograms = merged_histograms((trial.histograms for trial in valid), among=figures)
    for metric, histogram in histograms.items():
        (figures[metric],) = percentiles_us(histogram, [99])
        if figures[metric] >= TOP_BUCKET_US:
            del figures[metric]
    # Printed percentiles of several trials cannot be merged.
    curves = dict(valid[0].printed_curves) if len(valid) == 1 else {}
    curves |= {metric: latency_curve(histogram) for metric, histogram in histograms.items()}
    return Row(
        key=entry.key,
        layer=entry.name,
        title=entry.title,
        workload=entry.key.workload,
        job=entry.key.workload if entry.key.layers else None,
        against=entry.against,
        trials=len(entry.measurements),
        valid_trials=len(valid),
        figures=figures,
        intervals=intervals,
        device_side_estimate=None if valid else _mean(trial.device_side(primary) for trial in entry.measurements),
        latency_curve=curves.get("lat_p99_us") or curves.get("clat_p99_us", []),
        curve_has_submission=bool(curves.get("lat_p99_us")),
        sync_curve=curves.get("sync_p99_us", []),
        sync_mean_us=figures.get("sync_mean_us"),
        overlaps_fsync=valid[-1].overlaps_fsync if valid else None,
        cpu_us_per_io=_mean(trial.cpu_us_per_io for trial in valid),
        where=list(entry.where),
        cache_hit_percent=_mean(trial.cache_hit_percent for trial in valid),
    )


def _intervals_from_batches(
    trials: Sequence[Measurement], figures: Figures
) -> Iterator[tuple[Metric, tuple[float, float]]]:
    for metric, figure in figures.items():
        if interval := spread(independent_values(trials, metric)):
            factor = sqrt(interval[1] / interval[0])
            yield metric, (figure / factor, figure * factor)


def _comparable_figures(trials: Sequence[Measurement]) -> list[Figures]:
    """Without any p99 that some trials have for completion alone, since those waited longest in submission."""
    partly_known = {
        metric
        for trial in trials
        for metric in map(with_submission, trial.figures)
        if metric not in trial.figures and not trial.histograms.get(metric)
    }
    return [
        {metric: value for metric, value in trial.figures.items() if metric not in partly_known} for trial in trials
    ]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def result_with(
    rows: list[Row],
    entries: Sequence[Entry],
    metrics: Mapping[str, Metric],
    standard: Standard,
    has_rounds: bool,
    paced: Container[str] = (),
    by_p99: Container[str] = (),
) -> Result:
    """The entries' rows with their changes. `metrics` gives the primary one of each workload that is not `paced`."""
    workloads, primary = [], {}
    for name, metric in metrics.items():
        measured = [row for row in rows if row.workload == name]
        primary[name] = paced_metric(metric, measured, name in by_p99) if name in paced else metric
        shown = longer_wait(primary[name], *(row.figures for row in measured))
        workloads.append(WorkloadResult(name=name, primary_metric=shown, rate_metric=metric if name in paced else None))
    changes, drifts = compare_rows(_as_compared(rows, entries), primary, standard, has_rounds)
    result = Result(
        workloads=workloads,
        threshold_percent=standard.threshold_percent,
        rows=rows,
        changes=changes,
        drifts=drifts,
        trials=[],
    )
    _set_against_references(result)
    result.findings = list(withdraw_equal_rates(changes, [name for name in metrics if name in paced]))
    return result


def _as_compared(rows: Sequence[Row], entries: Sequence[Entry]) -> Iterator[Compared]:
    for row, entry in zip(rows, entries, strict=True):
        yield Compared(
            name=entry.name,
            workload=entry.key.workload,
            against=entry.against,
            rounds=entry.valid_rounds,
            controls={trial.round: trial.figures for trial in entry.controls if trial.valid},
            metrics=metrics_in(trial.figures for trial in entry.measurements),
            figures=row.figures,
        )


def _set_against_references(result: Result) -> None:
    rows = {(row.layer, row.workload): row for row in result.rows}
    for row in result.rows:
        row.set_against(rows.get((row.against or "", row.workload)))
    for change in result.changes:
        own, base = rows[change.layer, change.workload], rows[change.against, change.workload]
        if lacks_figure(own, base, change.metric):
            withdraw(change)
        if change.primary and base.device_side_estimate and change.metric in HIGHER_IS_BETTER & own.figures.keys():
            change.estimate_percent = 100 * (own.figures[change.metric] / base.device_side_estimate - 1)


def rounds_to_add(changes: Iterable[Change]) -> int | None:
    wanted = [
        (FEWEST_TRIALS if change.verdict == "too-few-trials" else change.trials_needed or 0) - change.trials
        for change in changes
        if change.primary
    ]
    return max((count for count in wanted if count > 0), default=None)
