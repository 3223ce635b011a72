"""What a worker reports of a run. Bundles and stored trials hold these, so new fields have defaults."""

from typing import Annotated, Literal

from pydantic import Field

from iostrata_spec.inventory import Message
from iostrata_spec.tails import Amount, Tracing

Outcome = Literal["succeeded", "failed", "cancelled", "interrupted"]
SeriesKind = Literal["device", "cpu", "network", "watched"]

# The order of the counters in a sample. Each is its change over the interval.
COUNTERS: dict[SeriesKind, tuple[str, ...]] = {
    "device": (
        *("reads", "reads_merged", "sectors_read", "read_ms"),
        *("writes", "writes_merged", "sectors_written", "write_ms"),
        *("busy_ms", "weighted_ms"),
    ),
    "cpu": ("user", "system", "iowait", "steal", "idle", "busiest_core_busy", "busiest_core_total"),
    "network": ("received_bytes", "sent_bytes"),
}
# A device in a diagnosis. The last is no change, but the requests that were in flight at the interval's end.
COUNTERS["watched"] = (
    *COUNTERS["device"],
    "flushes",
    "flush_ms",
    "discards",
    "sectors_discarded",
    "discard_ms",
    "in_flight",
)
# By the start of their names, the parts that share all of a layer's I/O. Others, such as RAID legs, add to it.
CARRYING_PARTS = ("host disk", "session", "data")
# Before its mount point, this names an NFS mount in place of a device. Such a one has no busy time.
MOUNT_PREFIX = "fs:"

MOST_THREAD_NAMES = 60

_Count = Annotated[int, Field(ge=0, lt=2**63)]
Counters = Annotated[list[_Count], Field(max_length=16)]
Moment = Annotated[int, Field(ge=0, lt=2**53, description="Milliseconds since 1970, on the server's clock.")]


class StepStarted(Message):
    type: Literal["step_started"] = "step_started"
    step: int = Field(ge=0)
    at_ms: Moment


class StepProgressed(Message):
    type: Literal["step_progressed"] = "step_progressed"
    step: int = Field(ge=0)
    fraction: float = Field(ge=0, le=1)
    # While reaching steady state, the primary metric of each pass so far.
    values: list[Annotated[float, Field(allow_inf_nan=False)]] = []
    seconds_left: float | None = Field(None, ge=0, allow_inf_nan=False)


class SyncMarked(Message):
    """Where a followed sync stood. Bytes are md's: of each member, except for raid10, which counts the array's."""

    type: Literal["sync_marked"] = "sync_marked"
    step: int = Field(ge=0)
    at_ms: Moment
    done_bytes: int = Field(ge=0, lt=2**63)
    total_bytes: int = Field(gt=0, lt=2**63)
    # The limits in force, read back from the kernel.
    min_bytes_per_s: int = Field(ge=0, lt=2**63)
    max_bytes_per_s: int = Field(ge=0, lt=2**63)
    default_cap: bool


class StepEnded(Message):
    type: Literal["step_ended"] = "step_ended"
    step: int = Field(ge=0)
    at_ms: Moment
    state: Literal["done", "failed", "cancelled"]
    # A built layer's settings, as read back from the kernel.
    settings: dict[str, str] = {}


class Logged(Message):
    type: Literal["logged"] = "logged"
    step: int | None = Field(ge=0, lt=2**31)
    at_ms: Moment
    command: str
    status: int | None = Field(ge=-255, le=255)
    output: str
    duration_ms: int = Field(ge=0, lt=2**40)


class SeriesAdded(Message):
    type: Literal["series_added"] = "series_added"
    key: str = Field(max_length=200)
    kind: SeriesKind
    layer: str | None = None
    # Which of the layer's devices it is, when that is not the layer's own: a RAID leg, or a file's disk.
    part: str | None = None
    kernel_name: str


class Sampled(Message):
    type: Literal["sampled"] = "sampled"
    at_ms: Moment
    interval_us: int = Field(gt=0, lt=2**53)
    counters: dict[str, Counters]


