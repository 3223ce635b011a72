"""The host's stacks as the recorder keeps them, with identities that outlast reboots and renumbering."""

import re
from collections import Counter
from collections.abc import Iterable

from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack
from iostrata_spec.protocol.events import MOUNT_PREFIX
from iostrata_worker import blockdev, mount_table
from iostrata_worker.kernel_text import printable
from iostrata_worker.past.frames import HostStack
from iostrata_worker.watching.discovery import Discovery, device_path

# A filesystem that was mounted over a loop device's file would make a circle.
_MOST_LOOPS = 4


def lasting_identity(name: str) -> str:
    """A device without a serial or a UUID is known by its mapper name, or else by its place on the bus."""
    folder = blockdev.sys_block(name).resolve()
    if start := blockdev.read(folder / "start"):
        return f"{lasting_identity(folder.parent.name)} from sector {start}"
    if not blockdev.has_no_identity(name):
        return printable(blockdev.identity(name))
    place = re.sub(r"/virtio\d+|/block/[^/]+$", "", str(folder).partition("/sys/")[2])
    return printable(blockdev.read(folder / "dm/name") or (name if "/virtual" in place else place))


def _identities(names: Iterable[str]) -> dict[str, str]:
    identities, seen = {}, Counter[str]()
    for name in sorted(names):
        # The paths of one LUN have the same WWID.
        seen[identity := lasting_identity(name)] += 1
        identities[name] = identity if seen[identity] == 1 else f"{identity}, number {seen[identity]}"
    return identities


def host_stack_of(found: Discovery) -> HostStack:
    of_devices = _identities(layer.id for layer in found.layers if layer.number)
    identities = {
        layer.id: of_devices.get(layer.id)
        or " on ".join([layer.id, *sorted(of_devices.get(own, own) for own in layer.on)[:1]])
        for layer in found.layers
    }
    return HostStack(layers=found.layers, identities=identities, tables_read=found.tables_read)


def names_today() -> dict[str, tuple[str, str]]:
    """By identity, each device's kernel name and path."""
    names = [folder.name for folder in blockdev.sys_block().iterdir() if blockdev.size_bytes(folder.name)]
    return {identity: (name, device_path(name)) for name, identity in _identities(names).items()}


def tops_of(stack: FoundStack) -> list[FoundLayer]:
    """The counted devices that applications use: those of each filesystem, and those with nothing on them."""
    used = (layer for layer in stack.layers if layer.holds_files or not stack.above(layer))
    tops = {device.id: device for layer in used for device in stack.counting_for(layer)}
    # ZFS and NVMe's multipath count nothing themselves.
    for device in [device for device in tops.values() if not device.counted]:
        tops |= {lower.id: lower for lower in _highest_counted(stack, device)}
    return [device for device in tops.values() if device.counted]


def _highest_counted(stack: FoundStack, layer: FoundLayer) -> list[FoundLayer]:
    if layer.counted:
        return [layer]
    return [device for lower in stack.members(layer) for device in _highest_counted(stack, lower)]


def sharing_disks(stack: FoundStack, ids: Iterable[str]) -> set[str]:
    """These layers, and all that are linked to them above or beneath."""
    known = {layer.id for layer in stack.layers}
    found, left = set(), [own for own in ids if own in known]
    while left:
        if (layer := stack[left.pop()]).id not in found:
            found.add(layer.id)
            left += [*layer.on, *(upper.id for upper in stack.above(layer))]
    return found


def layers_holding(path: str) -> set[str]:
    """The ids of a folder's mount and of all the devices beneath it, whether or not the recorder has found them."""
    mount = mount_table.mount_holding(path)
    if mount is None:
        return set()
    return {MOUNT_PREFIX + mount.folder}.union(*map(with_all_beneath, mount_table.data_devices(mount)))


def with_all_beneath(name: str, depth: int = 0) -> set[str]:
    found = {name, *blockdev.all_beneath(name)}
    for device in list(found) if depth < _MOST_LOOPS else ():
        if file := blockdev.read_path(blockdev.sys_block(device) / "loop/backing_file"):
            mount = mount_table.mount_holding(file)
            lower = [own] if (own := blockdev.kernel_name(file)) else mount_table.data_devices(mount) if mount else []
            found = found.union(*(with_all_beneath(each, depth + 1) for each in lower))
    return found
