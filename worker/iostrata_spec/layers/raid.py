"""RAID geometry, shared by md and LVM, and the md layer."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from iostrata_spec.actions import Action, Setting, command
from iostrata_spec.layers import tunables
from iostrata_spec.layers.base import MOST_MEMBERS, Applied, FieldProblems, Layer, Layout, Passing, Reported, Traits
from iostrata_spec.layers.queues import MD_QUEUE_SETTINGS, ReadAhead
from iostrata_spec.layers.requests import COPYING, Requests
from iostrata_spec.layers.tunables import Tunable
from iostrata_spec.model import ADVANCED, Spec, shown_when
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import GIB, KIB, MIB, Bytes, BytesPerS, rate_between, round_down, round_up, size_between
from iostrata_spec.workloads.workload import Workload

StripeSize = Annotated[Bytes, size_between(4 * KIB, 64 * MIB, power_of_two=True)]

FEWEST_MEMBERS = {"raid0": 2, "raid1": 2, "raid5": 3, "raid6": 4, "raid10": 4}
_REDUNDANT = shown_when(level=["raid1", "raid5", "raid6", "raid10"])
_WITH_PARITY = ADVANCED | shown_when(level=["raid5", "raid6"])
MD_DATA_OFFSET_BYTES = 4 * MIB
# None is over 1 MiB, in which volumes are sized, so all of them give a volume the same size.
STRIPE_SIZES = Tunable("stripe_size_bytes", (16 * KIB, 64 * KIB, 256 * KIB, MIB))


def passing_of_raid(level: str) -> Passing:
    """`level` is md's or dm-raid's, such as raid10 or raid5_ls."""
    if level in ("raid0", "linear"):
        return "forward"
    return "mirror" if level in ("raid1", "raid10", "mirror") else "rework"


def stripe_warning(members: int) -> str:
    return f"Losing any one of the {members} devices loses the whole volume."


RecoveryRate = Annotated[BytesPerS, rate_between(KIB, 1000 * GIB)]


class RecoveryRates(Spec):
    """None leaves a limit to the kernel's `speed_limit_min` or `speed_limit_max`."""

    min_bytes_per_s: RecoveryRate | None = Field(None, title="Lowest sync rate")
    max_bytes_per_s: RecoveryRate | None = Field(None, title="Highest sync rate")

    @property
    def kib_per_s(self) -> tuple[int, int]:
        """As md takes them, with 0 for its default. md ignores a cap below the lowest rate, 1,000 by default."""
        lowest, highest = ((rate or 0) // KIB for rate in (self.min_bytes_per_s, self.max_bytes_per_s))
        return min(lowest, highest or lowest) or (highest if highest < 1000 else 0), highest


# md has no pause that dm-raid and every kernel take safely. At this rate it moves one window in half a minute.
PAUSED = RecoveryRates(min_bytes_per_s=KIB, max_bytes_per_s=KIB)


def recovery_rate_field(title: str, default: str, when: dict[str, Any]) -> Any:
    description = f"Per device. If empty, the kernel's default, usually {default}."
    return Field(None, title=title, description=description, json_schema_extra=ADVANCED | when)


class Syncing(Layer):
    """A layer that md brings into sync."""

    can_split: ClassVar[bool] = False

    wait_for_sync: bool = True
    min_recovery_bytes_per_s: RecoveryRate | None = None
    max_recovery_bytes_per_s: RecoveryRate | None = None

    @property
    def syncs(self) -> bool:
        return True

    @property
    def waits_for_sync(self) -> bool:
        return self.wait_for_sync and self.syncs

    @property
    def syncs_meanwhile(self) -> bool:
        return self.syncs and not self.wait_for_sync

    def passes_down(self, requests: Requests) -> Requests:
        """At every redundant level, md drops REQ_IDLE from the writes that it sends to its members."""
        sent = super().passes_down(requests)
        if not self.syncs:
            return sent
        sent = sent.reading_to_write() if self.layout in ("raid5", "raid6") else sent.as_writeback()
        return sent if self.wait_for_sync else sent | COPYING

    @property
    def recovery_rates(self) -> RecoveryRates:
        return RecoveryRates(
            min_bytes_per_s=self.min_recovery_bytes_per_s, max_bytes_per_s=self.max_recovery_bytes_per_s
        )

    @property
    def is_degraded(self) -> bool:
        return False

    def members_synced_at_once(self, stack: Stack) -> int:
        """How many members' worth of the volume a sync covers side by side."""
        return 1

    def members_in_sync_rate(self, stack: Stack) -> int:
        """md gives a sync's rate for each member, or for this many together."""
        return 1

    def independent_pairs(self, stack: Stack) -> int:
        """Pairs of devices that could sync at once, though md takes them one after another."""
        return 1

    def split(self, naming: DeviceNaming) -> list[Action]:
        """Detaches one leg, where `can_split`."""
        raise NotImplementedError

    def rate_problems(self) -> FieldProblems:
        if (self.min_recovery_bytes_per_s or 0) > (self.max_recovery_bytes_per_s or float("inf")):
            yield "min_recovery_bytes_per_s", "The lowest sync rate is above the highest."

    def set_rates(self, naming: DeviceNaming, rates: RecoveryRates) -> list[Action]:
        raise NotImplementedError

    def first_rates(self, naming: DeviceNaming) -> list[Action]:
        return self.set_rates(naming, self.recovery_rates) if self.syncs and any(self.recovery_rates.kib_per_s) else []


class Raid(Syncing):
    level: Literal["raid0", "raid1", "raid5", "raid6", "raid10"] = Field("raid1", title="Level")
    stripe_size_bytes: StripeSize = Field(
        64 * KIB,
        title="Stripe size",
        json_schema_extra=shown_when(level=["raid0", "raid5", "raid6", "raid10"]),
    )
    wait_for_sync: bool = Field(
        True,
        title="Wait for the first sync",
        description="When off, trials compete with the sync.",
        json_schema_extra=_REDUNDANT,
    )
    degraded: bool = Field(
        False,
        title="Degraded",
        description="Fails the last member once the array is in sync.",
        json_schema_extra=_REDUNDANT | {"x-states": ["healthy", "degraded"]},
    )
    min_recovery_bytes_per_s: RecoveryRate | None = recovery_rate_field("Lowest sync rate", "1,000 KiB/s", _REDUNDANT)
    max_recovery_bytes_per_s: RecoveryRate | None = recovery_rate_field("Highest sync rate", "195 MiB/s", _REDUNDANT)

    @classmethod
    def fields_like(cls, found: Reported) -> dict[str, object]:
        fields = super().fields_like(found)
        if level := found.get("level"):  # dm-raid adds the layout, as in raid5_ls
            fields["level"] = level.partition("_")[0].replace("mirror", "raid1")
        return fields | ({"bitmap": True} if found.get("consistency policy") == "bitmap" else {})

    @property
    def passing(self) -> Passing:
        return passing_of_raid(self.level)

    @property
    def caption(self) -> str:
        return self.label or f"{self.traits.title.split()[0]} {self.level}{', degraded' if self.degraded else ''}"

    @property
    def syncs(self) -> bool:
        return self.level != "raid0"

    @property
    def is_degraded(self) -> bool:
        return self.degraded

    @property
    def layout(self) -> Layout:
        return "striped" if self.level == "raid0" else self.level

    def members_synced_at_once(self, stack: Stack) -> int:
        return self.data_members(self.member_count(stack)) if self.level in ("raid5", "raid6") else 1

    def members_in_sync_rate(self, stack: Stack) -> int:
        return self.data_members(self.member_count(stack)) if self.level == "raid10" else 1

    def member_count(self, stack: Stack) -> int:
        return len(self.on)

    def data_members(self, count: int) -> int:
        by_level = {"raid0": count, "raid1": 1, "raid5": count - 1, "raid6": count - 2, "raid10": count // 2}
        return max(1, by_level[self.level])

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield from super().tunables(stack)
        if self.level != "raid1":
            yield STRIPE_SIZES

    def level_problems(self, field: str, count: int, fewest: int | None = None) -> FieldProblems:
        yield from self.rate_problems()
        fewest = fewest or FEWEST_MEMBERS[self.level]
        if count < fewest:
            yield field, f"{self.level} needs at least {fewest} devices, and has {count}."
        elif self.level == "raid10" and count % 2:
            yield field, f"raid10 needs an even number of devices, and has {count}."
        if self.degraded and self.level == "raid0":
            yield "degraded", "raid0 cannot run degraded: it has no redundancy."
        elif self.degraded and not self.wait_for_sync:
            yield "wait_for_sync", "An array must be in sync before a member can be failed."

    def warnings(self, stack: Stack) -> Iterator[str]:
        if self.level == "raid0":
            yield stripe_warning(self.member_count(stack))
        elif not self.wait_for_sync:
            yield "Trials will share the devices with the first sync."

    def spare_members(self, stack: Stack) -> int:
        by_level = {"raid0": 0, "raid1": self.member_count(stack) - 1, "raid5": 1, "raid6": 2, "raid10": 1}
        return by_level[self.level] - self.degraded

    def write_factor(self, stack: Stack) -> float:
        count = self.member_count(stack)
        return count / self.data_members(count)

    def passes_io_unchanged(self, writes: bool) -> bool:
        return self.level == "raid0" or (self.wait_for_sync and not writes and not self.degraded)

    def request_cost(self, workload: Workload, stack: Stack) -> float | None:
        if self.degraded:
            return None
        count, write_cost = self.member_count(stack), self.write_factor(stack)
        full_stripe = self.stripe_size_bytes * self.data_members(count)
        partial = workload.pattern == "random" and workload.largest_block_bytes % full_stripe != 0
        if partial and self.level in ("raid5", "raid6"):
            if workload.writes and workload.largest_block_bytes > self.stripe_size_bytes:
                return None
            # Read and rewrite the block and its parity, or else read the rest of the stripe: whichever is less.
            write_cost = min(count, 4 if self.level == "raid5" else 6)
        return (workload.read_percent + (100 - workload.read_percent) * write_cost) / 100

    def stripe(self, stack: Stack) -> tuple[int, int] | None:
        if self.level == "raid1":
            return None
        return self.stripe_size_bytes, self.data_members(self.member_count(stack))


class MdRaid(Raid, ReadAhead):
    traits = Traits(
        title="md RAID",
        summary="A Linux software RAID array, made with mdadm.",
        family="Block devices",
        id_stem="md",
        provides="device",
        sits_on=("device",),
        fewest_beneath=2,
        most_beneath=MOST_MEMBERS,
        build_seconds=1,
        has_peers=True,
    )
    found_fields = {"chunk size": "stripe_size_bytes", **{name: name for name in MD_QUEUE_SETTINGS}}
    live_fields = ReadAhead.live_fields | set(MD_QUEUE_SETTINGS)

    kind: Literal["mdraid"]
    bitmap: bool = Field(
        False,
        title="Write-intent bitmap",
        description="mdadm gives one to arrays of 100 GB or more.",
        json_schema_extra=_REDUNDANT,
    )
    stripe_cache_size: int | None = Field(
        None, ge=17, le=32768, title="Stripe cache (stripe_cache_size)", json_schema_extra=_WITH_PARITY
    )
    group_thread_cnt: int | None = Field(
        None, ge=0, le=256, title="Parity threads (group_thread_cnt)", json_schema_extra=_WITH_PARITY
    )

    @property
    def _has_parity(self) -> bool:
        return self.level in ("raid5", "raid6")

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        if self._has_parity:
            yield Tunable("stripe_cache_size", (1024, 4096, 8192), "reads-to-write", tunables.writes)
            yield Tunable("group_thread_cnt", (2, 4), "busy-core", tunables.writes)
        if self.syncs:
            risk = "after a crash the whole array must sync, and not only the parts that were being written"
            yield Tunable("bitmap", (False,), matters=tunables.writes, gives_up=risk)
        yield from super().tunables(stack)

    def queue_settings(self) -> dict[str, str]:
        chosen = {name: getattr(self, name) for name in MD_QUEUE_SETTINGS if self._has_parity}
        return {name: str(value) for name, value in chosen.items() if value is not None} | super().queue_settings()

    def problems(self, stack: Stack) -> FieldProblems:
        return self.level_problems("on", len(self.on))

    def _member_bytes(self, size: int) -> int:
        share = -(-size // self.data_members(len(self.on)))
        return round_up(share, max(MIB, self.stripe_size_bytes))

    def needs(self, size: int, stack: Stack) -> dict[str, int]:
        return dict.fromkeys(self.on, self._member_bytes(size) + MD_DATA_OFFSET_BYTES)

    def capacity(self, member_sizes: list[int]) -> int:
        usable = round_down(min(member_sizes) - MD_DATA_OFFSET_BYTES, max(MIB, self.stripe_size_bytes))
        return usable * self.data_members(len(member_sizes))

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        whole = super().size(stack, wanted)
        if wanted is None or self.level == "raid0":
            return whole
        # Only as large as is needed, so that the first sync is short.
        return self._member_bytes(wanted) * self.data_members(len(self.on))

    def shell_lookups(self, naming: DeviceNaming) -> list[str]:
        return [f"readlink -f /dev/md/{naming.token}-{self.id}"]

    def build(self, naming: DeviceNaming) -> list[Action]:
        options = [f"--data-offset={MD_DATA_OFFSET_BYTES // KIB}K"]
        if self.level != "raid1":
            options.append(f"--chunk={self.stripe_size_bytes // KIB}K")
        if self.level != "raid0":
            # mdadm picks a bitmap by size; a region-sized array would otherwise differ by accident.
            options += [
                f"--size={self._member_bytes(naming.size(self)) // KIB}K",
                f"--bitmap={'internal' if self.bitmap else 'none'}",
            ]
        return [
            command(
                *("mdadm", "--create", f"/dev/md/{naming.token}-{self.id}", "--run", "--metadata=1.2"),
                *(
                    "--config=none",
                    "--homehost=any",
                    f"--uuid={naming.uuid(self).hex}",
                    f"--level={self.level}",
                ),
                *(f"--raid-devices={len(self.on)}", *options, *naming.paths_beneath(self)),
            )
        ]

    def set_rates(self, naming: DeviceNaming, rates: RecoveryRates) -> list[Action]:
        folder = f"/sys/block/{naming.path(self).rpartition('/')[2].replace('}', '##*/}')}/md"
        lowest, highest = (str(rate or "system") for rate in rates.kib_per_s)
        # "idle" restarts the sync where it is. Otherwise md holds the mean of the last 30 s to the new rate.
        values = {"sync_speed_min": lowest, "sync_speed_max": highest, "sync_action": "idle"}
        return [Setting(f"{folder}/{name}", value) for name, value in values.items()]

    def once_built(self, naming: DeviceNaming) -> list[Action]:
        return self.first_rates(naming)

    def after_sync(self, naming: DeviceNaming) -> list[Action]:
        if not self.degraded:
            return []
        return [self._manage(naming, "--fail")]

    def _manage(self, naming: DeviceNaming, *options: str) -> Action:
        return command("mdadm", "--manage", naming.path(self), *options, naming.paths_beneath(self)[-1])

    @property
    def can_rebuild(self) -> bool:
        return self.waits_for_sync and not self.degraded

    def fail_member(self, naming: DeviceNaming) -> list[Action]:
        # With --force, mdadm waits longer for md to let go of the member.
        removing = self._manage(naming, "--force", "--remove")
        # Without its superblock it comes back as a new disk would, and no bitmap shortens its rebuild.
        erasing = command("mdadm", "--zero-superblock", naming.paths_beneath(self)[-1])
        # md holds on to a member until a rebuild onto it has stopped, and freezing waits for that.
        freezing, thawing = (command("mdadm", f"--action={own}", naming.path(self)) for own in ("frozen", "idle"))
        return [freezing, self._manage(naming, "--fail"), removing, erasing, thawing]

    def replace_member(self, naming: DeviceNaming) -> list[Action]:
        return [self._manage(naming, "--add")]

    def applied(self, reported: Reported) -> Iterator[Applied]:
        yield from super().applied(reported)
        if self.level != "raid1" and (chunk := reported.get("chunk bytes")):
            yield from self.found("stripe_size_bytes", int(chunk))
        if self.syncs and (policy := reported.get("consistency policy")):
            yield from self.found("bitmap", policy == "bitmap", adjustable=False)
        for name in MD_QUEUE_SETTINGS:
            yield from self.found(name, reported.get(name))

    def remove(self, naming: DeviceNaming) -> Iterator[Action]:
        yield command("mdadm", "--stop", naming.path(self))
        yield command("mdadm", "--zero-superblock", *naming.paths_beneath(self))
