"""cgroups, and BFQ on a device."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from iostrata_spec.actions import Action, Setting
from iostrata_spec.layers.controls import CGROUPS, CONTROLLERS, Bfq, Cgroup
from iostrata_worker import blockdev, queues
from iostrata_worker.commands import settle
from iostrata_worker.errors import CommandError, StepError
from iostrata_worker.layers.base import Driver, disks_holding, wait_until

_BFQ = {"scheduler": "bfq"}


def _has_io(file: str) -> bool:
    return "io" in (blockdev.read(file) or "").split()


class CgroupDriver(Driver[Cgroup]):
    @classmethod
    def lacking(cls) -> Iterator[str]:
        yield from super().lacking()
        if not _has_io(f"{CGROUPS}/cgroup.controllers"):
            yield f"{CGROUPS} is not cgroup v2 with the io controller."
        elif Path(CGROUPS, "cgroup.type").exists():  # the true root has none
            yield "The worker's container has a cgroup namespace of its own."

    @property
    def _folder(self) -> Path:
        return Path(self.layer.known_path(self.naming))

    def as_found(self) -> dict[str, str]:
        return {} if _has_io(CONTROLLERS) else {CONTROLLERS: "-io"}

    def put_back(self, found: dict[str, str]) -> None:
        if found:
            with suppress(CommandError):  # the kernel refuses if the host has come to use the controller meanwhile
                self.runner.apply([Setting(CONTROLLERS, "-io")])

    def build_actions(self) -> list[Action]:
        if not self.layer.is_capped:
            return self.layer.build_with(self.naming, [], ("max", "max"))
        (path,) = self.naming.paths_beneath(self.layer)
        opened = [name] if (name := blockdev.kernel_name(path)) else list(disks_holding(path).values())
        alone = self.context.rates_alone.get(self.layer.on[0], (0, 0))
        if not opened or not any(alone):
            raise StepError(f"io.max has nothing to cap: the load on {path} reads and writes no block device.")
        # io.max takes no partition.
        folders = (blockdev.queue_folder(name).parent for name in opened)
        numbers = dict.fromkeys(blockdev.read(folder / "dev") or "" for folder in folders)
        return self.layer.build_with(self.naming, list(numbers), self.layer.caps(alone))

    def read_back(self) -> dict[str, str]:
        name = "io.max" if self.layer.is_capped else "io.bfq.weight"
        if not (value := blockdev.read(self._folder / name)):
            raise StepError(f"{self._folder} has lost its {name}. systemd does that when it is reloaded.")
        return {name: value}

    def admit(self, pid: int) -> None:
        self.runner.apply([Setting(str(self._folder / "cgroup.procs"), str(pid))])

    def remove(self) -> None:
        processes = self._folder / "cgroup.procs"
        wait_until(lambda: not blockdev.read(processes), 60, "The cgroup's fio did not end")
        self.runner.apply(self.layer.remove(self.naming))


class BfqDriver(Driver[Bfq]):
    modules = ("bfq",)

    @property
    def _device(self) -> str:
        return blockdev.kernel_name(self.naming.paths_beneath(self.layer)[0]) or ""

    def check_before_build(self) -> None:
        lower = self.naming.stack[self.layer.on[0]]
        if not lower.takes_a_scheduler or not blockdev.takes_a_scheduler(self._device):
            raise StepError(f"{self._device} has no scheduler that this run may change.")

    def as_found(self) -> dict[str, str]:
        settle(self.runner)  # udev rules set it too
        return queues.as_found(self._device, _BFQ)

    def put_back(self, found: dict[str, str]) -> None:
        queues.restore(self._device, found, self.runner)

    def build(self) -> None:
        queues.tune(self._device, _BFQ, self.runner)

    def read_back(self) -> dict[str, str]:
        (queue, *_) = blockdev.queues_with(self._device, "scheduler")
        if (scheduler := blockdev.queue_setting(queue, "scheduler")) != "bfq":
            raise StepError(f"The scheduler of {queue} was changed to {scheduler}, perhaps by a udev rule.")
        return {"scheduler": scheduler}

    def remove(self) -> None:
        pass
