"""The recorder of an enrolled worker, which follows the host's configuration as it is turned off and on."""

import logging
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from iostrata_spec.diagnosis.messages import PastOrder
from iostrata_spec.diagnosis.recording import Recording
from iostrata_worker import blockdev
from iostrata_worker.config import RecordingLimits, load_config
from iostrata_worker.errors import StepError
from iostrata_worker.home import Busy, Home
from iostrata_worker.past import handover
from iostrata_worker.past.asking import past_of, source_on_disk
from iostrata_worker.past.recorder import Recorder
from iostrata_worker.past.stacks import layers_holding, with_all_beneath

logger = logging.getLogger(__name__)

_ASKED_AGAIN_AFTER_S, _TRIED_AGAIN_AFTER_S = 2, 30


@lru_cache(1)
def _limits_at(config: Path, changed_ns: int) -> RecordingLimits:
    return load_config(config).record


class Limits:
    """As the configuration gives them now. While that cannot be read, the last ones hold."""

    def __init__(self, home: Home) -> None:
        self._config = home.config
        self._last: RecordingLimits | None = None

    def __call__(self) -> RecordingLimits:
        try:
            self._last = _limits_at(self._config, self._config.stat().st_mtime_ns if self._config.exists() else 0)
        except (StepError, OSError):
            if self._last is None:
                raise
        return self._last


class RecorderService:
    def __init__(self, home: Home) -> None:
        self.home, self._limits = home, Limits(home)
        self.running: Recorder | None = None
        self.is_on = True
        self.problem: str | None = None
        # There is something to tell the dashboard.
        self.has_news = threading.Event()
        self._ending, self._has_tried = threading.Event(), threading.Event()
        self._used: Collection[str] = ()
        self._run_layers: set[str] | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_recording, name="recorder", daemon=True).start()
        self._has_tried.wait(10)
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        if running := self.running:
            running.stop()

    def _keep_recording(self) -> None:
        pause_s = 0
        while not self._ending.wait(pause_s):
            before, pause_s = (self.is_on, self.problem), _ASKED_AGAIN_AFTER_S
            try:
                self.is_on, self.problem = self._limits().enabled, None
                if self.is_on:
                    self._record()
                    self.is_on = self._limits().enabled
            except Busy:
                handover.ask(
                    self.home, b"stop"
                )  # one that was started alone reports no incident, and knows of no trial
            except StepError as error:
                self.problem, pause_s = str(error), _TRIED_AGAIN_AFTER_S
            except Exception as error:
                logger.exception("The recorder failed, and starts again")
                self.problem, pause_s = f"The recorder failed: {error!r}", _TRIED_AGAIN_AFTER_S
            self._has_tried.set()
            if before != (self.is_on, self.problem):
                self.has_news.set()

    def _record(self) -> None:
        with self.home.lock("recorder", wait=False):
            self.running = recorder = Recorder(self.home, self._limits_or_stop, self.has_news.set)
            try:
                if self._run_layers is not None:
                    recorder.note_own_run(self._run_layers)
                self._has_tried.set()
                self.has_news.set()
                recorder.run()
            finally:
                self.running = None
                self.has_news.set()

    def _limits_or_stop(self) -> RecordingLimits:
        if not (limits := self._limits()).enabled and (running := self.running):
            running.stop(waits=False)
        return limits

    def before_step(self, used: Collection[str]) -> None:
        """`used` are kernel names, and what the run's sources are bound to."""
        layers = self._run_layers or set()
        for own in {*used} - {*self._used}:
            with suppress(OSError):
                name = blockdev.kernel_name(own) if own.startswith("/") else own
                layers |= with_all_beneath(name) if name else layers_holding(own) if Path(own).is_dir() else set()
        self._used, self._run_layers = used, layers
        if running := self.running:
            running.note_own_run(layers)

    def after_run(self) -> None:
        self._used, self._run_layers = (), None
        if running := self.running:
            running.note_own_run(None)

    def past_of(self, order: PastOrder, path: str) -> Recording:
        running = self.running
        source = running.frames_since(order.began_ms, order.ended_ms) if running else source_on_disk(self.home, order)
        return past_of(self.home, source, order, path)
