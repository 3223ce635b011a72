"""What fio's threads and the kernel's do during one trial: their CPU time, and where they are blocked.

A watch's sampler takes censuses of every process, which would slow a short trial. This one looks only at fio and at the
kernel threads that have run since fio started, and reads the clocks before and after the I/O.
"""

import logging
import os
import random
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from iostrata_spec.protocol.events import MOST_THREAD_NAMES, Blocked, KernelWork, TrialThreads
from iostrata_worker import process_io
from iostrata_worker.blockdev import read
from iostrata_worker.kernel_root import procfs
from iostrata_worker.kernel_text import printable
from iostrata_worker.thread_clocks import Clocks, cpu_us_of, kernel_threads_us, name_and_state
from iostrata_worker.watching.processes import ThreadId, state_of, thread_folder
from iostrata_worker.watching.system_calls import call_in

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pace:
    """How often to repeat some work during a trial. A short trial or a slow host pays more, to have enough repeats."""

    shortest_gap_s: float
    # Each share of one core is exceeded only where it would give a trial fewer repeats than this.
    fewest_by_share: Mapping[float, int]

    def gap_s(self, cost_s: float, runtime_s: float) -> float:
        gaps_s = (min(cost_s / share, runtime_s / fewest) for share, fewest in self.fewest_by_share.items())
        return max(self.shortest_gap_s, *gaps_s)


SAMPLES = Pace(0.05, {0.002: 40, 0.015: 8, 0.05: 1})
# A census finds the kernel's threads that are at work.
CENSUSES = Pace(0.5, {0.001: 4, 0.005: 1})
# A load whose requests the kernel does not charge to its process is never seen to begin.
_BEGINNING_S = 2
_MOST_IN_A_SAMPLE, _MOST_FRAMES = 16, 24
_NEVER_BLOCKED_ON_STORAGE = re.compile(r"rcu_|ksoftirqd|migration|kcompactd|khugepaged|kauditd|watchdog")

_Place = tuple[str | None, tuple[str, ...], str | None]


