"""lsblk's tree, which says which of iostat's devices sits on which."""

import re
from collections.abc import Sequence

from iostrata_server.formats.pasted.model import DeviceTree, ListedDevice
from iostrata_server.formats.pasted.transcript import Transcript

_MOST_DEVICES = 2000
_HEADER = re.compile(r"K?NAME(?:\s++(?:[A-Z][A-Z:%-]*+)){1,60}+", re.IGNORECASE)
_KNOWN_COLUMN = re.compile(r"\b(?:MAJ:MIN|FSTYPE|MOUNTPOINTS?|TYPE)\b", re.IGNORECASE)
_ROW = re.compile(
    r"(?P<indent>[│| \t]{0,200}+(?=[├└`])|[│| \t]{0,200}?(?=\|-)|)(?P<branch>[├└|`][─-])?"
    r"(?:/dev/(?:mapper/)?)?(?P<name>\w[\w.+!-]{0,200}+)(?P<rest>\s.*+)?"
)
# Further mount points of the device on the line before.
_CONTINUED = re.compile(r"[│| \t]*+/(?!dev/).*+|[│| \t]++")
_TYPE = re.compile(r"\s(disk|part|lvm|crypt|mpath|loop|rom|dm|md|linear|raid\d{1,2})(?=\s|$)")
_NUMBER = re.compile(r"\s(\d{1,4}):(\d{1,8})(?=\s|$)")
_KERNEL_NAME = re.compile(r"\b(dm-\d{1,8})\b")
_MOUNT_POINT = re.compile(r"\s(/(?!dev/)\S*+|\[SWAP\])$")
_ELLIPSIS = re.compile(r"[│| \t]*+[\[(<]?(?:\.{2,20}+|…|snip|truncated)[\])>]?", re.IGNORECASE)
_PARTITION = re.compile(r"((?:x?vd|sd|hd|dasd)[a-z]{1,4})\d{1,3}|(\w{1,40}\d)p\d{1,3}")
DISK_NAME = re.compile(
    r"(?:x?vd|sd|hd|dasd)[a-z]{1,4}|(?:nvme|mmcblk|loop|sr|zram|rbd|nbd|pmem|a?da|nda|nvd)\d\w*|(?:ata|wwn|scsi|nvme)-\S++"
)
# Stands for the members of an array that were cut out of the text.
_LEFT_OUT = "…"


def disk_of(name: str) -> str | None:
    """If the name is a partition's."""
    return found[1] or found[2] if (found := _PARTITION.fullmatch(name)) else None


def is_drbd(name: str) -> bool:
    """lsblk calls it a disk, though it sits on one."""
    return bool(re.fullmatch(r"drbd\d+", name))


def is_header(line: str) -> bool:
    return bool(_HEADER.fullmatch(line) and _KNOWN_COLUMN.search(line))


def read_lsblk(transcript: Transcript, host: str | None) -> list[DeviceTree]:
    trees, unread = [], transcript.unread(host)
    for index, number in enumerate(unread):
        line = transcript.lines[number]
        if not transcript.is_read(number) and ((has_header := is_header(line)) or _is_first_row(line)):
            rows = unread[index + has_header : index + 1 + _MOST_DEVICES]
            devices, count = _devices([transcript.lines[row] for row in rows])
            if devices:
                transcript.claim([number, *rows[:count]], "lsblk")
                trees.append(DeviceTree(number, host, _right_way_up(devices)))
    return trees


def _is_first_row(line: str) -> bool:
    return (
        ":" in line and len(line) < 1000 and bool(_ROW.fullmatch(line) and _NUMBER.search(line) and _TYPE.search(line))
    )


def _right_way_up(devices: dict[str, ListedDevice]) -> dict[str, ListedDevice]:
    """`lsblk -s` lists the disks beneath what sits on them."""
    hanging = (device for device in devices.values() if device.on and not is_drbd(device.name))
    if any(device.type == "disk" or device.name in map(disk_of, device.on) for device in hanging):
        pairs = [(upper, device.name) for device in devices.values() for upper in device.on]
        for device in devices.values():
            device.on = []
        for upper, lower in pairs:
            devices[upper].on.append(lower)
    return devices


def _devices(lines: Sequence[str]) -> tuple[dict[str, ListedDevice], int]:
    """With the number of lines that they take."""
    devices: dict[str, ListedDevice] = {}
    # From the disk up to the last row: each one's indent, whether it is the last on its device, and its name.
    route: list[tuple[int, bool, str]] = []
    is_cut, count = False, 0
    for line in lines:
        if _ELLIPSIS.fullmatch(line) or (devices and _CONTINUED.fullmatch(line)):
            is_cut, count = is_cut or not _CONTINUED.fullmatch(line), count + 1
            continue
        row = _ROW.fullmatch(line)
        rest = row["rest"] or "" if row else ""
        if not row or not (row["branch"] or _NUMBER.search(rest) or DISK_NAME.fullmatch(row["name"])):
            break
        count += 1
        # Leading spaces are often lost. They only ever stand under a last branch, which then has no later sibling.
        indent = len(row["indent"]) if row["branch"] else -1
        while route and (route[-1][0] > indent or (route[-1][0] == indent and not route[-1][1])):
            route.pop()
        device = devices.setdefault(row["name"], _device(row["name"], rest))
        if route and route[-1][2] not in device.on:
            device.on.append(route[-1][2])
        route.append((indent, (row["branch"] or "").startswith(("└", "`")), device.name))
    for array in [device for device in devices.values() if is_cut and (device.type or "").startswith("raid")]:
        if len(array.on) == 1:
            array.on.append(name := f"{_LEFT_OUT}{array.name}")
            devices[name] = ListedDevice(name, "disk")
    return devices, count


def _device(name: str, rest: str) -> ListedDevice:
    kind, number, known, mounted = (form.search(rest) for form in (_TYPE, _NUMBER, _KERNEL_NAME, _MOUNT_POINT))
    device = ListedDevice(name, kind[1] if kind else None, mount_point=mounted[1] if mounted else None)
    device.numbered_name = f"dev{number[1]}-{number[2]}" if number else None
    if known:
        device.kernel_name = known[1]
    elif number and device.type in ("lvm", "crypt", "mpath", "dm"):
        device.kernel_name = f"dm-{number[2]}"
    return device
