"""All that is known about one trial: fio's report, the kernel's counters, and the samples around it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from iostrata_server.analysis.trials.figures import Metric, figures_of
from iostrata_server.analysis.trials.iostat import Rows, metrics_of
from iostrata_server.formats.fio_json import FioReport
from iostrata_spec.layers.base import Layer
from iostrata_spec.planning.cooling import caching_layers
from iostrata_spec.planning.plan import PlannedVariant, Step
from iostrata_spec.protocol.events import CARRYING_PARTS, COUNTERS, Transport, TrialThreads
from iostrata_spec.workloads.fio_versions import overlaps_fsync, times_fsync
from iostrata_spec.workloads.groups import JobGroup
from iostrata_spec.workloads.workload import Workload

_SECTORS = [COUNTERS["device"].index(name) for name in ("sectors_read", "sectors_written")]
_WIDTH = len(COUNTERS["device"])


def carrying_keys(layer: Layer, keys: Mapping[str, object]) -> list[str]:
    """The series that together show the I/O at this layer."""
    parts = tuple(f"{layer.id}/{part}" for part in CARRYING_PARTS)
    return [key for key in keys if key == layer.id or key.startswith(parts)]


@dataclass(frozen=True)
class Level:
    """A cut through the stack that all of a trial's I/O crosses."""

    layers: list[Layer]
    read_bytes: int
    written_bytes: int
    # From counters read at the trial's edges. Another host's come from samples, and are an upper bound.
    exact: bool
    # Nothing between fio and here adds I/O of its own.
    unamplified: bool
    behind_cache: bool
    # The least bytes that it must read and write for each of fio's, unless a cache answers.
    read_factor: float = 1
    write_factor: float = 1

    @cached_property
    def layer_ids(self) -> set[str]:
        return {layer.id for layer in self.layers}

    def may_share_with(self, other: "Level") -> bool:
        """Files and directories are counted at a disk that may hold them both."""
        both_hosted = all(any(layer.traits.is_hosted for layer in level.layers) for level in (self, other))
        return both_hosted or bool(self.layer_ids & other.layer_ids)


class TrialDigest(BaseModel):
    """All that the analysis reads of a trial's samples. `Evidence` describes each field."""

    summed_inside: dict[str, list[int]]
    summed_around: dict[str, list[int] | None]
    top_bytes_per_s: list[float]


