"""The running recorder. The thread that reads the counters touches only /proc, so no disk can hold it up."""

import logging
import os
import random
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic import ValidationError

from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_spec.inventory import Message
from iostrata_spec.protocol.events import MOUNT_PREFIX
from iostrata_worker.config import RecordingLimits
from iostrata_worker.counters import diskstats_in
from iostrata_worker.home import Home
from iostrata_worker.mountstats import read_mounts
from iostrata_worker.past import handover
from iostrata_worker.past.attendant import Attendant
from iostrata_worker.past.backlog import STATE_FILE, Backlog
from iostrata_worker.past.frames import MAGIC, Frame, SpellMark, as_bytes, stack_in
from iostrata_worker.past.judging import judge
from iostrata_worker.past.kernel_files import KernelFiles
from iostrata_worker.past.normal import Bins, Normal
from iostrata_worker.past.observer import Observer
from iostrata_worker.past.spells import Spell
from iostrata_worker.past.stacks import layers_holding, sharing_disks
from iostrata_worker.past.store import stored_frames
from iostrata_worker.watching.intervals import IntervalReader

logger = logging.getLogger(__name__)

# Waking with cold caches is most of the cost, so readings are worked through a few at a time while all is well.
_READINGS_AT_ONCE = 3
_CLOCK_STEP_S = 0.4
_JUDGED_WITHOUT_A_LOOK_S = 20
_WRITE_STUCK_S = 3
# The normal is saved often while it is young.
_SAVED_EVERY_S = (60, 3600)
_MOST_UNREPORTED = 100


class _State(Message):
    normal: Bins = {}
    # Those whose end the dashboard has not heard.
    incidents: list[SpellMark] = []


