"""Records the traffic of the stack beneath a path."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from iostrata_spec.diagnosis.condensing import condensed
from iostrata_spec.diagnosis.messages import WatchOrder
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Interval, Recording
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS
from iostrata_worker.config import Config
from iostrata_worker.kernel_log import KernelLog
from iostrata_worker.kernel_text import printable
from iostrata_worker.tracing.tracer import Tracer
from iostrata_worker.watching.arrays import ArrayWatch
from iostrata_worker.watching.cgroups import CgroupWatch
from iostrata_worker.watching.conditions import ConditionWatch
from iostrata_worker.watching.history import StackHistory
from iostrata_worker.watching.host import HostWatch
from iostrata_worker.watching.intervals import IntervalReader
from iostrata_worker.watching.open_files import OpenFiles
from iostrata_worker.watching.threads import ThreadSampler

# So much is kept in memory. Beyond it the older seconds are joined, except for the worst.
_MOST_SECONDS_OF_DEVICES, _FEWEST_KEPT = 100_000, 600

_STORAGE = re.compile(r"\b(sd[a-z]*|scsi|ata|nvme|virtio_blk|md|dm-|dev|connection|session|blk_update_request)\d*\b")
_TROUBLE = re.compile(r"reset|time(d )?out|timing out|abort|I/O error|conn error|link down", re.IGNORECASE)


def is_storage_trouble(level: int, text: str) -> bool:
    return bool(_STORAGE.search(text) and _TROUBLE.search(text))


class Recorder:
    def __init__(
        self, stack: StackHistory, path: str, threads: ThreadSampler, kernel_log: KernelLog, tracer: Tracer | None
    ) -> None:
        self._stack, self._path, self._kernel_log, self._tracer = stack, path, kernel_log, tracer
        self._threads, found = threads, stack.first
        self._conditions = ConditionWatch({layer.id: layer.id for layer in found.layers if layer.number}, found.tables)
        self._arrays = ArrayWatch(found.layers, found.tables)
        self._cgroups, self._host = CgroupWatch(found.layers), HostWatch()
        self._reader = IntervalReader(stack.counted)
        self.began = self._reader.began
        # The first are with the dashboard already.
        self._delivered: list[Interval] = []
        self._fresh: list[Interval] = []
        self._tops = {device.id for device in FoundStack(found.layers).counting_for(found.layers[0])}
        self._were_busy: set[str] = set()
        self._most_kept = max(_FEWEST_KEPT, _MOST_SECONDS_OF_DEVICES // max(1, len(stack.counted)))

    @property
    def has_devices(self) -> bool:
        """Otherwise there is nothing to wait for."""
        top = self._stack.first.layers[0]
        return (top.counted or bool(top.on) or self._path == WHOLE_HOST) and not self._stack.has_gone

    def follow(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left_s := until - time.monotonic()) > 0 and self.has_devices:
            # At an even pace, the readings could always fall between an application's bursts.
            time.sleep(left_s if left_s < 1.5 else random.uniform(0.8, 1.2))
            self.read()

    def read(self) -> None:
        interval = self._reader.read()
        if self._stack.has_changed(interval.start_s + interval.seconds):
            # What a name counted since the last reading may be another device's.
            self._reader.turn_to(self._stack.counted)
            lasting = set(self._stack.counted.values())
            interval.counters = {own: counts for own, counts in interval.counters.items() if own in lasting}
            interval.peak_in_flight = {own: peak for own, peak in interval.peak_in_flight.items() if own in lasting}
        if not (self._stack.has_gone and (self._fresh or self._delivered)):
            self._fresh.append(interval)
            self._look_for_halts(interval)
        for kept in (self._delivered, self._fresh):
            if len(kept) > self._most_kept:
                older = len(kept) // 2
                kept[:older] = condensed(kept[:older], older // 2, self._tops)

    def _look_for_halts(self, interval: Interval) -> None:
        completed = {own: counts[0] + counts[4] for own, counts in interval.counters.items()}
        has_just_stopped = not all(map(completed.get, self._were_busy))
        is_held_up = self._threads.has_a_stuck_thread or not all(map(completed.get, interval.peak_in_flight))
        self._were_busy = {own for own, count in completed.items() if count >= FEWEST_REQUESTS}
        self._conditions.follow(interval.start_s + interval.seconds, has_just_stopped, is_held_up)

    def mark_delivered(self) -> None:
        self._delivered += self._fresh
        self._fresh = []

    def with_all_intervals(self, seen: Recording) -> Recording:
        return seen.model_copy(update={"intervals": [*self._delivered, *self._fresh]})

    def so_far(self) -> Recording:
        """Without the intervals that were delivered."""
        if not (self._fresh or self._delivered):
            self.read()
        signals = self._host.so_far()
        signals.cgroups, signals.kernel_messages = self._cgroups.so_far(), self._kernel_log.so_far()
        return Recording(
            path=self._path,
            layers=self._stack.layers,
            neighbours=self._stack.neighbours,
            changes=self._stack.changes,
            intervals=self._fresh,
            arrays=self._arrays.so_far(),
            conditions=self._conditions.seen,
            allocated_bytes=self._conditions.allocated_bytes(),
            host=signals,
            activity=self._threads.so_far(),
            tables_read=self._stack.first.tables_read,
            tracing=self._tracer.so_far() if self._tracer else None,
        )

    def finish(self) -> Recording:
        self._threads.finish()
        seen = self.so_far()
        if self._tracer:
            self._tracer.stop()
            seen.tracing = self._tracer.so_far()
        return seen


@contextmanager
def recording(order: WatchOrder, config: Config, names_private_files: bool) -> Iterator[Recorder]:
    stack = StackHistory(None if order.path == WHOLE_HOST else order.path)
    found = stack.first
    tracer = Tracer({layer.id: layer.id for layer in found.layers if layer.number}, config) if order.tail else None
    threads = ThreadSampler(OpenFiles(lambda: stack.ids, names_private_files), order.seconds)
    with tracer or nullcontext(), KernelLog(is_storage_trouble) as kernel_log:
        recorder = Recorder(stack, printable(order.path), threads, kernel_log, tracer)
        with threads:
            yield recorder
