"""Reads devices' counters, and gives what they did between one reading and the next."""

import time
from collections.abc import Collection, Mapping
from typing import Any

from iostrata_spec.diagnosis.recording import WATCHED_COUNTERS, Interval
from iostrata_worker.counters import device_change, read_diskstats

# Shared, since most of a large host's devices may be idle.
_IDLE = [0] * len(WATCHED_COUNTERS)


class IntervalReader:
    def __init__(self, devices: Collection[str]) -> None:
        # By kernel name, the id under which each is recorded.
        self._ids: Mapping[str, str] = {name: name for name in devices}
        self._before = read_diskstats(devices)
        self.began = self._read_at = time.monotonic()

    def read(self) -> Interval:
        return self.until(read_diskstats(self._ids), time.monotonic())

    def until(self, after: dict[str, list[int]], now: float) -> Interval:
        """From the last reading to this one, which was taken at `now`."""
        changes: dict[str, Any] = {
            name: _IDLE if after[name] == before and any(before) else device_change(before, after[name])
            for name, before in self._before.items()
            if name in after
        }
        interval = Interval.model_construct(
            # To the microsecond, as the dashboard stores them, so that it gives the same figures.
            start_s=round(self._read_at - self.began, 6),
            seconds=round(now - self._read_at, 6),
            counters={self._ids[name]: counts for name, counts in changes.items() if counts},
            peak_in_flight={self._ids[name]: counts[-1] for name, counts in after.items() if counts[-1]},
        )
        self._before, self._read_at = after, now
        return interval

    def turn_to(self, ids: Mapping[str, str]) -> None:
        """A device that is new, or has a new id, counts from now."""
        known = {name: counts for name, counts in self._before.items() if ids.get(name) == self._ids[name]}
        self._ids, self._before = ids, read_diskstats(ids) | known
