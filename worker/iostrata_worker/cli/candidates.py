"""What `iostrata-worker allow` prints when it is not told what to allow. It opens no device, and allows nothing."""

import shlex
import socket

import psutil

from iostrata_spec.inventory import with_all_above
from iostrata_spec.units import format_size
from iostrata_worker import blockdev
from iostrata_worker.commands import Runner
from iostrata_worker.inventory import device_tree
from iostrata_worker.kernel_root import rooted
from iostrata_worker.own_command import own_command

_BY_ID = "/dev/disk/by-id"


def device_lines(option: str, only_blank: bool) -> list[str]:
    """Each under a name that outlasts a reboot, where it has one."""
    links = sorted((f"{_BY_ID}/{link.name}" for link in rooted(_BY_ID).glob("*")), reverse=True)
    lasting = {blockdev.kernel_name(link): link for link in links}
    lines = {}
    for device in with_all_above(device_tree(Runner())):
        if only_blank and (device.content or device.children or device.mount_points):
            continue
        is_mapped = rooted(f"/dev/mapper/{device.name}").exists()
        path = f"/dev/mapper/{device.name}" if is_mapped else lasting.get(device.name, f"/dev/{device.name}")
        facts = filter(None, (device.name, format_size(device.size_bytes), device.model, *device.mount_points[:1]))
        lines[path] = f"{own_command()} allow {option} {shlex.quote(path)}  # {', '.join(facts)}"
    return list(lines.values())


def address_lines() -> list[str]:
    return [
        f"{own_command()} allow address {entry.address}  # {interface}"
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        # A link-local address needs its interface, which a target's portal cannot name.
        if entry.family in (socket.AF_INET, socket.AF_INET6) and "%" not in entry.address
    ]
