"""The CPU time of the kernel's threads and of the whole host, at one moment."""

import re
import resource
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from iostrata_worker.blockdev import read
from iostrata_worker.kernel_root import procfs
from iostrata_worker.watching.processes import ThreadId, thread_folder

_KTHREADD = (2, 2)
# Such as kworker/u4:2-iscsi_q_3, which names the workqueue that it serves or last served.
_WORKER = re.compile(r"kworker/[^-+]*[-+](.+)")


def cpu_us_of(thread: ThreadId) -> int | None:
    """Unlike the figures in `stat`, this is not rounded to ticks."""
    schedstat = read(f"{thread_folder(thread)}/schedstat")
    return int(schedstat.split()[0]) // 1000 if schedstat else None


def name_and_state(thread: ThreadId) -> tuple[str, str]:
    """A worker goes by its workqueue. Both are empty for a thread that has ended."""
    name, _, rest = (read(f"{thread_folder(thread)}/stat") or "").partition("(")[2].rpartition(")")
    return (worker[1] if (worker := _WORKER.match(name)) else name), rest[1:2]


def kernel_threads_us() -> dict[ThreadId, int]:
    """Empty in a container, and on a kernel that keeps no such figures."""
    if name_and_state(_KTHREADD)[0] != "kthreadd":
        return {}
    threads = ((int(pid), int(pid)) for pid in (read(procfs("2/task/2/children")) or "").split())
    return {thread: used_us for thread in threads if (used_us := cpu_us_of(thread))}


@dataclass(frozen=True)
class Clocks:
    kernel_us: dict[ThreadId, int]
    # Of the worker and its children.
    processes_us: int
    busy_us: int
    hard_us: int
    soft_us: int

    @classmethod
    def now(cls, running_child: int | None = None) -> "Clocks":
        kernel_us, host, ended = kernel_threads_us(), psutil.cpu_times(), resource.getrusage(resource.RUSAGE_CHILDREN)
        processes_s = time.process_time() + ended.ru_utime + ended.ru_stime
        with suppress(psutil.Error):
            processes_s += sum(psutil.Process(running_child).cpu_times()[:2]) if running_child else 0
        busy_s = host.user + host.nice + host.system + host.irq + host.softirq
        return cls(kernel_us, *(round(1e6 * seconds) for seconds in (processes_s, busy_s, host.irq, host.softirq)))
