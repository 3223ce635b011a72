"""A fio job as a workload, with a note on every option that did not carry over."""

import re
from collections import Counter
from collections.abc import Callable
from math import ceil
from typing import Any, TypeVar

from pydantic import ValidationError

from iostrata_server.formats.pasted import fio_options as fio
from iostrata_server.formats.pasted.fio_jobs import Job, JobList
from iostrata_server.formats.pasted.model import Fate, OptionNote, PastedWorkload
from iostrata_spec.units import GIB, KIB, MIB, exact_size
from iostrata_spec.workloads.workload import Workload

Value = TypeVar("Value")

_VARIABLE = re.compile(r"\$\{[^}]{0,80}\}|\$\(|\$\w+|\{\{[^}]{0,80}\}\}|%\w+%|`")
_PATHS = ("filename", "directory", "filename_format", "opendir")
# These choose what fio prints, and leave the I/O alone.
_REPORTING = re.compile(
    r"description|group_reporting|new_group|output.*|minimal|eta.*|status-interval|terse-version|append-terse"
    r"|.*percentile(s|_list)|write_(bw|lat|iops|hist)_log|log_.*|per_job_logs|unified_rw_reporting|disk_util"
)
_ENGINES = {"aio": "libaio", "pvsync": "psync", "pvsync2": "psync", "vsync": "sync", "mmap": "psync"}
_SYNC_FLAGS = {"": "o_sync", "1": "o_sync", "sync": "o_sync", "dsync": "o_dsync", "0": "none", "none": "none"}
_PATTERNS = ("read", "write", "rw", "randread", "randwrite", "randrw")
# For each field that a workload may refuse: the option behind it, and what stands in.
_FALLBACKS: dict[str, tuple[str, Any]] = {
    "block_size_bytes": ("bs", 4 * KIB),
    "depth": ("iodepth", 1),
    "jobs": ("numjobs", 1),
    "sync_every": ("fsync", 1),
    "region_bytes": ("size", GIB),
    "io_bytes": ("io_size", None),
    "runtime_s": ("runtime", 30),
    "time_limit_s": ("runtime", 600),
    "ramp_s": ("ramp_time", 0),
    "cpus": ("cpus_allowed", None),
}


def workloads_of(jobs: JobList) -> list[PastedWorkload]:
    found = []
    leader: str | None = None
    users: dict[str, str] = {}
    for job in jobs.jobs:
        translation = _Translation(job)
        workload, values = translation.workload(), job.values()
        if fio.switch(values.get("stonewall", "0")) or "wait_for" in values:
            leader = None
        if leader:
            translation.note("stonewall", f"fio runs this job together with “{leader}”. Here each runs alone.")
        path = fio.target_of(values) if "filename" in values else None
        notes = sorted(translation.notes, key=lambda note: note.line)
        found.append(
            PastedWorkload(job.first_line, job.last_line, jobs.kind, workload, notes, leader, users.get(path or ""))
        )
        leader = leader or workload.name
        if path:
            users.setdefault(path, workload.name)
    return found


