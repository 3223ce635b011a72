"""The few files that the recorder reads all the time. They are kept open, since opening costs more than reading."""

import os
import re
import select
import time
from contextlib import suppress
from pathlib import Path

from iostrata_worker.kernel_root import procfs, sysfs

_MEMBERS_AND_SYNCS = re.compile(rb"^md.*|\b(?:check|resync|recovery|reshape|repair)(?= =)", re.MULTILINE)


class KernelFiles:
    def __init__(self) -> None:
        self._open: dict[str, int] = {}
        self._mounts = select.poll()
        self.open_the_missing()
        self._mounts.register(self._open["mountinfo"], select.POLLPRI)
        self._events, self._arrays = (
            self._read("events"),
            _MEMBERS_AND_SYNCS.findall(self._read("mdstat", is_short=False)),
        )
        self._stalled_us, self._stalled_at = 0, 0.0
        self.pressure()

    def open_the_missing(self) -> None:
        """/proc/mdstat comes with md's module."""
        files: dict[str, Path] = {name: procfs(name) for name in ("diskstats", "mdstat", "pressure/io")}
        files |= {"mountinfo": procfs("self/mountinfo"), "events": sysfs("kernel/uevent_seqnum")}
        for name in files.keys() - self._open.keys():
            with suppress(OSError):
                self._open[name] = os.open(files[name], os.O_RDONLY)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def diskstats(self) -> bytes:
        content, descriptor = b"", self._open["diskstats"]
        while more := os.pread(descriptor, 8192, len(content)):
            content += more
        return content

    def _read(self, name: str, is_short: bool = True) -> bytes:
        content = b""
        with suppress(KeyError, OSError):  # a kernel can have the file for pressure, and not keep it
            while (more := os.pread(self._open[name], 8192, len(content))) and not is_short:
                content += more
            return content + more
        return b""

    def pressure(self) -> float:
        """The share of the time since the last call in which some task waited for I/O."""
        stalled_us, now = (
            int(self._read("pressure/io").partition(b"total=")[2].partition(b"\n")[0] or 0),
            time.monotonic(),
        )
        share = (stalled_us - self._stalled_us) / 1e6 / max(0.1, now - self._stalled_at)
        self._stalled_us, self._stalled_at = stalled_us, now
        return share

    def devices_or_mounts_have_changed(self) -> bool:
        earlier, self._events = self._events, self._read("events")
        return bool(self._mounts.poll(0)) or earlier != self._events

    def arrays_have_changed(self) -> bool:
        """md adds and fails members, and begins a sync, without an event."""
        if "mdstat" not in self._open:
            return False
        earlier, self._arrays = self._arrays, _MEMBERS_AND_SYNCS.findall(self._read("mdstat", is_short=False))
        return earlier != self._arrays
