"""Finds the stack beneath a path, and the other devices that sit on it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from iostrata_spec.diagnosis.stack import FoundLayer, Neighbour, Queue, top_down
from iostrata_spec.inventory import Export
from iostrata_spec.layers.queues import MD_QUEUE_SETTINGS
from iostrata_spec.layers.raid import passing_of_raid
from iostrata_spec.protocol.events import MOUNT_PREFIX
from iostrata_spec.units import format_size
from iostrata_worker import blockdev, mount_table, zfs
from iostrata_worker.blockdev import read, read_all, sys_block
from iostrata_worker.commands import Runner
from iostrata_worker.errors import StepError
from iostrata_worker.kernel_root import rooted
from iostrata_worker.kernel_text import printable
from iostrata_worker.mountstats import NFS_TYPES
from iostrata_worker.watching import mapper
from iostrata_worker.watching.lost_servers import unanswering_mount

_MD_SETTINGS = {"level": "level", "members": "raid_disks", "consistency policy": "consistency_policy"}
_ISCSI_SETTINGS = {"target": "targetname", "state": "state", "max_burst_len": "max_burst_len"}
_NFS_OPTIONS = ("vers", "proto", "addr", "nconnect", "rsize", "wsize", "hard", "soft", "sync", "noac")
_POOL_PREFIX = "zpool:"
_NVME_SETTINGS = {"transport": "transport", "address": "address", "subsystem": "subsysnqn", "queues": "queue_count"}


def device_path(name: str) -> str:
    mapped_name = read(sys_block(name) / "dm/name")
    return f"/dev/mapper/{mapped_name}" if mapped_name else f"/dev/{name.replace('!', '/')}"


class Discovery:
    def __init__(self, path: str | None) -> None:
        """With no path, it finds all of the host's stacks."""
        has_mappings = bool(blockdev.mapped_devices())
        tables = mapper.read_tables() if has_mappings else {}
        self.tables = tables or {}
        self._statuses = mapper.read_statuses() if tables else {}
        self._found: dict[str, FoundLayer] = {}
        self._swap_devices = blockdev.swap_devices()
        if path is None:
            self._add_all()
        else:
            self._add_top(path)
        self.layers = top_down(self._found.values())
        self.tables_read = tables is not None or not any(layer.id.startswith("dm-") for layer in self.layers)

    def _add_top(self, path: str) -> None:
        if lost := unanswering_mount(path):
            self._add(_mounted(lost))
            return
        try:
            rooted(path).stat()
        except OSError as error:
            reason = f"Cannot look at {printable(path)}: {error.strerror}."
            raise StepError(f"{reason} Give a folder, file or block device.") from None
        name = blockdev.kernel_name(path)
        self._add(self._device(name) if name else self._filesystem(path))

    def _add_all(self) -> None:
        # A device that is mounted in several places is shown at the first.
        shown = (mount for mount in reversed(mount_table.mounts()) if mount.device or mount.type in ("zfs", *NFS_TYPES))
        for mount in {mount.device or mount.source: mount for mount in shown}.values():
            self._add(_mounted(mount))
        for name in sorted(folder.name for folder in sys_block().iterdir()):
            if name not in self._found and blockdev.size_bytes(name):
                self._add(self._device(name))

    def _add(self, layer: FoundLayer) -> None:
        self._found[layer.id] = layer
        for lower in layer.on:
            if lower not in self._found:
                self._add(_pool(lower) if lower.startswith(_POOL_PREFIX) else self._device(lower))

    def _filesystem(self, path: str) -> FoundLayer:
        mount = mount_table.mount_holding(path)
        if mount is None:
            raise StepError(f"No mounted filesystem holds {printable(path)}.")
        return _mounted(mount)

    def _device(self, name: str) -> FoundLayer:
        folder = sys_block(name)
        layer = FoundLayer(
            id=name,
            kind="disk",
            device=device_path(name),
            on=sorted(blockdev.slaves(name), key=blockdev.known_as),
            number=read(folder / "dev"),
            settings=blockdev.describe(name),
            queue=_queue(name),
            counted=blockdev.queue_setting(name, "iostats") != "0" or not (folder / "mq").exists(),
            misaligned=read(folder / "alignment_offset") not in (None, "0") or int(read(folder / "start") or 0) % 8 > 0,
            is_swap=name in self._swap_devices,
        )
        if (folder / "partition").exists():
            layer.kind, layer.on = "partition", [folder.resolve().parent.name]
            layer.counted = blockdev.queue_setting(name, "iostats") != "0"
            layer.settings = {"size": layer.settings["size"]} | read_all(folder, {"start sector": "start"})
        elif (folder / "dm").exists():
            mapping = mapper.describe(name, self.tables, self._statuses)
            layer.kind, layer.passes, layer.used_percent = mapping.kind, mapping.passes, mapping.used_percent
            layer.settings |= mapping.settings
            layer.metadata_on = [lower for lower in layer.on if mapper.holds_metadata(lower)]
        elif (folder / "md").exists():
            layer.kind, layer.passes = "mdraid", passing_of_raid(read(folder / "md/level") or "")
            layer.settings |= _md_settings(folder / "md")
            layer.metadata_on = [lower for lower in layer.on if _holds_no_data(folder / f"md/dev-{lower}")]
        elif (folder / "loop").exists():
            self._describe_loop(layer)
        elif name.startswith("bcache"):
            layer.kind = "bcache"
            layer.settings |= read_all(folder / "bcache", {"mode": "cache_mode"})
        elif name.startswith("zd") and (dataset := zfs.dataset_of(name)):
            layer.kind, layer.on = "zvol", [_pool_id(dataset)]
            layer.settings |= {"dataset": dataset} | zfs.describe_dataset(dataset, Runner())
        elif paths := blockdev.nvme_paths(name):
            layer.kind, layer.on, layer.counted = "nvme_multipath", paths, False
        elif name.startswith("drbd"):
            layer.kind = "drbd"
        elif layer.on:
            layer.kind, layer.passes = "other", "forward"
            layer.settings["type"] = name.rstrip("0123456789")
        else:
            _describe_transport(layer)
        return layer

    def _describe_loop(self, layer: FoundLayer) -> None:
        layer.kind = "loop"
        file = blockdev.read_path(sys_block(layer.id) / "loop/backing_file")
        layer.settings |= {"file": printable(file)} | read_all(sys_block(layer.id) / "loop", {"direct I/O": "dio"})
        if lower := blockdev.kernel_name(file):
            layer.on = [lower]
        elif file and os.path.lexists(rooted(file)):
            holder = self._filesystem(file)
            # A filesystem that was mounted over the file's folder would make a circle.
            if holder.id not in self._found or not self._reaches(holder.id, layer.id):
                self._add(holder)
                layer.on = [holder.id]

    def _reaches(self, upper_id: str, name: str) -> bool:
        upper = self._found.get(upper_id)
        return upper_id == name or bool(upper and any(self._reaches(lower, name) for lower in upper.on))

    def neighbours(self) -> list[Neighbour]:
        mounted = {mount.device: mount.folder for mount in reversed(mount_table.mounts())}
        found: dict[str, Neighbour] = {}
        for layer in self.layers[1:]:
            for user in _users(layer.id):
                if user not in self._found:
                    top = _top_of(user)
                    new = Neighbour(id=user, device=device_path(top), mount_point=mounted.get(top), on=[])
                    new.is_swap = top in self._swap_devices
                    found.setdefault(user, new).on.append(layer.id)
        return list(found.values())


