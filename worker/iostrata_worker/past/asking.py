"""Answers a question about this host's past, whether or not its recorder is running."""

import os
import time
from contextlib import suppress
from itertools import chain

from iostrata_spec.diagnosis.clock import Clock, Zone
from iostrata_spec.diagnosis.messages import PastOrder
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Recording
from iostrata_worker.errors import StepError
from iostrata_worker.home import Home
from iostrata_worker.kernel_text import printable
from iostrata_worker.own_command import own_command
from iostrata_worker.past import handover
from iostrata_worker.past.frames import frames_in
from iostrata_worker.past.reading import NothingRecorded, Source, read_past
from iostrata_worker.past.stacks import names_today
from iostrata_worker.past.store import segments_in, stored_frames


def source_on_disk(home: Home, order: PastOrder) -> Source:
    """With what a running recorder has not written yet."""
    is_recent = order.ended_ms > 1000 * (time.time() - 60)
    unwritten = list(frames_in(handover.ask(home, b"frames" if is_recent else b"unwritten") or b""))
    return lambda from_ms, to_ms: chain(stored_frames(home.recording, from_ms, to_ms), unwritten)


def past_of(home: Home, source: Source, order: PastOrder, path: str) -> Recording:
    try:
        recording = read_past(
            source, order, None if path == WHOLE_HOST else lambda lineage: lineage.at_path(path), names_today()
        )
    except NothingRecorded as error:
        raise StepError(f"{error} {_what_is_recorded(home, order.zone)}") from None
    recording.path = printable(path)
    return recording


def _what_is_recorded(home: Home, zone: Zone) -> str:
    if segments := segments_in(home.recording):
        first, last = (stored_frames(home.recording, own.start_ms, own.start_ms) for own in (segments[0], segments[-1]))
        with suppress(ValueError):
            from_ms, to_ms = min(frame.start_ms for frame in first), max(frame.end_ms for frame in last)
            seconds = (to_ms - from_ms) / 1000
            period = Clock.of(from_ms, seconds, zone).between(0, seconds, dated=True)
            return f"The recording goes from {period}, with gaps where the recorder was not running."
    hint = " Root's recording needs sudo." if os.geteuid() else ""
    return f"{home.recording} holds no recording.{hint} An enrolled worker records, and so does: {own_command()} record"
