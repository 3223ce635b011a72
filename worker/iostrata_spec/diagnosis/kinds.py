"""The kinds of layer that can be found on a host, and how each passes requests down."""

from dataclasses import dataclass
from typing import Literal

from iostrata_spec.layers.base import Family

Passing = Literal[
    "end",  # it serves them itself, or what is beneath it cannot be seen
    "same",  # it has no time of its own: its requests are those of the devices beneath it
    "forward",  # each goes to one of the devices beneath, whole or in pieces
    "mirror",  # a read goes to one copy, and a write to several
    "rework",  # a request may cause others of either direction, or none, and may end before they do
]


@dataclass(frozen=True)
class FoundKind:
    title: str
    family: Family
    passing: Passing
    # The devices beneath it do like work, so they can be compared with each other.
    has_peers: bool = False
    # What its counters leave out, as sentences about `{device}`.
    unseen: str = ""


_UNSEEN_IN_NFS = (
    "{device} is an NFS mount, and its figures are those of its READ and WRITE calls. They cannot tell the network "
    "from the server or its disks, and leave out commits, metadata calls and reads that this host's cache "
    "answers. To see further, diagnose the exported folder on the server."
)
_UNSEEN_IN_ZFS = (
    "{device} is a ZFS pool, and its figures are those of its devices, which all of its datasets share. They leave out "
    "reads that the ARC answers, and time in ZFS's own queues and write throttle; most writes reach the devices "
    "later than the application made them. To see ZFS's queues, run: zpool iostat -l"
)


FOUND_KINDS = {
    "disk": FoundKind("disk", "Sources", "end"),
    "iscsi_initiator": FoundKind("iSCSI disk", "Network", "end"),
    "nvme_initiator": FoundKind("NVMe over fabrics", "Network", "end"),
    "nvme_multipath": FoundKind("NVMe multipath", "Network", "same", has_peers=True),
    "partition": FoundKind("partition", "Block devices", "same"),
    "filesystem": FoundKind("filesystem", "Filesystems", "same"),
    "nfs_mount": FoundKind("NFS mount", "Network", "end", unseen=_UNSEEN_IN_NFS),
    "zpool": FoundKind("ZFS pool", "ZFS", "same", unseen=_UNSEEN_IN_ZFS),
    "zvol": FoundKind("ZFS volume", "ZFS", "rework"),
    "loop": FoundKind("loop device", "Block devices", "rework"),
    "mdraid": FoundKind("md RAID", "Block devices", "forward", has_peers=True),
    "linear_lv": FoundKind("linear LV", "LVM", "forward"),
    "striped_lv": FoundKind("striped LV", "LVM", "forward", has_peers=True),
    "raid_lv": FoundKind("RAID LV", "LVM", "forward", has_peers=True),
    "thin_lv": FoundKind("thin LV", "LVM", "forward"),
    "thin_pool": FoundKind("thin pool", "LVM", "rework"),
    "snapshot": FoundKind("classic snapshot", "LVM", "rework"),
    "snapshot_origin": FoundKind("origin of a snapshot", "LVM", "forward"),
    "cache": FoundKind("cache", "LVM", "rework"),
    "bcache": FoundKind("bcache", "Block devices", "rework"),
    "crypt": FoundKind("dm-crypt", "Block devices", "forward"),
    "multipath": FoundKind("multipath", "Network", "forward", has_peers=True),
    "delay": FoundKind("dm-delay", "Block devices", "forward"),
    "dm_linear": FoundKind("dm-linear", "Block devices", "forward"),
    "dm_striped": FoundKind("dm-stripe", "Block devices", "forward", has_peers=True),
    # Their tables are of a target that is not named above, or could not be read.
    "lv": FoundKind("LV", "LVM", "forward", has_peers=True),
    "dm": FoundKind("device-mapper", "Block devices", "forward"),
    "other": FoundKind("device", "Block devices", "rework"),
}


def passing_of_raid(level: str) -> Passing:
    """`level` is md's or dm-raid's, such as raid10 or raid5_ls."""
    if level in ("raid0", "linear"):
        return "forward"
    return "mirror" if level in ("raid1", "raid10", "mirror") else "rework"
