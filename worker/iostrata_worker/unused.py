"""Proves that a device is unused. Whatever cannot be established counts as in use."""

import errno
import mmap
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from iostrata_spec.actions import Command
from iostrata_worker import blockdev
from iostrata_worker.commands import Runner
from iostrata_worker.errors import StepError

_BLKID_FOUND_NOTHING = 2
_BLKID_AMBIGUOUS = 8
_PROBE_PATIENCE_S = 5
_HOLDS = "It holds"
_SIGNATURES = {
    "LVM2_member": "an LVM physical volume",
    "linux_raid_member": "an md RAID member",
    "crypto_LUKS": "a LUKS volume",
    "swap": "a swap area",
}


def signatures(path: str, runner: Runner) -> dict[str, str]:
    """blkid's fields, read from the device itself and not from a cache."""
    probe = Command(("blkid", "--probe", "--no-part-details", "--output", "export", path), timeout_s=60)
    result = runner.attempt(probe)
    if result.status == _BLKID_AMBIGUOUS:
        return {"TYPE": "several signatures"}
    if result.status not in (0, _BLKID_FOUND_NOTHING) or result.stderr.strip():
        raise StepError(f"It cannot be probed: {result.stderr.strip() or 'blkid did not answer'}.")
    fields = dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)
    return fields if fields.keys() & {"TYPE", "PTTYPE"} else {}


def readability_problems(path: str) -> list[str]:
    """blkid answers the same for a blank device as for one that it cannot read."""
    name = blockdev.kernel_name(path)
    if name is None:
        return ["It is not a block device." if os.path.lexists(path) else "It does not exist."]
    size = blockdev.size_bytes(name)
    if size < 2 * mmap.PAGESIZE:
        return ["It cannot be probed: it has no medium or no size."]
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
        try:
            with mmap.mmap(-1, mmap.PAGESIZE) as aligned:
                for page in (0, size // mmap.PAGESIZE - 1):
                    os.preadv(descriptor, [aligned], page * mmap.PAGESIZE)
        finally:
            os.close(descriptor)
    except OSError as error:
        return [f"It cannot be probed: {error.strerror}."]
    return []


def reasons_in_use(path: str, runner: Runner) -> list[str]:
    if problems := readability_problems(path):
        return problems
    name = blockdev.kernel_name(path) or ""
    return [*users_of(path, name), *_content(path, name, runner)]


def reasons_with_remedy(path: str, runner: Runner) -> list[str]:
    reasons = reasons_in_use(path, runner)
    if reasons and all(each.startswith(_HOLDS) for each in reasons):
        reasons.append(f"If that is no longer needed, run on the host: sudo iostrata-worker wipe {shlex.quote(path)}")
    return reasons


def users_of(path: str, name: str) -> list[str]:
    if named := [*_kernel_users(name), *_exports(name)] or _lasting_openers(path):
        return named
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_EXCL))
    except OSError as error:
        busy = error.errno == errno.EBUSY
        return ["Something has it open exclusively." if busy else f"It cannot be probed: {error.strerror}."]
    return []


def _kernel_users(name: str) -> Iterator[str]:
    if blockdev.read(blockdev.SYS_BLOCK / name / "ro") != "0":
        yield "It is read-only."
    swaps = [line.split()[0] for line in (blockdev.read("/proc/swaps") or "").splitlines()[1:]]
    mounts = blockdev.mounts()
    for each in (name, *blockdev.partitions(name)):
        subject = "It" if each == name else f"Its partition {each}"
        if folders := [mount.folder for mount in mounts if mount.device == each]:
            yield f"{subject} is mounted at {folders[0]}."
        if each in map(blockdev.kernel_name, swaps):
            yield f"{subject} is in use as swap."
        for holder in blockdev.holders(each):
            yield f"{subject} is held by {blockdev.read(blockdev.SYS_BLOCK / holder / 'dm/name') or holder}."


def _exports(name: str) -> Iterator[str]:
    """Neither fileio backstores, NVMe namespaces nor loop devices open their device exclusively."""
    config = Path("/sys/kernel/config")
    for info in config.glob("target/core/*/*/info"):
        words = (blockdev.read(info) or "").split()
        if any(word.startswith("/") and blockdev.kernel_name(word) == name for word in words):
            yield f"It is exported by the LIO backstore {info.parent.name}."
    for file in config.glob("nvmet/subsystems/*/namespaces/*/device_path"):
        if blockdev.kernel_name(blockdev.read(file) or "") == name:
            yield f"It is exported by the NVMe subsystem {file.parents[2].name}."
    for file in blockdev.SYS_BLOCK.glob("loop*/loop/backing_file"):
        if blockdev.kernel_name(blockdev.read(file) or "") == name:
            yield f"It backs the loop device {file.parents[1].name}."


def _lasting_openers(path: str) -> list[str]:
    """udev's helpers and monitoring tools open devices for a moment. They get a few seconds to finish."""
    deadline = time.monotonic() + _PROBE_PATIENCE_S
    while (openers := list(_openers(path))) and time.monotonic() < deadline:
        time.sleep(0.2)
    return openers


def _openers(path: str) -> Iterator[str]:
    """A database or virtual machine on a raw device leaves no signature and takes no exclusive claim."""
    target = os.path.realpath(path)
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            if any(_points_at(entry.path, target) for entry in os.scandir(f"/proc/{pid}/fd")):
                yield f"It is open in process {pid} ({blockdev.read(f'/proc/{pid}/comm')})."


def _points_at(link: str, target: str) -> bool:
    try:
        return os.readlink(link) == target  # noqa: PTH115
    except OSError:
        return False


def _content(path: str, name: str, runner: Runner) -> Iterator[str]:
    try:
        found = signatures(path, runner)
    except StepError as error:
        yield str(error)
        return
    if kind := found.get("TYPE"):
        what = f"a filesystem ({kind})" if found.get("USAGE") == "filesystem" else _SIGNATURES.get(kind, kind)
        yield f"{_HOLDS} {what}."
    if "PTTYPE" in found:
        yield f"{_HOLDS} a partition table ({found['PTTYPE']})."
    elif blockdev.partitions(name):
        yield "The kernel sees partitions on it."
