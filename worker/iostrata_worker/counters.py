"""Reads the kernel's I/O, CPU and network counters, in the order that the protocol gives."""

from collections.abc import Collection
from dataclasses import dataclass
from operator import itemgetter, mod, sub

from pydantic_core import from_json

from iostrata_spec.protocol.events import COUNTERS, MOUNT_PREFIX, SeriesKind
from iostrata_worker import blockdev
from iostrata_worker.kernel_root import procfs
from iostrata_worker.kernel_text import read_lines, read_whole
from iostrata_worker.mountstats import read_mounts

# Fields of /proc/diskstats, in the order of a watched device's counters. Discards are counted from
# Linux 4.18, and flushes from 5.5.
_PLACES = (*range(8), 9, 10, 15, 16, 11, 13, 14, 8)
_FIELDS = itemgetter(*_PLACES)
_UNCOUNTED = [0] * 6
_WRAPS_AT = [2**32 if name.endswith("_ms") else 2**64 for name in COUNTERS["watched"][:-1]]
_SAMPLED = len(COUNTERS["device"])


@dataclass(frozen=True)
class Source:
    kind: SeriesKind
    kernel_name: str
    # The hidden NVMe paths that count for the device.
    paths: tuple[str, ...] = ()
    # With iostats off, some kernels go on counting on stacked devices and others stop.
    may_be_frozen: bool = False

    @property
    def counted_at(self) -> tuple[str, ...]:
        return self.paths or (self.kernel_name,)


def source_of(name: str) -> Source | None:
    """Where a device's I/O is counted. None when it is known not to be."""
    if name.startswith(MOUNT_PREFIX):
        return Source("device", name)
    paths = blockdev.nvme_paths(name)
    if paths and all(blockdev.queue_setting(path, "iostats") != "0" for path in paths):
        return Source("device", name, tuple(paths))
    if blockdev.queue_setting(name, "iostats") != "0":
        return Source("device", name)
    has_queue = (blockdev.queue_folder(name).parent / "mq").exists()
    return None if has_queue else Source("device", name, may_be_frozen=True)


CPU = Source("cpu", "cpu")
Reading = dict[Source, list[int]]


def read_diskstats(devices: Collection[str]) -> dict[str, list[int]]:
    """As `COUNTERS["watched"]` has them."""
    return diskstats_in(read_whole(procfs("diskstats")), devices, read_mounts(devices))


def diskstats_in(text: str, devices: Collection[str], mounts: dict[str, list[int]]) -> dict[str, list[int]]:
    lines = {words[2]: words[3] for line in text.split("\n") if (words := line.split(None, 3)) and words[2] in devices}
    # The recorder does this each second, and a JSON parser reads numbers in a third of the time that `int` takes.
    rows = from_json(f"[[{'],['.join(lines.values()).replace(' ', ',')}]]")
    found = dict(zip(lines, rows, strict=False)) | mounts
    return {name: [*_FIELDS(own + _UNCOUNTED)] for name, own in found.items()}


def device_change(before: list[int], after: list[int]) -> list[int] | None:
    """None for a device that was made again, or that never counts, as brd does, which is not the same as idle."""
    if not any(after):
        return None
    # Without the requests in flight, which are no counter.
    changes = list(map(sub, after, before[: len(_WRAPS_AT)]))
    if min(changes) >= 0:
        return changes
    return None if any(changes[place] < 0 for place in (0, 2, 4, 6)) else list(map(mod, changes, _WRAPS_AT))


def read_counters(sources: Collection[Source]) -> Reading:
    reading: Reading = {}
    if devices := [source for source in sources if source.kind == "device"]:
        by_name = read_diskstats({name for source in devices for name in source.counted_at})
        for source in devices:
            if counting := [by_name[name] for name in source.counted_at if name in by_name]:
                reading[source] = [count for fields in counting for count in fields[:_SAMPLED]]
    if any(source.kind == "network" for source in sources):
        for line in read_lines(procfs("net/dev"))[2:]:
            name, _, rest = line.partition(":")
            if (source := Source("network", name.strip())) in sources:
                reading[source] = list(map(int, rest.split()[0:9:8]))
    if CPU in sources:
        cores = [line for line in procfs("stat").read_text().splitlines() if line.startswith("cpu")]
        reading[CPU] = [ticks for line in cores for ticks in _cpu_ticks(line)]
    return reading


def tcp_segments() -> tuple[int, int]:
    """Sent, and sent again, since the host started."""
    names, values = (line.split() for line in procfs("net/snmp").read_text().splitlines() if line.startswith("Tcp:"))
    return int(values[names.index("OutSegs")]), int(values[names.index("RetransSegs")])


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
    return _over_paths(before, after) if kind == "device" else deltas if min(deltas) >= 0 else None


def _over_paths(before: list[int], after: list[int]) -> list[int] | None:
    """Paths are busy at the same time, so the device was busy for at least as long as the busiest."""
    pairs = [(before[at : at + _SAMPLED], after[at : at + _SAMPLED]) for at in range(0, len(after), _SAMPLED)]
    changes = [device_change(*pair) for pair in pairs if any(pair[0]) or any(pair[1])]
    if not changes or None in changes:
        return None
    columns = zip(COUNTERS["device"], zip(*filter(None, changes), strict=True), strict=True)
    return [(max if name == "busy_ms" else sum)(column) for name, column in columns]
