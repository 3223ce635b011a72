"""Samples the stack's devices once a second."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from iostrata_spec.protocol import Event, Sampled, SeriesAdded
from iostrata_worker.clock import Clock
from iostrata_worker.counters import CPU, Reading, Source, change, read_counters

INTERVAL_S = 1.0


@dataclass(frozen=True)
class Series:
    source: Source
    layer: str | None = None
    part: str | None = None

    @property
    def key(self) -> str:
        if self.layer is None:
            return self.source.kind if self.source == CPU else f"network:{self.source.kernel_name}"
        return f"{self.layer}/{self.part}" if self.part else self.layer


class Sampler:
    def __init__(self, emit: Callable[[Event], None], clock: Clock) -> None:
        self._emit = emit
        self._clock = clock
        self._series: list[Series] = []
        self._announced: set[Series] = set()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="sampler", daemon=True)

    def __enter__(self) -> "Sampler":
        self.follow([])
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def follow(self, series: list[Series]) -> None:
        series = list(dict.fromkeys([Series(CPU), *series]))
        for each in series:
            if each not in self._announced:
                kind, name = each.source.kind, each.source.kernel_name
                self._emit(SeriesAdded(key=each.key, kind=kind, layer=each.layer, part=each.part, kernel_name=name))
        self._announced.update(series)
        self._series = series

    def read(self) -> dict[Series, list[int]]:
        series = self._series
        reading: Reading = read_counters({each.source for each in series})
        return {each: reading[each.source] for each in series if each.source in reading}

    def _sample(self) -> None:
        before, then = self.read(), time.monotonic()
        due = then
        while True:
            due = max(due + INTERVAL_S, then + INTERVAL_S / 2)
            if self._done.wait(due - time.monotonic()):
                return
            after, now = self.read(), time.monotonic()
            interval_us = round((now - then) * 1e6)
            self._emit(Sampled(at_ms=self._clock.at(now), interval_us=interval_us, counters=changes(before, after)))
            before, then = after, now


def changes(before: dict[Series, list[int]], after: dict[Series, list[int]]) -> dict[str, list[int]]:
    deltas = {each.key: change(each.source.kind, before[each], after[each]) for each in after if each in before}
    return {key: delta for key, delta in deltas.items() if delta is not None}
