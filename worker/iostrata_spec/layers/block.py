"""Loop devices, partitions and encryption: one device on one thing."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field

from iostrata_spec.actions import Action, Command, command
from iostrata_spec.layers import tunables
from iostrata_spec.layers.base import Applied, FieldProblems, Reported, Traits, data_start_bytes, wipe
from iostrata_spec.layers.queues import ReadAhead, RequestQueue
from iostrata_spec.layers.requests import Requests
from iostrata_spec.layers.sources import Sized
from iostrata_spec.layers.tunables import Tunable
from iostrata_spec.model import ADVANCED
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import MIB, VolumeSize, round_up

LUKS_HEADER_BYTES = 16 * MIB
PERFORMANCE_FLAGS = ("no_read_workqueue", "no_write_workqueue", "same_cpu_crypt", "submit_from_crypt_cpus")


class Loop(RequestQueue):
    traits = Traits(
        title="Loop device",
        summary="A block device on a file.",
        family="Block devices",
        id_stem="loop",
        provides="device",
        sits_on=("file",),
        keeps_data=True,
        build_seconds=0.2,
        passing="rework",
        found_as="loop device",
        rebuilt_on=("file",),
        mapped="whole",
    )
    is_transient = True
    kind: Literal["loop"]
    direct_io: bool = Field(
        True, title="Direct I/O", description="When off, the page cache answers reads and absorbs writes."
    )

    def warnings(self, stack: Stack) -> Iterator[str]:
        if not self.direct_io:
            yield "The page cache will answer reads and absorb writes. Trials in which it does are not counted."

    def passes_io_unchanged(self, writes: bool) -> bool:
        return self.direct_io

    def passes_down(self, requests: Requests) -> Requests:
        sent = requests.as_direct() if self.direct_io else requests.through_page_cache()
        # Its file keeps the read-ahead that it was opened with, so a search cannot change that.
        return super().passes_down(sent)

    def shell_lookups(self, naming: DeviceNaming) -> list[str]:
        return [f'losetup --noheadings --output NAME --associated "{naming.paths_beneath(self)[0]}"']

    def build(self, naming: DeviceNaming) -> list[Action]:
        return self.build_with(naming, self.logical_sector_bytes(naming.stack))

    def build_with(self, naming: DeviceNaming, sector_bytes: int) -> list[Action]:
        """Direct I/O needs sectors as large as those of the file's disk."""
        direct = "on" if self.direct_io else "off"
        sectors = [f"--sector-size={sector_bytes}"] if sector_bytes > 512 else []
        return [command("losetup", "--find", f"--direct-io={direct}", *sectors, *naming.paths_beneath(self))]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [command("losetup", "--detach", naming.path(self))]


class Partition(Sized):
    traits = Traits(
        title="Partition",
        summary="One GPT partition, starting at 1 MiB, or later if the device asks for that.",
        family="Block devices",
        id_stem="part",
        provides="device",
        sits_on=("device",),
        # The kernel does not partition device-mapper devices.
        only_on_kinds=("disk", "loop", "mdraid", "iscsi_initiator", "nvme_initiator", "iscsi_portal", "nvme_portal"),
        passing="same",
        found_as="partition",
    )
    kind: Literal["partition"]
    skip_bytes: VolumeSize | None = Field(
        None, title="Leave free before it", description="If empty, it starts at once.", json_schema_extra=ADVANCED
    )

    def starting_after(self, skipped_bytes: int) -> Self:
        return self.model_copy(update={"skip_bytes": skipped_bytes or None})

    def _start_bytes(self, stack: Stack) -> int:
        first = data_start_bytes(stack[self.on[0]], stack)
        return first + round_up(self.skip_bytes or 0, first)

    def passes_down(self, requests: Requests) -> Requests:
        """It shares its disk's queue and read-ahead."""
        return requests

    def needs(self, size: int, stack: Stack) -> dict[str, int]:
        return {self.on[0]: round_up(self._start_bytes(stack), MIB) + size + MIB}

    def shell_lookups(self, naming: DeviceNaming) -> list[str]:
        return [f'lsblk --list --noheadings --paths --output NAME "{naming.paths_beneath(self)[0]}" | tail -n 1']

    def build(self, naming: DeviceNaming) -> list[Action]:
        return self.build_with(naming, self.logical_sector_bytes(naming.stack))

    def build_with(self, naming: DeviceNaming, sector_bytes: int) -> list[Action]:
        (device,) = naming.paths_beneath(self)
        # In sectors, since sfdisk moves a position in any other unit to a multiple of the device's optimal size.
        start = self._start_bytes(naming.stack) // sector_bytes
        script = (
            f"label: gpt\nlabel-id: {naming.uuid(self)}\nfirst-lba: {start}\n"
            f"start={start}, size={naming.size(self) // sector_bytes}, uuid={naming.uuid(self, 1)}\n"
        )
        argv = (
            "sfdisk",
            "--no-reread",
            "--no-tell-kernel",
            "--wipe=always",
            "--wipe-partitions=always",
            device,
        )
        return [Command(argv, stdin=script), command("partx", "--update", device)]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        (device,) = naming.paths_beneath(self)
        # Without a number, partx looks for partitions named after the path, which a link under /dev/disk is not.
        return [command("partx", "--delete", "--nr", "1", device), command("wipefs", "--all", "--force", device)]


