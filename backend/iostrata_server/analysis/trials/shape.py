"""What must be the same for two results to be of one workload."""

import re
from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.formats.pasted.fio_effects import other_options
from iostrata_server.formats.pasted.model import Settings
from iostrata_server.schema import View
from iostrata_spec.units import KIB, exact_size, format_size
from iostrata_spec.wording import counted
from iostrata_spec.workloads.fio_job import load_options
from iostrata_spec.workloads.workload import Workload, changed_options

# A measured read share is rounded to this.
READ_SHARE_STEP = 5
_READ_SHARE = "read share (%)"
_CALLS_FSYNC = "fsync or fdatasync"
FIO_OPTIONS = "fio's other options"
_PACING = frozenset({"rate", "rate_iops", "thinktime", "thinkcycles", "thinktime_iotime"})
# These set up the host, and are what a comparison may be about.
_HOST_SETUP = re.compile(r"cpus_allowed.*|cpumask|numa_.*|ioscheduler|cgroup.*|nice|i?o?mem|iomem_align|lockmem")
# How requests are handed to the kernel. Like the engine, a variant may be about them.
_SUBMISSION = re.compile(r"hipri|fixedbufs|registerfiles|sqthread_poll.*|nonvectored|force_async|iodepth_batch.*")
# Habits of benchmarking, many of which iostrata chooses itself. They count only between imports that show all options.
_HABITS = re.compile(
    r"randrepeat|norandommap|softrandommap|random_generator|refill_buffers|end_fsync|invalidate|fadvise_hint"
    r"|offset.*|size|filesize|nrfiles|create_.*"
)


def listed(options: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in options.items())


class Shape(View):
    """None is what an imported text does not tell."""

    block_size_bytes: int | None = None
    pattern: str | None = None
    read_percent: int | None = None
    # fio's text does not give the share of a mix, so it was worked out from the requests.
    read_share_is_measured: bool = False
    depth: int | None = None
    jobs: int | None = None
    direct: bool | None = None
    sync: str | None = None
    # Known more often than `sync`.
    calls_fsync: bool | None = None
    engine: str | None = None
    region_bytes: int | None = None
    # In place of the region, where several jobs may or may not have shared it.
    job_size_bytes: int | None = None
    # Of a launched run: rates, mixed sizes and the like, by the workload's fields.
    other_options: str | None = None
    # The same by fio's names, which is how an import has them.
    fio_options: dict[str, str] = {}
    # An import's text has its job file, its command or fio's JSON. Otherwise it may have had more options.
    shows_all_options: bool = False
    # It has a rate or a think time.
    is_paced: bool = False

    @classmethod
    def of(cls, workload: Workload) -> "Shape":
        sync = f"{workload.sync} every {workload.sync_every}" if workload.sync.startswith("f") else workload.sync
        others = "; ".join(f"{name} {value}" for name, value in changed_options(workload).items() if name != "cpus")
        own = {"sync": sync, "block_size_bytes": workload.fixed_block_bytes, "other_options": others or "none"}
        options = other_options({name: str(value) for name, value in load_options(workload).items()})
        return cls.model_validate(workload).model_copy(update=own | {"fio_options": options})

    def with_options_of(self, jobs: Sequence[Settings]) -> "Shape":
        """Of imported jobs that add up to one result. An option in which they differ has each of its values."""
        each = [dict(job.other_options or ()) for job in jobs]
        names = sorted({name for options in each for name in options})
        merged = {name: " and ".join(sorted({options.get(name, "none") for options in each})) for name in names}
        shows_all = all(job.shows_all_options for job in jobs)
        is_paced = not _PACING.isdisjoint(merged)
        return self.model_copy(update={"fio_options": merged, "shows_all_options": shows_all, "is_paced": is_paced})

    @property
    def load_options(self) -> dict[str, str]:
        """Those of `fio_options` that make it another workload, and not the same one done another way."""
        ways = (_HOST_SETUP, _SUBMISSION, _HABITS)
        return {name: value for name, value in self.fio_options.items() if not any(way.fullmatch(name) for way in ways)}

    @property
    def options_without_habits(self) -> dict[str, str]:
        return {name: value for name, value in self.fio_options.items() if not _HABITS.fullmatch(name)}

    @property
    def kind(self) -> tuple[object, ...]:
        return self.block_size_bytes, self.pattern, self.read_percent

    @property
    def is_told(self) -> bool:
        return None not in self.kind

    @property
    def primary_metric(self) -> Metric:
        streams = self.pattern != "random" and (self.block_size_bytes or 0) >= 64 * KIB
        return "bw_bytes_per_s" if streams else "iops"

    def differences(self, other: "Shape") -> list[str]:
        """Such as "depth 32 against 1". Only what both tell can differ."""
        own, theirs = self.described(), other.described()
        own.pop(FIO_OPTIONS, None)
        is_rough = self.read_share_is_measured or other.read_share_is_measured
        if is_rough and abs((self.read_percent or 0) - (other.read_percent or 0)) <= READ_SHARE_STEP:
            own.pop(_READ_SHARE, None)
        if self.sync and other.sync:
            own.pop(_CALLS_FSYNC, None)
        unlike = [
            f"{name} {own[name]} against {theirs[name]}" for name in own if theirs.get(name, own[name]) != own[name]
        ]
        return unlike if self.other_options and other.other_options else [*unlike, *self._unlike_options(other)]

    def _unlike_options(self, other: "Shape") -> Iterator[str]:
        """An import that shows no rate, say, may still have had one, but is far likelier not to."""
        ignored = [_HOST_SETUP] if self.shows_all_options and other.shows_all_options else [_HOST_SETUP, _HABITS]
        for name in sorted(self.fio_options.keys() | other.fio_options.keys()):
            is_unlike = self.fio_options.get(name) != other.fio_options.get(name)
            if is_unlike and not any(kind.fullmatch(name) for kind in ignored):
                yield f"{name} {self._value_of(name)} against {other._value_of(name)}"

    def _value_of(self, option: str) -> str:
        is_known = self.shows_all_options or self.other_options
        return self.fio_options.get(option, "not set" if is_known else "none shown")

    def described(self) -> dict[str, str]:
        facts = {
            "block size": self.block_size_bytes and exact_size(self.block_size_bytes),
            "pattern": self.pattern,
            _READ_SHARE: self.read_percent,
            "depth": self.depth,
            "jobs": self.jobs,
            "direct I/O": None if self.direct is None else "on" if self.direct else "off",
            "sync writes": self.sync,
            _CALLS_FSYNC: None if self.calls_fsync is None else "yes" if self.calls_fsync else "no",
            "engine": self.engine,
            "region": self.region_bytes and exact_size(self.region_bytes),
            "size of each job": self.job_size_bytes and exact_size(self.job_size_bytes),
            "other options": self.other_options,
            FIO_OPTIONS: None if self.other_options else listed(self.fio_options) or None,
        }
        return {name: str(value) for name, value in facts.items() if value is not None}

    def named(self, direction: str) -> str:
        size = format_size(self.block_size_bytes) if self.block_size_bytes else None
        parts = [
            " ".join(filter(None, (size, self.pattern, direction))),
            self.jobs and self.jobs > 1 and counted(self.jobs, "job"),
            self.depth and f"depth {self.depth}",
            self.direct is False and "buffered",
            self.calls_fsync and "synced",
        ]
        name = ", ".join(part for part in parts if isinstance(part, str))
        return name[0].upper() + name[1:]
