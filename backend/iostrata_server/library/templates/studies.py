"""The quick start, and the five questions that engineers most often answer by hand."""

from iostrata_server.library.templates.template import Fields, Filling, Template, axis, chain, layer
from iostrata_spec.inventory import Inventory
from iostrata_spec.planning.binding import lacking


def _quick_start_lacks(inventory: Inventory) -> list[str]:
    return list(dict.fromkeys(lacking("loop", inventory) + lacking("ext4", inventory)))


def _quick_start(filling: Filling) -> Fields:
    whole = filling.inventory is None or not _quick_start_lacks(filling.inventory)
    return {
        "topology": chain("Quick start", *map(layer, ("file", "loop", "ext4") if whole else ("file",))),
        "workloads": [filling.workload("random-read"), filling.workload("random-write")],
    }


def _quick_start_note(inventory: Inventory) -> str | None:
    if reasons := _quick_start_lacks(inventory):
        return (
            f"Only the file is measured. {' '.join(reasons)} As root, the quick start also puts a loop device "
            "and ext4 on the file, and shows what each of them costs."
        )
    return None


def _nested_lvm_iscsi(filling: Filling) -> Fields:
    lent, own = [layer("existing_group", "host-vg")], [layer("disk"), layer("volume_group", "vg")]
    return {
        "topology": chain(
            "Nested LVM and iSCSI",
            *(lent if filling.allows("group") else own),
            layer("linear_lv", "lv", label="LV"),
            layer("volume_group", "nested-vg", label="Nested volume group"),
            layer("linear_lv", "nested-lv", label="Nested LV"),
            layer("iscsi_target", "target"),
            layer("iscsi_initiator", "initiator", label="iSCSI"),
        ),
        "workloads": [filling.workload("nested-write"), filling.workload("nested-read")],
    }


def _stripe_size(filling: Filling) -> Fields:
    volume = layer("raid_lv", "raid", level="raid0", stripe_size_bytes="1M")
    presets = ("sequential-write", "sequential-read", "stripe-write", "stripe-read")
    return {
        "topology": chain("LVM raid0", filling.disks(), layer("volume_group", "vg"), volume),
        "workloads": [filling.workload(preset) for preset in presets],
        "measure": ["raid"],
        "sweep": {"axes": [axis("raid", "stripe_size_bytes", "1 MiB", "64 KiB", "8 KiB")]},
    }


def _job_scaling(filling: Filling) -> Fields:
    on_disk = filling.inventory is None or filling.allows("disk")
    layers = [layer("disk"), layer("partition", "part"), layer("xfs")] if on_disk else [layer("directory", "dir")]
    names = {"scaling-read": "4 KiB random read", "scaling-write": "4 KiB random write"}
    # Sixteen jobs at depth 32 would hold an emulated disk's whole trial in its queue.
    load = {"jobs": 1} | ({"depth": 4} if filling.emulated else {})
    return {
        "topology": chain("One shared file", *layers),
        "workloads": [filling.workload(preset, name=name, **load) for preset, name in names.items()],
        "measure": [layers[-1]["id"]],
        "sweep": {"axes": [axis(None, "jobs", 1, 2, 4, 8, 16)]},
    }


def _raid1_sync(filling: Filling) -> Fields:
    disks = filling.disks()
    first_leg = [disk["id"] for disk in disks[: len(disks) // 2]]
    volume = layer("linear_lv", "lv", size_bytes=filling.parameters.size_bytes, pvs=first_leg)
    mirror = layer("mirror", max_recovery_bytes_per_s="8 MiB/s" if filling.emulated else None)
    return {
        "topology": chain("Mirrored linear LV", disks, layer("volume_group", "vg"), volume, mirror),
        "sync": {"stop_after_s": filling.parameters.runtime_s, "project_to_bytes": "60 TiB"},
        "rounds": 1,
    }


def _striping(filling: Filling) -> Fields:
    volumes = [layer("linear_lv", "lv"), layer("striped_lv", "striped", stripe_size_bytes="16k")]
    group = layer("volume_group", "vg", extent_size_bytes="1M")
    return {
        "topology": chain(
            "Striped XFS", filling.disks(), group, volumes, layer("xfs", on=["striped"], atime="noatime")
        ),
        "workloads": [filling.workload("striping", **({"depth": 8} if filling.emulated else {}))],
    }


STUDIES = (
    Template(
        name="quick-start",
        title="Quick start",
        question="What do a loop device and a filesystem cost?",
        needs="No spare disk.",
        make=_quick_start,
        defaults={"size_bytes": "128M", "runtime_s": 1},
        emulated={},
        note=_quick_start_note,
    ),
    Template(
        name="nested-lvm-iscsi",
        title="Nested LVM and iSCSI",
        question="What do a second layer of LVM and an iSCSI export cost?",
        needs="Free space in a volume group, or a spare disk; LVM, LIO and open-iscsi.",
        make=_nested_lvm_iscsi,
        defaults={"size_bytes": "16G", "runtime_s": 20},
    ),
    Template(
        name="stripe-size",
        title="Stripe size",
        question="Which stripe size suits large sequential and small random requests?",
        needs="Four spare disks; LVM.",
        make=_stripe_size,
        defaults={"size_bytes": "8G", "runtime_s": 20, "disks": 4},
        emulated={"size_bytes": "64M", "runtime_s": 3},
    ),
    Template(
        name="job-scaling",
        title="Job scaling",
        question="How far do IOPS scale with more jobs, and where does latency take off?",
        needs="A spare disk and XFS, or else a directory.",
        make=_job_scaling,
        defaults={"size_bytes": "4G", "runtime_s": 20},
    ),
    Template(
        name="raid1-sync",
        title="Mirror sync",
        question="How long will a large linear LV take to become a mirror, and what holds it back?",
        needs="Six spare disks, or any even number; LVM.",
        make=_raid1_sync,
        defaults={"size_bytes": "96G", "runtime_s": 600, "disks": 6},
        emulated={"size_bytes": "2400M", "runtime_s": 60},
    ),
    Template(
        name="striping",
        title="Striping",
        question="Does striping add up the IOPS of its disks?",
        needs="Six spare disks; LVM and XFS.",
        make=_striping,
        defaults={"size_bytes": "5G", "runtime_s": 60, "disks": 6},
        emulated={"size_bytes": "60M", "runtime_s": 4},
    ),
)
