"""The recording's files. Each is appended to for at most an hour, and later coarsened or removed to keep the limits."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from iostrata_spec.units import GIB, format_size
from iostrata_worker.config import RecordingLimits
from iostrata_worker.errors import StepError
from iostrata_worker.home import write_durably
from iostrata_worker.past.coarsening import coarser_frames
from iostrata_worker.past.frames import MAGIC, Frame, Kind, as_bytes, frames_in

_HOUR_MS = 3_600_000
# A frame is written when it ends, and a coarse one can begin this much before its file does.
_MARGIN_MS = 600_000
_NAME = re.compile(r"(\d+)-(\d+)s\.rec")
# By step in seconds: the next step, and the share of the room that files with this one may keep.
_COARSER = {1: (30, 0.6), 30: (600, 0.3)}
_FEWEST_FILES, _FEWEST_BYTES = 16, 16_000
_BLOCK_BYTES = 4096
# This much of its filesystem is never taken.
_SPARED_SHARE, _MOST_SPARED_BYTES = 0.05, 2 * GIB
_TIMELINE_STEP_MS, _FINE_TIMELINE_MS = 300_000, 7 * _HOUR_MS

# A start and an end in ms, and an await in µs.
Point = tuple[int, int, float]


@dataclass(frozen=True, order=True)
class Segment:
    start_ms: int
    step_s: int

    @property
    def name(self) -> str:
        return f"{self.start_ms}-{self.step_s}s.rec"


def segments_in(folder: Path) -> list[Segment]:
    with suppress(FileNotFoundError):
        names = (_NAME.fullmatch(file.name) for file in folder.iterdir())
        return sorted(Segment(int(name[1]), int(name[2])) for name in names if name)
    return []


def _frames_of(folder: Path, segment: Segment) -> Iterator[Frame]:
    """It may have been coarsened since it was listed."""
    for step_s in (segment.step_s, *(step_s for step_s, _ in _COARSER.values())):
        with suppress(FileNotFoundError):
            return frames_in((folder / Segment(segment.start_ms, step_s).name).read_bytes())
    return iter(())


def stored_frames(folder: Path, from_ms: int, to_ms: int) -> Iterator[Frame]:
    """With some before and after."""
    for segment in segments_in(folder):
        if from_ms - _HOUR_MS - _MARGIN_MS <= segment.start_ms <= to_ms + _MARGIN_MS:
            yield from _frames_of(folder, segment)


def points_of(frames: Iterable[Frame], step_ms: int = 0) -> list[Point]:
    points: list[Point] = []
    for frame in (frame for frame in frames if frame.kind == Kind.COUNTERS):
        if points and abs(frame.start_ms - points[-1][1]) < 1000 and frame.end_ms - points[-1][0] <= step_ms:
            points[-1] = points[-1][0], frame.end_ms, max(points[-1][2], round(frame.await_us))
        else:
            points.append((frame.start_ms, frame.end_ms, round(frame.await_us)))
    return points


class Store:
    """Only one thread may use it, which blocks when the disk does."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[Segment, int] = {}
        self._others_bytes = self._disk_allows_bytes = 0
        self._newest: Segment | None = None
        self._stack, self._has_had_to_stop = b"", False
        # By a file's start, so that the timeline need not read two weeks of files.
        self._points: dict[str, list[Point]] = {}
        with suppress(OSError, ValueError):
            self._points = dict(json.loads((folder / "timeline.json").read_bytes()))

    def append(self, frames: Sequence[Frame], limits: RecordingLimits) -> int:
        """Returns how many of them it has written, which are those that belong in one file."""
        now_ms, newest = frames[0].end_ms, self._newest
        most_bytes = max(_FEWEST_BYTES, min(limits.size, self._disk_allows_bytes or limits.size) / _FEWEST_FILES)
        if not (newest and -_MARGIN_MS < now_ms - newest.start_ms < _HOUR_MS and self._sizes[newest] < most_bytes):
            newest = self._begin(now_ms)
        count, size_bytes = 0, 0
        for frame in frames:
            if count and (abs(frame.end_ms - newest.start_ms) >= _HOUR_MS or size_bytes > most_bytes):
                break
            count, size_bytes = count + 1, size_bytes + len(frame.payload)
        content = as_bytes(frames[:count], self._stack)
        self._make_room(len(content), now_ms, limits)
        self._newest = None  # after a failed write, the file may end in half a frame
        with (self._folder / newest.name).open("ab") as file:
            file.write(content if file.tell() else MAGIC + as_bytes(frames[:count]))
            file.flush()
            # Not fdatasync, which leaves the file's times to be written later, perhaps during a trial.
            os.fsync(file.fileno())
            self._sizes[newest] = file.tell()
        self._newest, self._stack = newest, frames[count - 1].stack
        return count

    def _begin(self, now_ms: int) -> Segment:
        self._newest = None
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._sizes = {own: (self._folder / own.name).stat().st_size for own in segments_in(self._folder)}
        starts = {own.start_ms for own in self._sizes}
        known = {str(own.start_ms): self._points_of(own) for own in self._sizes}
        if known != self._points:
            self._points = known
            with suppress(OSError):  # it only saves time, and the disk may be full
                write_durably(self._folder / "timeline.json", json.dumps(known, separators=(",", ":")))
        others = (file for file in self._folder.iterdir() if not _NAME.fullmatch(file.name))
        self._others_bytes = sum(file.stat().st_size + _BLOCK_BYTES for file in others)
        newest = Segment(next(own for own in range(now_ms, now_ms + len(starts) + 1) if own not in starts), 1)
        self._sizes[newest] = 0
        self._newest = newest
        return newest

    def _points_of(self, segment: Segment) -> list[Point]:
        return self._points.get(str(segment.start_ms)) or points_of(
            _frames_of(self._folder, segment), _TIMELINE_STEP_MS
        )

    def timeline(self, now_ms: int) -> list[Point]:
        """Any thread may ask."""
        return [
            point
            for own in segments_in(self._folder)
            for point in (
                points_of(_frames_of(self._folder, own))
                if now_ms - own.start_ms < _FINE_TIMELINE_MS
                else self._points_of(own)
            )
        ]

    def _used_bytes(self, step_s: int | None = None) -> int:
        sizes = [size for segment, size in self._sizes.items() if step_s in (None, segment.step_s)]
        return sum(sizes) + _BLOCK_BYTES * len(sizes)

    def _make_room(self, wanted_bytes: int, now_ms: int, limits: RecordingLimits) -> None:
        while (
            oldest := min(self._sizes)
        ) != self._newest and oldest.start_ms + _HOUR_MS < now_ms - 24 * _HOUR_MS * limits.days:
            self._remove(oldest)
        disk = shutil.disk_usage(self._folder)
        spare_bytes = max(0, disk.free - min(_MOST_SPARED_BYTES, round(_SPARED_SHARE * disk.total)))
        # On a disk that is nearly full it keeps the room that it had then, and grows no more.
        if spare_bytes or not self._has_had_to_stop:
            self._disk_allows_bytes, self._has_had_to_stop = self._used_bytes() + spare_bytes, not spare_bytes
        room_bytes = min(limits.size - self._others_bytes, self._disk_allows_bytes)
        while self._used_bytes() + wanted_bytes > room_bytes:
            closed = sorted(self._sizes.keys() - {self._newest})
            if not closed:
                self._newest = None
                reason = (
                    "its size limit is too small"
                    if spare_bytes > wanted_bytes
                    else f"only {format_size(disk.free)} is free"
                )
                raise StepError(f"Nothing more is written to {self._folder}, since {reason}.")
            crowded = {
                step_s for step_s, (_, share) in _COARSER.items() if self._used_bytes(step_s) > share * room_bytes
            }
            # A coarse copy needs room beside its original.
            fine = next((own for own in closed if own.step_s in crowded and self._sizes[own] < disk.free), None)
            if fine:
                self._coarsen(fine)
            else:
                self._remove(closed[0])

    def _coarsen(self, segment: Segment) -> None:
        coarse, file = Segment(segment.start_ms, _COARSER[segment.step_s][0]), self._folder / segment.name
        content = MAGIC + as_bytes(coarser_frames(list(_frames_of(self._folder, segment)), coarse.step_s))
        write_durably(file, content)
        file.rename(self._folder / coarse.name)
        del self._sizes[segment]
        self._sizes[coarse] = len(content)

    def _remove(self, segment: Segment) -> None:
        (self._folder / segment.name).unlink(missing_ok=True)
        del self._sizes[segment]