def _mounted(mount: mount_table.Mount) -> FoundLayer:
    # A network filesystem's options can name an account, and there is no block device to explain.
    devices = mount_table.data_devices(mount)
    settings = {"type": mount.type} | ({"options": mount.options} if devices else {})
    layer = FoundLayer(
        id=MOUNT_PREFIX + mount.folder,
        kind="filesystem",
        device=mount.folder,
        on=devices,
        counted=False,
        settings=settings,
    )
    if mount.type in NFS_TYPES:
        options = dict(option.partition("=")[::2] for option in mount.options.split(","))
        layer.kind, layer.counted = "nfs_mount", True
        layer.settings = {name: options[name] or "yes" for name in _NFS_OPTIONS if name in options}
    elif mount.type == "zfs":
        layer.on = [_pool_id(mount.source)]
        layer.settings |= {"dataset": mount.source} | zfs.describe_dataset(mount.source, Runner())
    return layer


def _pool_id(dataset: str) -> str:
    return _POOL_PREFIX + re.split("[/@]", dataset)[0]


def _pool(layer_id: str) -> FoundLayer:
    name = layer_id.removeprefix(_POOL_PREFIX)
    pool = zfs.describe_pool(name, Runner())
    present = [device for device in pool.devices if (sys_block(device)).exists()]
    auxiliary = [device for device in pool.auxiliary if device in present]
    return FoundLayer(
        id=layer_id, kind="zpool", device=name, on=present, metadata_on=auxiliary, counted=False, settings=pool.settings
    )