class _Translation:
    def __init__(self, job: Job) -> None:
        self.notes: list[OptionNote] = []
        self._job = job
        self._values: dict[str, str] = {}
        for name, option in job.options.items():
            written = f"{name}={option.value}"[:200].removesuffix("=")
            if name.startswith("include "):
                self._list(name, "include", f"{written}: that file was not opened, so its options are missing.")
            elif name in _PATHS:
                self._values[name] = option.value
                self._list(name, "dropped", f"{written} was dropped: the topology says where a workload runs.")
            elif _REPORTING.fullmatch(name):
                self._list(name, "dropped", f"{written} was dropped: it only changes fio's report.")
            elif _VARIABLE.search(written):
                self._list(name, "unresolved", f"{written} has a variable with no value here, so it was left out.")
            elif name in fio.SHAPING:
                self._values[name] = option.value
            else:
                self._list(name, "not-run", f"{written} is not an option that iostrata runs.")

    def _list(self, name: str, fate: Fate, message: str) -> None:
        option = self._job.options.get(name)
        self.notes.append(OptionNote(option.line if option else self._job.first_line, name, fate, message))

    def note(self, name: str, message: str) -> None:
        self._list(name, "substituted", message)

    def _substitute(self, name: str, reason: str, instead: str) -> None:
        self.note(name, f"{name}={self._values.get(name, '')[:200]} {reason}. The workload has {instead}.")

    def _parsed(self, name: str, parse: Callable[[str], Value | None]) -> Value | None:
        if name not in self._values:
            return None
        if (value := parse(self._values[name])) is None:
            self.note(
                name, f"{name}={self._values[name][:200]} has no value that a workload can take, and was left out."
            )
        return value

    def _size(self, text: str) -> int | None:
        return fio.size_bytes(text, self._values.get("kb_base"))

    def workload(self) -> Workload:
        name = "".join(filter(str.isprintable, self._job.name[:120])).strip() or "fio"
        jobs = self._parsed("numjobs", fio.whole) or 1
        self._parsed("direct", fio.switch)
        fields = {
            "name": name,
            **self._pattern(),
            "block_size_bytes": self._block_size(),
            "depth": self._parsed("iodepth", fio.whole) or 1,
            "jobs": jobs,
            "engine": self._engine(),
            "direct": bool(fio.is_direct(self._values)),
            **self._syncing(),
            **self._extent(jobs),
            "cpus": self._values.get("cpus_allowed"),
        }
        for _ in _FALLBACKS:
            try:
                return Workload.model_validate(fields)
            except ValidationError as refusal:
                self._fall_back(fields, refusal)
        self.note("name", "This job's options do not fit a workload together, so it has the defaults.")
        return Workload(name=name)

    def _fall_back(self, fields: dict[str, Any], refusal: ValidationError) -> None:
        error = refusal.errors()[0]
        field = str(error["loc"][0])
        if error["type"] == "conflict" and field == "depth" and fields["depth"] == 1:
            field = "jobs"
        option, fallback = _FALLBACKS[field]
        if field in ("region_bytes", "io_bytes") and fields[field] < GIB:
            fallback = max(MIB, fields["block_size_bytes"] * fields["jobs"])
        fields[field] = fallback
        shown = exact_size(fallback) if fallback and field.endswith("_bytes") else fallback
        reason = error["msg"].removeprefix("Value error, ").rstrip(".")
        self.note(option, f"{option}: {reason}. The workload has {'none' if shown is None else shown}.")

    def _pattern(self) -> dict[str, Any]:
        written = self._values.get("rw", "read")
        word, share = fio.pattern_word(written), fio.read_percent(self._values)
        pattern = "random" if word.startswith("rand") else "sequential"
        if word not in _PATTERNS:
            share = 0 if "write" in word else 100
            self._substitute("rw", "is not a pattern that iostrata runs", f"{pattern} {'reads' if share else 'writes'}")
        elif ":" in written:
            self._substitute("rw", "has a stride", f"plain {word}")
        if share is None:
            self._substitute("rwmixread" if "rwmixread" in self._values else "rwmixwrite", "is no share", "50% reads")
        return {"pattern": pattern, "read_percent": 50 if share is None else share}

    def _block_size(self) -> int:
        name = next((option for option in ("bssplit", "bsrange", "bs") if option in self._values), None)
        if not name:
            return 4 * KIB
        # Commas divide the sizes of reads, writes and trims.
        parts = self._values[name].split(",")
        writes_only = fio.read_percent(self._values) == 0
        part = (parts[1] if writes_only and len(parts) > 1 else parts[0]).strip() or "4096"
        if name == "bssplit":
            size, reason = self._commonest_size(part), "mixes block sizes, of which the commonest is kept"
        elif name == "bsrange":
            size, reason = self._size(re.split("[-:–]", part)[0]), "is a range, of which the smallest is kept"
        else:
            differ = len(set(parts[:2])) > 1 and fio.read_percent(self._values) not in (0, 100)
            size, reason = self._size(part), "differs between reads and writes" if differ else ""
        if size is None:
            size, reason = 4 * KIB, "is not a size"
        elif size % 512 and "i" in part.lower():
            size, reason = fio.size_bytes(part, "1000") or size, f"is {size:,} bytes to fio, which is not whole sectors"
        if reason:
            self._substitute(name, reason, f"{exact_size(size)} blocks")
        return size

    def _commonest_size(self, split: str) -> int | None:
        entries = [entry.partition("/")[::2] for entry in split.split(":") if entry]
        unshared = sum(1 for _, share in entries if not share)
        rest = (100 - sum(fio.whole(share) or 0 for _, share in entries)) // max(1, unshared)
        shares: Counter[str] = Counter()
        for size, share in entries:
            shares[size] += (fio.whole(share) or 0) if share else rest
        return self._size(shares.most_common(1)[0][0]) if shares else None

    def _engine(self) -> str:
        engine = self._values.get("ioengine", "psync").lower()
        if engine not in ("libaio", "io_uring", "psync", "sync"):
            engine = _ENGINES.get(engine, "libaio")
            self._substitute("ioengine", "is not an engine that iostrata runs", engine)
        return engine

    def _syncing(self) -> dict[str, Any]:
        chosen: list[tuple[str, dict[str, Any]]] = [
            (name, {"sync": name, "sync_every": every})
            for name in ("fsync", "fdatasync")
            if (every := self._parsed(name, fio.whole))
        ]
        if (flag := self._parsed("sync", lambda value: _SYNC_FLAGS.get(value.lower()))) not in (None, "none"):
            chosen.append(("sync", {"sync": flag}))
        for name, _ in chosen[1:]:
            self._substitute(name, "is a second way to sync", f"only {chosen[0][0]}")
        return chosen[0][1] if chosen else {}

    def _extent(self, jobs: int) -> dict[str, Any]:
        """fio's sizes are for each job, and a workload's are totals."""
        sizes = [self._parsed(name, self._size) for name in ("size", "filesize")]
        size = sizes[0] or sizes[1]
        one_file = "filename" in self._values or "$jobnum" not in self._values.get("filename_format", "$jobnum")
        apart = jobs > 1 and (not one_file or self._values.get("offset_increment", "0") != "0")
        if apart and one_file:
            self._substitute("offset_increment", "spaces the jobs out", "a range or file for each job")
        if not size:
            self.note("size", f"The size in bytes is not known. The workload has a region of {exact_size(GIB)}.")
        fields: dict[str, Any] = {
            "files": "per_job" if apart else "shared",
            "region_bytes": size * (jobs if apart else 1) if size else GIB,
        }
        runtime_s = ceil(self._parsed("runtime", fio.duration_s) or 0)
        ramp_s = ceil(self._parsed("ramp_time", fio.duration_s) or 0)
        each_bytes = self._parsed("io_size", self._size) or size
        loops = self._parsed("loops", fio.whole) or 1
        timed = self._parsed("time_based", fio.switch)
        if timed and not runtime_s and "runtime" in self._job.options:
            runtime_s = _FALLBACKS["runtime_s"][1]
            self.note("runtime", f"The runtime is unknown. The workload has {runtime_s} s.")
        if runtime_s and (timed or not each_bytes):
            if not timed:
                self._substitute("runtime", "is only a limit without time_based", "that as its runtime")
            return fields | {"stop": "time", "runtime_s": runtime_s, "ramp_s": ramp_s}
        if ramp_s:
            self._substitute("ramp_time", "needs a workload that stops on time", "no ramp")
        if not runtime_s:
            runtime_s = _FALLBACKS["time_limit_s"][1]
            self.note("runtime", f"No time limit is given. The workload stops after {runtime_s} s at most.")
        total_bytes = (each_bytes * jobs if each_bytes else GIB) * loops
        io_bytes = None if total_bytes == fields["region_bytes"] else total_bytes
        return fields | {"stop": "bytes", "io_bytes": io_bytes, "time_limit_s": runtime_s, "ramp_s": 0}
