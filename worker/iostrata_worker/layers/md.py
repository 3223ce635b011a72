"""md RAID arrays."""

from pathlib import Path

from iostrata_spec.layers.raid import MdRaid
from iostrata_worker import blockdev
from iostrata_worker.errors import StepError
from iostrata_worker.layers.base import Driver


class MdDriver(Driver[MdRaid]):
    tools = ("mdadm", "blkid", "wipefs")
    modules = ("md_mod",)

    def locate(self) -> list[str]:
        uuid = str(self.site.uuid(self.layer))
        files = blockdev.SYS_BLOCK.glob("md*/md/uuid")
        return [f"/dev/{file.parents[1].name}" for file in files if blockdev.read(file) == uuid]

    def _folder(self) -> Path:
        return blockdev.SYS_BLOCK / Path(self.site.path(self.layer)).name / "md"

    def sync_progress(self) -> float:
        folder = self._folder()
        if "faulty" in "".join(blockdev.read(state) or "" for state in folder.glob("dev-*/state")):
            raise StepError("A member of the array failed during its first sync.")
        # A new raid5 is a degraded array that rebuilds its last member; the others resync.
        clean = blockdev.read(folder / "resync_start") == "none" and blockdev.read(folder / "degraded") == "0"
        if clean and blockdev.read(folder / "sync_action") == "idle":
            return 1
        done, _, total = (blockdev.read(folder / "sync_completed") or "").partition(" / ")
        return min(0.999, int(done) / int(total)) if total else 0

    def read_back(self) -> dict[str, str]:
        files = {
            "level": "level",
            "members": "raid_disks",
            "chunk bytes": "chunk_size",
            "failed members": "degraded",
            "sync": "sync_action",
        }
        return super().read_back() | blockdev.read_all(self._folder(), files)
