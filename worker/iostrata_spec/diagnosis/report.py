"""A diagnosis, as `iostrata diagnose --json` prints it."""

from typing import Literal

from iostrata_spec.diagnosis.recording import Direction, HostSignals
from iostrata_spec.inventory import Message


class Remedy(Message):
    """A change that the counters suggest. Nothing has tried it on this host."""

    setting: str
    command: str
    undo: str


class Finding(Message):
    code: str
    device: str | None = None
    text: str
    # A "setting" was read from the configuration, and its effect was not measured.
    group: Literal["answer", "cause", "context", "setting"] = "cause"
    figures: dict[str, float] = {}
    remedy: Remedy | None = None


class Figures(Message):
    """Of one direction at one layer. None is unknown."""

    iops: float | None = None
    await_us: float | None = None
    own_us: float | None = None
    # How far timing in the kernel's ticks may have moved it.
    own_within_us: float | None = None
    own_at_least_us: float | None = None
    why_unknown: str | None = None
    bytes_per_s: float | None = None


class LayerRow(Message):
    id: str
    kind: str
    device: str
    on: list[str]
    read: Figures
    write: Figures
    in_flight: float | None
    settings: dict[str, str]


class Step(Message):
    layer: str
    us: float
    includes_beneath: bool


class Diagnosis(Message):
    # None when no dashboard keeps it.
    id: int | None = None
    url: str | None = None
    path: str
    seconds: float
    layers: list[LayerRow]
    # The steps of each direction add up to the await at the top.
    waterfalls: dict[Direction, list[Step]]
    findings: list[Finding]
    host: HostSignals
