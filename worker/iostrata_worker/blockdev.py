"""What sysfs and procfs say about block devices. Devices are named here as the kernel names them."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from iostrata_spec.units import format_size

SYS_BLOCK = Path("/sys/class/block")


def read(path: Path | str) -> str | None:
    try:
        return Path(path).read_text(errors="replace").replace("\0", "").strip()
    except OSError:
        return None


def read_all(folder: Path | str, files: dict[str, str]) -> dict[str, str]:
    """By label, the files that exist and are not empty."""
    return {label: value for label, file in files.items() if (value := read(Path(folder) / file))}


def boot_id() -> str:
    return read("/proc/sys/kernel/random/boot_id") or ""


def _named(number: int) -> str | None:
    link = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")
    return link.resolve().name if link.exists() else None


def kernel_name(path: str) -> str | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return _named(status.st_rdev) if stat.S_ISBLK(status.st_mode) else None


def size_bytes(name: str) -> int:
    return int(read(SYS_BLOCK / name / "size") or 0) * 512


def partitions(name: str) -> list[str]:
    return sorted(file.parent.name for file in (SYS_BLOCK / name).glob("*/partition"))


def holders(name: str) -> list[str]:
    return sorted(link.name for link in (SYS_BLOCK / name / "holders").glob("*"))


def mapped_devices() -> dict[str, str]:
    """Kernel names by device-mapper name."""
    return {read(file) or "": file.parents[1].name for file in SYS_BLOCK.glob("dm-*/dm/name")}


def is_logical_volume(name: str) -> bool:
    return (read(SYS_BLOCK / name / "dm/uuid") or "").startswith("LVM-")


def identity(name: str) -> str:
    """Tells this device from whatever may have its name later."""
    folder = SYS_BLOCK / name
    if start := read(folder / "start"):
        return f"{identity(folder.resolve().parent.name)} from sector {start}"
    sources = ("dm/uuid", "md/uuid", "loop/backing_file", "wwid", "device/wwid", "serial", "device/serial")
    known = next(filter(None, (read(folder / source) for source in sources)), None)
    return " ".join(known.split()) if known else f"{name} of boot {boot_id()[:8]}"


@dataclass(frozen=True)
class Mount:
    device: str | None
    folder: str
    type: str
    options: str


def mounts() -> list[Mount]:
    found = []
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        own, filesystem = (part.split(" ") for part in line.split(" - ", 1))
        folder = re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), own[4])
        # Btrfs reports a made-up device number, and the root filesystem a made-up path.
        device = _named(os.makedev(*map(int, own[2].split(":"))))
        if device is None and filesystem[1].startswith("/dev/"):
            device = kernel_name(filesystem[1])
        options = ",".join(dict.fromkeys(f"{own[5]},{filesystem[2]}".split(",")))
        found.append(Mount(device, folder, filesystem[0], options))
    return found


def mount_holding(path: str) -> Mount | None:
    resolved = Path(path).resolve()
    holding = (mount for mount in reversed(mounts()) if resolved.is_relative_to(mount.folder))
    return max(holding, key=lambda mount: len(mount.folder), default=None)


def counts_io(name: str) -> bool:
    """An admin can turn a request queue's counters off."""
    return not (queue_folder(name).parent / "mq").exists() or queue_setting(name, "iostats") != "0"


def syncing_arrays(name: str) -> list[str]:
    """The md arrays, at or under this device, that are syncing or scrubbing."""
    folder = queue_folder(name).parent
    own = [folder.name] if read(folder / "md/sync_action") not in (None, "idle", "frozen") else []
    return own + [array for lower in (folder / "slaves").glob("*") for array in syncing_arrays(lower.name)]


def queue_folder(name: str) -> Path:
    folder = (SYS_BLOCK / name).resolve()
    return (folder.parent if (folder / "partition").exists() else folder) / "queue"


def queue_setting(name: str, setting: str) -> str | None:
    value = read(queue_folder(name) / setting)
    chosen = re.search(r"\[(.+)\]", value or "")
    return chosen[1] if chosen else value


def describe(name: str) -> dict[str, str]:
    """What could explain a figure measured on this device."""
    queue = ("scheduler", "nr_requests", "read_ahead_kb", "max_sectors_kb", "logical_block_size", "write_cache")
    hardware = {
        "model": "device/model",
        "firmware": "device/firmware_rev",
        "revision": "device/rev",
        "device queue depth": "device/queue_depth",
    }
    # The node is the controller's, some way up the device tree.
    node = next(filter(None, (read(folder / "numa_node") for folder in (SYS_BLOCK / name).resolve().parents)), "-1")
    return (
        {"device": name, "size": format_size(size_bytes(name))}
        | {setting: value for setting in queue if (value := queue_setting(name, setting))}
        | read_all(queue_folder(name).parent, hardware)
        | ({"NUMA node": node} if node != "-1" else {})
    )
