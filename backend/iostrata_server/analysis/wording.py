"""Figures as they stand in sentences."""

from collections.abc import Sequence
from math import ceil, floor

from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER, Metric
from iostrata_spec.units import format_size
from iostrata_spec.wording import duration, number

_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")

METRIC_NAMES: dict[Metric, str] = {
    "iops": "IOPS",
    "bw_bytes_per_s": "throughput",
    "lat_mean_us": "mean latency",
    "lat_p99_us": "p99 latency",
    "sync_mean_us": "mean sync time",
    "sync_p99_us": "p99 sync time",
    "read_iops": "read IOPS",
    "read_bw_bytes_per_s": "read throughput",
    "read_lat_mean_us": "mean read latency",
    "read_lat_p99_us": "p99 read latency",
    "write_iops": "write IOPS",
    "write_bw_bytes_per_s": "write throughput",
    "write_lat_mean_us": "mean write latency",
    "write_lat_p99_us": "p99 write latency",
    "clat_p99_us": "p99 completion latency",
    "read_clat_p99_us": "p99 read completion latency",
    "write_clat_p99_us": "p99 write completion latency",
}


def percent(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 9.95 else f"{value:.1f}"


def amount(metric: Metric, value: float) -> str:
    if metric.endswith("iops"):
        return f"{number(value)} IOPS"
    return f"{format_size(value)}/s" if metric.endswith("bytes_per_s") else duration(value)


def signed(value: float) -> str:
    return "0.0%" if abs(value) < 0.05 else f"{'−' if value < 0 else '+'}{percent(abs(value))}%"


def span(interval_percent: tuple[float, float]) -> str:
    """Of an interval that lies on one side of zero."""
    low, high = sorted(map(abs, interval_percent))
    if percent(low) == percent(high):
        # Rounded outwards, so that a tight interval does not read as a point.
        return f"{floor(10 * low) / 10:,.1f} to {ceil(10 * high) / 10:,.1f}%"
    return f"{percent(low)} to {percent(high)}%"


def between(interval_percent: tuple[float, float]) -> str:
    """Of an interval that may lie on both sides of zero."""
    low, high = map(signed, interval_percent)
    return f"{low.removesuffix('%')} to {high}"


def within(*intervals_percent: Sequence[float]) -> str:
    """The bound that holds them all, such as "±2.5%"."""
    return f"±{percent(max(abs(end) for interval in intervals_percent for end in interval))}%"


def excludes_zero(interval_percent: Sequence[float]) -> bool:
    return min(interval_percent) > 0 or max(interval_percent) < 0


def more_or_less(metric: Metric, change_percent: float) -> str:
    """Such as "12% less IOPS", or "12% higher mean latency"."""
    up, down = ("more", "less") if metric in HIGHER_IS_BETTER else ("higher", "lower")
    return f"{percent(abs(change_percent))}% {down if change_percent < 0 else up} {METRIC_NAMES[metric]}"


def spelled(count: int) -> str:
    return _WORDS[count] if count < len(_WORDS) else str(count)
