"""What the planner, the editor and the worker ask of every layer kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from iostrata_spec.actions import Action, Setting, command
from iostrata_spec.model import ADVANCED, Label, LayerId, Spec
from iostrata_spec.stack import Site, Stack
from iostrata_spec.units import GIB, KIB, Bytes, size_between
from iostrata_spec.workload import Workload

Provides = Literal["device", "file", "directory", "group", "thin_pool", "iscsi_target", "nvme_target"]
Binds = Literal["disk", "lv", "read_only_device", "group", "directory", "address", "host"]
Family = Literal["Sources", "Block devices", "LVM", "Network", "Filesystems"]
FieldProblems = Iterator[tuple[str, str]]

MOST_MEMBERS = 64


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
    # The layer is measured with no scratch filesystem and no fill of its own.
    measured_as_found: bool = False
    region_offset_bytes: int = 0
    # Removing it also removes the layer beneath.
    takes_origin: bool = False
    build_seconds: float = 0.5

    @property
    def measurable(self) -> bool:
        return self.provides in ("device", "file", "directory")


class Layer(Spec):
    traits: ClassVar[Traits]

    kind: str
    id: LayerId
    label: Label = Field("", title="Label", description="Shown in charts and tables.")
    on: list[LayerId] = Field([], title="Sits on", max_length=MOST_MEMBERS)

    @property
    def caption(self) -> str:
        return self.label or self.traits.title

    @property
    def binds(self) -> Binds | None:
        return self.traits.binds

    @property
    def chosen_size(self) -> int | None:
        return None

    @property
    def waits_for_sync(self) -> bool:
        return False

    def problems(self, stack: Stack) -> FieldProblems:
        """Settings that cannot work in this stack, as (field, message)."""
        return iter(())

    def warnings(self, stack: Stack) -> Iterator[str]:
        return iter(())

    def members(self, stack: Stack) -> list["Layer"]:
        """The layers that its data lies on."""
        return stack.beneath(self)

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

    def write_factor(self, stack: Stack) -> float:
        """Bytes that reach its members for each byte written to it in full stripes."""
        return 1

    def passes_io_unchanged(self, writes: bool) -> bool:
        """Whether its members see no more bytes than it is sent. Only then is more a sign of someone else."""
        return True

    def request_cost(self, workload: Workload, stack: Stack) -> float | None:
        """Member requests that its geometry needs for each request to it. None where theory does not say."""
        return 1

    def first_touch_bytes(self, stack: Stack) -> int | None:
        """The unit in which a first write costs extra, if first touch is to be measured apart. 0 for any I/O."""
        return None

    def stripe(self, stack: Stack) -> tuple[int, int] | None:
        """(stripe size, data members) as a filesystem above should see them."""
        members = self.members(stack)
        return members[0].stripe(stack) if len(members) == 1 else None

    def known_path(self, site: Site) -> str | None:
        """Its path, when that follows from the plan alone."""
        return None

    def shell_lookups(self, site: Site) -> list[str]:
        """For a script: commands that each print one of its paths, when the kernel picks them."""
        return []

    def build(self, site: Site) -> list[Action]:
        return []

    def once_built(self, site: Site) -> list[Action]:
        """What needs the new device's own path."""
        return []

    def after_sync(self, site: Site) -> list[Action]:
        return []

    def remove(self, site: Site) -> list[Action]:
        return []

    def queue_settings(self) -> dict[str, str]:
        """Values for files in the device's sysfs queue folder, in the order to write them."""
        return {}


class ReadAhead(Layer):
    read_ahead_bytes: Annotated[Bytes, size_between(0, GIB, multiple=4 * KIB)] | None = Field(
        None, title="Read-ahead", description="Empty keeps the kernel's value.", json_schema_extra=ADVANCED
    )

    def queue_settings(self) -> dict[str, str]:
        return {} if self.read_ahead_bytes is None else {"read_ahead_kb": str(self.read_ahead_bytes // KIB)}


class RequestQueue(ReadAhead):
    """A device that queues requests. Other stacked devices pass I/O straight down and have no scheduler."""

    scheduler: Literal["none", "mq-deadline", "kyber", "bfq"] | None = Field(
        None,
        title="I/O scheduler",
        description="Empty keeps the kernel's choice.",
        json_schema_extra=ADVANCED,
    )
    nr_requests: int | None = Field(None, ge=4, le=4096, title="Queue length (nr_requests)", json_schema_extra=ADVANCED)

    def queue_settings(self) -> dict[str, str]:
        # A change of scheduler resets nr_requests, so it goes first.
        chosen = {"scheduler": self.scheduler, "nr_requests": self.nr_requests}
        return {name: str(value) for name, value in chosen.items() if value} | super().queue_settings()


def tuning(queue_folder: str, settings: dict[str, str]) -> list[Action]:
    return [Setting(f"{queue_folder}/{name}", value) for name, value in settings.items()]


def wipe(path: str) -> Action:
    return command("wipefs", "--all", path)
