"""Every layer kind. A new one is added to `AnyLayer`, or to `_FoundOnly` if it cannot be built."""

from typing import Annotated, get_args

from pydantic import Field

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.block import Crypt, Loop, Partition
from iostrata_spec.layers.filesystems import AnyFilesystem, Btrfs, Ext4, Xfs
from iostrata_spec.layers.iscsi import IscsiInitiator, IscsiTarget, Multipath
from iostrata_spec.layers.lvm_derived import Cache, Snapshot, ThinLv, ThinPool
from iostrata_spec.layers.lvm_found import AnyLv, SnapshotOrigin
from iostrata_spec.layers.lvm_groups import ExistingGroup, VolumeGroup
from iostrata_spec.layers.lvm_mirror import Mirror
from iostrata_spec.layers.lvm_volumes import LinearLv, RaidLv, StripedLv
from iostrata_spec.layers.nfs import NfsExport, NfsMount
from iostrata_spec.layers.nvme import NvmeInitiator, NvmeMultipath, NvmeTarget
from iostrata_spec.layers.portals import IscsiPortal, NvmePortal
from iostrata_spec.layers.raid import MdRaid
from iostrata_spec.layers.sources import Directory, Disk, ExistingLv, File, ReadOnlyDevice
from iostrata_spec.layers.unbuilt import AnyDevice, AnyMapping, Bcache, Delay, DmLinear, DmStriped, Drbd
from iostrata_spec.layers.zfs import Zfs, Zpool, Zvol

AnyLayer = Annotated[
    Disk
    | File
    | ExistingLv
    | ExistingGroup
    | Directory
    | ReadOnlyDevice
    | IscsiPortal
    | NvmePortal
    | Loop
    | Partition
    | MdRaid
    | Crypt
    | VolumeGroup
    | LinearLv
    | StripedLv
    | RaidLv
    | Mirror
    | ThinPool
    | ThinLv
    | Snapshot
    | Cache
    | Zpool
    | Zvol
    | Zfs
    | IscsiTarget
    | IscsiInitiator
    | Multipath
    | NvmeTarget
    | NvmeInitiator
    | NfsExport
    | NfsMount
    | Ext4
    | Xfs
    | Btrfs,
    Field(discriminator="kind"),
]

_FoundOnly = (
    AnyFilesystem
    | NvmeMultipath
    | SnapshotOrigin
    | AnyLv
    | Bcache
    | Drbd
    | Delay
    | DmLinear
    | DmStriped
    | AnyMapping
    | AnyDevice
)


def _by_kind(models: object) -> dict[str, type[Layer]]:
    return {get_args(model.model_fields["kind"].annotation)[0]: model for model in get_args(models)}


# Those that can be built, and all.
KINDS = _by_kind(get_args(AnyLayer)[0])
EVERY_KIND = KINDS | _by_kind(_FoundOnly)
