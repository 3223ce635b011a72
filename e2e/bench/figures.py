"""Targets, and the arithmetic that the parts share."""

import time
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from scipy import stats

Figures = dict[str, float]

RIVALS = Path(__file__).parents[2] / ".venv/rivals/bin"

_AT_LEAST = {"observer_iops_ratio_high": 0.99, "ingest_samples_per_s": 20_000, "import_mb_per_s": 10}
_AT_LEAST |= {"observer_iops_ratio": 0.99, "import_speed_over_jc": 1, "tuning_near_best_percent": 90}
_AT_LEAST |= {"verdict_settled_found_percent": 95}
_AT_MOST = {
    "verdict_time_ratio": 0.5,
    "verdict_settled_false_percent": 5,
    "observer_iops_ratio_half_width": 0.03,
    "help_cpu_s": 0.3,
    "worker_help_cpu_s": 0.3,
    "worker_cpu_percent": 1,
    "watch_cpu_percent": 1,
    "recorder_cpu_ratio": 0.5,
    "recorder_bytes_per_device_second": 20,
    "fortnight_mb": 200,
    "recent_hour_s": 2,
    "oldest_hour_s": 2,
    "most_incidents_in_a_healthy_week": 1,
    "worker_rss_mib": 150,
    "sweep_wall_ratio": 1.03,
    "launch_to_first_step_ms": 500,
    "load_start_skew_p95_ms": 100,
    "sample_to_browser_ms": 1000,
    "ingest_samples_lost": 0,
    "history_p95_ms": 100,
    "hosts_page_p95_ms": 300,
    "group_result_p95_ms": 300,
    "long_chart_p95_ms": 200,
    "long_chart_spikes_missed": 0,
    "bytes_per_sample": 60,
    "compare_page_ms": 1000,
    "compare_page_first_visit_ms": 1000,
    "trial_end_cpu_s": 0.3,
    "trial_end_50_viewers_cpu_s": 0.3,
    "tuning_false_gain_percent": 5,
    "tuning_most_trials": 72,
    "analysis_growth": 12,
    "diagnosis_500_disks_cpu_s": 2,
    "diagnosis_growth": 10,
    "initial_js_kib": 350,
}


def verdict(key: str, value: float) -> str:
    if key in _AT_LEAST:
        return f"{'meets' if value >= _AT_LEAST[key] else 'MISSES'} ≥ {_AT_LEAST[key]:g}"
    return f"{'meets' if value <= _AT_MOST[key] else 'MISSES'} ≤ {_AT_MOST[key]:g}" if key in _AT_MOST else ""


def p95(values: Sequence[float]) -> float:
    return float(np.percentile(values, 95))


def alternating(repeats: int, sides: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Forwards and then backwards, so that a drift favours no side."""
    found: dict[str, list[float]] = {name: [] for name in sides}
    for repeat in range(repeats):
        for name in list(sides)[:: -1 if repeat % 2 else 1]:
            found[name].append(sides[name]())
    return found


def ratio(key: str, numerators: Sequence[float], denominators: Sequence[float]) -> Figures:
    """The geometric mean of the pairs' ratios, with its 95% interval."""
    logs = np.log(numerators) - np.log(denominators)
    low, high = np.exp(stats.t.interval(0.95, len(logs) - 1, logs.mean(), stats.sem(logs)))
    return {key: np.exp(logs.mean()), f"{key}_low": low, f"{key}_high": high, f"{key}_half_width": (high - low) / 2}


@contextmanager
def timed(milliseconds: list[float]) -> Iterator[None]:
    started = time.perf_counter()
    yield
    milliseconds.append(1000 * (time.perf_counter() - started))


def yardstick_ms() -> float:
    """A fixed piece of Python. A shared machine's speed can halve within the hour, and this shows when it has."""
    return 1000 * median(timeit.repeat("sum(n * n for n in range(10**6))", number=1, repeat=7))


def rss_mib(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def peak_rss_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
