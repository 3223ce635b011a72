"""Proves that a device is unused. Whatever cannot be established counts as in use."""

import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from iostrata_worker import blockdev, device_nodes, mount_table
from iostrata_worker.commands import Runner
from iostrata_worker.device_nodes import Openers
from iostrata_worker.errors import StepError
from iostrata_worker.own_command import own_command
from iostrata_worker.unused.probing import probe, readability_problems, signatures
from iostrata_worker.unused.reserved import reservations, reserved_type
from iostrata_worker.unused.users import users_of

__all__ = ["contents", "readability_problems", "reasons_in_use", "reasons_not_to_wipe", "signatures", "survey"]

_PROBES_AT_ONCE = 8
_SIGNATURES = {
    "LVM2_member": "an LVM physical volume",
    "linux_raid_member": "an md RAID member",
    "crypto_LUKS": "a LUKS volume",
    "swap": "a swap area",
}


def reasons_in_use(path: str, runner: Runner, with_remedy: bool = False) -> list[str]:
    if problems := readability_problems(path):
        return problems
    return _merged(path, reasons_not_to_wipe(path, runner), contents(path, runner), with_remedy)


def survey(paths: Sequence[str], runner: Runner) -> dict[str, list[str]]:
    """For each device, why it counts as in use, with the remedy. Quicker than asking of each in turn."""
    found = {path: readability_problems(path) for path in paths}
    readable = [path for path, problems in found.items() if not problems]
    # blkid makes about a hundred reads of a device. It ends before users are looked for, or it would be one of them.
    with ThreadPoolExecutor(_PROBES_AT_ONCE) as pool:
        probed = list(pool.map(lambda path: contents(path, runner), readable))
    openers = device_nodes.find_openers() if readable else None
    for path, held in zip(readable, probed, strict=True):
        found[path] = _merged(path, reasons_not_to_wipe(path, runner, openers), held, with_remedy=True)
    return found


def _merged(path: str, reasons: list[str], held: list[str], with_remedy: bool) -> list[str]:
    if with_remedy and held and not reasons:
        return [*held, f"If that is no longer needed, run on the host: {own_command()} wipe {shlex.quote(path)}"]
    remedy = _in_place_of_overwriting(path) if with_remedy and reasons else []
    return list(dict.fromkeys([*reasons, *held, *remedy]))


def _in_place_of_overwriting(path: str) -> list[str]:
    """How a mounted device can be measured with its data in place."""
    name = blockdev.kernel_name(path) or ""
    devices = (name, *blockdev.partitions(name))
    mounts = [mount for mount in mount_table.mounts(blockdev.host_process()) if mount.device in devices]
    if not mounts:
        return []
    # The system's own folders are no place for test files, and a name that cannot be shown cannot be pasted.
    folders = (
        mount.folder
        for mount in mounts
        if "ro" not in mount.options.split(",")
        and mount.path.parts[1:2] not in ((), ("boot",), ("efi",), ("etc",), ("usr",))
        and mount.folder == str(mount.path)
    )
    if folder := next(folders, None):
        layer, allowing = "Directory", f"directory {shlex.quote(folder)}"
    else:
        layer, allowing = "Device, read-only", f"read-only {shlex.quote(path)}"
    measuring = f"To measure it with its data in place, use a “{layer}” layer"
    return [f"{measuring}, and run on the host: {own_command()} allow {allowing}"]


def reasons_not_to_wipe(path: str, runner: Runner, openers: Openers | None = None) -> list[str]:
    """What uses the device now, or is set to. Old contents alone are no reason."""
    name = blockdev.kernel_name(path) or ""
    reasons = users_of(path, name, openers)
    try:
        reasons += reservations(path, name, runner)
        reasons += _whole_disk_content(name, runner)
    except StepError as error:
        reasons.append(str(error))
    return reasons


def contents(path: str, runner: Runner) -> list[str]:
    partitions = blockdev.partitions(blockdev.kernel_name(path) or "")
    try:
        found = probe(path, runner)
        types = {partition: reserved_type(probe(f"/dev/{partition}", runner)) for partition in partitions}
    except StepError as error:
        return [str(error)]
    held = [f"It holds {_described(found)}."] if "TYPE" in found else []
    if "PTTYPE" in found:
        held.append(f"It holds a partition table ({found['PTTYPE']}).")
    elif partitions:
        held.append("The kernel sees partitions on it.")
    return held + [f"Its partition {partition} is {what}." for partition, what in types.items() if what]


def _whole_disk_content(name: str, runner: Runner) -> Iterator[str]:
    """A member of a mirror shows the array's partitions as its own."""
    if (disk := blockdev.parent(name)) and "TYPE" in (found := probe(f"/dev/{disk}", runner)):
        yield f"Its disk {blockdev.known_as(disk)} holds {_described(found)}."


def _described(found: dict[str, str]) -> str:
    kind = found["TYPE"]
    return f"a filesystem ({kind})" if found.get("USAGE") == "filesystem" else _SIGNATURES.get(kind, kind)
