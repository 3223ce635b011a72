"""Samples the threads that are blocked, and where in the kernel.

It has a thread of its own, since a file in /proc can block on a process that is stuck in exec or exit.
"""

import logging
import os
import random
import re
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from types import TracebackType
from typing import Self

from iostrata_spec.diagnosis.activity import MOST_PROCESSES, MOST_WAITS, Activity, BlockedThreads
from iostrata_worker.blockdev import read
from iostrata_worker.kernel_root import procfs
from iostrata_worker.watching.open_files import OpenFile, OpenFiles
from iostrata_worker.watching.processes import Census, Family, ThreadId, state_of, thread_folder
from iostrata_worker.watching.system_calls import call_in

logger = logging.getLogger(__name__)

# Of a core, for the censuses and again for the samples.
_CPU_SHARE = 0.0015
# A short watch may cost more, since it needs this many of each.
_FEWEST_SAMPLES, _FEWEST_CENSUSES = 40, 3
_SHORTEST_GAP_S, _SECOND_CENSUS_S = 0.05, 1
_MOST_IN_A_SAMPLE = 24
_MOST_FRAMES = 16
_MOST_PLACES = 5000
_FRAME = re.compile(r"\] (\w+)")
_PLAIN_FRAME = re.compile(r"entry_|do_syscall|x64_sys_call|el0|ret_from_fork|kthread|worker_thread|asm_exc|process_one")
# A wait for flock or fcntl is interruptible, like that of a thread with nothing to do.
_LOCK_WAIT = re.compile(r"locks_lock_inode_wait|flock_lock|posix_lock|fcntl_setlk|do_lock_file_wait")


@dataclass(frozen=True)
class _Place:
    family: Family
    frames: tuple[str, ...]
    call: str | None
    folder: str | None
    at: str | None


@dataclass
class _Tally:
    file: str | None
    seconds: float = 0
    longest_s: float = 0
    longest_from_s: float = 0


@dataclass(frozen=True)
class _Wait:
    # /proc/PID/schedstat, which stays the same until the thread runs.
    has_run: str
    since_s: float
    place: _Place
    file: str | None


