"""What node_exporter said at each scrape, and the intervals between them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median_low

from iostrata_spec.diagnosis.recording import WATCHED_COUNTERS, Interval

Labels = Mapping[str, str]

READS = "node_disk_reads_completed_total"
_MS, _SECTORS = 1000, 1 / 512
# By a recording's counter: the metric, and the factor to the kernel's unit.
_COUNTERS = {
    "reads": (READS, 1),
    "reads_merged": ("node_disk_reads_merged_total", 1),
    "sectors_read": ("node_disk_read_bytes_total", _SECTORS),
    "read_ms": ("node_disk_read_time_seconds_total", _MS),
    "writes": ("node_disk_writes_completed_total", 1),
    "writes_merged": ("node_disk_writes_merged_total", 1),
    "sectors_written": ("node_disk_written_bytes_total", _SECTORS),
    "write_ms": ("node_disk_write_time_seconds_total", _MS),
    "busy_ms": ("node_disk_io_time_seconds_total", _MS),
    "weighted_ms": ("node_disk_io_time_weighted_seconds_total", _MS),
    "flushes": ("node_disk_flush_requests_total", 1),
    "flush_ms": ("node_disk_flush_requests_time_seconds_total", _MS),
    "discards": ("node_disk_discards_completed_total", 1),
    "sectors_discarded": ("node_disk_discarded_sectors_total", 1),
    "discard_ms": ("node_disk_discard_time_seconds_total", _MS),
}
_IN_FLIGHT, _BOOT_TIME = "node_disk_io_now", "node_boot_time_seconds"
DISK_INFO, MAPPER_INFO = "node_disk_info", "node_disk_device_mapper_info"
METRICS = (*(metric for metric, _ in _COUNTERS.values()), _IN_FLIGHT, _BOOT_TIME, DISK_INFO, MAPPER_INFO)
# One scrape that failed is no gap, since the counters went on, and a struggling host is slow to answer.
_GAP_TIMES = 2.5
# The boot time moves a little whenever the clock is set.
_REBOOT_S = 10
# The kernel prints times as 32-bit milliseconds.
_WRAP_MS = 2**32
_LARGEST_COUNT = 2**48


@dataclass
class Scrape:
    # In seconds since 1970.
    at_s: float
    samples: dict[str, list[tuple[Labels, float]]] = field(default_factory=lambda: defaultdict(list))

    def value(self, metric: str) -> float | None:
        return next((value for _, value in self.samples[metric]), None)

    def by_device(self, metric: str) -> dict[str, float]:
        return {labels.get("device", ""): value for labels, value in self.samples[metric]}

    def labels(self, metric: str) -> dict[str, Labels]:
        return {labels.get("device", ""): labels for labels, _ in self.samples[metric]}

    @cached_property
    def counters(self) -> dict[str, list[int]]:
        """By the kernel's name. Older kernels count no flushes or discards."""
        columns = [(self.by_device(metric), factor) for metric, factor in map(_COUNTERS.__getitem__, WATCHED_COUNTERS)]
        return {name: [round(own.get(name, 0) * factor) for own, factor in columns] for name in self.by_device(READS)}

    @cached_property
    def serials(self) -> dict[str, str]:
        """By the kernel's name. The paths to one LUN share theirs, and are left out."""
        serials = {name: own.get("serial", "") + own.get("wwn", "") for name, own in self.labels(DISK_INFO).items()}
        counts = Counter(serials.values())
        return {name: serial for name, serial in serials.items() if serial and counts[serial] == 1}


class Names:
    """A device keeps one name, though a reboot or a reload gives it another number or letter."""

    def __init__(self, latest: Scrape, listed: Mapping[str, str]) -> None:
        """`listed` has lsblk's name for each dm-N, which stands in where the series have none."""
        self._by_serial = {serial: name for name, serial in latest.serials.items()}
        self._listed = listed

    def at(self, scrape: Scrape) -> dict[str, str]:
        """By the kernel's name at that time."""
        mapped = {name: own["name"] for name, own in scrape.labels(MAPPER_INFO).items() if own.get("name")}
        names = {name: (mapped or self._listed).get(name, name) for name in scrape.counters}
        moved = {name: self._by_serial.get(scrape.serials.get(name, ""), own) for name, own in names.items()}
        return moved if len(set(moved.values())) == len(moved) else names


def intervals_of(scrapes: Sequence[Scrape], names: Names) -> list[Interval]:
    """From the first scrape. There is none across a reboot or a gap in the scrapes."""
    lengths_s = [later.at_s - earlier.at_s for earlier, later in pairwise(scrapes)]
    longest_s = _GAP_TIMES * median_low(lengths_s or [0])
    intervals = []
    for (earlier, named_before), (later, named) in pairwise((scrape, names.at(scrape)) for scrape in scrapes):
        has_rebooted = abs((later.value(_BOOT_TIME) or 0) - (earlier.value(_BOOT_TIME) or 0)) > _REBOOT_S
        if has_rebooted or later.at_s - earlier.at_s > longest_s:
            continue
        interval = Interval(start_s=earlier.at_s - scrapes[0].at_s, seconds=later.at_s - earlier.at_s, counters={})
        waiting_before, waiting = earlier.by_device(_IN_FLIGHT), later.by_device(_IN_FLIGHT)
        for device, name in named.items():
            if named_before.get(device) == name and (
                change := _change(earlier.counters[device], later.counters[device])
            ):
                interval.counters[name] = change
                # Scrapes are far apart, so a request that only one of them saw may have just arrived.
                if in_flight := min(waiting_before.get(device, 0), waiting.get(device, 0)):
                    interval.peak_in_flight[name] = int(in_flight)
        if interval.counters:
            intervals.append(interval)
    return intervals


def _change(before: Sequence[int], after: Sequence[int]) -> list[float] | None:
    """None if the counters were reset, or have never moved."""
    change: list[float] = []
    for counter, old, new in zip(WATCHED_COUNTERS, before, after, strict=True):
        has_wrapped = counter.endswith("_ms") and new < _WRAP_MS / 2 < old < _WRAP_MS
        change.append(new - old + _WRAP_MS * has_wrapped)
    return change if any(after) and min(change) >= 0 and max(change) < _LARGEST_COUNT else None
