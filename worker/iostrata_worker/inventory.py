"""Describes this host, and what its configuration allows, for the dashboard."""

import json
import os
import platform
import re
import socket
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from iostrata_spec.actions import command
from iostrata_spec.inventory import Allowed, BlockDevice, Inventory
from iostrata_spec.layers.base import Binds
from iostrata_spec.units import format_size
from iostrata_worker import __version__, blockdev, unused
from iostrata_worker.commands import Runner, installed
from iostrata_worker.config import Config
from iostrata_worker.errors import CommandError
from iostrata_worker.layers import DRIVERS
from iostrata_worker.layers.base import settle
from iostrata_worker.layers.lvm import REPORT, report
from iostrata_worker.layers.network import interfaces_with
from iostrata_worker.layers.sources import usable_bytes

_VERSION_OPTIONS = {
    "fio": "--version",
    "lvm": "version",
    "iscsiadm": "--version",
    "mdadm": "--version",
    "cryptsetup": "--version",
    "nvme": "version",
    "losetup": "--version",
    "mkfs.ext4": "-V",
    "mkfs.xfs": "-V",
    "mkfs.btrfs": "--version",
}


def take_inventory(config: Config, config_path: Path) -> Inventory:
    runner = Runner()
    settle(runner)
    cpu = re.search(r"^model name\s*:\s*(.+)", blockdev.read("/proc/cpuinfo") or "", re.MULTILINE)
    return Inventory(
        hostname=socket.gethostname(),
        kernel=platform.release(),
        os=platform.freedesktop_os_release().get("PRETTY_NAME", "Linux"),
        cpu_model=cpu[1] if cpu else platform.machine(),
        cpu_count=os.cpu_count() or 1,
        cpu_governor=blockdev.read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        numa_nodes=len(list(Path("/sys/devices/system/node").glob("node[0-9]*"))) or 1,
        memory_bytes=psutil.virtual_memory().total,
        root=os.geteuid() == 0,
        emulated=config.emulated,
        worker_version=__version__,
        config_path=str(config_path),
        tools={tool: _version(tool) if installed(tool) else None for tool in _VERSION_OPTIONS},
        devices=_device_tree(runner),
        allowed=list(_allowed(config, runner)),
        layer_kinds={kind: list(driver.lacking()) for kind, driver in DRIVERS.items()},
    )


@cache
def _version(tool: str) -> str:
    result = Runner().attempt(command(tool, _VERSION_OPTIONS[tool]))
    found = re.search(r"\d+(\.\d+)+", result.stdout + result.stderr)
    return found[0] if found else "unknown"


def _device_tree(runner: Runner) -> list[BlockDevice]:
    def device(row: dict[str, Any]) -> BlockDevice:
        return BlockDevice(
            name=row["name"],
            type=row["type"],
            size_bytes=row["size"] or 0,
            model=row["model"],
            serial=row["serial"],
            content=row["fstype"] or row["pttype"],
            mount_points=[folder for folder in row["mountpoints"] if folder],
            children=[device(child) for child in row.get("children", [])],
        )

    columns = "NAME,TYPE,SIZE,MODEL,SERIAL,FSTYPE,PTTYPE,MOUNTPOINTS"
    result = runner.attempt(command("lsblk", "--all", "--json", "--bytes", "--output", columns))
    rows = json.loads(result.stdout or "{}").get("blockdevices", [])
    return [device(row) for row in rows if row["size"]]


def _allowed(config: Config, runner: Runner) -> Iterator[Allowed]:
    allow = config.allow
    for path in allow.devices:
        is_volume = blockdev.is_logical_volume(blockdev.kernel_name(path) or "")
        yield _device("lv" if is_volume else "disk", path, unused.reasons_with_remedy(path, runner))
    for path in allow.read_only_devices:
        yield _device("read_only_device", path, unused.readability_problems(path))
    for name, limit in allow.groups.items():
        yield _group(name, limit, runner)
    for path in allow.directories:
        yield _directory(path)
    for address in allow.addresses:
        interfaces = interfaces_with(address)
        problems = [] if interfaces else ["No interface of this host has that address."]
        yield Allowed(binds="address", value=address, description=", ".join(interfaces), problems=problems)


def _device(binds: Binds, path: str, problems: list[str]) -> Allowed:
    name = blockdev.kernel_name(path)
    if name is None:
        return Allowed(binds=binds, value=path, problems=problems)
    model = blockdev.read(blockdev.SYS_BLOCK / name / "device/model")
    return Allowed(
        binds=binds,
        value=path,
        description=f"{name}, {model}" if model else name,
        identity=blockdev.identity(name),
        size_bytes=blockdev.size_bytes(name),
        problems=problems,
    )


def _group(name: str, limit: int, runner: Runner) -> Allowed:
    try:
        (row,) = report(runner, command("vgs", *REPORT, "vg_free", name))
    except CommandError as error:
        return Allowed(binds="group", value=name, problems=[f"LVM cannot read it: {error.output}"])
    free = int(row["vg_free"])
    description = f"lends up to {format_size(limit)} of {format_size(free)} free"
    return Allowed(binds="group", value=name, description=description, size_bytes=min(free, limit))


def _directory(path: str) -> Allowed:
    if not Path(path).is_dir() or not os.access(path, os.W_OK):
        return Allowed(binds="directory", value=path, problems=["It is not a directory that the worker can write to."])
    mount = blockdev.mount_holding(path)
    description = "" if mount is None else f"{mount.type} on {mount.device}" if mount.device else mount.type
    return Allowed(binds="directory", value=path, description=description, size_bytes=usable_bytes(path))
