"""Layers at the bottom of a stack, which a launch binds to something that the host allows."""

from typing import Literal

from pydantic import Field

from iostrata_spec.actions import Action, Command, command, remove_file, remove_folder
from iostrata_spec.layers.base import Binds, FieldProblems, Layer, Traits
from iostrata_spec.layers.queues import ReadAhead, RequestQueue
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import MIB, VolumeSize, round_up
from iostrata_spec.workloads.workload import DATA_FILE_PREFIX


def delete_data_files(directory: str) -> Command:
    argv = ("find", directory, "-maxdepth", "1", "-type", "f", "-name", f"{DATA_FILE_PREFIX}*", "-delete")
    return Command(argv, if_exists=directory)


class BoundDevice(Layer):
    def size(self, stack: Stack, wanted: int | None) -> int | None:
        return stack.sizes.get(self.id) or wanted

    def known_path(self, naming: DeviceNaming) -> str:
        return naming.binding(self)


# Trials skip the first MiB: upper layers put their data after it, and random bytes there could pass for
# a partition table.
class Disk(BoundDevice, RequestQueue):
    traits = Traits(
        title="Disk",
        summary="An unused disk or partition, chosen at launch. It is overwritten.",
        family="Sources",
        id_stem="disk",
        provides="device",
        fewest_beneath=0,
        most_beneath=0,
        binds="disk",
        region_offset_bytes=MIB,
        passing="end",
        found_as="disk",
    )
    kind: Literal["disk"]


class ExistingLv(BoundDevice, ReadAhead):
    traits = Traits(
        title="Existing LV",
        summary="An unused logical volume, chosen at launch. It is overwritten, but not removed.",
        family="Sources",
        id_stem="source-lv",
        provides="device",
        fewest_beneath=0,
        most_beneath=0,
        binds="lv",
        region_offset_bytes=MIB,
        passing="end",
    )
    kind: Literal["existing_lv"]


class ReadOnlyDevice(BoundDevice):
    traits = Traits(
        title="Device, read-only",
        summary="A device that may be in use, measured as it is with reads alone.",
        family="Sources",
        id_stem="device",
        provides="device",
        fewest_beneath=0,
        most_beneath=0,
        most_above=0,
        binds="read_only_device",
        passing="end",
    )
    kind: Literal["read_only_device"]


class Directory(Layer):
    traits = Traits(
        title="Directory",
        summary="A filesystem that is already mounted, measured in a folder that is removed afterwards.",
        family="Sources",
        id_stem="dir",
        provides="directory",
        fewest_beneath=0,
        most_beneath=0,
        most_above=64,
        binds="directory",
        build_seconds=0.1,
        passing="end",
    )
    kind: Literal["directory"]
    must_be_chosen: bool = Field(
        False, title="Ask which directory", description="Otherwise a run that names none takes the first one allowed."
    )

    @property
    def takes_the_first_allowed(self) -> bool:
        return not self.must_be_chosen

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        return stack.sizes.get(self.id) or wanted

    def passes_io_unchanged(self, writes: bool) -> bool:
        return not writes

    def known_path(self, naming: DeviceNaming) -> str:
        return f"{naming.binding(self)}/{naming.name(self)}"

    def build(self, naming: DeviceNaming) -> list[Action]:
        return [command("mkdir", "--mode=700", self.known_path(naming))]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [delete_data_files(self.known_path(naming)), remove_folder(self.known_path(naming))]


class Sized(Layer):
    size_bytes: VolumeSize | None = Field(
        None, title="Size", description="If empty, it is sized to fit the workloads' region."
    )

    @property
    def chosen_size(self) -> int | None:
        return self.size_bytes

    def size_step(self, stack: Stack) -> int:
        return MIB

    def size(self, stack: Stack, wanted: int | None) -> int | None:
        size = self.size_bytes or wanted
        return None if size is None else round_up(size, self.size_step(stack))


class File(Sized):
    traits = Traits(
        title="File",
        summary="A new file, in a directory chosen at launch or on a filesystem of this stack.",
        family="Sources",
        id_stem="file",
        provides="file",
        sits_on=("directory",),
        fewest_beneath=0,
        binds="directory",
        build_seconds=0.1,
        passing="end",
    )
    kind: Literal["file"]

    @property
    def binds(self) -> Binds | None:
        return None if self.on else "directory"

    def passes_io_unchanged(self, writes: bool) -> bool:
        return not writes

    def known_path(self, naming: DeviceNaming) -> str:
        folder = naming.paths_beneath(self)[0] if self.on else naming.binding(self)
        return f"{folder}/{naming.name(self)}.img"

    def build(self, naming: DeviceNaming) -> list[Action]:
        return [command("fallocate", "--posix", "--length", naming.size(self), self.known_path(naming))]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [remove_file(self.known_path(naming))]


def one_of(field: str, chosen: list[str], offered: list[str], what: str) -> FieldProblems:
    if strangers := [path for path in chosen if path not in offered]:
        yield field, f"“{strangers[0]}” is not {what}. Choose from: {', '.join(offered) or 'none'}."
    if len(set(chosen)) < len(chosen):
        yield field, "Name each one only once."
