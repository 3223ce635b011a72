"""The driver of each layer kind."""

from typing import Any

from iostrata_worker.layers import block, controls, filesystems, iscsi, lvm, md, nfs, nvme, portals, sources, zfs
from iostrata_worker.layers.base import Driver

DRIVERS: dict[str, type[Driver[Any]]] = {
    "disk": sources.DeviceDriver,
    "file": sources.FileDriver,
    "existing_lv": sources.ExistingLvDriver,
    "existing_group": lvm.ExistingGroupDriver,
    "directory": sources.DirectoryDriver,
    "read_only_device": sources.ReadOnlyDeviceDriver,
    "iscsi_portal": portals.IscsiPortalDriver,
    "nvme_portal": portals.NvmePortalDriver,
    "loop": block.LoopDriver,
    "partition": block.PartitionDriver,
    "mdraid": md.MdDriver,
    "crypt": block.CryptDriver,
    "volume_group": lvm.VolumeGroupDriver,
    "linear_lv": lvm.VolumeDriver,
    "striped_lv": lvm.VolumeDriver,
    "raid_lv": lvm.RaidLvDriver,
    "mirror": lvm.MirrorDriver,
    "thin_pool": lvm.ThinPoolDriver,
    "thin_lv": lvm.ThinLvDriver,
    "snapshot": lvm.SnapshotDriver,
    "cache": lvm.CacheDriver,
    "zpool": zfs.ZpoolDriver,
    "zvol": zfs.ZvolDriver,
    "zfs": zfs.ZfsFilesystemDriver,
    "iscsi_target": iscsi.IscsiTargetDriver,
    "iscsi_initiator": iscsi.IscsiInitiatorDriver,
    "multipath": iscsi.MultipathDriver,
    "nvme_target": nvme.NvmeTargetDriver,
    "nvme_initiator": nvme.NvmeInitiatorDriver,
    "nfs_export": nfs.NfsExportDriver,
    "nfs_mount": nfs.NfsMountDriver,
    "ext4": filesystems.Ext4Driver,
    "xfs": filesystems.XfsDriver,
    "btrfs": filesystems.BtrfsDriver,
    "cgroup": controls.CgroupDriver,
    "bfq": controls.BfqDriver,
}
