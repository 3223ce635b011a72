"""Means over iostat's tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from iostrata_server.formats.pasted.iostat_columns import FAMILIES, by_row, columns_of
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


class DeviceTable:
    """The rows of all tables but those since boot."""

    def __init__(self, reports: Iterable[IostatReport]) -> None:
        counted = [report for report in reports if not report.since_boot]
        numbers: dict[tuple[str | None, str], int] = {}
        owners = [
            numbers.setdefault((report.host, row.name), len(numbers)) for report in counted for row in report.devices
        ]
        self._devices, self._owners = list(numbers), np.array(owners, np.int64)
        self._tables = np.repeat(np.arange(len(counted)), [len(report.devices) for report in counted])
        self._stretches = np.array([report.stretch for report in counted], np.int64)
        self._columns = columns_of([row for report in counted for row in report.devices])

    def averages(self, tables_in_parts: Sequence[int] = ()) -> dict[int, list[DeviceAverage]]:
        """By part, or all as part 0. A device missing from some of a stretch was idle there: `iostat -z` hides it."""
        if not self._devices:
            return {}
        counts = tables_in_parts or [len(self._stretches)]
        parts = np.repeat(np.arange(len(counts)), counts)
        # A cell is one device in one part, and a piece is one stretch in one part.
        cells, cell_of_row = np.unique(parts[self._tables] * len(self._devices) + self._owners, return_inverse=True)
        _, piece_of_table, lengths = np.unique(
            self._stretches * len(parts) + parts, return_inverse=True, return_counts=True
        )
        seen = np.unique(cell_of_row * len(lengths) + piece_of_table[self._tables])
        report_counts = np.bincount(seen // len(lengths), lengths[seen % len(lengths)])
        idle = np.maximum(0, report_counts - np.bincount(cell_of_row))
        means = {}
        for name, values in self._columns.items():
            rates = [self._columns[rate] for rate in _WEIGHTS.get(name, ())]
            weights = np.where(np.isnan(values), 0.0, np.nansum(rates, axis=0) if rates else 1)
            weight = np.bincount(cell_of_row, weights)
            total = np.bincount(cell_of_row, weights * np.where(weights, values, 0))
            means[name] = total / np.where(weight, weight + (0 if rates else idle), np.nan)
        averages: dict[int, list[DeviceAverage]] = {}
        for cell, count, own in zip(cells.tolist(), report_counts.tolist(), by_row(means), strict=True):
            part, device = divmod(cell, len(self._devices))
            host, name = self._devices[device]
            averages.setdefault(part, []).append(DeviceAverage(host, name, int(count), own))
        return averages


def average_devices(reports: Iterable[IostatReport]) -> list[DeviceAverage]:
    return DeviceTable(reports).averages().get(0, [])
