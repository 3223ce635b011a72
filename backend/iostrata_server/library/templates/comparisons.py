"""Templates that compare the choices at one layer."""

from iostrata_server.library.templates.template import Fields, Filling, Template, axis, chain, layer

_USUAL = {"size_bytes": "4G", "runtime_s": 20}


def _alternatives(first: Fields, *others: Fields) -> Fields:
    return {"topology": first, "sweep": {"alternatives": list(others)}}


def _iscsi_tuning(filling: Filling) -> Fields:
    # With the default cmds_max, the initiator's deeper queue would be cut to 113.
    initiator = layer("iscsi_initiator", "initiator", cmds_max=256)
    layers = (layer("disk"), layer("iscsi_target", "target"), initiator, layer("multipath", "mpath", label="iSCSI"))
    axes = [
        axis("initiator", "queue_depth", 32, 128),
        axis("target", "command_depth", 64, 256),
        axis("initiator", "sessions", 1, 4),
    ]
    # fio leaves out the requests in flight as a ramp ends, which would be a tenth of an emulated disk's short trial.
    ramp = {"ramp_s": 0} if filling.emulated else {}
    return {
        "topology": chain("iSCSI", *layers),
        "workloads": [filling.workload("random-read", depth=128, **ramp)],
        "measure": ["disk", "mpath"],
        "sweep": {"axes": axes},
    }


def _iscsi_vs_nvme_tcp(filling: Filling) -> Fields:
    def over(name: str, protocol: str) -> Fields:
        ends = (layer(f"{protocol}_target", "target"), layer(f"{protocol}_initiator", "initiator"))
        return chain(name, layer("disk"), *ends)

    workloads = [filling.workload(preset) for preset in ("random-read", "random-write", "latency", "sequential-read")]
    return _alternatives(over("iSCSI", "iscsi"), over("NVMe/TCP", "nvme")) | {"workloads": workloads}


def _each_block_once(filling: Filling) -> Fields:
    """An NFS server's cache answers a second read of a block, and ZFS's absorbs a second write."""
    return {"stop": "bytes", "ramp_s": 0, "time_limit_s": filling.parameters.runtime_s}


def _iscsi_vs_nfs(filling: Filling) -> Fields:
    """Both end in files on XFS, which the client holds in one and the server in the other."""
    filesystem = layer("xfs", atime="noatime")
    iscsi = chain(
        "iSCSI", layer("disk"), layer("iscsi_target", "target"), layer("iscsi_initiator", "client"), filesystem
    )
    nfs = chain("NFS", layer("disk"), filesystem, layer("nfs_export", "target"), layer("nfs_mount", "client"))
    workloads = [filling.workload(preset, **_each_block_once(filling)) for preset in ("random-read", "sequential-read")]
    return _alternatives(iscsi, nfs) | {"workloads": [*workloads, *map(filling.workload, ("random-write", "log"))]}


def _lvm_vs_zfs(filling: Filling) -> Fields:
    disks = [layer("disk"), layer("disk", "disk2")]
    volume = layer("raid_lv", "lv", level="raid1")
    lvm = chain("LVM RAID 1 and XFS", disks, layer("volume_group", "vg"), volume, layer("xfs", atime="noatime"))
    zfs = chain("ZFS mirror", disks, layer("zpool", level="mirror"), layer("zfs", record_bytes="16k"))
    # ZFS serves each job's requests one at a time, so both get their depth from jobs.
    pages = {"block_size_bytes": "16k", "engine": "psync", "depth": 1, "jobs": 8}
    workloads = [
        filling.workload("random-read", name="16 KiB random read", **pages),
        filling.workload("random-write", name="16 KiB random write", **pages, **_each_block_once(filling)),
        filling.workload("sequential-write", **_each_block_once(filling)),
        filling.workload("log"),
    ]
    return _alternatives(lvm, zfs) | {"workloads": workloads, "measure": ["xfs", "zfs"]}


def _check_my_san(filling: Filling) -> Fields:
    is_nvme = filling.allows("nvme_namespace") and not filling.allows("iscsi_lun")
    lun = layer("nvme_portal", "lun") if is_nvme else layer("iscsi_portal", "lun", queue_depth=64)
    workloads = [filling.workload(preset) for preset in ("latency", "random-read", "sequential-read")]
    return {"topology": chain("SAN", lun), "workloads": workloads}


def _on_a_disk(**names: str) -> Fields:
    """A sweep over these kinds of filesystem."""
    return _alternatives(*(chain(name, layer("disk"), layer(kind, atime="noatime")) for kind, name in names.items()))