class ThreadSampler:
    def __init__(self, files: OpenFiles, seconds: float) -> None:
        self._files, self._seconds = files, seconds
        self._census = Census(files)
        self._waits: dict[ThreadId, _Wait] = {}
        self._ever_blocked: set[ThreadId] = set()
        self._unseen_since_s: dict[ThreadId, float] = {}
        self._tallies: dict[_Place, _Tally] = {}
        self._samples, self._sampled_s, self._began = 0, 0.0, 0.0
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run, name="blocked threads", daemon=True)

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._thread.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._ending.set()

    def finish(self) -> None:
        self._ending.set()
        self._thread.join(timeout=3)

    @property
    def has_a_stuck_thread(self) -> bool:
        return any(self._sampled_s - wait.since_s >= 1 for wait in list(self._waits.values()))

    def _run(self) -> None:
        try:
            self._follow()
            self._census.take(with_threads=False)
        except Exception:
            logger.exception("Blocked threads are no longer sampled")

    def _follow(self) -> None:
        next_census_s, gap_s = 0.0, 0.0
        while not self._ending.wait(gap_s * random.uniform(0.5, 1.5)):  # an even pace could keep step with the load
            cpu_s, now_s = time.thread_time(), time.monotonic() - self._began
            if now_s >= next_census_s:
                self._census.take()
                self._ever_blocked = {own for own in self._ever_blocked if own[0] in self._census.family_of}
                self._ever_blocked |= self._census.blocked
                affordable_s = self._gap_s(time.thread_time() - cpu_s, _FEWEST_CENSUSES)
                next_census_s = now_s + (max(affordable_s, _SECOND_CENSUS_S) if self._samples else _SECOND_CENSUS_S)
                cpu_s = time.thread_time()
            self._sample()
            gap_s = self._gap_s(time.thread_time() - cpu_s, _FEWEST_SAMPLES)

    def _gap_s(self, cost_s: float, fewest: int) -> float:
        return max(_SHORTEST_GAP_S, 4 * cost_s, min(cost_s / _CPU_SHARE, self._seconds / fewest))

    def _chosen(self, now_s: float) -> list[tuple[ThreadId, float]]:
        """Each with the thread-seconds that it stands for.

        A thread stands only for its own family's, which therefore never has more threads waiting than it has threads.
        """
        chosen: list[tuple[ThreadId, float]] = []
        earlier, self._unseen_since_s = self._unseen_since_s, {}
        for group in (list(self._ever_blocked), list(self._census.working - self._ever_blocked)):
            picked = self._by_family(random.sample(group, min(len(group), _MOST_IN_A_SAMPLE)))
            for family, threads in self._by_family(group).items():
                since_s = {thread: earlier.get(thread, self._sampled_s) for thread in threads}
                if own := picked.get(family):
                    seconds = sum(now_s - at_s for at_s in since_s.values())
                    chosen += [(thread, seconds / len(own)) for thread in own]
                else:
                    self._unseen_since_s |= since_s
        return chosen

    def _by_family(self, threads: list[ThreadId]) -> dict[Family | None, list[ThreadId]]:
        families: dict[Family | None, list[ThreadId]] = defaultdict(list)
        for thread in threads:
            families[self._census.family_of.get(thread[0])].append(thread)
        return families

    def _sample(self) -> None:
        now_s = time.monotonic() - self._began
        for thread, seconds in self._chosen(now_s):
            wait = self._wait_of(thread, now_s)
            if wait is None:
                self._waits.pop(thread, None)
                continue
            self._waits[thread] = wait
            self._ever_blocked.add(thread)
            if wait.place not in self._tallies and len(self._tallies) >= _MOST_PLACES:
                continue
            tally = self._tallies.setdefault(wait.place, _Tally(wait.file))
            tally.seconds += seconds
            tally.file = tally.file if tally.file == wait.file else wait.place.folder
            if now_s - wait.since_s > tally.longest_s:
                tally.longest_s, tally.longest_from_s = now_s - wait.since_s, wait.since_s
        self._waits = {thread: wait for thread, wait in self._waits.items() if thread in self._ever_blocked}
        self._samples, self._sampled_s = self._samples + 1, now_s

    def _wait_of(self, thread: ThreadId, now_s: float) -> _Wait | None:
        folder, family = thread_folder(thread), self._census.family_of.get(thread[0])
        state = state_of(thread)
        if family is None or not (state == "D" or (state == "S" and _LOCK_WAIT.match(read(f"{folder}/wchan") or ""))):
            return None
        has_run, earlier = read(f"{folder}/schedstat") or "0", self._waits.get(thread)
        # A kernel that keeps no such figures shows zeros.
        if earlier and earlier.has_run == has_run and not has_run.startswith("0"):
            return earlier
        frames = [name for name in _FRAME.findall(read(f"{folder}/stack") or "") if not _PLAIN_FRAME.match(name)]
        call = call_in("" if family.is_kernel else read(f"{folder}/syscall") or "")
        file = OpenFile() if call.descriptor is None else self._files.described(thread[0], call.descriptor)
        if file.is_elsewhere:
            return None
        if state_of(thread) != state:  # it has moved on, and its stack was torn
            frames = []
        if file.at:
            family.uses = family.uses | {file.at}
        parent = file.path and (file.path if file.path.startswith("/dev/") else self._files.folder_of(file.path))
        return _Wait(
            has_run, now_s, _Place(family, tuple(frames[:_MOST_FRAMES]), call.name, parent, file.at), file.path
        )

    def so_far(self) -> Activity:
        tallies = sorted(self._tallies.copy().items(), key=lambda pair: -pair[1].seconds)
        # In a long watch a stall is a small part of all the waiting.
        longest = sorted(tallies, key=lambda pair: -pair[1].longest_s)[: MOST_WAITS // 10]
        kept = dict([*longest, *tallies[: MOST_WAITS - len(longest)]])
        users = [family for family in self._census.families() if family.uses]
        users.sort(key=lambda family: -family.counts["read_bytes"] - family.counts["write_bytes"])
        families = [*users[: MOST_PROCESSES // 2], *(place.family for place in kept), *users]
        families = list(dict.fromkeys(families))[:MOST_PROCESSES]
        blocked = [
            BlockedThreads(
                pid=place.family.pid,
                frames=list(place.frames),
                call=place.call,
                file=tally.file,
                at=place.at,
                threads=tally.seconds / max(self._sampled_s, _SHORTEST_GAP_S),
                longest_s=tally.longest_s,
                longest_from_s=tally.longest_from_s,
            )
            for place, tally in kept.items()
            if place.family in families
        ]
        is_complete = read(procfs(f"{os.getpid()}/stack")) is not None
        processes = list(map(self._census.described, families))
        return Activity(processes=processes, blocked=blocked, samples=self._samples, is_complete=is_complete)
