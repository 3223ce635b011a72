"""The kernel's NVMe/TCP target and initiator."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from iostrata_spec.actions import Action, Setting, command, remove_file, remove_folder
from iostrata_spec.layers import tunables
from iostrata_spec.layers.base import Applied, FieldProblems, Layer, Reported, Traits
from iostrata_spec.layers.network import NetworkTarget
from iostrata_spec.layers.queues import ReadAhead
from iostrata_spec.layers.requests import Requests
from iostrata_spec.layers.tunables import Tunable
from iostrata_spec.model import ADVANCED
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming

NVMET = "/sys/kernel/config/nvmet"
NVME_PORT = 14420


class NvmeTarget(NetworkTarget):
    traits = Traits(
        title="NVMe/TCP target",
        summary="A kernel NVMe target that exports the layer beneath to one initiator.",
        family="Network",
        id_stem="nvmet",
        provides="nvme_target",
        sits_on=("device", "file"),
        binds="address",
        keeps_data=True,
        passing="same",
        mapped="whole",
    )
    kind: Literal["nvme_target"]
    port: int = Field(
        NVME_PORT, ge=1, le=65535, title="Port", description="Not 4420, which the host's own targets may hold."
    )

    def problems(self, stack: Stack) -> FieldProblems:
        yield from super().problems(stack)
        for other in stack.layers[: stack.index(self)]:
            if isinstance(other, NvmeTarget) and other.port == self.port:
                yield "port", f"{stack.title(other)} already listens on port {self.port}."

    def passes_down(self, requests: Requests) -> Requests:
        """It gives every write O_DIRECT's flags."""
        return super().passes_down(requests.as_direct())

    def logical_sector_bytes(self, stack: Stack) -> int:
        """A file is exported in its filesystem's blocks."""
        return 4096 if stack[self.on[0]].traits.provides == "file" else super().logical_sector_bytes(stack)

    def nqn(self, naming: DeviceNaming) -> str:
        return f"nqn.2026-12.invalid.iostrata:{naming.token}-{self.id}"

    def initiator_nqn(self, naming: DeviceNaming) -> str:
        return f"{self.nqn(naming)}.initiator"

    def subsystem(self, naming: DeviceNaming) -> str:
        return f"{NVMET}/subsystems/{self.nqn(naming)}"

    def port_folder(self, naming: DeviceNaming) -> str:
        return f"{NVMET}/ports/{self.own_number(naming)}"

    def build(self, naming: DeviceNaming) -> list[Action]:
        subsystem, port, address = self.subsystem(naming), self.port_folder(naming), naming.binding(self)
        initiator = f"{NVMET}/hosts/{self.initiator_nqn(naming)}"
        return [
            command("modprobe", "nvmet-tcp"),
            command("mkdir", subsystem, f"{subsystem}/namespaces/1", initiator, port),
            command("ln", "--symbolic", initiator, f"{subsystem}/allowed_hosts/{self.initiator_nqn(naming)}"),
            Setting(f"{subsystem}/namespaces/1/device_path", naming.paths_beneath(self)[0]),
            Setting(f"{subsystem}/namespaces/1/enable", "1"),
            Setting(f"{port}/addr_trtype", "tcp"),
            Setting(f"{port}/addr_adrfam", "ipv6" if ":" in address else "ipv4"),
            Setting(f"{port}/addr_traddr", address),
            Setting(f"{port}/addr_trsvcid", str(self.port)),
            command("ln", "--symbolic", subsystem, f"{port}/subsystems/{self.nqn(naming)}"),
        ]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        subsystem, port = self.subsystem(naming), self.port_folder(naming)
        return [
            remove_file(f"{port}/subsystems/{self.nqn(naming)}"),
            remove_folder(port),
            remove_file(f"{subsystem}/allowed_hosts/{self.initiator_nqn(naming)}"),
            remove_folder(f"{subsystem}/namespaces/1"),
            remove_folder(subsystem),
            remove_folder(f"{NVMET}/hosts/{self.initiator_nqn(naming)}"),
        ]


class NvmeConnection(ReadAhead):
    """The initiator's side of a connection, whoever built the target."""

    queue_size: int = Field(128, ge=16, le=1024, title="Queue size")
    io_queues: int | None = Field(None, ge=1, le=128, title="I/O queues", description="If empty, one per CPU.")
    header_digest: bool = Field(False, title="Header digest", json_schema_extra=ADVANCED)
    data_digest: bool = Field(False, title="Data digest", json_schema_extra=ADVANCED)

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield Tunable("queue_size", (128, 512, 1024), matters=tunables.has_a_queue)
        yield Tunable("io_queues", (1, 4, 16), matters=tunables.has_a_queue)
        for digest in ("header_digest", "data_digest"):
            yield Tunable(digest, (False,), gives_up="corruption that TCP's checksum misses goes unnoticed")
        yield from super().tunables(stack)

    def applied(self, reported: Reported) -> Iterator[Applied]:
        yield from super().applied(reported)
        yield from self.found("queue_size", reported.get("queue size"))
        yield from self.found("io_queues", reported.get("I/O queues"))

    def connect(self, address: str, port: int, subsystem: str, identity: Sequence[str]) -> list[Action]:
        """`identity` holds the options that name the initiator."""
        return [
            command("modprobe", "nvme-tcp"),
            command(
                *("nvme", "connect", "--transport=tcp", f"--traddr={address}", f"--trsvcid={port}"),
                *(f"--nqn={subsystem}", *identity, f"--queue-size={self.queue_size}", "--ctrl-loss-tmo=30"),
                *([f"--nr-io-queues={self.io_queues}"] if self.io_queues else []),
                # nvme-cli 1 and 2 spell the digests' long options differently.
                *(["-g"] if self.header_digest else []),
                *(["-G"] if self.data_digest else []),
            ),
        ]


class NvmeInitiator(NvmeConnection):
    traits = Traits(
        title="NVMe/TCP initiator",
        summary="A connection to the NVMe target beneath, from the same host or another.",
        family="Network",
        id_stem="nvme",
        provides="device",
        sits_on=("nvme_target",),
        binds="host",
        keeps_data=True,
        build_seconds=1,
        passing="end",
        found_as="NVMe over fabrics",
        own_time_includes="its queue, the network and the target's software",
        mapped="whole",
    )
    kind: Literal["nvme_initiator"]

    def target(self, stack: Stack) -> NvmeTarget:
        target = stack[self.on[0]]
        assert isinstance(target, NvmeTarget)
        return target

    def shell_lookups(self, naming: DeviceNaming) -> list[str]:
        match = f"grep -lxF {self.target(naming.stack).nqn(naming)} /sys/block/nvme*/device/subsysnqn"
        return [f"echo /dev/$({match} | cut -d/ -f4 | grep -v c)"]

    def build(self, naming: DeviceNaming) -> list[Action]:
        target = self.target(naming.stack)
        identity = (f"--hostnqn={target.initiator_nqn(naming)}", f"--hostid={naming.uuid(self)}")
        return self.connect(naming.binding(target), target.port, target.nqn(naming), identity)

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [command("nvme", "disconnect", f"--nqn={self.target(naming.stack).nqn(naming)}")]


class NvmeMultipath(Layer):
    traits = Traits.found_only("NVMe multipath", "Network", "same", has_peers=True, joins_sessions=True)
    kind: Literal["nvme_multipath"]
