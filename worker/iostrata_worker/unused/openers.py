"""Which processes have which devices open, through any node.

A database or virtual machine on a raw device leaves no signature and takes no exclusive claim.
"""

import ctypes
import os
import stat
import struct
from collections import defaultdict
from contextlib import suppress

from iostrata_worker import blockdev

# A device's type (block or character), major and minor.
Node = tuple[int, int, int]
# The ids of the processes that have each open.
Openers = dict[Node, set[str]]

# They keep disks open only to watch them. What they make of a disk shows as its holder.
_WATCHERS = ("multipathd", "mdmon")

_AT_FDCWD, _AT_STATX_DONT_SYNC, _STATX_TYPE = -100, 0x4000, 0x1
# stx_mode, stx_rdev_major and stx_rdev_minor of `struct statx`.
_STATX = struct.Struct("=28xH98xII120x")
_libc = ctypes.CDLL(None)


def _node_behind(link: bytes) -> Node | None:
    """A plain stat would hang on a file of an NFS server that is down."""
    answer = ctypes.create_string_buffer(_STATX.size)
    if _libc.statx(_AT_FDCWD, link, _AT_STATX_DONT_SYNC, _STATX_TYPE, answer) != 0:
        return None
    mode, major, minor = _STATX.unpack(answer)
    return (stat.S_IFMT(mode), major, minor) if stat.S_ISBLK(mode) or stat.S_ISCHR(mode) else None


def find_openers() -> Openers:
    openers: Openers = defaultdict(set)
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd".encode()) as descriptors:
            for node in filter(None, (_node_behind(descriptor.path) for descriptor in descriptors)):
                openers[node].add(pid)
    return openers


def _nodes_of(name: str) -> list[Node]:
    """Its own number, and those of the character devices that pass commands to it."""
    folder = blockdev.SYS_BLOCK / name
    passing = [*folder.glob("device/scsi_generic/*/dev"), *folder.glob("device/bsg/*/dev")]
    if name.startswith("nvme"):
        passing += folder.glob(f"device/ng{name.removeprefix('nvme')}/dev")
    files = [(stat.S_IFBLK, folder / "dev"), *((stat.S_IFCHR, file) for file in passing)]
    numbers = ((kind, (blockdev.read(file) or "").partition(":")) for kind, file in files)
    return [(kind, int(major), int(minor)) for kind, (major, _, minor) in numbers if major]


def _only_watches(pid: str) -> bool:
    try:
        program = os.readlink(f"/proc/{pid}/exe")  # noqa: PTH115
    except OSError:
        return False
    return program.removesuffix(" (deleted)").rpartition("/")[2] in _WATCHERS


def processes_with(name: str, openers: Openers) -> list[str]:
    """Such as "812 (qemu-system-x86)"."""
    pids = sorted({pid for node in _nodes_of(name) for pid in openers.get(node, ())}, key=int)
    return [f"{pid} ({blockdev.read(f'/proc/{pid}/comm')})" for pid in pids if not _only_watches(pid)]