@dataclass(eq=False)
class Evidence:
    variant: PlannedVariant
    index: int
    step: Step
    started_ms: int
    ended_ms: int
    report: FioReport | None
    status: int = 0
    errors: str = ""
    interrupted: bool = False
    counters: Mapping[str, list[int]] = field(default_factory=dict)
    # Read and written, as the kernel charged them to fio while the counters ran.
    charged_bytes: Sequence[int] | None = None
    syncing: list[str] = field(default_factory=list)
    kernel_errors: list[str] = field(default_factory=list)
    # Of fio's whole host: sent, and sent again.
    tcp_segments: Sequence[int] | None = None
    # As they were stored. `threads_seen` and `transport_of` read them.
    threads: Mapping[str, object] | None = None
    transports: Mapping[str, object] = field(default_factory=dict)
    # Shown with the trial, and not analysed.
    tracing: Mapping[str, object] | None = None
    # Device samples from before the trial until after it, by series key. A digest stands in for them.
    samples: Mapping[str, Rows] = field(default_factory=dict)
    digest: TrialDigest | None = None
    # Of workloads that ran together, the place of the one that `report` is of, and the whole trial.
    place: int = 0
    whole: "Evidence | None" = None
    # In a scenario: when its first request was seen, when it was stopped, and the other loads of its trial.
    began_ms: int | None = None
    stopped_ms: int | None = None
    beside: list["Evidence"] = field(default_factory=list, repr=False)

    @property
    def group(self) -> JobGroup:
        return self.variant.group_of(self.step)

    @property
    def workload(self) -> Workload:
        return self.group.workloads[self.place]

    @property
    def of_each_workload(self) -> list["Evidence"]:
        """They share the counters and samples, which cannot tell the workloads apart."""
        if self.whole:
            return self.whole.of_each_workload
        return [self, *self._of_the_others]

    @cached_property
    def _of_the_others(self) -> list["Evidence"]:
        reports = dict(enumerate(self.report.beside if self.report else (), 1))
        places = range(1, len(self.group.workloads))
        return [replace(self, report=reports.get(place), place=place, whole=self) for place in places]

    def asked_bytes(self, written: bool) -> int:
        return (self.report.write if written else self.report.read).bytes if self.report else 0

    @cached_property
    def measured(self) -> FioReport | None:
        """fio reports the reads that verify a workload's writes as if they were its own."""
        return self.report.without_reads() if self.report and self.workload.verify != "none" else self.report

    @cached_property
    def figures(self) -> dict[Metric, float]:
        if self.measured is None:
            return {}
        timed = self.workload.calls_fsync and times_fsync(self.workload.engine, self.measured.version)
        return figures_of(self.measured, self.workload, with_fsync=timed)

    @property
    def overlaps_fsync(self) -> bool | None:
        """None unless the workload's meaning depends on fio's version."""
        if self.report and self.workload.calls_fsync:
            return overlaps_fsync(self.workload.engine, self.report.version)
        return None

    @property
    def runtime_ms(self) -> int:
        return max((part.runtime_ms for part in self.report.directions), default=0) if self.report else 0

    @property
    def counted_span_ms(self) -> tuple[int, int]:
        """When this workload counted, from the moment at which the first of the trial's began to."""
        start_ms = 1000 * (self.group.counts_from_s(self.workload) - self.group.ramp_s)
        return start_ms, start_ms + self.runtime_ms

    @property
    def span_ms(self) -> int:
        """For how long any of the trial's workloads counted."""
        return max(own.counted_span_ms[1] for own in self.of_each_workload)

    @property
    def counted_from_ms(self) -> int:
        return self.started_ms + 1000 * self.variant.ramp_s(self.step)

    @property
    def counters_span_ms(self) -> int:
        """With no ramp, the counters at the edges cover exactly fio's I/O."""
        return max(1, self.ended_ms - self.counted_from_ms if self.variant.ramp_s(self.step) else self.span_ms)

    @cached_property
    def summed_inside(self) -> dict[str, list[int]]:
        if self.digest:
            return self.digest.summed_inside
        return {key: rows.sum(axis=0).tolist() for key in self.samples if len(rows := self._samples_inside(key))}

    @cached_property
    def summed_around(self) -> dict[str, list[int] | None]:
        """Other hosts' counters, from samples that cover the trial. None while the last is on its way."""
        if self.digest:
            return self.digest.summed_around
        hosts, last_ms = self.variant.build.hosts, self.ended_ms + 1500
        return {
            key: rows[:, 2:].sum(axis=0).tolist() if rows[-1, 0] >= self.ended_ms else None
            for key in self.samples
            if hosts.get(key.partition("/")[0], self.step.host) != self.step.host
            and len(rows := self._samples_between(key, self.counted_from_ms, last_ms))
        }

    @cached_property
    def top_bytes_per_s(self) -> list[float]:
        """Second by second, at the highest device that counts."""
        if self.digest:
            return self.digest.top_bytes_per_s
        keys = carrying_keys(self.levels[0].layers[0], self.counters) if self.levels else []
        by_second: Counter[int] = Counter()
        for rows in map(self._samples_inside, keys):
            by_second.update(dict(zip(rows[:, 0].tolist(), 1024 * metrics_of("device", rows)["kB/s"], strict=True)))
        return [float(round(rate)) for _, rate in sorted(by_second.items())]

    def _samples_inside(self, key: str) -> Rows:
        """Those that lie wholly in the counted I/O, however long fio took to start and to exit."""
        span_ms = self.span_ms
        rows = self._samples_between(key, self.ended_ms - span_ms, self.counted_from_ms + span_ms)
        return rows[rows[:, 0] - rows[:, 1] // 1000 >= self.ended_ms - span_ms]

    def _samples_between(self, key: str, first_ms: int, last_ms: int) -> Rows:
        rows = self.samples.get(key, np.empty((0, 2 + len(COUNTERS["device"])), np.int64))
        first, last = np.searchsorted(rows[:, 0], [first_ms, last_ms + 1])
        return rows[first:last]

    def digested(self) -> "Evidence":
        """The same, without the samples."""
        digest = TrialDigest.model_validate(self, from_attributes=True)
        return replace(self, samples={}, digest=digest)

    def counters_of(self, layer: Layer) -> tuple[NDArray[np.int64], bool] | None:
        """Summed over the devices that carry the layer's I/O, and whether they were read at the trial's edges."""
        if keys := carrying_keys(layer, self.counters):
            return np.sum([self.counters[key][:_WIDTH] for key in keys], axis=0), True
        around = [self.summed_around[key] for key in carrying_keys(layer, self.summed_around)]
        if around and None not in around:
            return np.array(around).sum(axis=0)[:_WIDTH], False
        return None

    @cached_property
    def levels(self) -> list[Level]:
        """From the top down, the cuts at which the kernel counts."""
        return list(self._levels())

    def _levels(self) -> Iterator[Level]:
        stack, writes = self.variant.stack, self.group.writes
        layers = [stack[layer_id] for layer_id in self.step.layers]
        unamplified, behind_cache, read_factor, write_factor = self.group.direct, False, 1.0, 1.0
        is_warm = self.variant.point(self.step.point).warm
        while True:
            # A file or directory is counted at the disk that holds it, after the filesystem has had its say.
            hosted = [layer for layer in layers if layer.traits.is_hosted]
            unamplified &= all(layer.passes_io_unchanged(writes) for layer in hosted)
            counted = [own for layer in layers if (own := self.counters_of(layer))]
            if len(counted) == len(layers):
                read, written = (512 * np.sum([counters[_SECTORS] for counters, _ in counted], axis=0)).tolist()
                exact = all(at_edges for _, at_edges in counted)
                yield Level(layers, read, written, exact, unamplified, behind_cache, read_factor, write_factor)
            unamplified &= all(layer.passes_io_unchanged(writes) for layer in layers)
            behind_cache |= any(layer.traits.caches or (is_warm and layer.memory_cache is not None) for layer in layers)
            # Under another layer, the size of the requests is not known.
            if self.has_the_counters_to_itself and layers[0].id in self.step.layers:
                read_factor = layers[0].read_factor(self.workload)
            write_factor *= min(layer.least_written(self.workload, stack) for layer in layers)
            if not any(layer.on for layer in layers):
                return
            layers = list(
                {member.id: member for layer in layers for member in layer.carriers(stack) or [layer]}.values()
            )

    def caches_above(self, level: Level) -> list[str]:
        """The names of those that direct I/O does not bypass."""
        stack = self.variant.stack
        return [
            layer.memory_cache.name
            for layer in caching_layers(self.step.layers, stack)
            if layer.memory_cache and level.layers[0] in stack.all_beneath(layer)
        ]

    def title(self, level: Level) -> str:
        first = level.layers[0]
        if len(level.layers) > 1:
            return f"the {len(level.layers)} devices beneath"
        title = self.variant.layer_title(first)
        if not first.traits.is_hosted or first.id in self.counters:
            return title
        disks = len(carrying_keys(first, self.counters))
        return f"the {disks} disks that hold {title}" if disks > 1 else f"the disk that holds {title}"

    def all_through(self, level: Level) -> list["Evidence"]:
        """The workloads whose I/O all crosses this level: the trial's own, and those of loads beside it."""
        within = (other for other in self.beside if any(own.layer_ids <= level.layer_ids for own in other.levels))
        return [own for load in (self, *within) for own in load.of_each_workload]

    def sharing(self, level: Level) -> list[tuple["Evidence", Level]]:
        """The loads beside it that may reach this level, each with the deepest of its own levels that may."""
        return [
            (other, shared[-1])
            for other in self.beside
            if (shared := [own for own in other.levels if own.may_share_with(level)])
        ]

    def arrived(self, written: bool) -> tuple[float, Level] | None:
        """The least share of fio's bytes that any level saw. None when there are no counters to ask."""
        own = self.asked_bytes(written)
        levels = [level for level in self.levels if not level.behind_cache]
        if not own or not levels:
            return None

        def share_at(level: Level) -> float:
            seen = level.written_bytes / level.write_factor if written else level.read_bytes / level.read_factor
            asked = sum(workload.asked_bytes(written) for workload in self.all_through(level))
            # All that is missing may be a buffered workload's, however small its part of the whole.
            return seen / asked if self.workload.direct else max(0, seen - asked + own) / own

        return min(((share_at(level), level) for level in levels), key=lambda cut: cut[0])

    @property
    def has_the_counters_to_itself(self) -> bool:
        return not self.group.is_several and not self.beside

    @property
    def cache_hit_percent(self) -> float | None:
        """The share of bytes that did not go to the volume behind the cache."""
        if not self.has_the_counters_to_itself:
            return None
        origin = next((level for level in self.levels if level.behind_cache), None)
        if self.variant.stack[self.step.layers[0]].memory_cache:
            is_known = self.levels and not self.levels[-1].layers[0].on and self.workload.reads
            origin = self.levels[-1] if is_known and not self.workload.compressible_percent else None
        if origin is None or self.report is None or not (self.report.read.bytes or self.report.write.bytes):
            return None
        if self.report.read.bytes:
            return max(0, 100 * (1 - origin.read_bytes / origin.read_factor / self.report.read.bytes))
        return max(0, 100 * (1 - origin.written_bytes / self.report.write.bytes))

    @cached_property
    def threads_seen(self) -> TrialThreads | None:
        return TrialThreads.model_validate(self.threads) if self.threads else None

    def transport_of(self, initiator: Layer) -> Transport:
        return Transport.model_validate(self.transports.get(initiator.id, {}))

    @property
    def cpu_ticks(self) -> dict[str, int]:
        return dict(zip(COUNTERS["cpu"], self.counters.get("cpu", []), strict=False))

    @property
    def busiest_core_percent(self) -> float | None:
        ticks = self.cpu_ticks
        return 100 * ticks["busiest_core_busy"] / total if (total := ticks.get("busiest_core_total")) else None

    @property
    def cpu_us_per_io(self) -> float | None:
        """The whole host's user and system time, since iSCSI, crypt and RAID work in kernel threads."""
        if self.group.is_several or self.variant.plan.has_scenarios:
            return None
        ticks, ios = self.cpu_ticks, self.report and sum(part.ios for part in self.report.directions)
        return (ticks["user"] + ticks["system"]) * 10_000 / ios if "system" in ticks and ios else None
