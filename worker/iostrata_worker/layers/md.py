"""md RAID arrays."""

import os
import re
from contextlib import suppress
from pathlib import Path

from iostrata_spec.actions import Setting
from iostrata_spec.layers.queues import MD_QUEUE_SETTINGS
from iostrata_spec.layers.raid import MdRaid
from iostrata_spec.units import KIB
from iostrata_worker import blockdev
from iostrata_worker.commands import Runner, settle
from iostrata_worker.errors import CommandError, StepError
from iostrata_worker.kernel_root import procfs
from iostrata_worker.layers.base import Driver, SyncState


def remove_if_empty(name: str, runner: Runner) -> None:
    """mdadm's monitor opens an array as it is stopped, which can make the kernel add an empty one of the same name."""
    state = blockdev.sys_block(name) / "md/array_state"
    if blockdev.read(state) != "clear":
        return
    with suppress(OSError, CommandError):
        # While it is held, mdadm cannot make another array under this name.
        descriptor = os.open(f"/dev/{name}", os.O_RDONLY | os.O_EXCL)
        try:
            runner.apply([Setting(str(state), "clear")] if blockdev.read(state) == "clear" else [])
        finally:
            os.close(descriptor)


def _position_bytes(folder: Path) -> int | None:
    """Of a running sync. sysfs moves only at checkpoints, a sixteenth of the array apart."""
    stanza = re.search(rf"^{folder.parent.name} :.*?\n *\n", blockdev.read(procfs("mdstat")) or "", re.M | re.S)
    position = re.search(r"\((\d+)/\d+\)", stanza[0] if stanza else "")
    return KIB * int(position[1]) if position else None


class MdDriver(Driver[MdRaid]):
    tools = ("mdadm", "blkid", "wipefs")
    modules = ("md_mod", "raid0", "raid1", "raid456", "raid10")
    _done_sectors = 0

    def locate(self) -> list[str]:
        uuid = str(self.naming.uuid(self.layer))
        files = blockdev.sys_block().glob("md*/md/uuid")
        return [f"/dev/{file.parents[1].name}" for file in files if blockdev.read(file) == uuid]

    def remove(self) -> None:
        names = [Path(path).name for path in self.locate()]
        super().remove()
        settle(self.runner)
        for name in names:
            remove_if_empty(name, self.runner)

    def _folder(self) -> Path:
        return blockdev.sys_block(Path(self.naming.path(self.layer)).name) / "md"

    def sync_state(self) -> SyncState:
        folder = self._folder()
        if "faulty" in "".join(blockdev.read(state) or "" for state in folder.glob("dev-*/state")):
            raise StepError("A member of the array failed during its first sync.")
        # A new raid5 is a degraded array that rebuilds its last member; the others resync.
        clean = blockdev.read(folder / "resync_start") == "none" and blockdev.read(folder / "degraded") == "0"
        in_sync = clean and blockdev.read(folder / "sync_action") == "idle"
        if (position := _position_bytes(folder)) is not None:
            self._done_sectors = position // 512
        whole_array = self.layer.level == "raid10"
        total = (
            blockdev.size_bytes(folder.parent.name)
            if whole_array
            else KIB * int(blockdev.read(folder / "component_size") or 0)
        )
        limits = (blockdev.read(folder / f"sync_speed_{end}") or "" for end in ("min", "max"))
        lowest, highest = (int(text.split()[0]) if "local" in text else 0 for text in limits)
        return SyncState.of(self._done_sectors, max(1, total // 512), in_sync, lowest, highest)

    def rebuilt_bytes(self) -> int | None:
        folder = self._folder()
        return _position_bytes(folder) if blockdev.read(folder / "sync_action") == "recover" else None

    def read_back(self) -> dict[str, str]:
        files = {
            "level": "level",
            "members": "raid_disks",
            "chunk bytes": "chunk_size",
            "failed members": "degraded",
            "sync": "sync_action",
            "consistency policy": "consistency_policy",
            **{name: name for name in MD_QUEUE_SETTINGS},
        }
        return super().read_back() | blockdev.read_all(self._folder(), files)
