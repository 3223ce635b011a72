"""Every layer kind. A new one is added to `AnyLayer`."""

from typing import Annotated, get_args

from pydantic import Field

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.block import Crypt, Loop, Partition
from iostrata_spec.layers.filesystems import Btrfs, Ext4, Xfs
from iostrata_spec.layers.iscsi import IscsiInitiator, IscsiTarget, Multipath
from iostrata_spec.layers.lvm_derived import Cache, Snapshot, ThinLv, ThinPool
from iostrata_spec.layers.lvm_groups import ExistingGroup, VolumeGroup
from iostrata_spec.layers.lvm_mirror import Mirror
from iostrata_spec.layers.lvm_volumes import LinearLv, RaidLv, StripedLv
from iostrata_spec.layers.nfs import NfsExport, NfsMount
from iostrata_spec.layers.nvme import NvmeInitiator, NvmeTarget
from iostrata_spec.layers.portals import IscsiPortal, NvmePortal
from iostrata_spec.layers.raid import MdRaid
from iostrata_spec.layers.sources import Directory, Disk, ExistingLv, File, ReadOnlyDevice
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

KINDS: dict[str, type[Layer]] = {
    get_args(model.model_fields["kind"].annotation)[0]: model for model in get_args(get_args(AnyLayer)[0])
}