class Crypt(ReadAhead):
    traits = Traits(
        title="dm-crypt",
        summary="LUKS2 encryption, with a key made for the run.",
        family="Block devices",
        id_stem="crypt",
        provides="device",
        sits_on=("device",),
        build_seconds=1.5,
        mapped="at-an-offset",
    )
    found_fields = {"cipher": "cipher"}
    kind: Literal["crypt"]
    cipher: Literal[
        "aes-xts-plain64",
        "serpent-xts-plain64",
        "twofish-xts-plain64",
        "aes-cbc-essiv:sha256",
        "xchacha12,aes-adiantum-plain64",
    ] = Field("aes-xts-plain64", title="Cipher")
    key_bits: Literal[256, 512] = Field(512, title="Key size (bits)", description="XTS halves it: 512 is AES-256.")
    sector_bytes: Literal[512, 1024, 2048, 4096] = Field(512, title="Sector size (bytes)")
    no_read_workqueue: bool = Field(False, title="Bypass the read workqueue")
    no_write_workqueue: bool = Field(False, title="Bypass the write workqueue")
    same_cpu_crypt: bool = Field(False, title="Encrypt on the submitting CPU", json_schema_extra=ADVANCED)
    submit_from_crypt_cpus: bool = Field(False, title="Submit from the crypt CPUs", json_schema_extra=ADVANCED)

    def problems(self, stack: Stack) -> FieldProblems:
        if self.key_bits == 512 and "-xts-" not in self.cipher:
            yield "key_bits", f"{self.cipher} takes a 256-bit key."

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield from super().tunables(stack)
        yield Tunable("no_read_workqueue", (False, True), "adds-time", tunables.reads)
        yield Tunable("no_write_workqueue", (False, True), "adds-time", tunables.writes)
        yield Tunable("same_cpu_crypt", (False, True))
        yield Tunable("submit_from_crypt_cpus", (False, True), matters=tunables.writes)
        yield Tunable("sector_bytes", (512, 4096), "busy-core")
        yield Tunable("key_bits", (256,), gives_up="AES-128 takes the place of AES-256")
        yield Tunable("cipher", ("aes-xts-plain64",), gives_up="another cipher takes the place of the chosen one")

    def needs(self, size: int, stack: Stack) -> dict[str, int]:
        return {self.on[0]: size + LUKS_HEADER_BYTES}

    def logical_sector_bytes(self, stack: Stack) -> int:
        return max(self.sector_bytes, super().logical_sector_bytes(stack))

    def capacity(self, member_sizes: list[int]) -> int:
        return member_sizes[0] - LUKS_HEADER_BYTES

    def known_path(self, naming: DeviceNaming) -> str:
        return f"/dev/mapper/{naming.name(self)}"

    def build(self, naming: DeviceNaming) -> list[Action]:
        (device,) = naming.paths_beneath(self)
        performance = [f"--perf-{flag}" for flag in PERFORMANCE_FLAGS if getattr(self, flag)]
        # The key is random and guards throwaway data, so stretching it would only cost time.
        formatting = command(
            *("cryptsetup", "luksFormat", "--batch-mode", "--type=luks2", f"--uuid={naming.uuid(self)}"),
            *(f"--cipher={self.cipher}", f"--key-size={self.key_bits}", f"--sector-size={self.sector_bytes}"),
            *("--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--luks2-keyslots-size=1m"),
            *(f"--offset={LUKS_HEADER_BYTES // 512}", "--key-file=-", device),
        )
        opening = command("cryptsetup", "open", *performance, "--key-file=-", device, naming.name(self))
        return [Command(step.argv, stdin=naming.secret) for step in (formatting, opening)]

    def applied(self, reported: Reported) -> Iterator[Applied]:
        yield from super().applied(reported)
        if size := reported.get("sector size"):
            yield from self.found("sector_bytes", int(size.split()[0]))
        for flag in PERFORMANCE_FLAGS if "cipher" in reported else ():
            yield from self.found(flag, flag in reported.get("flags", ""), adjustable=False)

    def remove(self, naming: DeviceNaming) -> Iterator[Action]:
        yield command("cryptsetup", "close", naming.name(self))
        yield wipe(naming.paths_beneath(self)[0])
