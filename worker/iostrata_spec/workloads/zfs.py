"""When ZFS answers from memory although direct I/O was asked for, by the settings that a worker reads back."""

from collections.abc import Mapping

from iostrata_spec.units import exact_size
from iostrata_spec.versions import version_of
from iostrata_spec.workloads.workload import Workload

VERSION = "ZFS version"
_READ_BACK = ("type", "direct", "primarycache", "recordsize", "volblocksize", "sync", "compression", "logbias")
_FIRST_WITH_DIRECT_IO = (2, 3)
_PAGE_BYTES = 4096


def label_of(name: str) -> str:
    return f"ZFS {name}"


PROPERTIES = {name: label_of(name) for name in _READ_BACK}


def is_zfs(settings: Mapping[str, str]) -> bool:
    return VERSION in settings or settings.get("filesystem") == "zfs"


def why_through_memory(settings: Mapping[str, str], workload: Workload, writes: bool) -> str | None:
    """None when the reads, or the writes, must wait for the pool's disks."""
    told = {name: settings.get(label) for name, label in PROPERTIES.items()}
    if not writes and told["primarycache"] in ("none", "metadata"):
        return None
    if writes and (told["sync"] == "always" or (workload.sync != "none" and told["sync"] != "disabled")):
        return None
    version = version_of(settings.get(VERSION))
    if told["type"] == "volume":
        return "A zvol has no direct I/O"
    if not version:
        return "ZFS before 2.3 has no direct I/O, and the worker did not tell this one's version"
    if version < _FIRST_WITH_DIRECT_IO:
        return f"ZFS {settings[VERSION]} accepts direct I/O and ignores it"
    if told["direct"] == "disabled":
        return "The dataset has direct=disabled"
    if not workload.direct and told["direct"] != "always":
        return "The workload is buffered"
    unit = int(told["recordsize"] or 0) if writes else _PAGE_BYTES
    if unit and any(sizes.not_multiple_of(unit) for sizes in (workload.read_sizes, workload.write_sizes)):
        return f"ZFS takes direct {'writes' if writes else 'reads'} only in multiples of {exact_size(unit)}"
    return None
