"""The messages between worker and server. Released fields keep their meaning; new ones have defaults."""

from typing import Annotated, Literal

from pydantic import Field

from iostrata_spec.inventory import Inventory, Report
from iostrata_spec.layers.raid import RecoveryRates
from iostrata_spec.plan import Plan

PROTOCOL_VERSION = 1
RUN_TASK = "iostrata.run"
RUN_QUEUE = "runs"

Outcome = Literal["succeeded", "failed", "cancelled", "interrupted"]
SeriesKind = Literal["device", "cpu", "network"]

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
# By the start of their names, the parts that share all of a layer's I/O. Others, such as RAID legs, add to it.
CARRYING_PARTS = ("host disk", "session", "data")

Counters = Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(max_length=16)]
Moment = Annotated[int, Field(ge=0, lt=2**53, description="Milliseconds since 1970, on the server's clock.")]


class Enrolment(Report):
    token: str = Field(max_length=200)
    hostname: str = Field(min_length=1, max_length=100, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")


class Credentials(Report):
    host: str
    token: str
    broker_password: str


class Hello(Report):
    protocol: int
    inventory: Inventory


class Broker(Report):
    """Where the host's queue is. With no `hostname`, it is at the dashboard's address."""

    tls: bool
    hostname: str | None
    port: int
    database: int
    user: str
    key_prefix: str


class Welcome(Report):
    host: str
    broker: Broker


class Heartbeat(Report):
    run_id: int | None = Field(None, ge=0, lt=2**31)
    # Only a run that waits for other steps needs `steps_done`.
    waiting: bool = True
    # What an unfinished clean-up left on the host.
    leftovers: list[str] = []


class Peer(Report):
    """Another host of the same run."""

    host: str
    # The layers that it still has, once it is taking the stack down early.
    unwinding: list[str] | None
    finished: bool


class RateChange(Report):
    # The sync step that it is for.
    step: int
    rates: RecoveryRates


class Orders(Report):
    server_time_ms: Moment
    refresh_inventory: bool = False
    # How often to send samples and heartbeats. Other events go at once.
    report_every_s: float = Field(1, ge=1, le=10)
    # The rest concerns the heartbeat's run.
    stop: bool = False
    release: bool = False
    enough_rounds: bool = False
    # The variants that a sweep's confirming rounds measure.
    finalists: list[int] = []
    # The user's latest change to the sync that is being followed.
    rate_change: RateChange | None = None
    steps_done: int = 0
    peers: list[Peer] = []


class Claim(Report):
    attempt: int
    host: str
    plan: Plan
    secret: str
    # A resumed run starts at this step, and leaves out these trials.
    first_step: int = 0
    kept_trials: list[int] = []


class StepStarted(Report):
    type: Literal["step_started"] = "step_started"
    step: int = Field(ge=0)
    at_ms: Moment


class StepProgressed(Report):
    type: Literal["step_progressed"] = "step_progressed"
    step: int = Field(ge=0)
    fraction: float = Field(ge=0, le=1)
    # While reaching steady state, the primary metric of each pass so far.
    values: list[Annotated[float, Field(allow_inf_nan=False)]] = []
    seconds_left: float | None = Field(None, ge=0, allow_inf_nan=False)


class SyncMarked(Report):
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


class StepEnded(Report):
    type: Literal["step_ended"] = "step_ended"
    step: int = Field(ge=0)
    at_ms: Moment
    state: Literal["done", "failed", "cancelled"]
    # A built layer's settings, as read back from the kernel.
    settings: dict[str, str] = {}


class Logged(Report):
    type: Literal["logged"] = "logged"
    step: int | None = Field(ge=0, lt=2**31)
    at_ms: Moment
    command: str
    status: int | None = Field(ge=-255, le=255)
    output: str
    duration_ms: int = Field(ge=0, lt=2**40)


class SeriesAdded(Report):
    type: Literal["series_added"] = "series_added"
    key: str = Field(max_length=200)
    kind: SeriesKind
    layer: str | None = None
    # Which of the layer's devices it is, when that is not the layer's own: a RAID leg, or a file's disk.
    part: str | None = None
    kernel_name: str


class Sampled(Report):
    type: Literal["sampled"] = "sampled"
    at_ms: Moment
    interval_us: int = Field(gt=0, lt=2**53)
    counters: dict[str, Counters]


class TrialEnded(Report):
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
    # RAID layers, or the host's own md arrays, that were syncing when the trial began.
    syncing: list[str] = []
    # Errors that the kernel logged meanwhile.
    kernel_errors: list[str] = []


class Unwinding(Report):
    type: Literal["unwinding"] = "unwinding"
    standing: list[str]


class Failure(Report):
    message: str
    command: str | None = None
    output: str | None = None
    step: int | None = None


class Finished(Report):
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
    | TrialEnded
    | Unwinding
    | Finished,
    Field(discriminator="type"),
]


class Batch(Report):
    """A host numbers its events in rising order, so the server can skip those that it has."""

    attempt: int
    first_number: int = Field(ge=1, lt=2**53)
    events: list[Event] = Field(max_length=1000)
    # Saves a request of its own. The answer then holds orders, unless the server is older than this field.
    heartbeat: Heartbeat | None = None
