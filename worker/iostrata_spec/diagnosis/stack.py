"""A stack as it was found on a host."""

from collections.abc import Iterator, Sequence

from iostrata_spec.diagnosis.kinds import FOUND_KINDS, Passing
from iostrata_spec.inventory import Message


class Queue(Message):
    """The limits of a device that queues requests."""

    # For each hardware queue. A submitter that finds none free waits before the request is counted here.
    nr_requests: int
    hardware_queues: int = 1
    # With no scheduler, nr_requests cannot be raised past these.
    hardware_tags: int | None = None
    scheduler: str = "none"
    # SCSI's: how many are sent to the device at once. The rest wait in the queue, and are counted.
    device_depth: int | None = None
    throttles_writeback: bool = False


class FoundLayer(Message):
    # A block device's is its kernel name.
    id: str
    kind: str
    # As the host's admin knows it, such as /dev/mapper/data-db. A filesystem's is its mount point.
    device: str
    on: list[str] = []
    # Of those, the ones that hold only its metadata.
    metadata_on: list[str] = []
    # Where it differs from its kind's, as it does between RAID levels.
    passes: Passing | None = None
    # Major and minor, by which cgroups and kernel threads name it.
    number: str | None = None
    settings: dict[str, str] = {}
    queue: Queue | None = None
    # False where the kernel is known not to count its I/O.
    counted: bool = True
    misaligned: bool = False
    # Of a thin pool, by "data" and "metadata".
    used_percent: dict[str, float] = {}
    iscsi_target: str | None = None

    @property
    def passing(self) -> Passing:
        return self.passes or FOUND_KINDS[self.kind].passing


class Neighbour(Message):
    """A device outside the stack that sits on a device of it."""

    id: str
    # The device and mount point by which its users know it.
    device: str
    mount_point: str | None = None
    on: list[str]


class FoundStack:
    def __init__(self, layers: Sequence[FoundLayer]) -> None:
        """Each of `layers` comes before all that it sits on."""
        self.layers = list(layers)
        self.top = layers[0]
        self._by_id = {layer.id: layer for layer in layers}

    def __getitem__(self, layer_id: str) -> FoundLayer:
        return self._by_id[layer_id]

    def beneath(self, layer: FoundLayer) -> list[FoundLayer]:
        return [self[layer_id] for layer_id in layer.on]

    def members(self, layer: FoundLayer) -> list[FoundLayer]:
        return [lower for lower in self.beneath(layer) if lower.id not in layer.metadata_on]

    def all_beneath(self, layer: FoundLayer) -> list[FoundLayer]:
        def walk(upper: FoundLayer) -> Iterator[FoundLayer]:
            for lower in self.beneath(upper):
                yield lower
                yield from walk(lower)

        return list({lower.id: lower for lower in walk(layer)}.values())

    def counting_for(self, layer: FoundLayer) -> list[FoundLayer]:
        """The devices whose counters stand for a layer, which may have none of its own."""
        if layer.counted or layer.passing != "same":
            return [layer]
        return [device for lower in self.beneath(layer) for device in self.counting_for(lower)]
