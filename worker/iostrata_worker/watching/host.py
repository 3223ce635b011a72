"""Pressure, the page cache, swapping and kernel threads, from the start of a recording to its end."""

import os
import re
import time

import psutil

from iostrata_spec.diagnosis.recording import BusyThread, HostSignals
from iostrata_spec.units import KIB
from iostrata_worker.blockdev import read
from iostrata_worker.kernel_root import procfs

_KTHREADD = 2
# In /proc/PID/stat, after the name.
_PARENT_FIELD, _SYSTEM_TICKS_FIELD = 1, 12
_LEAST_CPU_PERCENT = 20
_PAGE_COUNTS = re.compile(r"\n(nr_dirty|nr_written|pswpin|pswpout|workingset_refault)(?:_file)? (\d+)")


def _counter(file: str, pattern: str) -> int | None:
    found = re.search(pattern, read(procfs(file)) or "", re.MULTILINE)
    return int(found[1]) if found else None


def _stalled_us() -> dict[str, int | None]:
    sources = {"some": ("io", "some"), "full": ("io", "full"), "memory": ("memory", "some")}
    return {key: _counter(f"pressure/{file}", rf"^{tasks} .* total=(\d+)") for key, (file, tasks) in sources.items()}


def _page_bytes() -> dict[str, int]:
    pages = _PAGE_COUNTS.findall(read(procfs("vmstat")) or "")
    return {name: int(count) * os.sysconf("SC_PAGE_SIZE") for name, count in pages}


def _kernel_threads() -> dict[int, tuple[str, float]]:
    """By pid, the name and the CPU seconds. psutil's processes would cost more than all the rest of a report."""
    threads, ticks_per_s = {}, os.sysconf("SC_CLK_TCK")
    for pid in psutil.pids():
        name, _, rest = (read(procfs(f"{pid}/stat")) or "").partition("(")[2].rpartition(")")
        if (fields := rest.split()) and int(fields[_PARENT_FIELD]) == _KTHREADD:
            threads[pid] = name, int(fields[_SYSTEM_TICKS_FIELD]) / ticks_per_s
    return threads


class HostWatch:
    def __init__(self, with_threads: bool = True) -> None:
        self._read_threads = _kernel_threads if with_threads else dict
        self._threads = self._read_threads()
        self._stalled, self._bytes, self._began = _stalled_us(), _page_bytes(), time.monotonic()

    def so_far(self) -> HostSignals:
        stalled, page_bytes, seconds = _stalled_us(), _page_bytes(), time.monotonic() - self._began

        def pressure_percent(key: str) -> float | None:
            stalled_us = _change(self._stalled[key], stalled[key])
            return None if stalled_us is None else min(100, stalled_us / 1e4 / seconds)

        def moved_bytes(name: str) -> int | None:
            return _change(self._bytes.get(name), page_bytes.get(name))

        available_kib = _counter("meminfo", r"^MemAvailable: +(\d+)")
        signals = HostSignals(
            pressure_some_percent=pressure_percent("some"),
            pressure_full_percent=pressure_percent("full"),
            memory_pressure_percent=pressure_percent("memory"),
            available_bytes=None if available_kib is None else KIB * available_kib,
            dirty_bytes=page_bytes.get("nr_dirty"),
            dirty_limit_bytes=_counter("sys/vm/dirty_bytes", r"(\d+)"),
            dirty_limit_percent=_counter("sys/vm/dirty_ratio", r"(\d+)"),
            written_back_bytes=moved_bytes("nr_written"),
            swapped_in_bytes=moved_bytes("pswpin"),
            swapped_out_bytes=moved_bytes("pswpout"),
            refaulted_bytes=moved_bytes("workingset_refault"),
        )
        for pid, (name, cpu_s) in self._read_threads().items():
            percent = min(100, 100 * (cpu_s - self._threads.get(pid, ("", 0))[1]) / seconds)
            if percent >= _LEAST_CPU_PERCENT:
                signals.kernel_threads.append(BusyThread(name=name, cpu_percent=percent))
        return signals


def _change(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else after - before
