"""Frames on their way to the disk. Whoever adds one never waits for it, since it may be the disk that hangs."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from iostrata_spec.units import MIB
from iostrata_worker.config import RecordingLimits
from iostrata_worker.errors import StepError
from iostrata_worker.home import write_durably
from iostrata_worker.past.frames import Frame, Kind
from iostrata_worker.past.judging import LONGEST_EVIDENCE_MS
from iostrata_worker.past.reading import LEAD_MS
from iostrata_worker.past.store import Store

logger = logging.getLogger(__name__)

STATE_FILE = "state.json"
_MOST_BYTES = 32 * MIB
_REMEMBERED_MS = LONGEST_EVIDENCE_MS + LEAD_MS + 300_000
_PATIENCE_S = 10


class Backlog:
    def __init__(self, folder: Path, limits: Callable[[], RecordingLimits]) -> None:
        self._folder, self._limits = folder, limits
        self.store = Store(folder)
        self._changed = threading.Condition()
        # The latest frames. Of all that were ever added, so many have left it, and so many have been written.
        self._frames: deque[Frame] = deque()
        self._dropped = self._written = self._size_bytes = 0
        self._state: str | None = None
        self._is_due = self._is_held = self._has_ended = False
        self._writing_since = math.inf
        self.problem: str | None = None

    def add(self, frame: Frame) -> None:
        with self._changed:
            self._frames.append(frame)
            self._size_bytes += len(frame.payload)
            while self._size_bytes > _MOST_BYTES or (
                self._dropped < self._written and self._frames[0].end_ms < frame.end_ms - _REMEMBERED_MS
            ):
                self._size_bytes -= len(self._frames.popleft().payload)
                self._dropped += 1
            if frame.kind == Kind.COUNTERS:
                self._is_due = True
                self._changed.notify_all()

    def save_state(self, state: str) -> None:
        with self._changed:
            self._state, self._is_due = state, True
            self._changed.notify_all()

    def remembered(self) -> list[Frame]:
        with self._changed:
            return list(self._frames)

    def unwritten(self) -> list[Frame]:
        with self._changed:
            return list(self._frames)[max(0, self._written - self._dropped) :]

    @property
    def blocked_s(self) -> float:
        return max(0, time.monotonic() - self._writing_since)

    def hold(self, is_held: bool) -> None:
        """Before it holds writes back, it lets those that are due finish."""
        with self._changed:
            self._is_held = False
            self._changed.notify_all()
            if is_held and self.blocked_s < _PATIENCE_S:
                self._changed.wait_for(self._is_idle, _PATIENCE_S)
            self._is_held = is_held

    def _is_idle(self) -> bool:
        return not self._is_due and self._writing_since == math.inf

    def end(self) -> None:
        with self._changed:
            self._is_due = True
            self.hold(True)
            self._has_ended = True
            self._changed.notify_all()

    def keep_writing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._has_ended or (self._is_due and not self._is_held))
                if self._has_ended:
                    return
                self._is_due, self._writing_since = False, time.monotonic()
            try:
                self._write()
                self.problem = None
            except Exception as error:
                problem = str(error) if isinstance(error, StepError) else f"{self._folder} cannot be written: {error}."
                if not self.problem:
                    logger.warning(
                        "The recording is kept in memory for now. %s",
                        problem,
                        exc_info=not isinstance(error, StepError | OSError),
                    )
                self.problem = problem
            with self._changed:
                self._writing_since = math.inf
                self._changed.notify_all()

    def _write(self) -> None:
        limits = self._limits()
        while not self._is_held:
            with self._changed:
                first, frames = max(self._written, self._dropped), self.unwritten()
            if not frames:
                break
            self._written = first + self.store.append(frames, limits)
        if (state := self._state) and not self._is_held and self._folder.exists():
            write_durably(self._folder / STATE_FILE, state)
            with self._changed:
                self._state = None if self._state is state else self._state
