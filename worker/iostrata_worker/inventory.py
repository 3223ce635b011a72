"""Describes this host, and what its configuration allows, for the dashboard."""

import errno
import fcntl
import json
import os
import platform
import re
import shlex
import socket
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import psutil

from iostrata_spec.actions import command
from iostrata_spec.inventory import Allowed, BlockDevice, Inventory
from iostrata_spec.layers import KINDS
from iostrata_spec.layers.base import Binds
from iostrata_spec.layers.controls import CONTROL_KINDS
from iostrata_spec.locations import BUILT_IN_VARIABLE
from iostrata_spec.units import format_size
from iostrata_worker import __version__, blockdev, capabilities, mount_table, systemd, unused
from iostrata_worker.commands import Runner, settle
from iostrata_worker.config import Config
from iostrata_worker.errors import CommandError
from iostrata_worker.kernel_root import procfs, rooted, sysfs
from iostrata_worker.layers import DRIVERS
from iostrata_worker.layers.lvm import REPORT, report
from iostrata_worker.layers.network import interfaces_with
from iostrata_worker.layers.sources import usable_bytes
from iostrata_worker.own_command import own_command
from iostrata_worker.tracing.instance import why_not_trace
from iostrata_worker.watching.exports import served_exports


def take_inventory(config: Config, config_path: Path) -> Inventory:
    runner = Runner()
    settle(runner)
    cpu = re.search(r"^model name\s*:\s*(.+)", blockdev.read(procfs("cpuinfo")) or "", re.MULTILINE)
    release = _os_release()
    return Inventory(
        hostname=socket.gethostname(),
        kernel=blockdev.read(procfs("sys/kernel/osrelease")) or platform.release(),
        os=release.get("PRETTY_NAME", "Linux"),
        cpu_model=cpu[1] if cpu else platform.machine(),
        cpu_count=os.cpu_count() or 1,
        cpu_governor=blockdev.read(sysfs("devices/system/cpu/cpu0/cpufreq/scaling_governor")),
        numa_nodes=len(list(sysfs("devices/system/node").glob("node[0-9]*"))) or 1,
        memory_bytes=psutil.virtual_memory().total,
        root=os.geteuid() == 0,
        emulated=config.emulated,
        worker_version=__version__,
        config_path=str(config_path),
        tools=capabilities.tool_versions(),
        devices=device_tree(runner),
        allowed=list(_allowed(config, runner)),
        layer_kinds={kind: list(DRIVERS[kind].lacking()) for kind in KINDS},
        control_kinds={kind: list(DRIVERS[kind].lacking()) for kind in CONTROL_KINDS},
        engines=capabilities.engine_problems(),
        cpus=capabilities.usable_cpus(),
        free_aio_requests=capabilities.free_aio_requests(),
        os_family=f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split(),
        tracing_problems=why_not_trace(config),
        exports=served_exports(),
        command=own_command(),
        is_built_in=BUILT_IN_VARIABLE in os.environ,
        started_by=_starter(),
    )


def _starter() -> Literal["systemd", "container", "hand"]:
    if "IOSTRATA_FROM_IMAGE" in os.environ:  # the Dockerfile sets it
        return "container"
    return "systemd" if systemd.is_installed() else "hand"


def _os_release() -> dict[str, str]:
    """The host's, whose kernel and storage tools a worker in a container uses too."""
    text = blockdev.read(blockdev.host_file("/etc/os-release")) or blockdev.read(rooted("/usr/lib/os-release")) or ""
    return dict(word.split("=", 1) for word in shlex.split(text, comments=True) if "=" in word)


def device_tree(runner: Runner) -> list[BlockDevice]:
    # Before util-linux 2.37, lsblk has no MOUNTPOINTS; before 2.33, it gives sizes as text.
    uses = [(mount.device, mount.folder) for mount in mount_table.mounts(blockdev.host_process())]
    uses += [(name, "[SWAP]") for name in blockdev.swap_devices()]

    def device(row: dict[str, Any]) -> BlockDevice:
        return BlockDevice(
            name=row["name"],
            type=row["type"],
            size_bytes=int(row["size"] or 0),
            model=row["model"] and row["model"].strip(),
            serial=row["serial"],
            content=row["fstype"] or row.get("pttype"),
            mount_points=[use for name, use in uses if name == row["kname"]],
            children=[device(child) for child in row.get("children", [])],
        )

    listing = ("lsblk", "--all", "--json", "--bytes", "--output")
    columns = "NAME,KNAME,TYPE,SIZE,MODEL,SERIAL,FSTYPE"
    result = runner.attempt(command(*listing, f"{columns},PTTYPE"))
    if result.status:  # PTTYPE came with 2.33
        result = runner.attempt(command(*listing, columns))
    devices = map(device, json.loads(result.stdout or "{}").get("blockdevices", []))
    return [device for device in devices if device.size_bytes]


def _allowed(config: Config, runner: Runner) -> Iterator[Allowed]:
    allow = config.allow
    for path, reasons in unused.survey(allow.devices, runner).items():
        is_volume = blockdev.is_logical_volume(blockdev.kernel_name(path) or "")
        yield _device("lv" if is_volume else "disk", path, reasons)
    for path in allow.read_only_devices:
        yield _device("read_only_device", path, unused.readability_problems(path))
    yield from (portal.as_allowed() for portal in allow.portals)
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
    model = blockdev.read(blockdev.sys_block(name) / "device/model")
    return Allowed(
        binds=binds,
        value=path,
        description=f"{name}, {model}" if model else name,
        identity=blockdev.identity(name),
        size_bytes=blockdev.size_bytes(name),
        sector_bytes=blockdev.sector_bytes(name),
        optimal_io_bytes=int(blockdev.queue_setting(name, "optimal_io_size") or 0),
        model=model,
        is_local=blockdev.is_local(name),
        takes_a_scheduler=blockdev.takes_a_scheduler(name),
        problems=problems,
    )


def _largest_sector(names: Iterable[str | None]) -> int:
    return max((blockdev.sector_bytes(name) for name in names if name), default=512)


def _group(name: str, limit: int, runner: Runner) -> Allowed:
    try:
        pvs = report(runner, command("vgs", *REPORT, "vg_free,pv_name", name))
    except CommandError as error:
        return Allowed(binds="group", value=name, problems=[f"LVM cannot read it: {error.output}"])
    free = int(pvs[0]["vg_free"])
    return Allowed(
        binds="group",
        value=name,
        description=f"lends up to {format_size(limit)} of {format_size(free)} free",
        size_bytes=min(free, limit),
        sector_bytes=_largest_sector(blockdev.kernel_name(pv["pv_name"]) for pv in pvs),
    )


def _directory(path: str) -> Allowed:
    if problem := _why_not_write(path):
        return Allowed(binds="directory", value=path, problems=[problem])
    mount = mount_table.mount_holding(path)
    devices = mount_table.data_devices(mount) if mount else []
    return Allowed(
        binds="directory",
        value=path,
        description="" if mount is None else f"{mount.type} on {', '.join(devices)}" if devices else mount.type,
        size_bytes=usable_bytes(path),
        sector_bytes=_largest_sector(devices),
    )


def _why_not_write(folder: str) -> str | None:
    try:
        with tempfile.TemporaryFile(dir=folder, prefix="iostrata-") as probe:
            fcntl.fcntl(probe, fcntl.F_SETFL, os.O_DIRECT)
    except OSError as error:
        if error.errno == errno.EINVAL:
            return "Its filesystem does not take direct I/O, with which every region is filled."
        return f"It is not a directory that the worker can write to: {error.strerror}."
    return None
