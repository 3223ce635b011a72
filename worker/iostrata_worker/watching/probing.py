"""Small direct reads at each layer in turn, one at a time, beside the application's own I/O."""

import mmap
import os
import random
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from iostrata_spec.diagnosis.own_time import tick_error_us
from iostrata_spec.diagnosis.recording import Probing, Recording
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Requests, Traffic
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.wording import duration
from iostrata_worker import blockdev
from iostrata_worker.config import Config
from iostrata_worker.own_command import own_command
from iostrata_worker.watching.intervals import IntervalReader

MOST_READS_PER_S = 50
_ROUNDS = 60
_LONGEST_S = 30
# On a stack of many devices, the cap on the rate leaves time for at least these.
_FEWEST_ROUNDS = 25
_READ_BYTES = 4096
_TIMES_SLOWER = 1.5
_LEAST_RISE_US = 1000


class ApplicationGuard:
    """Compares the application's await during the probes with what it was during the watch."""

    def __init__(self, recording: Recording) -> None:
        window = Window(recording)
        self._stack = window.stack
        self._counting = {device.id for device in self._stack.counting_for(self._stack.top)}
        self._usual_us = {direction: self._usual_await_us(window, direction) for direction in DIRECTIONS}
        self._log, self._seconds = IntervalReader(self._counting), dict.fromkeys(DIRECTIONS, 0.0)
        self._seen = dict.fromkeys(DIRECTIONS, Requests())

    def _usual_await_us(self, window: Window, direction: Direction) -> float | None:
        """What nine in ten moments stayed under."""
        awaits = (moment.of(self._stack.top, direction).judged_await_us for moment in window.moments[direction])
        ordered = sorted(filter(None, awaits))
        return ordered[int(0.9 * (len(ordered) - 1) + 0.5)] if ordered else None

    def leave_out(self, layer: FoundLayer, took_us: float) -> None:
        if any(device.id in self._counting for device in self._stack.counting_for(layer)):
            self._seen["read"] += Requests(count=-1, waited_ms=-took_us / 1000)

    def why_stop(self) -> str | None:
        traffic = Traffic(self._stack, self._log.read())
        for direction in DIRECTIONS:
            seen = self._seen[direction] = self._seen[direction] + traffic.of(self._stack.top, direction)
            seconds = self._seconds[direction] = self._seconds[direction] + traffic.seconds
            if seen.count < FEWEST_REQUESTS:
                continue
            self._seen[direction], self._seconds[direction] = Requests(), 0
            usual_us, await_us = self._usual_us[direction], seen.await_us or 0
            if await_us <= _LEAST_RISE_US:
                continue
            if usual_us is None:
                if seen.count >= FEWEST_REQUESTS * seconds:
                    return f"the application began to {direction}, and there is no earlier await to compare with"
            elif await_us > _TIMES_SLOWER * usual_us + _LEAST_RISE_US + tick_error_us(seen):
                return f"the application's {direction}s took {duration(await_us)}, against {duration(usual_us)} before"
        return None


class _Target:
    def __init__(self, layer: FoundLayer, descriptor: int) -> None:
        self.layer, self._descriptor = layer, descriptor
        self._read_bytes = max(_READ_BYTES, blockdev.sector_bytes(layer.id))
        self._blocks = max(1, blockdev.size_bytes(layer.id) // self._read_bytes)
        self._buffer = mmap.mmap(-1, self._read_bytes)  # direct I/O needs it aligned

    def read_us(self) -> float:
        offset = random.randrange(self._blocks) * self._read_bytes
        began = time.perf_counter()
        os.preadv(self._descriptor, [self._buffer], offset)
        return 1e6 * (time.perf_counter() - began)


def probe(recording: Recording, config: Config, should_stop: Callable[[], bool] = lambda: False) -> Probing:
    """Ctrl-C ends it early, and keeps what was measured."""
    probing = Probing()
    if any(change.what != "was resized" for change in recording.changes):
        return Probing(stopped="the stack changed during the watch")
    with ExitStack() as opened, suppress(KeyboardInterrupt):
        targets = _open_allowed(recording, config, probing, opened)
        if targets:
            probing.stopped = _read_in_turn(targets, ApplicationGuard(recording), probing, should_stop)
    return probing


def _open_allowed(recording: Recording, config: Config, probing: Probing, opened: ExitStack) -> list[_Target]:
    allowed = {blockdev.kernel_name(path): path for path in config.allow.read_only_devices}
    targets = []
    for layer in recording.layers:
        folder = blockdev.sys_block(layer.id)
        if not layer.number or blockdev.read(folder / "hidden") == "1":
            continue
        if layer.id not in allowed:
            allowing = f"{own_command()} allow read-only"
            probing.skipped[layer.id] = (
                f"the host allows no reads there. To choose devices to allow, run on it: {allowing}"
            )
        elif blockdev.read(folder / "dm/suspended") == "1":
            probing.skipped[layer.id] = "a read of a suspended device would hang"
        else:
            try:
                descriptor = os.open(allowed[layer.id], os.O_RDONLY | os.O_DIRECT)
            except OSError as error:
                probing.skipped[layer.id] = f"opening failed: {error.strerror}"
            else:
                opened.callback(os.close, descriptor)
                targets.append(_Target(layer, descriptor))
    return targets


def _read_in_turn(
    targets: list[_Target], guard: ApplicationGuard, probing: Probing, should_stop: Callable[[], bool]
) -> str | None:
    """Returns why it stopped early."""
    checked = time.monotonic()
    until = checked + max(_LONGEST_S, _FEWEST_ROUNDS * len(targets) / MOST_READS_PER_S)
    for _ in range(_ROUNDS):
        for target in random.sample(targets, len(targets)):
            try:
                took_us = target.read_us()
            except OSError as error:
                return f"a read of {target.layer.device} failed: {error.strerror}"
            probing.reads_us.setdefault(target.layer.id, []).append(took_us)
            guard.leave_out(target.layer, took_us)
            time.sleep(max(0, 1 / MOST_READS_PER_S - took_us / 1e6))
            if time.monotonic() > checked + 1:
                checked = time.monotonic()
                if reason := guard.why_stop() or ("the watch was cancelled" if should_stop() else None):
                    return reason
        if time.monotonic() > until:
            break
    return None
