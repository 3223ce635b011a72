"""What was read from a pasted text. Lines count from 1, and what the text does not hold is None."""

from dataclasses import dataclass, field
from typing import Literal

from iostrata_server.formats import submission
from iostrata_server.formats.pasted.iostat_columns import DeviceRow
from iostrata_spec.diagnosis.recording import ArrayState
from iostrata_spec.workloads.workload import Workload

Direction = Literal["read", "write", "trim", "mixed"]
State = Literal["complete", "failed", "interrupted"]
Fate = Literal["dropped", "not-run", "substituted", "unresolved", "include", "added"]
Kind = Literal[
    "fio-text",
    "fio-json",
    "fio-terse",
    "fio-job-file",
    "fio-command",
    "iostat-text",
    "iostat-json",
    "lsblk",
    "mdstat",
    "fio-summary",
    "fio-log",
    "sar",
    "zpool-iostat",
]


@dataclass(slots=True, frozen=True)
class Problem:
    # None when it concerns the whole text.
    line: int | None
    message: str


@dataclass(slots=True, frozen=True)
class Span:
    first_line: int
    last_line: int
    kind: Kind


@dataclass(slots=True)
class Figures:
    """One direction of one fio result."""

    iops: float | None = None
    bw_bytes_per_s: float | None = None
    total_ios: int | None = None
    total_bytes: int | None = None
    runtime_ms: int | None = None
    lat_mean_us: float | None = None
    clat_mean_us: float | None = None
    # By percentile, such as 99.9.
    clat_percentiles_us: dict[float, float] = field(default_factory=dict)
    lat_percentiles_us: dict[float, float] = field(default_factory=dict)

    @property
    def clat_p99_us(self) -> float | None:
        return self.clat_percentiles_us.get(99)

    @property
    def whole_percentiles_us(self) -> dict[float, float]:
        """Of submission and completion together. Empty if the text does not tell them."""
        if self.lat_percentiles_us or not submission.is_negligible(self.lat_mean_us, self.clat_mean_us):
            return self.lat_percentiles_us
        return self.clat_percentiles_us

    @property
    def lat_p99_us(self) -> float | None:
        return self.whole_percentiles_us.get(99)


@dataclass(slots=True)
class Settings:
    """What is known of the workload behind a result."""

    # fio's word, such as randread.
    rw: str | None = None
    read_percent: int | None = None
    # None also when the sizes vary.
    block_size_bytes: int | None = None
    depth: int | None = None
    # The jobs that this result covers: 1 each without group_reporting.
    jobs: int | None = None
    engine: str | None = None
    direct: bool | None = None
    calls_fsync: bool | None = None
    # In a workload's words, such as "fdatasync every 1" or "none".
    sync: str | None = None
    # fio's `size`, which is for each of its `numjobs`.
    size_bytes: int | None = None
    ramp_s: float | None = None
    # Only for a job that nothing but the clock should stop.
    fixed_runtime_s: float | None = None
    # With a latency target, fio lowers the depth on purpose.
    seeks_depth: bool | None = None
    # By name and value, the options that change the load and have no field above.
    other_options: tuple[tuple[str, str], ...] | None = None
    # Otherwise it has only those that fio's text, or a command without its job file, gives away.
    shows_all_options: bool | None = None


@dataclass(slots=True, frozen=True)
class DiskStats:
    """A device's counters over a whole invocation: every group, and the ramp."""

    name: str
    read_ios: int
    write_ios: int
    read_merges: int
    write_merges: int
    read_ticks_ms: int | None
    write_ticks_ms: int | None
    util_percent: float | None
    # Sits on other devices, which count the same I/O again.
    stacked: bool
    # From fio 3.36.
    read_bytes: int | None = None


@dataclass(slots=True, frozen=True)
class GroupReads:
    """The reads of all the jobs that ran together on one host, to set against the disks' counters."""

    ios: float | None
    bytes: int
    runtime_ms: int
    # Whether each read should make a request of its own, with no read-ahead to serve it.
    one_request_each: bool
    # False when other groups' reads are in the same counters.
    alone: bool


