"""The kinds of layer that can be found on a host, and how each passes requests down."""

from dataclasses import dataclass
from typing import Literal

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
    passing: Passing
    # The devices beneath it do like work, so they can be compared with each other.
    has_peers: bool = False


FOUND_KINDS = {
    "disk": FoundKind("disk", "end"),
    "iscsi_initiator": FoundKind("iSCSI disk", "end"),
    "nvme_initiator": FoundKind("NVMe over fabrics", "end"),
    "nvme_multipath": FoundKind("NVMe multipath", "same", has_peers=True),
    "partition": FoundKind("partition", "same"),
    "filesystem": FoundKind("filesystem", "same"),
    "loop": FoundKind("loop device", "rework"),
    "mdraid": FoundKind("md RAID", "forward", has_peers=True),
    "linear_lv": FoundKind("linear LV", "forward"),
    "striped_lv": FoundKind("striped LV", "forward", has_peers=True),
    "raid_lv": FoundKind("RAID LV", "forward", has_peers=True),
    "thin_lv": FoundKind("thin LV", "forward"),
    "thin_pool": FoundKind("thin pool", "rework"),
    "snapshot": FoundKind("classic snapshot", "rework"),
    "snapshot_origin": FoundKind("origin of a snapshot", "forward"),
    "cache": FoundKind("cache", "rework"),
    "bcache": FoundKind("bcache", "rework"),
    "crypt": FoundKind("dm-crypt", "forward"),
    "multipath": FoundKind("multipath", "forward", has_peers=True),
    "delay": FoundKind("dm-delay", "forward"),
    "dm_linear": FoundKind("dm-linear", "forward"),
    "dm_striped": FoundKind("dm-stripe", "forward", has_peers=True),
    # Their tables are of a target that is not named above, or could not be read.
    "lv": FoundKind("LV", "forward", has_peers=True),
    "dm": FoundKind("device-mapper", "forward"),
}


def passing_of_raid(level: str) -> Passing:
    """`level` is md's or dm-raid's, such as raid10 or raid5_ls."""
    if level in ("raid0", "linear"):
        return "forward"
    return "mirror" if level in ("raid1", "raid10", "mirror") else "rework"
