"""A paced workload gets the same rate from any stack that keeps up, so stacks are told apart by its latency."""

from collections.abc import Iterable, Iterator

from iostrata_server.analysis.findings.unlike import withdraw
from iostrata_server.analysis.result import Change, Row
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER, Metric
from iostrata_spec.findings import Finding


def paced_metric(rate_metric: Metric, rows: Iterable[Row], by_p99: bool = False) -> Metric:
    """The mean latency or the p99. Where that is not the whole wait, the rate can show a stack that fell behind."""
    measured = [row for row in rows if row.figures]
    is_timed = all("lat_mean_us" in row.figures and row.overlaps_fsync is not False for row in measured)
    if is_timed and by_p99 and all(row.limiting_p99 for row in measured):
        return "lat_p99_us"
    return "lat_mean_us" if is_timed else rate_metric


def withdraw_equal_rates(changes: Iterable[Change], paced: Iterable[str]) -> Iterator[Finding]:
    """That two stacks both kept a workload's pace does not show that they are alike."""
    by_rate = [change for change in changes if change.primary and change.metric in HIGHER_IS_BETTER]
    for workload in paced:
        equal = [change for change in by_rate if change.workload == workload and change.verdict == "no-difference"]
        for change in equal:
            withdraw(change)
        if equal:
            text = f"Cannot tell which serves {workload} better. It sets its own pace, and its whole wait was not "
            text += "measured. If it calls fsync, use the psync engine: before 3.41, fio cannot time libaio's."
            yield Finding(code="wait-unknown", text=text, workload=workload)
