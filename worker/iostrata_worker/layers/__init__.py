"""The driver of each layer kind."""

from typing import Any

from iostrata_worker.layers import block, controls, filesystems, iscsi, lvm, md, nvme, sources
from iostrata_worker.layers.base import Driver

DRIVERS: dict[str, type[Driver[Any]]] = {
    "disk": sources.DeviceDriver,
    "file": sources.FileDriver,
    "existing_lv": sources.ExistingLvDriver,
    "existing_group": lvm.ExistingGroupDriver,
    "directory": sources.DirectoryDriver,
    "read_only_device": sources.ReadOnlyDeviceDriver,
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
    "iscsi_target": iscsi.IscsiTargetDriver,
    "iscsi_initiator": iscsi.IscsiInitiatorDriver,
    "multipath": iscsi.MultipathDriver,
    "nvme_target": nvme.NvmeTargetDriver,
    "nvme_initiator": nvme.NvmeInitiatorDriver,
    "ext4": filesystems.Ext4Driver,
    "xfs": filesystems.XfsDriver,
    "btrfs": filesystems.BtrfsDriver,
    "cgroup": controls.CgroupDriver,
    "bfq": controls.BfqDriver,
}
