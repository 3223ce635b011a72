"""All that the recorder reads beside the counters. It has a thread of its own, since sysfs and tools can block."""

import math
import threading
import time
from collections.abc import Callable

from iostrata_spec.diagnosis.activity import Activity
from iostrata_spec.diagnosis.findings.stalls import NO_STALLS
from iostrata_spec.diagnosis.kernel_waits import wait_in
from iostrata_spec.diagnosis.recording import ArrayState, GroupIo
from iostrata_spec.diagnosis.waits import caps_reached_in
from iostrata_worker.errors import StepError
from iostrata_worker.kernel_log import KernelLog
from iostrata_worker.past.frames import Frame, Kind, Signals, packed
from iostrata_worker.past.observer import BLOCK_S, Look
from iostrata_worker.past.stacks import host_stack_of
from iostrata_worker.watching.arrays import ArrayWatch
from iostrata_worker.watching.cgroups import CgroupWatch
from iostrata_worker.watching.conditions import ConditionWatch
from iostrata_worker.watching.discovery import Discovery
from iostrata_worker.watching.host import HostWatch
from iostrata_worker.watching.open_files import OpenFiles
from iostrata_worker.watching.recorder import is_storage_trouble
from iostrata_worker.watching.threads import ThreadSampler

# How long a look lasts, and the length of watch at whose pace its threads are sampled.
_LOOK_S, _ROUTINE_LOOK_S = (10, 10), (6, 16)
_STUCK_S = 2
_CAPS_READ_AFTER_S = 3
# Finding the stack again may take this share of a core, and a tenth of it if the last time found nothing new.
_DISCOVERY_SHARE = 0.02
# Settings change without a sign.
_FOUND_AGAIN_AFTER_S, _FOUND_AGAIN_IN_TROUBLE_S = 3600, 60


class Attendant:
    def __init__(self, keep: Callable[[Frame], None]) -> None:
        self._keep = keep
        self.stack, self._found_at, self._affordable_at = b"", 0.0, 0.0
        self._find_stack()
        self.stack_may_have_changed = False
        # iostrata's own run makes and removes devices all the time, and needs the CPU.
        self.is_in_a_run = False
        self.look: Look | None = None
        self.wake, self.has_kept, self.has_looked = threading.Event(), threading.Event(), threading.Event()
        self.may_be_halted = threading.Event()
        self.is_ending = False
        # By the latest look: the layers that are halted or capped, and those on which threads are stuck.
        self.held: set[str] = set()
        self.stuck: set[str] = set()
        self._syncing: dict[str, str | None] = {}

    @property
    def should_find_stack(self) -> bool:
        now = time.monotonic()
        is_stale = self.stack_may_have_changed or now > self._found_at + _FOUND_AGAIN_AFTER_S
        return is_stale and now >= self._affordable_at and not self.is_in_a_run

    def _find_stack(self) -> None:
        cpu_s, self.stack_may_have_changed = time.thread_time(), False
        try:
            found = Discovery(None)
            if not found.layers:
                raise StepError("The kernel shows no block device or network filesystem to record.")
            stack = packed(host_stack_of(found))
        except (StepError, OSError):  # a device went while it was read
            if not self.stack:
                raise
            self.stack_may_have_changed, self._affordable_at = True, time.monotonic() + 5
            return
        share = _DISCOVERY_SHARE if stack != self.stack else _DISCOVERY_SHARE / 10
        self._found_at = time.monotonic()
        self._affordable_at = self._found_at + min(BLOCK_S, (time.thread_time() - cpu_s) / share)
        self._found, self.stack = found, stack

    def check_for_halts(self) -> None:
        """Apart from `attend`, whose span goes on if nothing is halted."""
        self.may_be_halted.wait()
        self.may_be_halted.clear()
        if ConditionWatch({own.id: own.id for own in self._found.layers if own.number}, {}).seen and not self.look:
            self.look = "halts"
            self.wake.set()

    def attend(self) -> None:
        """To one span of time, which ends early when it is woken."""
        if self.should_find_stack:
            self._find_stack()
        self.wake.clear()
        layers, look = self._found.layers, self.look
        began_ms, signals = round(1000 * time.time()), Signals()
        arrays, host = ArrayWatch(layers, self._found.tables), HostWatch(with_threads=bool(look))
        with KernelLog(is_storage_trouble) as kernel_log:
            if look:
                cgroups = self._look(signals)
            elif not self.is_ending:
                self.wake.wait(BLOCK_S)
            signals.host = host.so_far()
            signals.host.cgroups, signals.host.kernel_messages = cgroups if look else None, kernel_log.so_far()
        signals.arrays = self._from_the_start(arrays.so_far())
        self._keep(
            Frame(Kind.LOOK if look else Kind.SIGNALS, began_ms, round(1000 * time.time()), packed(signals), self.stack)
        )
        self.has_kept.set()
        if look:
            self.look = None
            self.stack_may_have_changed |= (
                look != "routine" and time.monotonic() > self._found_at + _FOUND_AGAIN_IN_TROUBLE_S
            )
            self.has_looked.set()

    def _from_the_start(self, states: list[ArrayState]) -> list[ArrayState]:
        """A sync that begins ends the span, and is the next one's."""
        earlier, self._syncing = self._syncing, {own.layer: own.action if own.running else None for own in states}
        return [
            ArrayState(layer=own.layer, missing_members=own.missing_members)
            if own.running and earlier.get(own.layer, own.action) != own.action
            else own
            for own in states
        ]

    def _look(self, signals: Signals) -> list[GroupIo] | None:
        layers, began = self._found.layers, time.monotonic()
        ids = {layer.id: layer.id for layer in layers}
        conditions = ConditionWatch({layer.id: layer.id for layer in layers if layer.number}, self._found.tables)
        cgroups, caps_read_s, capped = CgroupWatch(layers), _CAPS_READ_AFTER_S, self.held
        length_s, pace_s = _ROUTINE_LOOK_S if self.look == "routine" else _LOOK_S
        with ThreadSampler(OpenFiles(lambda: ids, names_private_files=False), pace_s) as threads:
            while time.monotonic() - began < length_s and not self.wake.wait(1):
                at_s = time.monotonic() - began
                conditions.follow(at_s, False, self.look != "routine")
                if at_s >= caps_read_s and self.look != "routine":
                    capped, caps_read_s = {group.layer for group, _ in caps_reached_in(cgroups.so_far())}, math.inf  # type: ignore[assignment]
                self.held = capped | {own.layer for own in conditions.seen if not own.has_ended}
                if at_s > _STUCK_S + 1:
                    self.stuck = _stuck_at(threads.so_far(), at_s) if threads.has_a_stuck_thread else set()
            threads.finish()
            signals.activity = _rounded(threads.so_far())
        signals.conditions, signals.allocated_bytes = conditions.seen, conditions.allocated_bytes()
        return cgroups.so_far()


def _stuck_at(activity: Activity, at_s: float) -> set[str]:
    still = (
        own for own in activity.blocked if own.longest_s >= _STUCK_S and own.longest_from_s + own.longest_s > at_s - 1.5
    )
    return {own.at for own in still if own.at and wait_in(own.frames) not in NO_STALLS}


def _rounded(activity: Activity) -> Activity:
    """Seventeen digits of each rate would be most of a look's bytes."""
    for model in (*activity.processes, *activity.blocked):
        for name, value in list(model):
            if isinstance(value, float):
                setattr(model, name, float(f"{value:.4g}"))
    return activity