@dataclass(slots=True)
class FioResult:
    """One job, or one group under group_reporting. A job that failed before any I/O has no directions."""

    first_line: int
    last_line: int
    kind: Kind
    job: str | None = None
    # Results with the same invocation and group ran at the same time.
    invocation: int = 0
    group: int | None = None
    pid: int | None = None
    version: str | None = None
    host: str | None = None
    # That of the prompt above it.
    prompt_host: str | None = None
    state: State = "complete"
    # An errno of the system that fio ran on.
    error: int | None = None
    label: str | None = None
    heading: str | None = None
    # The setting that the text's commands vary, such as "Stripesize 8K".
    setup: str | None = None
    target: str | None = None
    settings: Settings = field(default_factory=Settings)
    directions: dict[Direction, Figures] = field(default_factory=dict)
    # The time of its fsync and fdatasync calls, which fio reports from 3.5.
    sync_mean_us: float | None = None
    sync_percentiles_us: dict[float, float] = field(default_factory=dict)
    # The mean over its jobs, of one core.
    cpu_user_percent: float | None = None
    cpu_system_percent: float | None = None
    # The share of submissions made at each depth, by the lowest depth of each of fio's bands.
    depth_percent: dict[int, float] = field(default_factory=dict)
    disks: tuple[DiskStats, ...] = ()
    group_reads: GroupReads | None = None
    # Of one of fio's logs, the figure that its name gives: bw, iops, lat or clat.
    logged: str | None = None

    @property
    def runtime_ms(self) -> int:
        return max((direction.runtime_ms or 0 for direction in self.directions.values()), default=0)


@dataclass(slots=True)
class IostatReport:
    first_line: int
    last_line: int
    devices: list[DeviceRow]
    # Shared by one host's consecutive tables.
    stretch: int = 0
    since_boot: bool = False
    host: str | None = None
    # As written: 01/02/24 does not say which part is the month.
    timestamp: str | None = None
    # Since the stretch's first timestamp.
    elapsed_s: float | None = None
    # By column: %user, %nice, %system, %iowait, %steal, %idle.
    cpu_percent: dict[str, float] | None = None
    label: str | None = None
    heading: str | None = None
    setup: str | None = None
    # As its command gives it.
    interval_s: float | None = None
    # Of this very table, where the text says it.
    length_s: float | None = None
    # From sar or sadf.
    is_sysstats: bool = False
    prompt_host: str | None = None


@dataclass(slots=True)
class ListedDevice:
    name: str
    # lsblk's word, such as lvm or raid10.
    type: str | None
    # Where it differs from the name, as device-mapper's do.
    kernel_name: str | None = None
    # As sar calls it, such as dev253-0.
    numbered_name: str | None = None
    mount_point: str | None = None
    on: list[str] = field(default_factory=list)


@dataclass(slots=True, frozen=True)
class DeviceTree:
    first_line: int
    host: str | None
    devices: dict[str, ListedDevice]
    # Only /proc/mdstat has these.
    arrays: dict[str, ArrayState] = field(default_factory=dict)

    @property
    def is_flat(self) -> bool:
        """`lsblk -l` lists volumes without what they sit on."""
        return any(not device.on and device.type in ("lvm", "crypt", "part") for device in self.devices.values())


@dataclass(slots=True, frozen=True)
class OptionNote:
    """An option that did not reach the workload as it was written, or one that iostrata adds."""

    line: int
    option: str
    fate: Fate
    message: str


@dataclass(slots=True)
class PastedWorkload:
    first_line: int
    last_line: int
    kind: Kind
    workload: Workload
    notes: list[OptionNote]
    # The first of the earlier jobs that fio would have run at the same time, and of those that use the same file.
    runs_with: str | None = None
    shares_file_with: str | None = None


@dataclass(slots=True)
class Reading:
    results: list[FioResult] = field(default_factory=list)
    reports: list[IostatReport] = field(default_factory=list)
    # Where a time was chosen: that in words, and the tables of all times, which show what is usual.
    chosen_time: str | None = None
    all_reports: list[IostatReport] = field(default_factory=list)
    # Read only from a text that has iostat tables.
    trees: list[DeviceTree] = field(default_factory=list)
    workloads: list[PastedWorkload] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # In order. Lines outside them were not understood.
    understood: list[Span] = field(default_factory=list)
    # Of its prompts and banners.
    host_names: list[str] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        return bool(self.reports or self.workloads or any(result.directions for result in self.results))
