"""Volume groups, and the form of every LVM command."""

from typing import Annotated, Literal

from pydantic import Field

from iostrata_spec.actions import Action, Command, command
from iostrata_spec.layers.base import MOST_MEMBERS, Layer, Traits
from iostrata_spec.stack import Site, Stack
from iostrata_spec.units import GIB, KIB, MIB, Bytes, round_down, round_up, size_between

PV_METADATA_BYTES = MIB
DEFAULT_EXTENT_BYTES = 4 * MIB


class Group(Layer):
    @property
    def extent_bytes(self) -> int:
        return DEFAULT_EXTENT_BYTES

    def group_name(self, site: Site) -> str:
        raise NotImplementedError

    def lvm(self, site: Site, *argv: str | int) -> Command:
        raise NotImplementedError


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
    )
    kind: Literal["existing_group"]

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        return stack.sizes.get(self.id) or wanted

    def group_name(self, site: Site) -> str:
        return site.binding(self)

    def lvm(self, site: Site, *argv: str | int) -> Command:
        return command(*argv)  # the host's own filters and metadata backups apply to its group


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
        return {pv.id: self._data_offset(pv, stack) + (0 if pv.id in used else spare) for pv in stack.beneath(self)}

    def _data_offset(self, pv: Layer, stack: Stack) -> int:
        """On striped storage, LVM aligns its data to a whole stripe."""
        stripe_bytes, members = pv.stripe(stack) or (0, 0)
        return PV_METADATA_BYTES + round_up(stripe_bytes * members, MIB)

    def capacity(self, member_sizes: list[int]) -> int:
        return sum(round_down(size - PV_METADATA_BYTES, self.extent_size_bytes) for size in member_sizes)

    def group_name(self, site: Site) -> str:
        return site.name(self)

    def lvm(self, site: Site, *argv: str | int) -> Command:
        # --devices hides every other PV, such as this one's twin behind a loopback export, and keeps
        # the host's devices file unchanged. Nested PVs are skipped without scan_lvs.
        settings = "devices/scan_lvs=1 backup/backup=0 backup/archive=0 activation/monitoring=0"
        return command(*argv, "--devices", ",".join(site.paths_beneath(self)), "--config", settings)

    def build(self, site: Site) -> list[Action]:
        pvs = site.paths_beneath(self)
        return [
            *(
                self.lvm(site, "pvcreate", "--yes", "--norestorefile", "--uuid", site.uuid(self, index).hex, pv)
                for index, pv in enumerate(pvs)
            ),
            self.lvm(
                site,
                *("vgcreate", "--addtag", site.tag, "--setautoactivation", "n"),
                *("--physicalextentsize", f"{self.extent_size_bytes // KIB}k", self.group_name(site), *pvs),
            ),
        ]

    def remove(self, site: Site) -> list[Action]:
        return [
            self.lvm(site, "vgremove", self.group_name(site)),
            *(command("wipefs", "--all", pv) for pv in site.paths_beneath(self)),
        ]


def group_of(layer: Layer, stack: Stack) -> Group:
    while not isinstance(layer, Group):
        layer = stack[layer.on[0]]
    return layer
