"""What a worker reports about its host."""

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import BaseModel, ConfigDict

from iostrata_spec.layers.base import Binds


class Message(BaseModel):
    """Ignores keys that it does not know, so that what other releases stored or send can be read."""

    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)


class BlockDevice(Message):
    name: str
    type: str
    size_bytes: int
    model: str | None = None
    serial: str | None = None
    content: str | None = None
    mount_points: list[str] = []
    children: list["BlockDevice"] = []


def with_all_above(devices: Iterable[BlockDevice]) -> Iterator[BlockDevice]:
    for device in devices:
        yield device
        yield from with_all_above(device.children)


class Allowed(Message):
    """One entry of the host's own list of what iostrata may touch."""

    binds: Binds
    value: str
    description: str = ""
    # For a device, its WWN, serial or UUID: the name that survives a reboot.
    identity: str | None = None
    size_bytes: int | None = None
    # The logical sector, which is the least that direct I/O can move, and the device's own preferred request.
    sector_bytes: int = 512
    optimal_io_bytes: int = 0
    # It queues requests itself, which a partition, an LV or a RAM disk does not.
    takes_a_scheduler: bool = False
    model: str | None = None
    # No other machine can reach it. None in what the first release stored.
    is_local: bool | None = None
    # Of a LUN on a SAN: whether the host's list allows overwriting it.
    may_overwrite: bool = False
    # Why it cannot be used now.
    problems: list[str] = []


class Export(Message):
    """An iSCSI LUN or an NVMe namespace, as both of its ends know it."""

    # The target's IQN, or the subsystem's NQN.
    name: str
    number: int


class ServedExport(Message):
    export: Export
    # The device or file behind it.
    path: str


class Inventory(Message):
    hostname: str
    kernel: str
    os: str
    cpu_model: str
    cpu_count: int
    cpu_governor: str | None = None
    numa_nodes: int = 1
    memory_bytes: int
    root: bool
    emulated: bool
    worker_version: str
    config_path: str
    tools: dict[str, str | None]
    devices: list[BlockDevice]
    allowed: list[Allowed]
    # By layer kind, why the host cannot build it. An empty list means that it can.
    layer_kinds: dict[str, list[str]]
    # The same by fio engine. What the first release stored has nothing from here on.
    engines: dict[str, list[str]] | None = None
    # Those that a job can be pinned to, such as 0-15,32-47.
    cpus: str | None = None
    free_aio_requests: int | None = None
    # ID and ID_LIKE of os-release.
    os_family: list[str] = []
    # Why it cannot trace block requests.
    tracing_problems: list[str] | None = None
    exports: list[ServedExport] = []
    # The same as `layer_kinds`, for the remedies for a noisy neighbour.
    control_kinds: dict[str, list[str]] = {}
    # What calls this worker in a shell on its host.
    command: str = "sudo iostrata-worker"
    # It is the one that `iostrata up` runs, and so no service of its own.
    is_built_in: bool = False
    # None in what earlier releases stored.
    started_by: Literal["systemd", "container", "hand"] | None = None