class Recorder:
    """The caller holds the `recorder` lock. With no `on_incident`, incidents are only marked in the recording."""

    def __init__(
        self, home: Home, limits: Callable[[], RecordingLimits], on_incident: Callable[[], None] | None = None
    ) -> None:
        self._home, self._on_incident = home, on_incident
        state = _State()
        with suppress(OSError, ValidationError):
            state = _State.model_validate_json((home.recording / STATE_FILE).read_bytes())
        self.backlog = Backlog(home.recording, limits)
        self._attendant = Attendant(self.backlog.add)
        self._observer = Observer(self._attendant.stack, Normal(state.normal), self.backlog.add)
        self._own_layers = layers_holding(str(home.recording))
        # By token. Marks are from before a restart, and so will not change.
        self._unreported: dict[str, Spell | SpellMark] = {mark.token: mark for mark in state.incidents}
        self._lock, self._sleeper = threading.RLock(), threading.Lock()
        self._sleeper.acquire()
        self._is_ending, self._has_ended, self._has_spells = False, threading.Event(), threading.Event()
        self._files, self._readings = KernelFiles(), list[tuple[float, bytes, Any]]()
        self._reader = IntervalReader(self._follow_counted())
        self._began = self._saved_at = time.monotonic()
        self._offset_s = time.time() - self._began

    def _follow_counted(self) -> dict[str, str]:
        self._counted = {layer.id: layer.id for layer in stack_in(self._observer.stack).layers if layer.counted}
        self._mounts = [own for own in self._counted if own.startswith(MOUNT_PREFIX)]
        return self._counted

    def run(self) -> None:
        """Until it is stopped."""
        try:
            with handover.listening(self._home) as listener:
                self._start(
                    self.backlog.keep_writing,
                    self._attendant.attend,
                    self._attendant.check_for_halts,
                    self._judge,
                    lambda: handover.answer_one(listener, self._answer),
                )
                try:
                    # At an even pace, the readings could always fall between an application's bursts.
                    while not self._sleeper.acquire(timeout=0.95 + random.random() / 10):
                        self._read()
                finally:
                    self._end()
                    listener.shutdown(socket.SHUT_RDWR)
        finally:
            self._files.close()
            self._has_ended.set()

    def _start(self, *works: Callable[[], None]) -> None:
        def repeat(work: Callable[[], None]) -> None:
            while not self._is_ending:
                try:
                    work()
                except Exception:
                    logger.exception("A part of the recorder failed, and starts again")
                    self._attendant.look, self._attendant.stack_may_have_changed = None, True
                    time.sleep(10)

        for work in works:
            threading.Thread(target=repeat, args=[work], name=f"recorder {work.__name__}", daemon=True).start()

    def stop(self, waits: bool = True) -> None:
        with suppress(RuntimeError):  # it was stopped already
            self._sleeper.release()
        if waits:
            self._has_ended.wait(15)

    def _end(self) -> None:
        self._attendant.is_ending = self._is_ending = True
        self._attendant.may_be_halted.set()
        self._has_spells.set()
        self._catch_up()
        with self._lock:
            self._observer.close_block()
            self._save_state()
        self.backlog.end()

    def _read(self) -> None:
        with self._lock:
            self._readings.append(
                (time.monotonic(), self._files.diskstats(), self._mounts and read_mounts(self._mounts))
            )
            if len(self._readings) >= _READINGS_AT_ONCE or self._observer.finder.open:
                self._work_through()
                self._direct_attendant()

    def _work_through(self) -> None:
        observer, attendant, now = self._observer, self._attendant, time.monotonic()
        if abs(time.time() - now - self._offset_s) > _CLOCK_STEP_S:
            self._offset_s = time.time() - now
        is_blocked = self.backlog.blocked_s > _WRITE_STUCK_S
        observer.finder.held = attendant.held
        observer.finder.stuck = attendant.stuck | self._own_layers if is_blocked else attendant.stuck
        for read_at, content, mounts in self._readings:
            counts = diskstats_in(os.fsdecode(content), self._counted, mounts or {})
            interval = self._reader.until(counts, read_at)
            interval.start_s += self._reader.began + self._offset_s
            observer.see(interval)
        self._readings = []
        if observer.finder.open or observer.unjudged:
            self._has_spells.set()
        if attendant.stack != observer.stack:
            observer.turn_to(attendant.stack)
            self._reader.turn_to(self._follow_counted())
        has_lasting = any(spell.incident_at for spell in observer.finder.open.values())
        every_s = (
            _SAVED_EVERY_S[0]
            if has_lasting
            else min(max(self._saved_at - self._began, _SAVED_EVERY_S[0]), _SAVED_EVERY_S[1])
        )
        if now - self._saved_at >= every_s:
            self._save_state()

    def _direct_attendant(self) -> None:
        attendant, arrays_have_changed = self._attendant, self._files.arrays_have_changed()
        if self._files.devices_or_mounts_have_changed() or arrays_have_changed:
            attendant.stack_may_have_changed = True
            self._files.open_the_missing()
        pressure = self._files.pressure()
        if attendant.look:
            self._observer.skip_advice()
        else:
            if (look := self._observer.look_wanted(pressure)) == "halts":
                attendant.may_be_halted.set()
            elif look:
                attendant.look = look
            if not (attendant.look or self._observer.finder.open) and (attendant.held or attendant.stuck):
                attendant.held, attendant.stuck = set(), set()
            if attendant.look or attendant.should_find_stack:
                attendant.wake.set()
        if arrays_have_changed:
            attendant.wake.set()

    def _save_state(self) -> None:
        self._saved_at = time.monotonic()
        self.backlog.save_state(
            _State(
                normal=self._observer.finder.normal.bins, incidents=[mark for mark, _ in self.unreported()]
            ).model_dump_json()
        )

    def _judge(self) -> None:
        if not self._has_spells.is_set():
            self._has_spells.wait()
            self._attendant.has_looked.clear()
        if not self._attendant.has_looked.wait(_JUDGED_WITHOUT_A_LOOK_S) and self._attendant.look:
            self._attendant.has_looked.wait(_JUDGED_WITHOUT_A_LOOK_S)
        self._attendant.has_looked.clear()
        with self._lock:
            spells = self._observer.to_judge()
            if not self._observer.finder.open:
                self._has_spells.clear()
        for spell in spells:
            judge(spell, self.remembered)
            if spell.incident_at:
                with self._lock:
                    self._observer.keep_mark(spell)
                    self._observer.close_block()
                    if self._on_incident and len(self._unreported) < _MOST_UNREPORTED:
                        self._unreported[spell.token] = spell
                        self._save_state()
                        self._on_incident()

    def unreported(self) -> list[tuple[SpellMark, bool]]:
        """Each with whether it is this recorder's own, and not one that an earlier recorder left."""
        with self._lock:
            return [(own.mark(), True) if isinstance(own, Spell) else (own, False) for own in self._unreported.values()]

    def mark_reported(self, token: str) -> None:
        with self._lock:
            del self._unreported[token]
            self._save_state()

    def remembered(self, from_ms: int = 0, to_ms: int = 0) -> list[Frame]:
        """The last three quarters of an hour, with no disk."""
        with self._lock:
            return [*self.backlog.remembered(), *self._observer.open_block()]

    def unwritten(self) -> list[Frame]:
        with self._lock:
            return [*self.backlog.unwritten(), *self._observer.open_block()]

    def _catch_up(self) -> None:
        """So that the frames reach the present."""
        self._attendant.has_kept.clear()
        self._attendant.wake.set()
        self._attendant.has_kept.wait(1)
        with self._lock:
            self._work_through()

    def frames_since(self, from_ms: int, to_ms: int, catches_up: bool = True) -> Callable[[int, int], Iterable[Frame]]:
        """A source for that stretch. One that is still in memory does not need the disk, which may hang."""
        if catches_up and to_ms > 1000 * (time.time() - 60):
            self._catch_up()
        remembered = self.remembered()
        if (
            min((own.start_ms for own in remembered), default=to_ms + 1) <= from_ms
            or self.backlog.blocked_s > _WRITE_STUCK_S
        ):
            return lambda *_: remembered
        unwritten = self.unwritten()
        return lambda first_ms, last_ms: chain(stored_frames(self._home.recording, first_ms, last_ms), unwritten)

    def _answer(self, request: bytes) -> bytes:
        if request == b"stop":
            self.stop()
            return b"stopped"
        if request == b"frames":
            self._catch_up()
        return MAGIC + as_bytes(self.unwritten())

    def note_own_run(self, layers: Collection[str] | None) -> None:
        """Before each step of a run, with the layers that it uses. None once it has ended."""
        with self._lock:
            self._observer.note_own_run(layers)
            stack = FoundStack(stack_in(self._observer.stack).layers)
        self._attendant.is_in_a_run = layers is not None
        # Where the recording lies may be unknown, as on an overlay.
        beneath = sharing_disks(stack, self._own_layers)
        self.backlog.hold(layers is not None and not (beneath and beneath.isdisjoint(layers)))
