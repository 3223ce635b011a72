"""What the planner, the editor and the worker ask of every layer kind."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from iostrata_spec.actions import Action, command
from iostrata_spec.layers.requests import Requests
from iostrata_spec.layers.tunables import Tunable
from iostrata_spec.model import Label, LayerId, Spec
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import MIB, format_size, round_up
from iostrata_spec.workloads.workload import Workload

Provides = Literal[
    "device", "file", "directory", "group", "thin_pool", "zpool", "iscsi_target", "nvme_target", "nfs_export", "control"
]
Binds = Literal[
    "disk", "lv", "read_only_device", "iscsi_lun", "nvme_namespace", "group", "directory", "address", "host"
]
# What is on a SAN, and has no device on the host until a run logs in to it.
PORTAL_BINDS: tuple[Binds, ...] = ("iscsi_lun", "nvme_namespace")
Family = Literal["Sources", "Block devices", "LVM", "ZFS", "Network", "Filesystems"]
Passing = Literal[
    "end",  # it serves requests itself, or what is beneath it cannot be seen
    "same",  # it has no time of its own: its requests are those of the devices beneath it
    "forward",  # each goes to one of the devices beneath, whole or in pieces
    "mirror",  # a read goes to one copy, and a write to several
    "rework",  # a request may cause others of either direction, or none, and may end before they do
]
Mapped = Literal[
    "unknown",  # it keeps metadata among its data, or moves blocks
    "whole",  # each of its blocks is the block of the same number beneath
    "at-an-offset",  # it is one piece of the device beneath, and its device-mapper table says where
]
# A field, a test of its old and its new value, and what such a change gives up.
RiskyChange = tuple[str, Callable[[Any, Any], bool], str]
FieldProblems = Iterator[tuple[str, str]]

MOST_MEMBERS = 64
SYNC_IS_LOST = "a sync returns before the data is on a disk, so a crash loses writes that were acknowledged"


@dataclass(frozen=True)
class Traits:
    title: str
    summary: str
    family: Family
    id_stem: str
    provides: Provides
    sits_on: tuple[Provides, ...] = ()
    # Narrows `sits_on` to these kinds.
    only_on_kinds: tuple[str, ...] = ()
    fewest_beneath: int = 1
    most_beneath: int = 1
    # How many layers may sit on this one.
    most_above: int = 1
    # What the user picks for it at launch, when it has nothing beneath or is a network end.
    binds: Binds | None = None
    region_offset_bytes: int = 0
    # Removing it also removes the layer beneath.
    takes_origin: bool = False
    # It copies or fetches data that was there before it, so the layer beneath is filled first.
    needs_written_origin: bool = False
    # It answers some I/O itself. It is warmed before a trial, and less may reach the layers beneath.
    caches: bool = False
    # It fills one member after another, so some may be idle.
    concatenates: bool = False
    # Building it again leaves the data on it as it was.
    keeps_data: bool = False
    # It spreads requests over all the sessions of the layer beneath.
    joins_sessions: bool = False
    # The layer beneath lets it in by its host's address, which becomes its binding.
    is_admitted_by_address: bool = False
    build_seconds: float = 0.5
    passing: Passing = "forward"
    # Where its data lies, when it is the only layer on one device.
    mapped: Mapped = "unknown"
    # The devices beneath it do like work, so they can be compared with each other.
    has_peers: bool = False
    # Before a chunk's first write it copies the chunk, or allocates it.
    copies_before_writing: bool = False
    # What a diagnosis calls it, where that differs from its title.
    found_as: str = ""
    # About `{device}`: what its counters leave out, and a cost that they do not show, with the finding's code.
    unseen: str = ""
    worth_a_look: tuple[str, str] | None = None
    # What its own time includes, once the devices at its other end are seen too, or if they never can be.
    own_time_includes: str = ""
    # To build a stack like one that was found: new layers that it gets, in place of those that it was found on.
    rebuilt_on: tuple[str, ...] = ()

    @classmethod
    def found_only(cls, title: str, family: Family, passing: Passing, **more: Any) -> "Traits":
        """Of a kind that iostrata can find on a host, and cannot build."""
        return cls(title, "", family, "", more.pop("provides", "device"), passing=passing, **more)

    @property
    def measurable(self) -> bool:
        return self.provides in ("device", "file", "directory")

    @property
    def is_hosted(self) -> bool:
        """It lies in a filesystem, and has no counters of its own."""
        return self.provides in ("file", "directory")


@dataclass(frozen=True)
class Applied:
    """A setting as it was asked for, and as the kernel then reported it."""

    field: str
    title: str
    # None left it to the kernel.
    asked: str | None
    got: str
    # The kernel may round, clamp or negotiate it. Otherwise a difference means that it was ignored.
    adjustable: bool

    @property
    def differs(self) -> bool:
        return self.asked not in (None, self.got)

    def __str__(self) -> str:
        return f"{self.title} is {self.got}, though {self.asked} was asked for"


@dataclass(frozen=True)
class QueueLimit:
    """The most requests that one session can have in flight."""

    # Reads as a sentence with the number after it.
    description: str
    requests: int
    # The layer and the setting that raise it, and how many of that setting's requests cannot be used.
    setting: tuple[str, str] = ("", "")
    reserved: int = 0


@dataclass(frozen=True)
class MemoryCache:
    """One that direct I/O does not bypass."""

    # As a sentence names it.
    name: str
    # It can be kept from holding data, so the layer is measured both cold and warm.
    has_switch: bool = False


Layout = Literal["striped", "raid1", "raid10", "raid5", "raid6"]

# What a worker reads back from a built layer, by label.
Reported = Mapping[str, str]


def _shown(field: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return format_size(value) if isinstance(value, int) and field.endswith("_bytes") else str(value)


class Layer(Spec):
    traits: ClassVar[Traits]
    # Those of `queue_settings`, which can change while the layer stands.
    live_fields: ClassVar[frozenset[str]] = frozenset()
    # By the label of a setting that is found on a host, the field that builds the same.
    found_fields: ClassVar[Mapping[str, str]] = {}
    # Those that no search offers, and a sweep may still choose.
    risky_changes: ClassVar[tuple[RiskyChange, ...]] = ()
    # A device of this kind has no name that outlasts a restart.
    is_transient: ClassVar[bool] = False

    kind: str
    id: LayerId
    label: Label = Field("", title="Label", description="Shown in charts and tables.")
    on: list[LayerId] = Field([], title="Sits on", max_length=MOST_MEMBERS)

    @classmethod
    def fields_like(cls, found: Reported) -> dict[str, object]:
        """What builds one with these settings."""
        flags = (flag for flag in found.get("flags", "").split(", ") if flag in cls.model_fields)
        fields: dict[str, object] = {field: found[label] for label, field in cls.found_fields.items() if label in found}
        return fields | dict.fromkeys(flags, True)

    @property
    def passing(self) -> Passing:
        return self.traits.passing

    @property
    def caption(self) -> str:
        return self.label or self.traits.title

    @property
    def binds(self) -> Binds | None:
        return self.traits.binds

    @property
    def takes_the_first_allowed(self) -> bool:
        """When the run binds nothing to it. What may hold data is never picked for the user."""
        return self.binds in ("directory", "address")

    @property
    def is_read_only(self) -> bool:
        """It is measured as it was found, with no fill and no scratch filesystem."""
        return self.binds == "read_only_device"

    @property
    def overwrites(self) -> bool:
        """It is a device whose contents are lost, which the user must confirm."""
        return self.binds in ("disk", "lv")

    @property
    def memory_cache(self) -> MemoryCache | None:
        return None

    @property
    def chosen_size(self) -> int | None:
        return None

    @property
    def waits_for_sync(self) -> bool:
        return False

    @property
    def syncs_meanwhile(self) -> bool:
        """Trials share its members with its first sync."""
        return False

    @property
    def layout(self) -> Layout | None:
        """How it lays data over several members."""
        return None

    @property
    def cached_bytes(self) -> int:
        return 0

    @property
    def takes_a_scheduler(self) -> bool:
        return False

    def same_blocks_as(self, stack: Stack) -> str:
        """The id of a layer. Layers that give the same one show the same blocks."""
        return self.id

    def queue_limits(self, read_back: Mapping[str, Reported]) -> list[QueueLimit]:
        """Of a layer that sends requests over a network. `read_back` is by layer."""
        return []

    def session_count(self, reported: Reported) -> int:
        return 1

    def problems(self, stack: Stack) -> FieldProblems:
        """Settings that cannot work in this stack, as (field, message)."""
        return iter(())

    def warnings(self, stack: Stack) -> Iterator[str]:
        return iter(())

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        return iter(())

    def passes_down(self, requests: Requests) -> Requests:
        """What the layers beneath get while `requests` reach it. A block device does its own reading ahead."""
        return requests if self.traits.is_hosted else replace(requests, read_ahead=False)

    def members(self, stack: Stack) -> list["Layer"]:
        """The layers that its data lies on."""
        return stack.beneath(self)

    def carriers(self, stack: Stack) -> list["Layer"]:
        """Its members, and any device that takes its writes before they do."""
        return self.members(stack)

    def needs(self, size: int, stack: Stack) -> dict[str, int]:
        """The bytes that it takes from lower layers, by id, to offer `size`."""
        return dict.fromkeys(self.on, size)

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        """The bytes that it offers, or None while that depends on the launch."""
        sizes = [stack.sizes[lower] for lower in self.on]
        known = [size for size in sizes if size is not None]
        return self.capacity(known) if known and len(known) == len(sizes) else None

    def capacity(self, member_sizes: list[int]) -> int:
        return member_sizes[0]

    def spare_members(self, stack: Stack) -> int:
        """How many members may fail, whichever they are, with no data lost."""
        return 0

    def starting_after(self, skipped_bytes: int) -> Self | None:
        """The same, that far into what it sits on. None if it always begins at the start."""
        return None

    @property
    def can_rebuild(self) -> bool:
        """A run can fail one of its members, and rebuild onto it."""
        return False

    def fail_member(self, naming: DeviceNaming) -> list[Action]:
        return []

    def replace_member(self, naming: DeviceNaming) -> list[Action]:
        return []

    def write_factor(self, stack: Stack) -> float:
        """Bytes that reach its members for each byte written to it in full stripes."""
        return 1

    def passes_io_unchanged(self, writes: bool) -> bool:
        """Whether its members see no more bytes than it is sent. Only then is more a sign of someone else."""
        return True

    def request_cost(self, workload: Workload, stack: Stack) -> float | None:
        """Member requests that its geometry needs for each request to it. None where theory does not say."""
        return 1

    def read_factor(self, workload: Workload) -> float:
        """The least bytes that its members read for each byte that is read from it and is not in memory."""
        return 1

    def least_written(self, workload: Workload, stack: Stack) -> float:
        """The bytes that must reach its carriers for each that is written to it, unless that is still in memory."""
        return 1

    def first_touch_bytes(self, stack: Stack) -> int | None:
        """The unit in which a first write costs extra, if first touch is to be measured apart. 0 for any I/O."""
        return None

    def stripe(self, stack: Stack) -> tuple[int, int] | None:
        """(stripe size, data members) as a filesystem above should see them."""
        members = self.members(stack)
        return members[0].stripe(stack) if len(members) == 1 else None

    def logical_sector_bytes(self, stack: Stack) -> int:
        """The least that direct I/O can move here."""
        beneath = (member.logical_sector_bytes(stack) for member in self.members(stack))
        return max(beneath, default=stack.facts.sector_bytes.get(self.id, 512))

    def optimal_io_bytes(self, stack: Stack) -> int:
        """Data above should start at a multiple of this. 0 for no preference."""
        if stripe := self.stripe(stack):
            return stripe[0] * stripe[1]
        beneath = (member.optimal_io_bytes(stack) for member in self.members(stack))
        return max(beneath, default=stack.facts.optimal_io_bytes.get(self.id, 0))

    def host_problems(self, os_family: list[str]) -> FieldProblems:
        """Settings that such a system does not take."""
        return iter(())

    def applied(self, reported: Reported) -> Iterator[Applied]:
        """Those of its settings that can be read back."""
        return iter(())

    def found(self, field: str, got: object, adjustable: bool = True) -> Iterator[Applied]:
        """Nothing when the worker did not report it."""
        if got is not None:
            asked = None if (value := getattr(self, field)) is None else _shown(field, value)
            yield Applied(field, type(self).model_fields[field].title or field, asked, _shown(field, got), adjustable)

    def known_path(self, naming: DeviceNaming) -> str | None:
        """Its path, when that follows from the plan alone."""
        return None

    def shell_lookups(self, naming: DeviceNaming) -> list[str]:
        """For a script: commands that each print one of its paths, when the kernel picks them."""
        return []

    def build(self, naming: DeviceNaming) -> list[Action]:
        return []

    def once_built(self, naming: DeviceNaming) -> list[Action]:
        """What needs the new device's own path."""
        return []

    def after_sync(self, naming: DeviceNaming) -> list[Action]:
        return []

    def cool(self, naming: DeviceNaming) -> list[Action]:
        """Writes out what its `memory_cache` holds, and keeps that from answering the next reads."""
        return []

    def start_caching(self, naming: DeviceNaming) -> list[Action]:
        return []

    def remove(self, naming: DeviceNaming) -> Iterable[Action]:
        """A kind that also wipes what is beneath yields its actions, so that it stops even if that has vanished."""
        return []

    def queue_settings(self) -> dict[str, str]:
        """Values for files in the device's sysfs queue folder, in the order to write them."""
        return {}


def data_start_bytes(device: Layer, stack: Stack) -> int:
    """Where a partition or a PV's extents begin: past 1 MiB of metadata, on a multiple of the optimal request."""
    return round_up(MIB, device.optimal_io_bytes(stack) or MIB)


def wipe(path: str) -> Action:
    return command("wipefs", "--all", path)
