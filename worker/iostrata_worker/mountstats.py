"""An NFS mount's READ and WRITE calls, in the shape of a line of /proc/diskstats."""

import re
from collections.abc import Collection, Iterator
from itertools import zip_longest

from iostrata_spec.protocol.events import MOUNT_PREFIX
from iostrata_worker.kernel_root import procfs
from iostrata_worker.kernel_text import printable, read_whole, unescaped

NFS_TYPES = ("nfs", "nfs4")
_HEADING = re.compile(r"^(?:device [^ ]*|no device) mounted on ([^ ]+) with fstype \S+", re.MULTILINE)


def _mounts_in(text: str) -> Iterator[tuple[str, list[int], list[int], list[int]]]:
    """Each by the prefix and its mount point, with the rows for its bytes, its reads and its writes."""
    _, *parts = _HEADING.split(text)
    for folder, body in zip(parts[::2], parts[1::2], strict=True):
        rows = dict(re.findall(r"^\s*(bytes|READ|READ_PLUS|WRITE):\s+([\d ]+)$", body, re.MULTILINE))
        if {"bytes", "READ", "WRITE"} <= rows.keys():
            sizes, reads, writes = (list(map(int, rows[name].split())) for name in ("bytes", "READ", "WRITE"))
            # NFS 4.2 reads with this call where the kernel has it.
            reads = [sum(pair) for pair in zip_longest(reads, map(int, rows.get("READ_PLUS", "").split()), fillvalue=0)]
            yield MOUNT_PREFIX + printable(unescaped(folder)), sizes, reads, writes


def parse(text: str) -> dict[str, list[int]]:
    """A call's time includes its wait to be sent. Busy time is not counted."""
    found = {}
    for name, sizes, reads, writes in _mounts_in(text):
        read, written = [reads[0], 0, sizes[4] // 512, reads[7]], [writes[0], 0, sizes[5] // 512, writes[7]]
        found[name] = [*read, *written, 0, 0, reads[7] + writes[7]]
    return found


def answered_calls() -> dict[str, tuple[int, int]]:
    """How many, and their milliseconds from being sent to being answered."""
    mounts = _mounts_in(read_whole(procfs("self/mountstats")))
    return {name: (reads[0] + writes[0], reads[6] + writes[6]) for name, _, reads, writes in mounts}


def read_mounts(names: Collection[str]) -> dict[str, list[int]]:
    """The kernel answers this even while a server does not."""
    if not any(name.startswith(MOUNT_PREFIX) for name in names):
        return {}
    every = parse(read_whole(procfs("self/mountstats")))
    return {name: fields for name, fields in every.items() if name in names}
