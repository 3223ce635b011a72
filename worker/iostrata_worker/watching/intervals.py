"""Reads devices' counters about once a second, in memory that stays level however long it goes on."""

import random
import time
from collections.abc import Collection
from operator import mod, sub

from iostrata_spec.diagnosis.recording import MOST_INTERVALS, WATCHED_COUNTERS, Interval
from iostrata_worker.counters import read_diskstats

_IN_FLIGHT_FIELD = 8
_WRAPS_AT = [2**32 if name.endswith("_ms") else 2**64 for name in WATCHED_COUNTERS]
_IDLE: list[float] = [0] * len(WATCHED_COUNTERS)

_Reading = dict[str, list[int]]


def _watched(fields: list[int]) -> list[int]:
    return fields[:8] + fields[9:11] + (fields[15:17] or [0, 0])  # flushes are counted from Linux 5.5


def _changes(before: list[int], after: list[int]) -> list[float] | None:
    """None for a device that never counts, or was made again."""
    if not any(after) or after[0] < before[0] or after[4] < before[4]:
        return None
    if after == before:
        return _IDLE
    return list(map(mod, map(sub, _watched(after), _watched(before)), _WRAPS_AT))


class IntervalLog:
    def __init__(self, devices: Collection[str]) -> None:
        self._devices = set(devices)
        self.intervals: list[Interval] = []
        self._readings_in_each, self._readings_in_last = 1, 0
        self._before = read_diskstats(self._devices)
        self.began = self._read_at = time.monotonic()

    def follow(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left_s := until - time.monotonic()) > 0:
            # At an even pace, the readings could always fall between an application's bursts.
            time.sleep(left_s if left_s < 1.5 else random.uniform(0.8, 1.2))
            self.read()

    def read(self) -> Interval:
        """Returns the time since the last reading."""
        after, now = read_diskstats(self._devices), time.monotonic()
        changes = {name: _changes(self._before[name], after[name]) for name in after.keys() & self._before.keys()}
        interval = Interval.model_construct(
            start_s=self._read_at - self.began,
            seconds=now - self._read_at,
            counters={name: counts for name, counts in changes.items() if counts},
            peak_in_flight={name: depth for name, fields in after.items() if (depth := fields[_IN_FLIGHT_FIELD])},
        )
        self._before, self._read_at = after, now
        self._keep(interval)
        return interval

    def _keep(self, interval: Interval) -> None:
        if 0 < self._readings_in_last < self._readings_in_each:
            self.intervals[-1] = self.intervals[-1].joined(interval)
            self._readings_in_last += 1
            return
        if len(self.intervals) == MOST_INTERVALS:
            pairs = zip(self.intervals[::2], self.intervals[1::2], strict=True)
            self.intervals = [first.joined(second) for first, second in pairs]
            self._readings_in_each *= 2
        self.intervals.append(interval)
        self._readings_in_last = 1
