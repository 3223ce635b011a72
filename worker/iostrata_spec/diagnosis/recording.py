"""What was seen while a stack was watched."""

from typing import Literal

from iostrata_spec.diagnosis.stack import FoundLayer, Neighbour
from iostrata_spec.inventory import Message
from iostrata_spec.protocol.events import COUNTERS

Direction = Literal["read", "write"]
DIRECTIONS: tuple[Direction, ...] = ("read", "write")

# The order of a device's counters. Each is its change over an interval.
WATCHED_COUNTERS = (*COUNTERS["device"], "flushes", "flush_ms")


class Interval(Message):
    # From the start of the recording.
    start_s: float
    seconds: float
    # By device. One whose counters never move, or were reset, is left out.
    counters: dict[str, list[int]]
    # By device, the most requests that a reading found in flight.
    peak_in_flight: dict[str, int] = {}

    def joined(self, later: "Interval") -> "Interval":
        counters = dict(self.counters)
        for device, counts in later.counters.items():
            earlier = counters.get(device, [0] * len(counts))
            counters[device] = [first + second for first, second in zip(earlier, counts, strict=True)]
        peaks = self.peak_in_flight | {
            device: max(peak, self.peak_in_flight.get(device, 0)) for device, peak in later.peak_in_flight.items()
        }
        seconds = self.seconds + later.seconds
        return Interval.model_construct(start_s=self.start_s, seconds=seconds, counters=counters, peak_in_flight=peaks)


class GroupIo(Message):
    """What one cgroup sent to one device."""

    cgroup: str
    layer: str
    # By io.max's keys: riops, wiops, rbps and wbps. These include its descendants.
    rates: dict[str, float]
    caps: dict[str, int] = {}
    # Without its descendants.
    own_iops: float


class ArrayState(Message):
    layer: str
    missing_members: int = 0
    # md's word, such as resync, recover or check. None when it was idle throughout.
    action: str | None = None
    # False when the action ended before the recording did.
    running: bool = False
    done_bytes: int = 0
    total_bytes: int = 0
    bytes_per_s: float | None = None
    cap_bytes_per_s: int | None = None


class BusyThread(Message):
    name: str
    cpu_percent: float


class HostSignals(Message):
    """What block counters cannot show. None where it could not be read."""

    # The share of the time in which some tasks, or all that were not idle, waited for I/O.
    pressure_some_percent: float | None = None
    pressure_full_percent: float | None = None
    dirty_bytes: int | None = None
    written_back_bytes: int | None = None
    kernel_messages: list[str] | None = None
    cgroups: list[GroupIo] | None = None
    kernel_threads: list[BusyThread] = []


class Recording(Message):
    path: str
    layers: list[FoundLayer]
    neighbours: list[Neighbour] = []
    intervals: list[Interval]
    arrays: list[ArrayState] = []
    host: HostSignals = HostSignals()
    # False for a plain user, whom device-mapper does not show its tables.
    tables_read: bool = True