def _commits_beside_a_backup(filling: Filling) -> Fields:
    together = {"together": "Commits beside a backup"}
    # A pace that a hard disk can keep beside the backup, with the hundreds of commits in a trial that a p99 needs.
    commits = filling.workload("log", name="Commits", block_size_bytes="8k", rate_iops=20, **together)
    backup = filling.workload("sequential-read", name="Backup", block_size_bytes="128k", depth=2, **together)
    return _on_a_disk(ext4="ext4", xfs="XFS") | {
        "workloads": [commits, backup],
        "measure": ["ext4", "xfs"],
        "objectives": [{"workload": "Commits", "metric": "lat_p99_us", "at_most": "100 ms"}],
    }


def _filesystems(filling: Filling) -> Fields:
    workloads = [filling.workload(preset) for preset in ("innodb", "sequential-write", "log")]
    return _on_a_disk(ext4="ext4", xfs="XFS", btrfs="Btrfs") | {"workloads": workloads}


def _encryption(filling: Filling) -> Fields:
    direct = {"no_read_workqueue": True, "no_write_workqueue": True}
    settings: dict[str, Fields] = {
        "LUKS2, 512 B sectors": {},
        "4 KiB sectors": {"sector_bytes": 4096},
        "4 KiB sectors, no workqueues": {"sector_bytes": 4096} | direct,
    }
    topologies = (chain(name, layer("disk"), layer("crypt", **own)) for name, own in settings.items())
    workloads = [filling.workload(preset) for preset in ("random-read", "random-write", "sequential-write")]
    return _alternatives(*topologies) | {"workloads": workloads}


def _snapshot_cost(filling: Filling) -> Fields:
    return {
        "topology": chain(
            "Classic and thin snapshots",
            layer("disk"),
            layer("volume_group", "vg"),
            layer("linear_lv", "lv"),
            layer("snapshot", "snap", label="Classic snapshot"),
            layer("thin_pool", "pool", on=["vg"]),
            layer("thin_lv", "thin", first_touch=False),
            layer("snapshot", "thin-snap", label="Thin snapshot"),
        ),
        "workloads": [filling.workload("random-write")],
    }


COMPARISONS = (
    Template(
        name="iscsi-tuning",
        title="iSCSI tuning",
        question="How much of iSCSI's loss do deeper queues and more sessions win back?",
        needs="A spare disk; LIO, open-iscsi and dm-multipath.",
        make=_iscsi_tuning,
        defaults=_USUAL,
        emulated={"size_bytes": "16M", "runtime_s": 4},
    ),
    Template(
        name="iscsi-vs-nvme-tcp",
        title="iSCSI or NVMe/TCP",
        question="Which of the two costs less on the same disk?",
        needs="A spare disk; LIO, open-iscsi and nvme-cli.",
        make=_iscsi_vs_nvme_tcp,
        defaults=_USUAL,
    ),
    Template(
        name="iscsi-vs-nfs",
        title="iSCSI or NFS",
        question="Which of the two serves files faster from the same disk?",
        needs="A spare disk; LIO, open-iscsi, the NFS server and client, and XFS.",
        make=_iscsi_vs_nfs,
        defaults=_USUAL,
    ),
    Template(
        name="lvm-vs-zfs",
        title="LVM or ZFS",
        question="How does a ZFS mirror compare with XFS on LVM RAID 1, with ZFS's cache cold and warm?",
        needs="Two spare disks; LVM, XFS and ZFS.",
        make=_lvm_vs_zfs,
        defaults=_USUAL,
    ),
    Template(
        name="check-my-san",
        title="Check my SAN",
        question="What latency, IOPS and throughput does a LUN on my SAN give? It is only read.",
        needs="An iSCSI LUN or NVMe/TCP namespace on the host's list; open-iscsi or nvme-cli.",
        make=_check_my_san,
        defaults=_USUAL,
    ),
    Template(
        name="filesystems",
        title="Filesystems",
        question="How do ext4, XFS and Btrfs compare for a database's pages, bulk writes and log?",
        needs="A spare disk; the three filesystems' tools.",
        make=_filesystems,
        defaults=_USUAL,
    ),
    Template(
        name="commits-beside-a-backup",
        title="Commits beside a backup",
        question="Does ext4 or XFS keep the p99 of a database's commits lower while a backup reads the same disk?",
        needs="A spare disk; XFS's tools.",
        make=_commits_beside_a_backup,
        defaults=_USUAL,
        emulated={"size_bytes": "16M", "runtime_s": 8},
    ),
    Template(
        name="encryption",
        title="Encryption",
        question="What does dm-crypt cost, and which settings win some of it back?",
        needs="A spare disk; cryptsetup.",
        make=_encryption,
        defaults=_USUAL,
    ),
    Template(
        name="snapshot-cost",
        title="Snapshot cost",
        question="What does a classic or thin snapshot cost its origin, at first and later?",
        needs="A spare disk; LVM and its thin-provisioning tools.",
        make=_snapshot_cost,
        defaults=_USUAL,
        emulated={"size_bytes": "8M", "runtime_s": 4},
    ),
)
