"""The layers that pasted text shows: those of lsblk's or mdstat's tree, or else iostat's devices side by side."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from iostrata_server.formats.pasted.lsblk import DISK_NAME, disk_of, is_drbd
from iostrata_server.formats.pasted.model import ListedDevice
from iostrata_spec.diagnosis.stack import FoundLayer, checked_layers, top_down
from iostrata_spec.diagnosis.traffic import Requests, alike
from iostrata_spec.layers.lvm_found import guess_volume, is_metadata
from iostrata_spec.layers.raid import passing_of_raid
from iostrata_spec.wording import some

_KINDS = {"disk": "disk", "rom": "disk", "loop": "disk", "part": "partition", "crypt": "crypt", "mpath": "multipath"}
_SWAP = "[SWAP]"
_LIKE_LOADS = 0.3


def layers_of(devices: Mapping[str, ListedDevice], counted: Collection[str]) -> list[FoundLayer]:
    """It raises ValueError for a tree with a circle, or beyond any real one's size."""
    layers = [_layer(device, device.name in counted) for device in devices.values()]
    mounted = {
        device.mount_point: device.name for device in devices.values() if device.mount_point not in (None, _SWAP)
    }
    layers += [
        FoundLayer(id=f"fs:{folder}", kind="filesystem", device=str(folder), on=[name], counted=False)
        for folder, name in mounted.items()
    ]
    return checked_layers(top_down(layers))


def _layer(device: ListedDevice, counted: bool) -> FoundLayer:
    listed_as = device.type or _type_by_name(device)
    layer = FoundLayer(id=device.name, kind=_KINDS.get(listed_as, "dm"), device=f"/dev/{device.name}", on=device.on)
    layer.counted, layer.is_swap = counted or layer.passing != "same", device.mount_point == _SWAP
    layer.metadata_on = [lower for lower in device.on if is_metadata(lower)]
    if listed_as.startswith(("raid", "linear", "md")):
        layer.kind, layer.passes = "mdraid", passing_of_raid(listed_as)
        layer.settings = {"level": listed_as} if listed_as != "md" else {}
    elif device.on and is_drbd(device.name):
        layer.kind = "drbd"
    elif layer.passing not in ("end", "same"):
        layer.device = f"/dev/mapper/{device.name}"
        layer.kind, layer.passes = guess_volume(device.on, "lv" if listed_as == "lvm" else layer.kind)
    return layer


def _type_by_name(device: ListedDevice) -> str:
    """`lsblk -f` has no column for it."""
    if not device.on:
        return "disk"
    if disk_of(device.name) == device.on[0]:
        return "part"
    return "md" if device.name.removeprefix("md").isdecimal() else "dm"


def unlisted_layers(loads: Mapping[str, Requests]) -> list[FoundLayer]:
    """Devices that no tree has. Disks of one sort with like loads are set side by side, as an array's would be."""
    loads = {name: own for name, own in loads.items() if disk_of(name) not in loads}
    layers = [
        FoundLayer(id=name, kind="disk" if DISK_NAME.fullmatch(name) else "other", device=_path_of(name))
        for name in loads
    ]
    for peers in _like_disks({name: own for name, own in loads.items() if DISK_NAME.fullmatch(name) and own.count}):
        together = FoundLayer(
            id=" ".join(peers), kind="dm_striped", device=f"the group {some(peers)}", on=peers, passes="same"
        )
        together.counted, together.settings = False, {"type": "disks with like loads"}
        layers.insert(0, together)
    return layers


def _path_of(name: str) -> str:
    return f"/dev/{name}" if DISK_NAME.fullmatch(name) or re.fullmatch(r"(dm-|md|drbd|bcache)\d+", name) else name


def _like_disks(loads: Mapping[str, Requests]) -> Iterator[Sequence[str]]:
    groups: dict[str, list[list[str]]] = defaultdict(list)
    for name in sorted(loads, key=lambda own: loads[own].sectors):
        of_its_sort = groups[name[:2]]
        if not of_its_sort or not alike(loads[of_its_sort[-1][0]].sectors, loads[name].sectors, _LIKE_LOADS):
            of_its_sort.append([])
        of_its_sort[-1].append(name)
    return (sorted(peers) for of_one_sort in groups.values() for peers in of_one_sort if len(peers) > 1)
