"""Follows a RAID sync: where it stands, under which limits, and how long the rest will take."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from iostrata_spec.layers.raid import RecoveryRates, Syncing
from iostrata_spec.planning.run_definition import SyncStudy
from iostrata_spec.planning.sync_study import sync_rate
from iostrata_spec.protocol.events import Event, StepProgressed, SyncMarked
from iostrata_worker.clock import Clock
from iostrata_worker.errors import StepError
from iostrata_worker.layers.base import Driver

_LONGEST_GAP_S = 30
# Marks thin out as a sync grows old, so that days of it stay small.
_GAP_PER_ELAPSED = 1 / 500


class SyncWatch:
    """Reports the position from a thread of its own, since trials run meanwhile."""

    def __init__(self, driver: Driver[Any], step: int, emit: Callable[[Event], None], clock: Clock) -> None:
        assert isinstance(driver.layer, Syncing)
        self.layer = driver.layer
        self._driver, self._emit, self._clock = driver, emit, clock
        self._step = step
        # (ms, bytes) since the step began or the limits changed.
        self._positions: list[tuple[int, int]] = []
        self._latest: SyncMarked | None = None
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="sync", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._done.set()
        self._thread.join()

    def enter(self, step: int) -> None:
        with self._lock:
            self._step, self._positions = step, []

    def set_rates(self, rates: RecoveryRates) -> None:
        with self._lock:
            self._driver.set_rates(rates)
            self._positions = []

    def _watch(self) -> None:
        while not self._done.wait(1):
            # The run's own thread meets the same fault when it next looks, and reports it.
            with suppress(StepError, OSError):
                self._look()

    def _look(self) -> SyncMarked:
        with self._lock:
            state, at_ms = self._driver.sync_state(), self._clock.now()
            mark = SyncMarked(step=self._step, at_ms=at_ms, **vars(state))
            first, last = (self._positions[0], self._positions[-1]) if self._positions else (None, None)
            if first and last and self._latest:
                gap_ms = min(1000 * _LONGEST_GAP_S, (at_ms - first[0]) * _GAP_PER_ELAPSED)
                # Only a fresh move tells when the position was reached.
                moved = mark.done_bytes != self._latest.done_bytes
                due = moved and (at_ms - last[0] >= gap_ms or mark.done_bytes == mark.total_bytes)
            else:
                due = True
            if due:
                self._positions.append((at_ms, mark.done_bytes))
                self._emit(mark)
            self._latest = mark
            return mark

    def follow(
        self, limits: SyncStudy, pause: Callable[[float], None], wanted: Callable[[], RecoveryRates | None]
    ) -> None:
        """Until it ends or reaches a limit. `wanted` gives the user's latest change of rates."""
        started, applied = time.monotonic(), None
        share = (limits.stop_at_percent or 100) / 100
        while True:
            mark = self._look()
            elapsed, goal = time.monotonic() - started, share * mark.total_bytes
            time_left = (limits.stop_after_s or float("inf")) - elapsed
            if mark.done_bytes >= goal or time_left <= 0:
                return
            if rate := sync_rate(self._positions):
                since_move_s = (mark.at_ms - self._positions[-1][0]) / 1000
                time_left = min(time_left, max(0, (goal - self._positions[-1][1]) / rate - since_move_s))
            known = time_left if time_left < float("inf") else None
            self._emit(StepProgressed(step=self._step, fraction=mark.done_bytes / mark.total_bytes, seconds_left=known))
            if (rates := wanted()) and rates != applied:
                self.set_rates(applied := rates)
            pause(2)
