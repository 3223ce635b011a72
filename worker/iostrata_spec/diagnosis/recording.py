"""What was seen while a stack was watched."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from iostrata_spec.diagnosis.activity import Activity
from iostrata_spec.diagnosis.clock import Zone
from iostrata_spec.diagnosis.past import Past
from iostrata_spec.diagnosis.stack import MOST_FOUND_LAYERS, FoundLayer, Neighbour, checked_layers
from iostrata_spec.inventory import Message
from iostrata_spec.protocol.events import COUNTERS, Moment
from iostrata_spec.tails import Amount, Direction, Tracing

# The order of a device's counters. Each is its change over an interval.
WATCHED_COUNTERS = COUNTERS["watched"][:-1]
# Less than this between two intervals is the rounding of their moments.
_SHORTEST_GAP_S = 0.5

# They are whole, unless they were worked out from rates.
_Count = Annotated[int, Field(ge=0, lt=2**64)] | Amount


def with_all_counters(counts: list[float]) -> list[float]:
    """Trials count no flushes, and neither they nor stored bundles of format 2 need have discards."""
    return counts + [0] * (len(WATCHED_COUNTERS) - len(counts))


_Counts = Annotated[
    list[_Count],
    Field(min_length=len(COUNTERS["device"]), max_length=len(WATCHED_COUNTERS)),
    AfterValidator(with_all_counters),
]
FoundLayers = Annotated[list[FoundLayer], Field(max_length=MOST_FOUND_LAYERS), AfterValidator(checked_layers)]


class Interval(Message):
    # From the start of the recording.
    start_s: Amount
    seconds: Amount = Field(gt=0)
    # By device. One whose counters never move, or were reset, is left out.
    counters: dict[str, _Counts]
    # By device, the most requests that a reading found in flight.
    peak_in_flight: dict[str, int] = {}

    @property
    def end_s(self) -> float:
        return self.start_s + self.seconds

    def is_apart_from(self, earlier: "Interval") -> bool:
        """Whether there is a gap between the two, in which nothing was recorded."""
        return self.start_s - earlier.end_s >= _SHORTEST_GAP_S

    @classmethod
    def joining(cls, parts: Sequence["Interval"]) -> "Interval":
        if len(parts) == 1:
            return parts[0]
        rows: dict[str, list[list[float]]] = defaultdict(list)
        peaks: dict[str, int] = {}
        for part in parts:
            for device, counts in part.counters.items():
                rows[device].append(counts)
            peaks |= {device: peak for device, peak in part.peak_in_flight.items() if peak > peaks.get(device, 0)}
        counters = {device: [sum(column) for column in zip(*own, strict=True)] for device, own in rows.items()}
        seconds = sum(part.seconds for part in parts)
        return cls.model_construct(start_s=parts[0].start_s, seconds=seconds, counters=counters, peak_in_flight=peaks)


class StackChange(Message):
    """It happened in the second or so before `at_s`."""

    at_s: Amount
    # The id of a layer or a neighbour. Another device under the same name has a new one.
    layer: str
    device: str
    what: Literal["came", "went", "was replaced", "was resized"]
    # Before and after, where it was resized.
    sizes_bytes: tuple[int, int] | None = None


Halt = Literal["suspended", "offline", "out of space", "without a path"]


class Condition(Message):
    """A state in which a layer holds requests back."""

    layer: str
    what: Halt
    # From the first reading that showed it to the last.
    from_s: Amount
    seconds: Amount = 0
    has_ended: bool = False


# By io.max's keys.
V1_CAP_FILES = {
    "riops": "blkio.throttle.read_iops_device",
    "wiops": "blkio.throttle.write_iops_device",
    "rbps": "blkio.throttle.read_bps_device",
    "wbps": "blkio.throttle.write_bps_device",
}


class GroupIo(Message):
    """What one cgroup sent to one device."""

    cgroup: str
    layer: str
    # By io.max's keys: riops, wiops, rbps and wbps. These include its descendants.
    rates: dict[str, Amount]
    caps: dict[str, int] = {}
    # Its io.latency. While it misses that, its siblings are held back.
    latency_target_us: int | None = None
    # Without its descendants.
    own_iops: Amount
    # It is of cgroup v1's blkio controller.
    is_v1: bool = False


class ArrayState(Message):
    layer: str
    missing_members: int = 0
    # md's word, such as resync, recover or check. None when it was idle throughout.
    action: str | None = None
    # False when the action ended before the recording did.
    running: bool = False
    # From when to when it was seen at work, where that is known and was not throughout.
    active_s: tuple[Amount, Amount] | None = None
    done_bytes: int = 0
    total_bytes: int = 0
    bytes_per_s: Amount | None = None
    cap_bytes_per_s: int | None = None
    # md keeps up this rate whatever else waits, and whatever its cap is.
    floor_bytes_per_s: int | None = None


class BusyThread(Message):
    name: str
    cpu_percent: Amount
    # Only where it is not on the host that was asked.
    host: str | None = None


class HostSignals(Message):
    """What block counters cannot show. None where it could not be read."""

    # The share of the time in which some tasks, or all that were not idle, waited for I/O.
    pressure_some_percent: float | None = None
    pressure_full_percent: float | None = None
    dirty_bytes: int | None = None
    # vm.dirty_bytes and vm.dirty_ratio, of which one is 0.
    dirty_limit_bytes: int | None = None
    dirty_limit_percent: int | None = None
    written_back_bytes: int | None = None
    # The share of the time in which some tasks waited for memory.
    memory_pressure_percent: float | None = None
    available_bytes: int | None = None
    swapped_in_bytes: int | None = None
    swapped_out_bytes: int | None = None
    # Pages of files that were read again after they had been evicted.
    refaulted_bytes: int | None = None
    kernel_messages: list[str] | None = None
    cgroups: list[GroupIo] | None = None
    kernel_threads: list[BusyThread] = []


class Probing(Message):
    """Direct reads that were sent to each device in turn, after the watch."""

    # By device, how long each read took.
    reads_us: dict[str, list[Amount]] = {}
    # By device, why it was not read. It follows "since".
    skipped: dict[str, str] = {}
    # Why it ended early. It follows "since".
    stopped: str | None = None


# In place of a path: the recording holds all of a host's stacks.
WHOLE_HOST = "the whole host"


class Recording(Message):
    path: str
    # The path that was asked for, if it lies in a private folder and was not followed there.
    in_place_of: str | None = None
    # On the dashboard's clock, if there is one.
    started_ms: Moment | None = None
    zone: Zone = Zone()
    # All that were part of the stack at any time.
    layers: FoundLayers = Field(min_length=1)
    neighbours: list[Neighbour] = []
    changes: list[StackChange] = []
    # A report to the dashboard has only the new ones, and the dashboard keeps them apart from the rest.
    intervals: list[Interval] = []
    arrays: list[ArrayState] = []
    conditions: list[Condition] = []
    # By thin pool, the room that it handed out.
    allocated_bytes: dict[str, int] = {}
    host: HostSignals = HostSignals()
    # None where no threads were sampled, as for pasted text.
    activity: Activity | None = None
    # False for a plain user, whom device-mapper does not show its tables.
    tables_read: bool = True
    probing: Probing | None = None
    tracing: Tracing | None = None
    # Of one that was made from pasted text, the number of its iostat tables.
    pasted_tables: int | None = None
    # Before sysstat 9.1.2 there is one await, which then stands for both reads and writes.
    has_one_await: bool = False
    # The tool that kept it, if that is neither iostrata nor iostat.
    read_from: Literal["sysstat", "Prometheus"] | None = None
    # What that tool leaves unknown, in sentences.
    caveats: list[Annotated[str, Field(max_length=2000)]] = Field([], max_length=20)
    # By device, its await in the rest of that tool's history.
    usual_await_us: dict[str, dict[Direction, Amount]] = {}
    # Each interval is a whole trial, which began and ended with no request in flight.
    is_of_trials: bool = False
    # Of one that the host's recorder kept.
    past: Past | None = None

    @model_validator(mode="after")
    def _names_only_its_own_layers(self) -> Self:
        named = {array.layer for array in self.arrays} | {group.layer for group in self.host.cgroups or ()}
        named |= {condition.layer for condition in self.conditions} | self.allocated_bytes.keys()
        named |= {lower for neighbour in self.neighbours for lower in neighbour.on}
        if unknown := named - {layer.id for layer in self.layers}:
            raise ValueError(f"it has no layer {min(unknown)}")
        if any(group.caps.keys() - group.rates.keys() for group in self.host.cgroups or ()):
            raise ValueError("a cgroup has a cap on a rate that it lacks")
        return self

    @property
    def is_another_tools(self) -> bool:
        """It then has counters, and none of the queues' limits."""
        return bool(self.pasted_tables or self.read_from)

    @property
    def seconds(self) -> float:
        return sum(interval.seconds for interval in self.intervals)
