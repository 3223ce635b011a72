"""What the worker adds to a layer's commands: whether it may, where the result is, and what the kernel made."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from iostrata_spec.actions import Action
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.raid import RecoveryRates, Syncing
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import KIB
from iostrata_worker import blockdev, mount_table
from iostrata_worker.capabilities import kernel_has
from iostrata_worker.commands import Runner, installed
from iostrata_worker.config import Config
from iostrata_worker.errors import Missing, StepError
from iostrata_worker.kernel_root import procfs
from iostrata_worker.layers.erasing import erase_own

L = TypeVar("L", bound=Layer)

_PACKAGES = {
    "lvm": "lvm2",
    "dmsetup": "dmsetup",
    "thin_check": "thin-provisioning-tools",
    "cache_check": "thin-provisioning-tools",
    "iscsiadm": "open-iscsi",
    "nvme": "nvme-cli",
    "cryptsetup": "cryptsetup-bin",
    "sfdisk": "fdisk",
    "modprobe": "kmod",
    "losetup": "mount",
    "mkfs.ext4": "e2fsprogs",
    "mkfs.xfs": "xfsprogs",
    "mkfs.btrfs": "btrfs-progs",
    "mount.nfs": "nfs-common",
    "systemd-run": "systemd",
    **dict.fromkeys(("exportfs", "rpc.nfsd", "rpc.mountd"), "nfs-kernel-server"),
    **dict.fromkeys(("blkid", "wipefs", "partx", "fallocate", "blockdev"), "util-linux"),
}
# Where the RHEL family's names differ from Debian's.
_RPM_PACKAGES = {
    "dmsetup": "device-mapper",
    "thin-provisioning-tools": "device-mapper-persistent-data",
    "open-iscsi": "iscsi-initiator-utils",
    "cryptsetup-bin": "cryptsetup",
    "fdisk": "util-linux",
    "mount": "util-linux",
    "nfs-common": "nfs-utils",
    "nfs-kernel-server": "nfs-utils",
}


@dataclass(frozen=True)
class Context:
    variant: PlannedVariant
    naming: DeviceNaming
    runner: Runner
    config: Config
    # By layer, the bytes a second that its load read and wrote when it ran alone.
    rates_alone: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class SyncState:
    # Equal only once the array is in sync.
    done_bytes: int
    total_bytes: int
    min_bytes_per_s: int
    max_bytes_per_s: int
    default_cap: bool

    @classmethod
    def of(cls, done: int, total: int, in_sync: bool, lowest: int, highest: int) -> "SyncState":
        """From md's sectors and KiB/s, in which 0 stands for the system's limit."""
        system = (int(blockdev.read(procfs(f"sys/dev/raid/speed_limit_{end}")) or 0) for end in ("min", "max"))
        floor, cap = (KIB * (own or default) for own, default in zip((lowest, highest), system, strict=True))
        return cls(512 * (total if in_sync else min(done, total - 1)), 512 * total, floor, max(floor, cap), not highest)


def _package_of(tool: str) -> str:
    package = _PACKAGES.get(tool, tool)
    return _RPM_PACKAGES.get(package, package) if blockdev.host_file("/etc/redhat-release").exists() else package


def wait_until(condition: Callable[[], object], seconds: float, otherwise: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise StepError(f"{otherwise} within {seconds:.0f} s.")
        time.sleep(0.1)


class Driver(Generic[L]):
    tools: ClassVar[tuple[str, ...]] = ()
    modules: ClassVar[tuple[str, ...]] = ()
    needs_root: ClassVar[bool] = True

    def __init__(self, layer: L, context: Context) -> None:
        self.layer = layer
        self.context = context
        self.naming = context.naming
        self.runner = context.runner

    @classmethod
    def lacking(cls) -> Iterator[str]:
        """Why this host cannot build the layer."""
        if cls.needs_root and os.geteuid() != 0:
            yield "The worker is not running as root."
        missing = {_package_of(tool): tool for tool in reversed(("fio", *cls.tools)) if not installed(tool)}
        for package, tool in reversed(missing.items()):
            yield f"{tool} is missing: install the {package} package."
        if absent := [module for module in cls.modules if not kernel_has(module)]:
            yield f"The kernel has no {' or '.join(absent)} module."

    def authorise(self) -> None:
        """Raises unless the host's configuration allows the layer."""

    def locate(self) -> list[str]:
        """The layer's paths now, found by name or UUID. Empty when it is not there."""
        path = self.layer.known_path(self.naming)
        return [path] if path and Path(path).exists() else []

    def exists(self) -> bool:
        """Whether any part of it is on the host."""
        return bool(self.locate())

    def check_before_build(self) -> None:
        if self.exists():
            raise StepError(f"{self.naming.name(self.layer)} already exists on this host, and is left alone.")

    def check_before_first_write(self) -> None:
        pass

    def as_found(self) -> dict[str, str]:
        """Settings of the host that building it changes. They go in the journal."""
        return {}

    def put_back(self, found: dict[str, str]) -> None:
        pass

    def build_actions(self) -> list[Action]:
        return self.layer.build(self.naming)

    def build(self) -> None:
        self.runner.apply(self.build_actions())
        if self.layer.traits.measurable:
            wait_until(self.locate, 60, "The new device did not appear")
        self.runner.apply(self.layer.once_built(self.naming))

    def sync_state(self) -> SyncState:
        raise StepError(f"{self.layer.traits.title} has no sync.")

    def sync_progress(self) -> float:
        state = self.sync_state()
        return state.done_bytes / state.total_bytes

    def rebuilt_bytes(self) -> int | None:
        """Of the member that is being rebuilt. None if none is."""
        return None

    def set_rates(self, rates: RecoveryRates) -> None:
        assert isinstance(self.layer, Syncing)
        self.runner.apply(self.layer.set_rates(self.naming, rates))

    def read_back(self) -> dict[str, str]:
        name = self.devices().get(None)
        return blockdev.describe(name) if name else {}

    def devices(self) -> dict[str | None, str]:
        """The kernel names to sample: its own under None, and others under the name of their part."""
        name = next(map(blockdev.kernel_name, self.locate()), None)
        return {None: name} if name else {}

    def interfaces(self) -> list[str]:
        """The network interfaces that carry its I/O."""
        return []

    def remove(self) -> None:
        if not self.exists():
            self.wipe_beneath()
            return
        try:
            self.runner.apply(self.layer.remove(self.naming))
        except Missing:
            # It is stopped, but a member has gone, as an initiator's disk does with its connection.
            self.wipe_beneath()

    def wipe_beneath(self) -> None:
        """A build that stopped half way, or a reboot, leaves signatures with nothing running on them."""
        for lower in self.naming.stack.beneath(self.layer):
            if lower.traits.provides == "device":
                with suppress(Missing):
                    self.wipe_own_signatures(self.naming.path(lower))

    def wipe_own_signatures(self, path: str) -> None:
        erase_own(path, self.naming, self.runner)


def disks_holding(path: str) -> dict[str | None, str]:
    mount = mount_table.mount_holding(path)
    names = mount_table.data_devices(mount) if mount else []
    return {f"host disk {name}" if names[1:] else "host disk": name for name in names}
