"""A census of the host's processes: what each read, wrote and computed, and which threads are worth a closer look."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from iostrata_spec.diagnosis.activity import Process
from iostrata_worker.blockdev import read
from iostrata_worker.kernel_root import procfs, sysfs
from iostrata_worker.kernel_text import printable
from iostrata_worker.watching.open_files import OpenFiles

# In /proc/PID/stat, after the name.
_STATE, _PARENT, _FLAGS, _MAJOR_FAULTS, _USER_TICKS, _SYSTEM_TICKS, _THREADS, _STARTED = 0, 1, 6, 9, 11, 12, 17, 19
_IS_KERNEL_THREAD = 0x00200000
_IO_KEYS = ("read_bytes", "write_bytes", "rchar", "wchar", "syscr", "syscw")
_CALLS_MOVE = {"syscr": "read_bytes", "syscw": "write_bytes"}
_STORAGE_THREAD = re.compile(r"jbd2|xfs|btrfs|md\d|mdX|kworker/u|kswapd|txg_|dmcrypt|loop|drbd|nfsd|iscsi")
_BUSY_TICKS_SHARE = 0.2
_MOST_LOOKED_INTO = 4

# A process's id and a thread's.
ThreadId = tuple[int, int]


@dataclass(eq=False)
class Family:
    """A process with its descendants of the same name."""

    pid: int
    name: str
    parent: int
    is_kernel: bool
    cgroup: str | None
    # Since the first census.
    counts: Counter[str] = field(default_factory=Counter)
    uses: set[str] = field(default_factory=set)
    has_ended: bool = False


@dataclass(frozen=True)
class _Seen:
    name: str
    parent: int
    started: str
    is_kernel: bool
    is_blocked: bool
    threads: int
    counts: dict[str, int]


def thread_folder(thread: ThreadId) -> str:
    return f"{procfs()}/{thread[0]}/task/{thread[1]}"


def state_of(thread: ThreadId) -> str:
    return (read(f"{thread_folder(thread)}/stat") or "").rpartition(")")[2][1:2]


def _numbers_in(folder: str) -> list[int]:
    return [int(entry.name) for entry in os.scandir(folder) if entry.name.isdigit()]


def _look_at(folder: str) -> _Seen | None:
    name, _, rest = (read(f"{folder}/stat") or "").partition("(")[2].rpartition(")")
    if not (fields := rest.split()):
        return None
    is_kernel = bool(int(fields[_FLAGS]) & _IS_KERNEL_THREAD)
    counts = {"faults": int(fields[_MAJOR_FAULTS]), "ticks": int(fields[_USER_TICKS]) + int(fields[_SYSTEM_TICKS])}
    if not is_kernel:
        words = (read(f"{folder}/io") or "").replace(":", "").split()
        counts |= {key: int(value) for key, value in zip(words[::2], words[1::2], strict=True) if key in _IO_KEYS}
    is_blocked = fields[_STATE] == "D"
    return _Seen(name, int(fields[_PARENT]), fields[_STARTED], is_kernel, is_blocked, int(fields[_THREADS]), counts)


def _cgroup_of(pid: int) -> str | None:
    listed = read(procfs(f"{pid}/cgroup")) or ""
    found = re.search(r"^0::(/.+)$", listed, re.MULTILINE) or re.search(r":name=systemd:(/.+)$", listed, re.MULTILINE)
    return printable(found[1]) if found else None


def _memory_limit_bytes(cgroup: str) -> int | None:
    folders = (PurePosixPath(cgroup), *PurePosixPath(cgroup).parents)
    limits = (read(sysfs(f"fs/cgroup{folder}/memory.{name}")) for folder in folders for name in ("max", "high"))
    return min((int(limit) for limit in limits if limit and limit.isdigit()), default=None)


class Census:
    def __init__(self, files: OpenFiles) -> None:
        self._files = files
        self._seen: dict[int, _Seen] = {}
        self._families: list[Family] = []
        self.family_of: dict[int, Family] = {}
        # Those that were blocked at the last census, and the others whose process is at work.
        self.blocked: set[ThreadId] = set()
        self.working: set[ThreadId] = set()
        self._began = self._taken_at = 0.0

    def take(self, with_threads: bool = True) -> None:
        """Listing threads costs the most. Without it, a process counts as blocked only if its main thread is."""
        root, now = str(procfs()), time.monotonic()
        self._began = self._began or now
        pids = (pid for pid in _numbers_in(root) if pid != os.getpid())
        seen = {pid: own for pid in pids if (own := _look_at(f"{root}/{pid}"))}
        lasting = {pid for pid, own in self._seen.items() if pid in seen and seen[pid].started == own.started}
        self._sort_into_families(seen, lasting)
        changes = self._changes(seen, lasting)
        busy_ticks = _BUSY_TICKS_SHARE * os.sysconf("SC_CLK_TCK") * (now - self._taken_at)
        blocked, working, looked_into = set(), set(), Counter[Family]()
        for pid, own in seen.items():
            family, change = self.family_of[pid], changes[pid]
            if self._seen:
                family.counts.update(_with_storage_calls(change))
            threads = _threads_of(pid, own) if with_threads else [(pid, pid)]
            stuck = (
                [thread for thread in threads if state_of(thread) == "D"] if threads[1:] else threads * own.is_blocked
            )
            blocked.update(stuck)
            has_io = any(change.get(key) for key in ("read_bytes", "write_bytes", "faults"))
            if _STORAGE_THREAD.match(own.name) if own.is_kernel else has_io:
                working.update(threads)
            is_at_work = has_io or stuck or change["ticks"] > busy_ticks
            if self._seen and is_at_work and not own.is_kernel and looked_into[family] < _MOST_LOOKED_INTO:
                looked_into[family] += 1
                family.uses = family.uses | self._files.layers_used_by(pid)
        self._seen, self._taken_at, self.blocked, self.working = seen, now, blocked, working

    def _sort_into_families(self, seen: dict[int, _Seen], lasting: set[int]) -> None:
        # A process that has called exec since the last census is another program.
        self.family_of = {
            pid: self.family_of[pid] for pid in lasting if seen[pid].is_kernel or seen[pid].name == self._seen[pid].name
        }
        living = set(self.family_of.values())
        for family in self._families:
            family.has_ended = family not in living
        self._families = [own for own in self._families if not own.has_ended or own.uses]
        for pid in sorted(seen.keys() - self.family_of.keys(), key=lambda own: (int(seen[own].started), own)):
            self.family_of[pid] = self._family_for(pid, seen[pid])

    def _family_for(self, pid: int, own: _Seen) -> Family:
        name, cgroup = printable(own.name), None if own.is_kernel else _cgroup_of(pid)
        parents = self.family_of.get(own.parent)
        if parents and (parents.name, parents.cgroup) == (name, cgroup):
            return parents
        # A program that a script runs again and again counts as one.
        for earlier in (family for family in self._families if family.has_ended):
            if (earlier.name, earlier.cgroup, earlier.parent) == (name, cgroup, own.parent):
                earlier.pid, earlier.has_ended = pid, False
                return earlier
        self._families.append(Family(pid, name, own.parent, own.is_kernel, cgroup))
        return self._families[-1]

    def _changes(self, seen: dict[int, _Seen], lasting: set[int]) -> dict[int, dict[str, int]]:
        """The kernel adds all the I/O of a child that ends to its parent's, including what was counted already."""
        before = {pid: Counter(self._seen[pid].counts if pid in lasting else ()) for pid in seen}
        for pid in self._seen.keys() - lasting:
            heir = self._seen[pid].parent
            while heir in self._seen and heir not in lasting:
                heir = self._seen[heir].parent
            if heir in before:
                before[heir].update({key: self._seen[pid].counts.get(key, 0) for key in _IO_KEYS})
        return {
            pid: {key: max(0, count - before[pid][key]) for key, count in own.counts.items()}
            for pid, own in seen.items()
        }

    def families(self) -> list[Family]:
        return list(self._families)

    def described(self, family: Family) -> Process:
        seconds = max(0.001, self._taken_at - self._began)
        rates = {key: family.counts[key] / seconds for key in (*_IO_KEYS, "faults", "ticks")}
        return Process(
            pid=family.pid,
            name=family.name,
            is_kernel=family.is_kernel,
            cgroup=family.cgroup,
            has_ended=family.has_ended,
            read_bytes_per_s=rates["read_bytes"],
            written_bytes_per_s=rates["write_bytes"],
            asked_bytes_per_s=rates["rchar"],
            given_bytes_per_s=rates["wchar"],
            read_calls_per_s=rates["syscr"],
            write_calls_per_s=rates["syscw"],
            major_faults_per_s=rates["faults"],
            cpu_percent=100 * rates["ticks"] / os.sysconf("SC_CLK_TCK"),
            uses=sorted(family.uses),
            memory_limit_bytes=_memory_limit_bytes(family.cgroup) if family.cgroup else None,
        )


def _with_storage_calls(change: dict[str, int]) -> dict[str, int]:
    """A process that moved nothing on storage made its calls on something else, as a family's supervisor does."""
    return change | {calls: 0 for calls, moved in _CALLS_MOVE.items() if not change.get(moved)}


def _threads_of(pid: int, own: _Seen) -> list[ThreadId]:
    with suppress(OSError):
        if own.threads > 1:
            return [(pid, thread) for thread in _numbers_in(f"{procfs()}/{pid}/task")]
    return [(pid, pid)]
