"""Volume groups, and the form of every LVM command."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from iostrata_spec.actions import Action, Command, command
from iostrata_spec.layers.base import MOST_MEMBERS, Applied, FieldProblems, Layer, Reported, Traits, data_start_bytes
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import GIB, KIB, MIB, Bytes, round_down, round_up, size_between

DEFAULT_EXTENT_BYTES = 4 * MIB
# By the host's policy, dmeventd would grow a pool or snapshot of ours, or repair a RAID volume, with room that was
# never lent. A threshold under 100 also makes lvcreate refuse new thin volumes in a pool that is past it.
_UNMONITORED = "activation/monitoring=0 activation/thin_pool_autoextend_threshold=100"


class Group(Layer):
    @property
    def extent_bytes(self) -> int:
        return DEFAULT_EXTENT_BYTES

    def group_name(self, naming: DeviceNaming) -> str:
        raise NotImplementedError

    def lvm(self, naming: DeviceNaming, *argv: str | int) -> Command:
        raise NotImplementedError

    def autoactivates(self, stack: Stack) -> bool:
        """Whether the host would activate and monitor its volumes by itself, as after a reboot."""
        return True


class ExistingGroup(Group):
    traits = Traits(
        title="Existing volume group",
        summary="Free space in one of the host's volume groups. Its other volumes are not touched.",
        family="Sources",
        id_stem="host-vg",
        provides="group",
        fewest_beneath=0,
        most_beneath=0,
        most_above=64,
        binds="group",
        passing="end",
    )
    kind: Literal["existing_group"]

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        return stack.sizes.get(self.id) or wanted

    def group_name(self, naming: DeviceNaming) -> str:
        return naming.binding(self)

    def lvm(self, naming: DeviceNaming, *argv: str | int) -> Command:
        # The host's own filters and metadata backups apply to its group.
        return command(*argv, "--config", _UNMONITORED)


class VolumeGroup(Group):
    traits = Traits(
        title="Volume group",
        summary="A new LVM volume group. Put it on a logical volume for nested LVM.",
        family="LVM",
        id_stem="vg",
        provides="group",
        sits_on=("device",),
        most_beneath=MOST_MEMBERS,
        most_above=64,
        build_seconds=1,
        passing="same",
        mapped="whole",
    )
    kind: Literal["volume_group"]
    extent_size_bytes: Annotated[Bytes, size_between(128 * KIB, GIB, power_of_two=True)] = Field(
        DEFAULT_EXTENT_BYTES, title="Extent size"
    )

    @property
    def extent_bytes(self) -> int:
        return self.extent_size_bytes

    def needs(self, size: int, stack: Stack) -> dict[str, int]:
        """Its metadata alone, since its volumes ask their PVs for room directly."""
        used = {pv.id for volume in stack.above(self) for pv in volume.members(stack)}
        # A PV that no volume uses must still hold an extent.
        spare = max(self.extent_size_bytes, 2 * MIB)
        return {pv.id: self._metadata_bytes(pv, stack) + (0 if pv.id in used else spare) for pv in stack.beneath(self)}

    def _metadata_bytes(self, pv: Layer, stack: Stack) -> int:
        """On stripes there is some to spare, in case LVM aligns the data further in."""
        return round_up(data_start_bytes(pv, stack), MIB) + (MIB if pv.stripe(stack) else 0)

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        usable = [
            round_down(size - data_start_bytes(pv, stack), self.extent_size_bytes)
            for pv in stack.beneath(self)
            if (size := stack.sizes[pv.id]) is not None
        ]
        return sum(usable) if usable and len(usable) == len(self.on) else None

    def problems(self, stack: Stack) -> FieldProblems:
        by_sector = {pv.logical_sector_bytes(stack): stack.title(pv) for pv in stack.beneath(self)}
        if len(by_sector) > 1:
            sizes = " and ".join(f"{title} has {sector:,}" for sector, title in by_sector.items())
            yield "on", f"LVM does not mix sector sizes in a group: {sizes} bytes."

    def autoactivates(self, stack: Stack) -> bool:
        return self.id in stack.facts.on_old_lvm

    def applied(self, reported: Reported) -> Iterator[Applied]:
        return self.found("extent_size_bytes", reported.get("extent size"))

    def group_name(self, naming: DeviceNaming) -> str:
        return naming.name(self)

    def lvm(self, naming: DeviceNaming, *argv: str | int) -> Command:
        # Every other PV is hidden, such as this one's twin behind a loopback export. --devices also keeps the host's
        # devices file unchanged. Nested PVs are skipped without scan_lvs.
        pvs = naming.paths_beneath(self)
        settings = f"devices/scan_lvs=1 backup/backup=0 backup/archive=0 {_UNMONITORED}"
        if self.id not in naming.stack.facts.on_old_lvm:
            return command(*argv, "--devices", ",".join(pvs), "--config", settings)
        exact = (re.sub(r"[][.+*?()^|]", r"\\\g<0>", pv) for pv in pvs)
        only_ours = "[" + "".join(f"'a|^{pattern}$|'," for pattern in exact) + "'r|.*|']"
        filters = f"devices/filter={only_ours} devices/global_filter={only_ours} devices/hints='none'"
        return command(*argv, "--config", f"{settings} {filters}")

    def build(self, naming: DeviceNaming) -> list[Action]:
        stack = naming.stack
        # Left to itself, LVM aligns to whatever the device reports, and takes room that was not planned for.
        creating = [
            self.lvm(
                naming,
                *("pvcreate", "--yes", "--norestorefile", "--uuid", naming.uuid(self, index).hex),
                *("--dataalignment", f"{data_start_bytes(pv, stack) // KIB}k", naming.path(pv)),
            )
            for index, pv in enumerate(stack.beneath(self))
        ]
        return [
            *creating,
            self.lvm(
                naming,
                *("vgcreate", "--addtag", naming.tag),
                *(() if self.autoactivates(stack) else ("--setautoactivation", "n")),
                *("--physicalextentsize", f"{self.extent_size_bytes // KIB}k", self.group_name(naming)),
                *naming.paths_beneath(self),
            ),
        ]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [
            self.lvm(naming, "vgremove", self.group_name(naming)),
            *(command("wipefs", "--all", pv) for pv in naming.paths_beneath(self)),
        ]


def group_of(layer: Layer, stack: Stack) -> Group:
    while not isinstance(layer, Group):
        layer = stack[layer.on[0]]
    return layer
