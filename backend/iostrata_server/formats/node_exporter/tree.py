"""What sits on what, as far as node_exporter's labels prove it. They name no device's members."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.formats.node_exporter.scrapes import MAPPER_INFO, Labels, Names, Scrape
from iostrata_server.formats.pasted.lsblk import disk_of
from iostrata_server.formats.pasted.model import ListedDevice
from iostrata_spec.diagnosis.traffic import Requests, alike

_CONTENT_INFO, _MOUNTS, MEMBERS = "node_disk_filesystem_info", "node_filesystem_size_bytes", "node_md_disks"
METRICS = (_CONTENT_INFO, _MOUNTS, MEMBERS)
_TYPES = {"LVM": "lvm", "CRYPT": "crypt", "mpath": "mpath"}
_LUKS = re.compile(r"CRYPT-LUKS\d-([0-9a-f]{32})-")


def mounts_in(scrapes: Sequence[Scrape], names: Names) -> dict[str, str]:
    """By mount point, the name of its device, or else what the mount table has, as for NFS."""
    mounts = {}
    for scrape in scrapes:
        named = names.at(scrape)
        for labels, _ in scrape.samples[_MOUNTS]:
            device = labels.get("device", "").removeprefix("/dev/").removeprefix("mapper/")
            mounts[labels.get("mountpoint", "")] = named.get(device, device)
    return mounts


def devices_in(scrape: Scrape, names: Names, loads: Mapping[str, Requests]) -> dict[str, ListedDevice]:
    """All but disks that nothing is known to sit on. A volume's `on` is empty where the labels do not tell."""
    named = names.at(scrape)
    mapped, contents = (
        {named[device]: labels for device, labels in scrape.labels(metric).items() if device in named}
        for metric in (MAPPER_INFO, _CONTENT_INFO)
    )
    devices = {name: ListedDevice(name, "md") for name in named.values() if re.fullmatch(r"md\d+", name)}
    for name, labels in mapped.items():
        devices[name] = ListedDevice(name, _TYPES.get(labels.get("uuid", "").partition("-")[0], "dm"))
    for upper, lowers in (
        *_encrypted(mapped, contents),
        *_arrays(scrape, contents),
        *_volumes(mapped, contents, loads),
    ):
        if upper in devices:
            devices[upper].on = lowers
            devices |= {lower: ListedDevice(lower, "disk") for lower in lowers if lower not in devices}
    return devices


def add_mounts(devices: dict[str, ListedDevice], mounts: Mapping[str, str], counted: Mapping[str, object]) -> None:
    """Of a device's mount points, the shortest stands. node_exporter leaves out partitions, and has their disks."""
    for mount_point, name in sorted(mounts.items(), key=lambda mount: len(mount[0])):
        if name not in devices and (disk := disk_of(name)) and (disk in counted or disk in devices):
            devices.setdefault(disk, ListedDevice(disk, "disk"))
            devices[name] = ListedDevice(name, "part", on=[disk])
        elif name not in devices and name in counted:
            devices[name] = ListedDevice(name, "dm" if name.startswith("dm-") else "disk")
        if name in devices and not devices[name].mount_point:
            devices[name].mount_point = mount_point


def _holding(contents: Mapping[str, Labels], content: str) -> dict[str, list[str]]:
    """By UUID."""
    found = defaultdict(list)
    for name, labels in sorted(contents.items()):
        if labels.get("type") == content:
            found[labels.get("uuid", "").replace("-", "")].append(name)
    return found


def _encrypted(mapped: Mapping[str, Labels], contents: Mapping[str, Labels]) -> Iterator[tuple[str, list[str]]]:
    headers = _holding(contents, "crypto_LUKS")
    for name, labels in mapped.items():
        if (luks := _LUKS.match(labels.get("uuid", ""))) and len(lowers := headers.get(luks[1], [])) == 1:
            yield name, lowers


def _arrays(scrape: Scrape, contents: Mapping[str, Labels]) -> Iterator[tuple[str, list[str]]]:
    """Members share their array's UUID, which no label of the array has. So only their number can pair them."""
    sizes: dict[str, int] = defaultdict(int)
    active: dict[str, int] = defaultdict(int)
    for labels, count in scrape.samples[MEMBERS]:
        sizes[labels.get("device", "")] += int(count)
        active[labels.get("device", "")] += int(count) * (labels.get("state") == "active")
    groups = list(_holding(contents, "linux_raid_member").values())
    for array, size in sizes.items():
        fitting = [members for members in groups if len(members) == size]
        # Which member is a spare, or has failed, is not said.
        if len(fitting) == 1 and list(sizes.values()).count(size) == 1 and active[array] == size:
            yield array, fitting[0]


def _volumes(
    mapped: Mapping[str, Labels], contents: Mapping[str, Labels], loads: Mapping[str, Requests]
) -> Iterator[tuple[str, list[str]]]:
    """With one physical volume, if its bytes bear that out: there may be others, on partitions."""
    volumes = [name for name, labels in mapped.items() if labels.get("uuid", "").startswith("LVM-")]
    physical = [name for names in _holding(contents, "LVM2_member").values() for name in names]
    sectors = sum(loads.get(name, Requests()).sectors for name in volumes)
    is_one_group = len({mapped[name].get("vg_name") for name in volumes}) == 1
    if is_one_group and len(physical) == 1 and alike(sectors, loads.get(physical[0], Requests()).sectors):
        yield from ((name, physical) for name in volumes)
