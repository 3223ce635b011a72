"""Logical volumes that take extents from a group: linear, striped and RAID."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from iostrata_spec.actions import Action, Command, command
from iostrata_spec.layers.base import (
    MOST_MEMBERS,
    Applied,
    FieldProblems,
    Layer,
    Layout,
    Reported,
    Traits,
    data_start_bytes,
)
from iostrata_spec.layers.lvm_groups import ExistingGroup, group_of
from iostrata_spec.layers.queues import ReadAhead
from iostrata_spec.layers.raid import STRIPE_SIZES, Raid, RecoveryRates, StripeSize, stripe_warning
from iostrata_spec.layers.sources import Sized, one_of
from iostrata_spec.layers.tunables import Tunable
from iostrata_spec.model import LayerId
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import KIB, MIB, format_size, round_up

# Tells the editor to offer the devices of the volume's group.
PV_CHOICE: dict[str, Any] = {"x-choices": "pvs"}


class LvmObject(Layer):
    def lvm(self, naming: DeviceNaming, *argv: str | int) -> Command:
        return group_of(self, naming.stack).lvm(naming, *argv)

    def group_name(self, naming: DeviceNaming) -> str:
        return group_of(self, naming.stack).group_name(naming)

    def full_name(self, naming: DeviceNaming) -> str:
        return f"{self.group_name(naming)}/{naming.name(self)}"

    def mapper_name(self, naming: DeviceNaming) -> str:
        return "-".join(part.replace("-", "--") for part in self.full_name(naming).split("/"))

    def known_path(self, naming: DeviceNaming) -> str | None:
        return f"/dev/{self.full_name(naming)}"

    def lvcreate(self, naming: DeviceNaming, *argv: str | int, skippable: bool = True) -> Command:
        """A snapshot needs no flag against activation: a thin one has it, and a classic one follows its origin."""
        only_by_us = skippable and group_of(self, naming.stack).autoactivates(naming.stack)
        skipping = ("--setactivationskip", "y", "--ignoreactivationskip") if only_by_us else ()
        return self.lvm(
            naming, "lvcreate", "--yes", "--name", naming.name(self), "--addtag", naming.tag, *skipping, *argv
        )

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [self.lvm(naming, "lvremove", "--yes", self.full_name(naming))]


def rate_options(rates: RecoveryRates) -> list[str]:
    lowest, highest = rates.kib_per_s
    return ["--minrecoveryrate", f"{lowest}k", "--maxrecoveryrate", f"{highest}k"]


class Allocated(Sized, LvmObject):
    """Takes an equal share of its size from each of some PVs."""

    pvs: list[LayerId] = Field(
        [],
        title="Lies on",
        description="Which of the group's devices to use. If empty, they are taken in order.",
        max_length=MOST_MEMBERS,
        json_schema_extra=PV_CHOICE,
    )

    def default_pv_count(self, stack: Stack) -> int:
        return 1

    def pv_count(self, stack: Stack) -> int:
        return len(self.pvs) or self.default_pv_count(stack)

    def data_pv_count(self, stack: Stack) -> int:
        return self.pv_count(stack)

    def overhead_per_pv(self, stack: Stack) -> int:
        return 0

    def problems(self, stack: Stack) -> FieldProblems:
        group = group_of(self, stack)
        yield from one_of("pvs", self.pvs, group.on, "a device of this volume group")

    def members(self, stack: Stack) -> list[Layer]:
        group = group_of(self, stack)
        return [stack[pv] for pv in self.pvs or group.on[: self.pv_count(stack)]] or [group]

    def size_step(self, stack: Stack) -> int:
        return max(MIB, group_of(self, stack).extent_bytes) * self.data_pv_count(stack)

    def needs(self, size: int, stack: Stack) -> dict[str, int]:
        share = round_up(size, self.size_step(stack)) // self.data_pv_count(stack) + self.overhead_per_pv(stack)
        group = group_of(self, stack)
        if isinstance(group, ExistingGroup):
            return {group.id: share * self.pv_count(stack)}
        return {pv.id: share for pv in self.members(stack)}

    def pv_paths(self, naming: DeviceNaming) -> list[str]:
        return [naming.path(pv) for pv in self.members(naming.stack) if pv.traits.provides == "device"]

    def allocate(self, naming: DeviceNaming, *options: str | int) -> Command:
        size = f"{naming.size(self) // MIB}m"
        return self.lvcreate(naming, *options, "--size", size, self.group_name(naming), *self.pv_paths(naming))


class LinearLv(Allocated, ReadAhead):
    traits = Traits(
        title="Linear LV",
        summary="A plain logical volume. On several devices it takes an equal part of each, end to end.",
        family="LVM",
        id_stem="lv",
        provides="device",
        sits_on=("group",),
        concatenates=True,
        found_as="linear LV",
        mapped="at-an-offset",
    )
    kind: Literal["linear_lv"]

    def default_pv_count(self, stack: Stack) -> int:
        """As few as hold it."""
        group = group_of(self, stack)
        for count in range(1, len(group.on) + 1):
            share = (self.size_bytes or 0) // count + 2 * group.extent_bytes
            pvs = ((stack.sizes.get(pv.id), data_start_bytes(pv, stack)) for pv in stack.beneath(group)[:count])
            if all(not size or size - start >= share for size, start in pvs):
                return count
        return max(1, len(group.on))

    def warnings(self, stack: Stack) -> Iterator[str]:
        if (count := self.pv_count(stack)) > 1:
            yield stripe_warning(count)

    def build(self, naming: DeviceNaming) -> list[Action]:
        pvs = self.pv_paths(naming)
        if len(pvs) < 2:
            return [self.allocate(naming, "--type", "linear")]
        share = f"{naming.size(self) // len(pvs) // MIB}m"
        return [
            self.lvcreate(naming, "--type", "linear", "--size", share, self.group_name(naming), pvs[0]),
            *(self.lvm(naming, "lvextend", "--size", f"+{share}", self.full_name(naming), pv) for pv in pvs[1:]),
        ]


class Spread(Allocated):
    """Lies on several PVs side by side."""

    def spread_problems(self, stack: Stack, field: str, stripe_size_bytes: int) -> FieldProblems:
        group, count = group_of(self, stack), self.pv_count(stack)
        chosen = getattr(self, field)
        if self.pvs and chosen and chosen != len(self.pvs):
            yield field, f"This says {chosen}, but {len(self.pvs)} devices are chosen under “Lies on”."
        if isinstance(group, ExistingGroup) and not chosen:
            yield field, "Say how many of the existing group's devices to use."
        elif group.on and count > len(group.on):
            yield field, f"The volume group has only {len(group.on)} of the {count} devices that this needs."
        if stripe_size_bytes > group.extent_bytes:
            limit = format_size(group.extent_bytes)
            yield "stripe_size_bytes", f"LVM limits the stripe size to the group's extent size, {limit}."


class StripedLv(Spread, ReadAhead):
    traits = Traits(
        title="Striped LV",
        summary="A logical volume striped over several devices, with no redundancy.",
        family="LVM",
        id_stem="striped",
        provides="device",
        sits_on=("group",),
        has_peers=True,
        found_as="striped LV",
    )
    found_fields = {"stripe size": "stripe_size_bytes"}
    kind: Literal["striped_lv"]
    stripes: int | None = Field(
        None, ge=2, le=MOST_MEMBERS, title="Stripes", description="If empty, one for each device."
    )
    stripe_size_bytes: StripeSize = Field(64 * KIB, title="Stripe size")

    @property
    def layout(self) -> Layout:
        return "striped"

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield STRIPE_SIZES
        yield from super().tunables(stack)

    def default_pv_count(self, stack: Stack) -> int:
        return self.stripes or max(2, len(group_of(self, stack).on))

    def problems(self, stack: Stack) -> FieldProblems:
        yield from super().problems(stack)
        yield from self.spread_problems(stack, "stripes", self.stripe_size_bytes)
        if len(self.pvs) == 1:
            yield "pvs", "Striping needs at least two devices."

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield stripe_warning(self.pv_count(stack))

    def stripe(self, stack: Stack) -> tuple[int, int]:
        return self.stripe_size_bytes, self.pv_count(stack)

    def applied(self, reported: Reported) -> Iterator[Applied]:
        yield from super().applied(reported)
        yield from self.found("stripe_size_bytes", reported.get("stripe size"))

    def build(self, naming: DeviceNaming) -> list[Action]:
        stripes = (
            "--stripes",
            self.pv_count(naming.stack),
            "--stripesize",
            f"{self.stripe_size_bytes // KIB}k",
        )
        return [self.allocate(naming, "--type", "striped", *stripes)]


class RaidLv(Raid, Spread, ReadAhead):
    traits = Traits(
        title="LVM RAID",
        summary="A raid0, raid1, raid5, raid6 or raid10 logical volume.",
        family="LVM",
        id_stem="raid",
        provides="device",
        sits_on=("group",),
        build_seconds=1.5,
        has_peers=True,
        found_as="RAID LV",
    )
    found_fields = {"stripe size": "stripe_size_bytes"}
    kind: Literal["raid_lv"]
    devices: int | None = Field(
        None,
        ge=2,
        le=MOST_MEMBERS,
        title="Devices",
        description="Mirrors and parity included. If empty, two for raid1, and otherwise every device.",
    )

    def default_pv_count(self, stack: Stack) -> int:
        return self.devices or (2 if self.level == "raid1" else max(2, len(group_of(self, stack).on)))

    def member_count(self, stack: Stack) -> int:
        return self.pv_count(stack)

    def data_pv_count(self, stack: Stack) -> int:
        return self.data_members(self.pv_count(stack))

    def overhead_per_pv(self, stack: Stack) -> int:
        return 0 if self.level == "raid0" else max(MIB, group_of(self, stack).extent_bytes)

    def problems(self, stack: Stack) -> FieldProblems:
        yield from super().problems(stack)
        yield from self.spread_problems(stack, "devices", 0 if self.level == "raid1" else self.stripe_size_bytes)
        # Unlike md, LVM wants three data stripes for raid6.
        yield from self.level_problems("devices", self.pv_count(stack), 5 if self.level == "raid6" else None)

    def build(self, naming: DeviceNaming) -> list[Action]:
        options: list[str | int] = ["--type", self.level]
        if self.level in ("raid1", "raid10"):
            options += ["--mirrors", self.pv_count(naming.stack) - 1 if self.level == "raid1" else 1]
        if self.level != "raid1":
            stripe_size = f"{self.stripe_size_bytes // KIB}k"
            options += ["--stripes", self.data_pv_count(naming.stack), "--stripesize", stripe_size]
        if self.first_rates(naming):
            options += rate_options(self.recovery_rates)
        return [self.allocate(naming, *options)]

    def applied(self, reported: Reported) -> Iterator[Applied]:
        yield from super().applied(reported)
        yield from self.found("stripe_size_bytes", reported.get("stripe size"))

    def set_rates(self, naming: DeviceNaming, rates: RecoveryRates) -> list[Action]:
        return [self.lvm(naming, "lvchange", *rate_options(rates), self.full_name(naming))]

    def after_sync(self, naming: DeviceNaming) -> list[Action]:
        if not self.degraded:
            return []
        # LVM has no command to fail a leg. Mapping it to the error target fails it on the next I/O.
        leg = f"{self.mapper_name(naming)}_rimage_{self.pv_count(naming.stack) - 1}"
        return [
            command("dmsetup", "wipe_table", "--force", leg),
            command(
                *("dd", "if=/dev/zero", f"of={naming.path(self)}", "count=1", "oflag=direct", "conv=nocreat"),
                f"bs={self.stripe_size_bytes * self.data_pv_count(naming.stack)}",
            ),
        ]
