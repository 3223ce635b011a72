"""The ZFS settings that decide whether direct I/O reaches the pool's disks."""

import re
from pathlib import Path

from iostrata_spec.actions import command
from iostrata_spec.workloads import zfs
from iostrata_worker import blockdev
from iostrata_worker.commands import Runner


def describe_dataset(dataset: str, runner: Runner) -> dict[str, str]:
    # Asking for a property that this version lacks would fail them all.
    listing = runner.attempt(command("zfs", "get", "-Hp", "-o", "property,value", "all", dataset)).stdout
    values = dict(line.split("\t", 1) for line in listing.splitlines() if "\t" in line)
    properties = {label: values[name] for name, label in zfs.PROPERTIES.items() if name in values}
    return {zfs.VERSION: blockdev.read("/sys/module/zfs/version") or "unknown"} | properties


def describe_volume(name: str, runner: Runner) -> dict[str, str]:
    """Empty unless the device is a zvol, or lies on one."""
    volume = next((device for device in (name, *blockdev.all_beneath(name)) if re.fullmatch(r"zd\d+", device)), None)
    if volume is None:
        return {}
    links = (link for link in Path("/dev/zvol").rglob("*") if blockdev.kernel_name(str(link)) == volume)
    dataset = next((str(link.relative_to("/dev/zvol")) for link in links), volume)
    return describe_dataset(dataset, runner) | {zfs.PROPERTIES["type"]: "volume"}
