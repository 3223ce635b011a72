"""Reads the kernel's I/O, CPU and network counters, in the order that the protocol gives."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from iostrata_spec.protocol import COUNTERS, SeriesKind

_WRAPS_AT = [2**32 if name.endswith("_ms") else None for name in COUNTERS["device"]]


@dataclass(frozen=True)
class Source:
    kind: SeriesKind
    kernel_name: str


CPU = Source("cpu", "cpu")
Reading = dict[Source, list[int]]


def read_counters(sources: Collection[Source]) -> Reading:
    reading: Reading = {}
    if any(source.kind == "device" for source in sources):
        for line in Path("/proc/diskstats").read_text().splitlines():
            _, _, name, rest = line.split(None, 3)
            if (source := Source("device", name)) in sources:
                fields = rest.split()
                reading[source] = list(map(int, fields[:8] + fields[9:11]))
    if any(source.kind == "network" for source in sources):
        for line in Path("/proc/net/dev").read_text().splitlines()[2:]:
            name, _, rest = line.partition(":")
            if (source := Source("network", name.strip())) in sources:
                reading[source] = list(map(int, rest.split()[0:9:8]))
    if CPU in sources:
        lines = [line for line in Path("/proc/stat").read_text().splitlines() if line.startswith("cpu")]
        reading[CPU] = [ticks for line in lines for ticks in _cpu_ticks(line)]
    return reading


def _cpu_ticks(line: str) -> tuple[int, ...]:
    user, nice, system, idle, iowait, irq, softirq, steal = map(int, line.split()[1:9])
    return user + nice, system + irq + softirq, iowait, steal, idle


def change(kind: SeriesKind, before: list[int], after: list[int]) -> list[int] | None:
    """None when it cannot be known, as when the device was made again and its counters were reset."""
    if len(before) != len(after):
        return None
    deltas = [new - old for old, new in zip(before, after, strict=True)]
    if kind == "cpu":
        # iowait can run backwards. After the machine's total come the cores, five counters each.
        whole, *cores = ([max(0, ticks) for ticks in deltas[at : at + 5]] for at in range(0, len(deltas), 5))
        busiest = max(cores, key=lambda core: core[0] + core[1], default=whole)
        return [*whole, busiest[0] + busiest[1], sum(busiest)]
    if kind == "device":
        if not any(after):
            return None  # brd and some NVMe multipath devices never count, which is not the same as idle
        deltas = [delta % wrap if wrap else delta for delta, wrap in zip(deltas, _WRAPS_AT, strict=True)]
    return deltas if min(deltas) >= 0 else None