class Proposed(Message):
    """When a host can start and stop its part of a scenario's trial. All take the latest that any of them names."""

    type: Literal["proposed"] = "proposed"
    # The trial's first step, on whichever host.
    step: int = Field(ge=0)
    start_ms: Moment
    # None until the host's loads have begun.
    stop_ms: Moment | None = None


class KernelWork(Message):
    """The CPU time of the kernel's threads of one name, or of its workers while they served one workqueue."""

    name: str = Field(max_length=100)
    cpu_us: _Count
    # The most that one of them used.
    busiest_us: _Count


class Blocked(Message):
    """Threads of one name that were found blocked at one place in the kernel."""

    # None for fio's own.
    name: str | None = Field(max_length=100)
    # The innermost first.
    frames: list[str] = Field(max_length=32)
    call: str | None = None
    # The mean over the samples.
    threads: Amount


class TrialThreads(Message):
    """What the threads of fio's host did, from the end of the ramp to fio's exit."""

    kernel: list[KernelWork] = Field(max_length=MOST_THREAD_NAMES)
    # Of io_uring's threads, which fio's report leaves out.
    helpers_us: _Count
    # Of all of fio and the worker.
    processes_us: _Count
    # The whole host's, from the kernel's ticks: all but idle time, and of that, hard and soft interrupts.
    busy_us: _Count
    interrupts_us: tuple[_Count, _Count]
    # How often threads were looked at while fio's I/O ran.
    samples: _Count
    blocked: list[Blocked] = Field(max_length=MOST_THREAD_NAMES)


class Transport(Message):
    """What the initiator's host knows of the way to a target."""

    # TCP's least and smoothed round trips at the trial's end, in the mean over the connections.
    round_trips_us: tuple[_Count, _Count] | None = None
    # Of NFS's READ and WRITE calls: how many, and their milliseconds from being sent to being answered.
    calls: tuple[_Count, _Count] | None = None


class TrialEnded(Message):
    type: Literal["trial_ended"] = "trial_ended"
    step: int = Field(ge=0)
    started_ms: Moment
    ended_ms: Moment
    job_file: str
    output: str
    errors: str
    status: int = Field(ge=-255, le=255)
    interrupted: bool
    # By series, the change in the kernel's counters from the end of the ramp to fio's exit.
    counters: dict[str, Counters]
    # After a ramp, the bytes read and written that the kernel charged to fio over the same time.
    charged_bytes: tuple[_Count, _Count] | None = None
    # RAID layers, or the host's own md arrays, that were syncing when the trial began.
    syncing: list[str] = []
    # Errors that the kernel logged meanwhile.
    kernel_errors: list[str] = []
    # If the run asked for it. Its layers are the keys of series.
    tracing: Tracing | None = None
    # Of the whole host meanwhile: TCP segments sent, and sent again.
    tcp_segments: tuple[int, int] | None = None
    # None in a scenario, and where the worker cannot see the kernel's threads, as in a container.
    threads: TrialThreads | None = None
    # By each initiator or NFS mount at or beneath the measured layer.
    transports: dict[str, Transport] = {}
    # In a scenario, where `started_ms` is the agreed start: when its first request was seen, and when it was stopped.
    began_ms: Moment | None = None
    stopped_ms: Moment | None = None


class Unwinding(Message):
    type: Literal["unwinding"] = "unwinding"
    standing: list[str]


class Failure(Message):
    message: str
    command: str | None = None
    output: str | None = None
    step: int | None = None


class Finished(Message):
    type: Literal["finished"] = "finished"
    outcome: Outcome
    failure: Failure | None = None
    leftovers: list[str] = []


Event = Annotated[
    StepStarted
    | StepProgressed
    | StepEnded
    | SyncMarked
    | Logged
    | SeriesAdded
    | Sampled
    | Proposed
    | TrialEnded
    | Unwinding
    | Finished,
    Field(discriminator="type"),
]