def _users(name: str) -> list[str]:
    return list(dict.fromkeys([*blockdev.holders(name), *blockdev.partitions(name)]))


def _top_of(name: str) -> str:
    while len(users := _users(name)) == 1:
        name = users[0]
    return name


def _queue(name: str) -> Queue | None:
    folder = sys_block(name)
    hardware_queues, requests = list(folder.glob("mq/*")), read(folder / "queue/nr_requests")
    if not hardware_queues or not requests:
        return None
    tags, depth = read(hardware_queues[0] / "nr_tags"), read(folder / "device/queue_depth")
    return Queue(
        nr_requests=int(requests),
        hardware_queues=len(hardware_queues),
        hardware_tags=int(tags) if tags else None,
        scheduler=blockdev.queue_setting(name, "scheduler") or "none",
        device_depth=int(depth) if depth else None,
        throttles_writeback=read(folder / "queue/wbt_lat_usec") not in (None, "0"),
        is_sata=read(folder / "device/vendor") == "ATA",
    )


def _md_settings(folder: Path) -> dict[str, str]:
    settings = read_all(folder, _MD_SETTINGS)
    if chunk_bytes := int((read(folder / "chunk_size") or "0").split()[0]):
        settings["chunk size"] = format_size(chunk_bytes)
    settings |= read_all(folder, {name: name for name in MD_QUEUE_SETTINGS})
    for name in ("sync_speed_max", "sync_speed_min"):
        if limit := read(folder / name):  # such as "200000 (system)"
            settings[name] = "system" if "system" in limit else limit.split()[0]
    # Only of a bitmap beside the superblock, which serves neither a cluster nor write-behind.
    is_plain = (read(folder / "bitmap/metadata"), read(folder / "bitmap/backlog")) == ("internal", "0")
    if is_plain and (read(folder / "bitmap/location") or "").startswith(("+", "-")):
        settings["bitmap chunk"] = format_size(int(read(folder / "bitmap/chunksize") or 0))
    return settings


def _holds_no_data(member: Path) -> bool:
    """A hot spare, a journal or a failed member. A spare that is being rebuilt has a slot."""
    return read(member / "slot") in ("none", "journal") or "faulty" in (read(member / "state") or "").split(",")


def _sessions(name: str) -> Iterator[Path]:
    for ancestor in (sys_block(name)).resolve().parents:
        yield from ancestor.glob("iscsi_session/session*")


def _describe_transport(layer: FoundLayer) -> None:
    if session := next(_sessions(layer.id), None):
        layer.kind = "iscsi_initiator"
        layer.settings |= read_all(session, _ISCSI_SETTINGS)
        lun = (sys_block(layer.id) / "device").resolve().name.rpartition(":")[2]
        layer.export = _export(layer.settings.get("target"), lun)
        for connection in session.parents[1].glob("connection*/iscsi_connection/*"):
            layer.settings |= read_all(connection, {"portal": "persistent_address", "port": "persistent_port"})
    elif layer.id.startswith("nvme"):
        layer.settings |= read_all(sys_block(layer.id) / "device", _NVME_SETTINGS)
        if layer.settings.get("transport", "pcie") != "pcie":
            layer.kind = "nvme_initiator"
            layer.export = _export(layer.settings.get("subsystem"), read(sys_block(layer.id) / "nsid"))


def _export(name: str | None, number: str | None) -> Export | None:
    return Export(name=name, number=int(number)) if name and number and number.isdigit() else None
