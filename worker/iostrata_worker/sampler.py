"""Samples the stack's devices once a second."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from iostrata_spec.protocol.events import CARRYING_PARTS, MOUNT_PREFIX, Event, Sampled, SeriesAdded
from iostrata_worker.clock import Clock
from iostrata_worker.counters import CPU, Reading, Source, change, read_counters, source_of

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


def series_for_devices(layer: str, devices: Mapping[str | None, str]) -> list[Series]:
    """`devices` are a layer's, by part."""
    sources = {part: source_of(name) for part, name in devices.items()}
    sharing = [source for part, source in sources.items() if part and part.startswith(CARRYING_PARTS)]
    if None in sharing:  # the rest would pass for all of the layer's I/O
        return []
    series = [Series(source, layer, part) for part, source in sources.items() if source]
    own = sources.get(None)
    paths = own.paths if own and len(own.paths) > 1 else ()
    return series + [Series(Source("device", path), layer, f"path {path}") for path in paths]


class Sampler:
    def __init__(self, emit: Callable[[Event], None], clock: Clock) -> None:
        self._emit = emit
        self._clock = clock
        self._series: list[Series] = []
        self._announced: set[Series] = set()
        self._moving: set[Series] = set()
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
        for added in series:
            if added not in self._announced:
                kind, name = added.source.kind, added.source.kernel_name
                self._emit(SeriesAdded(key=added.key, kind=kind, layer=added.layer, part=added.part, kernel_name=name))
        self._announced.update(series)
        self._series = series

    @property
    def devices(self) -> dict[str, str]:
        """The kernel names of block devices, by the key of their series."""
        names = {series.key: series.source.kernel_name for series in self._series if series.source.kind == "device"}
        return {key: name for key, name in names.items() if not name.startswith(MOUNT_PREFIX)}

    def read(self) -> dict[Series, list[int]]:
        series = self._series
        reading: Reading = read_counters({sampled.source for sampled in series})
        return {sampled: reading[sampled.source] for sampled in series if sampled.source in reading}

    def changes(self, before: dict[Series, list[int]], after: dict[Series, list[int]]) -> dict[str, list[int]]:
        """Counters that may be frozen are left out until they have been seen to move."""
        found = {}
        for series in after.keys() & before.keys():
            delta = change(series.source.kind, before[series], after[series])
            if delta and any(delta):
                self._moving.add(series)
            if delta is not None and (series in self._moving or not series.source.may_be_frozen):
                found[series] = delta
        return {series.key: found[series] for series in after if series in found}

    def _sample(self) -> None:
        before, then = self.read(), time.monotonic()
        due = then
        while True:
            due = max(due + INTERVAL_S, then + INTERVAL_S / 2)
            if self._done.wait(due - time.monotonic()):
                return
            after, now = self.read(), time.monotonic()
            interval_us = round((now - then) * 1e6)
            counters = self.changes(before, after)
            self._emit(Sampled(at_ms=self._clock.at(now), interval_us=interval_us, counters=counters))
            before, then = after, now
