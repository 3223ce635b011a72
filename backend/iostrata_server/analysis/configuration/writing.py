"""All the configuration that turns one build into another."""

from collections.abc import Callable, Collection, Iterator, Mapping

from iostrata_server.analysis.configuration import devices, network
from iostrata_server.analysis.configuration.advice import Advice, Changed
from iostrata_spec.actions import as_shell
from iostrata_spec.layers.base import Reported
from iostrata_spec.planning.plan import Build
from iostrata_spec.planning.step_commands import shell_naming
from iostrata_spec.planning.sweep import value_label

Writer = Callable[[Changed], Iterator[Advice]]

# By kind, the fields that each writer deals with.
_WRITERS: dict[str, list[tuple[Collection[str], Writer]]] = {
    "iscsi_initiator": [(network.INITIATOR_FIELDS, network.iscsi_initiator)],
    "iscsi_portal": [(network.INITIATOR_FIELDS, network.iscsi_initiator)],
    "nvme_portal": [(network.NVME_FIELDS, network.nvme_initiator)],
    "nfs_mount": [(network.NFS_MOUNT_FIELDS, network.nfs_mount)],
    "nfs_export": [({"threads"}, network.nfs_threads), ({"sync"}, network.nfs_export)],
    "zfs": [({"record_bytes", *devices.ZFS_FIELDS}, devices.zfs_properties)],
    "zvol": [(devices.ZFS_FIELDS, devices.zfs_properties)],
    "iscsi_target": [(network.TARGET_FIELDS, network.iscsi_target)],
    "multipath": [({"selector"}, network.multipath)],
    "nvme_initiator": [(network.NVME_FIELDS, network.nvme_initiator)],
    "mdraid": [({"bitmap"}, devices.md_bitmap)],
    "crypt": [(devices.CRYPT_FIELDS, devices.crypt_flags)],
    "cache": [({"mode"}, devices.cache_mode)],
    **{kind: [(devices.MOUNT_FIELDS, devices.mount_options)] for kind in ("ext4", "xfs", "btrfs")},
}


def configuration_for(before: Build, after: Build, read_back: Mapping[str, Reported]) -> list[Advice]:
    """Nothing for another topology. `read_back` is of `before`."""
    if [(layer.id, layer.kind) for layer in before.layers] != [(layer.id, layer.kind) for layer in after.layers]:
        return []
    changes = [
        Changed(before.topology[layer.id], layer, after, read_back.get(layer.id, {}))
        for layer in after.topology.bottom_up
    ]
    # Like disks give the same lines. A command that comes twice is kept where it comes last.
    unique: dict[tuple[str, str | None, str], Advice] = {}
    for advice in (own for change in changes for own in _written(change)):
        unique.pop((advice.host, advice.path, advice.text), None)
        unique[advice.host, advice.path, advice.text] = advice
    return sorted(unique.values(), key=lambda advice: advice.host)


def _written(change: Changed) -> Iterator[Advice]:
    layer = change.after
    is_volume = layer.traits.family == "LVM" or layer.binds == "lv"
    live = (layer.live_fields, devices.volume_read_ahead if is_volume else devices.udev_rule)
    left = set(change.values)
    for fields, writer in (*_WRITERS.get(layer.kind, ()), live):
        if left & set(fields):
            yield from writer(change)
            left -= set(fields)
    if left:
        yield _rebuilt(change, left)


def _rebuilt(change: Changed, fields: Collection[str]) -> Advice:
    """As comments, since these commands destroy data and name the devices that were measured."""
    layer = change.after
    titles = type(layer).model_fields
    settings = [
        f"{titles[own].title}: {value_label(own, value)}" for own, value in change.values.items() if own in fields
    ]
    commands = map(as_shell, layer.build(shell_naming(change.build.stack, "00000000")))
    lines = [*settings, "It was made like this. Use your own names, devices and sizes:", *commands]
    text = "\n".join(f"# {line}" for line in "\n".join(lines).splitlines())
    again = "Make it again as it was, and restore the data."
    return change.advice(f"A new {layer.traits.title}", text, "rebuild", check="lsblk --topology", undo=again)
