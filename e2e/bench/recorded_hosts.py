"""Puts simulated or replayed seconds through the recorder, with no kernel and no waiting."""

import io
import json
import math
import random
import tarfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from iostrata_spec.diagnosis.recording import Interval, with_all_counters
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_worker.past.frames import Frame, HostStack, Kind, frames_in, intervals_in, packed
from iostrata_worker.past.judging import judge
from iostrata_worker.past.normal import Normal
from iostrata_worker.past.observer import Observer
from iostrata_worker.past.spells import Spell

START_S = 1_800_000_000
LAB_RECORDING = Path(__file__).parents[1] / "recordings/recorder/three_faults.tar.xz"
_JUDGED_EVERY_S = 12
_REMEMBERED_FRAMES = 200

# A direction's IOPS, await in ms and size in KiB.
Flow = tuple[float, float, int]
# From the seconds since the start, the share of the day and a source of chance: the reads and the writes.
Load = Callable[[int, float, random.Random], tuple[Flow, Flow]]


class RecordedHost:
    def __init__(self, stack: bytes, keep: Callable[[Frame], None] = lambda _: None) -> None:
        self.frames: deque[Frame] = deque(maxlen=_REMEMBERED_FRAMES)
        self.incidents: list[Spell] = []
        self._keep = keep
        self.observer = Observer(stack, Normal({}), self.keep)

    def keep(self, frame: Frame) -> None:
        self.frames.append(frame)
        self._keep(frame)

    def source(self, from_ms: int, to_ms: int) -> list[Frame]:
        return [*self.frames, *self.observer.open_block()]

    def live_through(self, intervals: Iterable[Interval]) -> list[Spell]:
        observer = self.observer
        for interval in intervals:
            observer.see(interval)
            observer.skip_advice()
            if observer.unjudged or (observer.finder.open and int(interval.start_s) % _JUDGED_EVERY_S == 0):
                for spell in observer.to_judge():
                    judge(spell, self.source)
                    if spell.incident_at:
                        observer.keep_mark(spell)
                        self.incidents.append(spell)
        return self.incidents


def volume_on_a_disk(disk: str = "sda", volume: str = "dm-0") -> bytes:
    layers = [
        FoundLayer(id="fs:/srv", kind="filesystem", device="/srv", on=[volume], counted=False),
        FoundLayer(id=volume, kind="linear_lv", device="/dev/mapper/data", on=[disk], number="253:0"),
        FoundLayer(id=disk, kind="disk", device=f"/dev/{disk}", number="8:0"),
    ]
    return packed(HostStack(layers=layers, identities={"fs:/srv": "fs:/srv", volume: "LVM-1", disk: "serial-1"}))


def second(
    at_s: float, read: Flow, write: Flow = (0, 0, 0), devices: Sequence[str] = ("dm-0", "sda"), in_flight: int = 0
) -> Interval:
    counts: list[float] = []
    for iops, await_ms, kib in (read, write):
        counts += [round(iops), 0, 2 * kib * round(iops), round(round(iops) * await_ms)]
    waited_ms = counts[3] + counts[7]
    row = with_all_counters([*counts, round(1000 * (1 - math.exp(-waited_ms / 1000))), waited_ms])
    peaks = dict.fromkeys(devices, peak) if (peak := in_flight or round(waited_ms / 1000)) else {}
    return Interval.model_construct(
        start_s=START_S + at_s, seconds=1, counters=dict.fromkeys(devices, row), peak_in_flight=peaks
    )


def _busy_by_day(day: float) -> float:
    return 0.55 - 0.45 * math.cos(2 * math.pi * day)


def _database(at_s: int, day: float, chance: random.Random) -> tuple[Flow, Flow]:
    """On NVMe, with a checkpoint each five minutes."""
    load = _busy_by_day(day)
    if at_s % 300 >= 260:
        return (9000 * load, 2.5, 8), (14_000, 6, 64)
    return (12_000 * load, 0.09 + 0.1 * load, 8), (3000 * load, 0.04 + 0.05 * load, 16)


