"""A trial's figures, from fio's report."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import Literal

import numpy as np

from iostrata_server.analysis.statistics import spread
from iostrata_server.formats.fio_json import FioReport

Metric = Literal["iops", "bw_bytes_per_s", "lat_mean_us", "clat_p99_us"]
METRICS: tuple[Metric, ...] = ("iops", "bw_bytes_per_s", "lat_mean_us", "clat_p99_us")
HIGHER_IS_BETTER: tuple[Metric, ...] = ("iops", "bw_bytes_per_s")

PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.9, 99.95, 99.99, 99.999)


def percentiles_us(histogram: Mapping[int, int], wanted: Sequence[float]) -> list[float]:
    """fio's own rule: the first bucket at which the count reaches the share."""
    latencies = sorted(histogram)
    reached = np.cumsum([histogram[latency] for latency in latencies])
    return [latencies[np.searchsorted(reached, share / 100 * reached[-1])] / 1000 for share in wanted]


def latency_curve(histogram: Mapping[int, int]) -> list[tuple[float, float]]:
    """(percentile, µs), as far into the tail as there are requests to tell."""
    total = sum(histogram.values())
    supported = [share for share in PERCENTILES if total * (100 - share) / 100 >= 1]
    return list(zip(supported, percentiles_us(histogram, supported), strict=True))


def pooled(trials: Sequence[Mapping[Metric, float]]) -> tuple[dict[Metric, float], dict[Metric, tuple[float, float]]]:
    """Geometric means, so that the ratio of two rows is the change between them, and their intervals."""
    values = {metric: own for metric in METRICS if (own := [each[metric] for each in trials if metric in each])}
    intervals = {metric: interval for metric, own in values.items() if (interval := spread(own))}
    return {metric: geometric_mean(own) if own[1:] else own[0] for metric, own in values.items()}, intervals


def figures_of(report: FioReport, block_size_bytes: int) -> dict[Metric, float]:
    """Reads and writes together. What fio did not measure is absent.

    After a ramp, fio counts the bytes of the requests that were in flight, but not the requests.
    """
    directions = [each for each in (report.read, report.write) if each.ios]
    figures: dict[Metric, float] = {
        "iops": sum(each.iops * max(1, each.bytes // block_size_bytes / each.ios) for each in directions),
        "bw_bytes_per_s": sum(each.bw_bytes_per_s for each in directions),
    }
    if directions and all(each.lat_mean_ns for each in directions):
        total_ns = sum(each.ios * (each.lat_mean_ns or 0) for each in directions)
        figures["lat_mean_us"] = total_ns / sum(each.ios for each in directions) / 1000
    if histogram := report.histogram:
        (figures["clat_p99_us"],) = percentiles_us(histogram, [99])
    return {metric: value for metric, value in figures.items() if value > 0}
