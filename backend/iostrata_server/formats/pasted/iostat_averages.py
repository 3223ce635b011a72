"""Means over iostat's tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from iostrata_server.formats.pasted.iostat_columns import FAMILIES
from iostrata_server.formats.pasted.model import IostatReport

# Means over requests, with the rates that count those requests.
_WEIGHTS: dict[str, tuple[str, ...]] = {"f_await": ("f/s",)}
for _ios, _, _merges, _merged, _wait, _size in (*FAMILIES, ("d/s", "", "drqm/s", "%drqm", "d_await", "dareq-sz")):
    _WEIGHTS |= {_merged: (_ios, _merges), _wait: (_ios,), _size: (_ios,)}


@dataclass(slots=True, frozen=True)
class DeviceAverage:
    host: str | None
    name: str
    report_count: int
    values: dict[str, float]


def average_devices(reports: Iterable[IostatReport]) -> list[DeviceAverage]:
    """Leaves out tables since boot. A device missing from part of a stretch was idle there: `iostat -z` hides it."""
    counted = [report for report in reports if not report.since_boot]
    lengths = Counter(report.stretch for report in counted)
    sums: dict[tuple[str | None, str], defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    weights: dict[tuple[str | None, str], defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    stretches: dict[tuple[str | None, str], set[int]] = defaultdict(set)
    rows: Counter[tuple[str | None, str]] = Counter()
    for report in counted:
        for row in report.devices:
            device, values = (report.host, row.name), row.values()
            stretches[device].add(report.stretch)
            rows[device] += 1
            for column, value in values.items():
                weight = sum(values.get(rate, 0) for rate in _WEIGHTS[column]) if column in _WEIGHTS else 1
                sums[device][column] += weight * value
                weights[device][column] += weight
    averages = []
    for device, totals in sums.items():
        report_count = sum(lengths[stretch] for stretch in stretches[device])
        idle = max(0, report_count - rows[device])
        means = {
            column: total / (weights[device][column] + (0 if column in _WEIGHTS else idle))
            for column, total in totals.items()
            if weights[device][column]
        }
        averages.append(DeviceAverage(*device, report_count, means))
    return averages