class ThreadWatch:
    def __init__(self, ramp_s: float, runtime_s: float) -> None:
        self._ramp_s, self._runtime_s = ramp_s, runtime_s
        self._samples, self._blocked = 0, defaultdict[_Place, float](float)
        # By kernel thread, how often it had each name while it ran, and at any time.
        self._running_as: dict[ThreadId, Counter[str]] = defaultdict(Counter)
        self._seen_as: dict[ThreadId, Counter[str]] = defaultdict(Counter)
        # Of io_uring's threads, the first and the latest reading.
        self._helpers_us: dict[ThreadId, tuple[int, int]] = {}
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> None:
        self._first = Clocks.now()

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._last = Clocks.now()
        if self._thread:  # a file in /proc can block on a process that is stuck in its exit
            self._thread.join(timeout=1)

    def fio_started(self, pid: int) -> None:
        if self._first.kernel_us:
            self._thread = threading.Thread(target=self._run, args=[pid], name="trial's threads", daemon=True)
            self._thread.start()

    def _run(self, pid: int) -> None:
        try:
            self._await_counted_io(pid)
            self._follow(pid)
        except Exception:
            logger.exception("The trial's threads are no longer sampled")

    def _await_counted_io(self, pid: int) -> None:
        if self._ramp_s:
            if not self._ending.wait(self._ramp_s):
                self._first = Clocks.now(pid)
            return
        deadline = time.monotonic() + _BEGINNING_S
        while time.monotonic() < deadline and not self._ending.wait(SAMPLES.shortest_gap_s):
            # fio's own start may read its libraries, but has no job's thread yet.
            if _threads_of(pid) and any(process_io.of_process(pid)):
                return

    def _follow(self, pid: int) -> None:
        end, next_census, gap_s = time.monotonic() + self._runtime_s, 0.0, SAMPLES.shortest_gap_s
        at_work: list[ThreadId] = []
        # An even pace could keep step with the load.
        while not self._ending.wait(gap_s * random.uniform(0.5, 1.5)) and time.monotonic() < end:
            cpu_s = time.thread_time()
            if time.monotonic() >= next_census:
                ran = (own for own, used_us in kernel_threads_us().items() if used_us != self._first.kernel_us.get(own))
                at_work = [own for own in ran if not _NEVER_BLOCKED_ON_STORAGE.match(name_and_state(own)[0])]
                census_s, cpu_s = time.thread_time() - cpu_s, time.thread_time()
                next_census = time.monotonic() + CENSUSES.gap_s(census_s, self._runtime_s)
            self._sample(_threads_of(pid), at_work)
            gap_s = SAMPLES.gap_s(time.thread_time() - cpu_s, self._runtime_s)

    def _sample(self, of_fio: list[ThreadId], of_the_kernel: list[ThreadId]) -> None:
        for thread, weight in _some_of(of_fio):
            name, state = name_and_state(thread)
            if name.startswith("iou-") and (used_us := cpu_us_of(thread)):
                first_us = self._helpers_us.get(thread, (used_us if self._ramp_s else 0, 0))[0]
                self._helpers_us[thread] = first_us, used_us
            if state == "D":
                call = call_in(read(f"{thread_folder(thread)}/syscall") or "").name
                self._blocked[None, _frames_of(thread), call] += weight
        for thread, weight in _some_of(of_the_kernel):
            name, state = name_and_state(thread)
            if name:
                (self._running_as if state == "R" else self._seen_as)[thread][name] += 1
            if state == "D":
                self._blocked[name, _frames_of(thread), None] += weight
        self._samples += 1

    def seen(self) -> TrialThreads | None:
        first, last = self._first, self._last
        if not first.kernel_us:
            return None
        places = sorted(self._blocked.copy().items(), key=lambda pair: -pair[1])[:MOST_THREAD_NAMES]
        samples = max(1, self._samples)
        return TrialThreads(
            kernel=self._kernel_work(),
            helpers_us=sum(latest - earliest for earliest, latest in list(self._helpers_us.values())),
            processes_us=max(0, last.processes_us - first.processes_us),
            busy_us=max(0, last.busy_us - first.busy_us),
            interrupts_us=(max(0, last.hard_us - first.hard_us), max(0, last.soft_us - first.soft_us)),
            samples=self._samples,
            blocked=[
                Blocked(name=name and _shown(name), frames=list(frames), call=call, threads=found / samples)
                for (name, frames, call), found in places
            ],
        )

    def _kernel_work(self) -> list[KernelWork]:
        """A worker's time is shared among the workqueues that it was found to serve."""
        by_name: dict[str, list[int]] = defaultdict(list)
        for thread, now_us in self._last.kernel_us.items():
            if (used_us := now_us - self._first.kernel_us.get(thread, 0)) > 0:
                names = self._running_as[thread] or self._seen_as[thread] or Counter(name_and_state(thread)[:1])
                for name, count in list(names.items()):
                    # The threads that each CPU has of one kind count together.
                    by_name[_shown(re.sub(r"/\d+$", "", name))].append(used_us * count // names.total())
        work = [KernelWork(name=name, cpu_us=sum(each), busiest_us=max(each)) for name, each in by_name.items()]
        return sorted(work, key=lambda own: -own.cpu_us)[:MOST_THREAD_NAMES]


def _shown(name: str) -> str:
    return printable(name)[:100]


def _threads_of(pid: int) -> list[ThreadId]:
    """All but the main one, which does no job's I/O."""
    with suppress(OSError):
        return [(pid, int(own.name)) for own in os.scandir(procfs(f"{pid}/task")) if int(own.name) != pid]
    return []


def _some_of(threads: list[ThreadId]) -> Iterator[tuple[ThreadId, float]]:
    """Each with the number of threads that it stands for."""
    chosen = random.sample(threads, min(len(threads), _MOST_IN_A_SAMPLE))
    return ((thread, len(threads) / len(chosen)) for thread in chosen)


def _frames_of(thread: ThreadId) -> tuple[str, ...]:
    """None if it has moved on meanwhile, since its stack was then torn."""
    frames = re.findall(r"\] (\w+)", read(f"{thread_folder(thread)}/stack") or "")
    return tuple(frames[:_MOST_FRAMES]) if state_of(thread) == "D" else ()