def _file_server(at_s: int, day: float, chance: random.Random) -> tuple[Flow, Flow]:
    """On a spinning disk, with bursts of writeback, now and then a long copy, and a nightly backup."""
    iops = 70 * _busy_by_day(day) * chance.expovariate(1)
    if 0.1 < day < 0.13:
        return (320, 70, 512), (2, 90, 16)
    if at_s % 1700 > 1560:
        return (iops / 3, 110, 32), (210, 280, 512)
    if at_s % 30 < 3:
        return (iops / 2, 85, 32), (190, 240, 48)
    return (iops, 7 + iops / 12, 32), (3 * (at_s % 5 == 0), 14, 16)


def _cloud_disk(at_s: int, day: float, chance: random.Random) -> tuple[Flow, Flow]:
    """Batch jobs take it to its cap of 3,000 IOPS, and single seconds are slow for no reason."""
    if at_s % 2100 > 1800:
        return (2400, 21, 16), (600, 23, 16)
    hiccup = 40 if chance.random() < 0.01 else 1
    return (500 * _busy_by_day(day), 0.8 * hiccup, 16), (200 * _busy_by_day(day), 1.4 * hiccup, 16)


def _cached_array(at_s: int, day: float, chance: random.Random) -> tuple[Flow, Flow]:
    """Its controller's cache hits nearly always, except for the evening's reports."""
    return (400 * _busy_by_day(day), 9 if 0.8 < day < 0.9 else 0.4, 8), (150, 0.2, 8)


def _nearly_idle(at_s: int, day: float, chance: random.Random) -> tuple[Flow, Flow]:
    """The journal's commits, and a daily upgrade."""
    if 0.26 < day < 0.27:
        return (160, 9, 24), (900, 45, 64)
    return (30 * (chance.random() < 0.02), 1.2, 24), (4 * (at_s % 5 == 0), 3, 8)


HEALTHY: dict[str, Load] = {
    "database": _database,
    "file server": _file_server,
    "cloud disk": _cloud_disk,
    "cached array": _cached_array,
    "nearly idle": _nearly_idle,
}


def simulated(load: Load, seconds: int, day_s: int = 86400, first_s: int = 0) -> Iterator[Interval]:
    chance = random.Random(first_s)
    for at_s in range(first_s, first_s + seconds):
        noise = chance.lognormvariate(0, 0.35)
        read, write = (
            (iops * chance.uniform(0.85, 1.15), await_ms * noise, kib)
            for iops, await_ms, kib in load(at_s, at_s % day_s / day_s, chance)
        )
        yield second(at_s, read, write)


def lab_recording() -> tuple[list[float], dict[str, bytes]]:
    """When the lab's three faults began, and the files that its recorder wrote."""
    with tarfile.open(LAB_RECORDING) as tape:
        began, folder = (file.read() for member in tape if (file := tape.extractfile(member)))
    with tarfile.open(fileobj=io.BytesIO(folder)) as archive:
        files = {Path(own.name).name: file.read() for own in archive if (file := archive.extractfile(own))}
    return json.loads(began), files


def lab_frames(files: dict[str, bytes]) -> list[Frame]:
    """Those from before the reset."""
    return list(frames_in(max(files.values(), key=len)))


def replayed_healthy(seconds: int) -> tuple[bytes, Iterator[Interval]]:
    """The lab's stack, and its real minutes between the faults again and again in another order."""
    faults_s, files = lab_recording()
    counted = [frame for frame in lab_frames(files) if frame.kind == Kind.COUNTERS]
    healthy = [
        own
        for own in counted
        if not any(own.start_ms / 1000 - 80 < began_s < own.end_ms / 1000 + 2 for began_s in faults_s)
    ]
    blocks = [intervals_in(frame)[0] for frame in healthy]

    def tiled() -> Iterator[Interval]:
        at_s, chance = float(START_S), random.Random(0)
        while at_s < START_S + seconds:
            for interval in chance.choice(blocks):
                yield interval.model_copy(update={"start_s": at_s})
                at_s += interval.seconds

    return counted[-1].stack, tiled()
