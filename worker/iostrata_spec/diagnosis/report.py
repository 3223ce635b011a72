"""A diagnosis, as `iostrata diagnose --json` prints it."""

from typing import Annotated

from iostrata_spec.codes import Code, Coded
from iostrata_spec.diagnosis.clock import Clock
from iostrata_spec.diagnosis.kernel_waits import Wait
from iostrata_spec.diagnosis.recording import HostSignals
from iostrata_spec.findings import Finding
from iostrata_spec.inventory import Message
from iostrata_spec.layers.base import Family
from iostrata_spec.tails import Direction


class LayerFigures(Message):
    """Of one direction at one layer. None is unknown."""

    iops: float | None = None
    await_us: float | None = None
    own_us: float | None = None
    # How far timing in the kernel's ticks may have moved it.
    own_within_us: float | None = None
    own_at_least_us: float | None = None
    why_unknown: str | None = None
    bytes_per_s: float | None = None
    # If it was traced.
    p99_us: float | None = None
    why_no_p99: str | None = None


class Probe(Message):
    """Of the direct reads that were sent to one layer."""

    reads: int = 0
    median_us: float | None = None
    # The median's 95% interval.
    interval_us: tuple[float, float] | None = None
    # Over the layers that it sits on.
    adds_us: float | None = None
    why_unknown: str | None = None


class LayerRow(Message):
    id: str
    kind: Code
    # Its kind in words, such as "md RAID (raid10)".
    title: str
    family: Family
    device: str
    on: list[str]
    read: LayerFigures
    write: LayerFigures
    in_flight: float | None
    settings: dict[str, str]
    probe: Probe | None = None

    def figures(self, direction: Direction) -> LayerFigures:
        return self.read if direction == "read" else self.write


class TableRow(Message):
    layer: str
    # The lines of the tree that lead to it.
    branch: str
    # Empty for a layer that an earlier row has shown.
    cells: list[str]


class LayerTable(Message):
    headings: list[str]
    rows: list[TableRow]
    legend: str
    # Why each "?" or "≥" is one.
    unknowns: list[str]


DISKS = "disks"
TOO_LITTLE = "too little"


class TimeShare(Message):
    layer: Annotated[str, Coded(DISKS, TOO_LITTLE)]
    us: float
    includes_beneath: bool


class WatchedMoment(Message):
    """A second or more of one direction."""

    start_s: float
    seconds: float
    iops: float
    # At the top. None with too few requests.
    await_us: float | None
    # They add up to it. Disks that work side by side are one step, under the id `DISKS`. So are layers whose
    # time cannot be told from none, under `TOO_LITTLE`.
    steps: list[TimeShare]
    text: str


class Gap(Message):
    """Nothing was recorded in it."""

    start_s: float
    seconds: float


class WaitRow(Message):
    process: str
    pid: int
    service: str | None
    wait: Wait
    # The same in words.
    waits_for: str
    call: str | None
    file: str | None
    # The mean number in this wait.
    threads: float


class Diagnosis(Message):
    # None when no dashboard keeps it.
    id: int | None = None
    url: str | None = None
    path: str
    # Of pasted text, where in it this is from.
    caption: str | None = None
    # None for pasted tables.
    seconds: float | None
    # What the means are over, such as "60 s" or "3 iostat tables".
    span: str
    # Where it is known when second 0 was. `period` says it in words, such as "2027-01-04 03:05:00 to 03:15:00 CET".
    clock: Clock | None = None
    period: str | None = None
    gaps: list[Gap] = []
    # The weightiest first. Each is among `findings` too.
    causes: list[Finding] = []
    waits: list[WaitRow] = []
    # The one in which more time is spent comes first.
    directions: list[Direction] = ["read", "write"]
    layers: list[LayerRow]
    table: LayerTable
    # The steps of each direction add up to the await at the top.
    waterfalls: dict[Direction, list[TimeShare]]
    over_time: dict[Direction, list[WatchedMoment]]
    findings: list[Finding]
    host: HostSignals
