"""The requests that layers served in one interval."""

from collections.abc import Iterable
from dataclasses import dataclass

from iostrata_spec.diagnosis.recording import WATCHED_COUNTERS, Interval
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack
from iostrata_spec.tails import Direction

# A mean of fewer says little about the next request.
FEWEST_REQUESTS = 20

_COLUMNS: dict[Direction, tuple[str, ...]] = {
    "read": ("reads", "reads_merged", "sectors_read", "read_ms"),
    "write": ("writes", "writes_merged", "sectors_written", "write_ms"),
}


@dataclass(frozen=True)
class Requests:
    count: float = 0
    # Others that were merged into those.
    merged: float = 0
    sectors: float = 0
    waited_ms: float = 0

    def __add__(self, other: "Requests") -> "Requests":
        return Requests(
            self.count + other.count,
            self.merged + other.merged,
            self.sectors + other.sectors,
            self.waited_ms + other.waited_ms,
        )

    @property
    def await_us(self) -> float | None:
        """Requests that took no time at all were not timed, as on md before Linux 5.14."""
        return 1000 * self.waited_ms / self.count if self.count and self.waited_ms else None

    @property
    def judged_await_us(self) -> float | None:
        return self.await_us if self.count >= FEWEST_REQUESTS else None

    @property
    def size_bytes(self) -> float:
        return 512 * self.sectors / self.count if self.count else 0


def alike(first: float, second: float, tolerance: float = 0.1) -> bool:
    return abs(first - second) <= tolerance * max(first, second)


class Traffic:
    def __init__(self, stack: FoundStack, interval: Interval) -> None:
        self.stack, self.interval, self.seconds = stack, interval, interval.seconds

    def counter(self, device_id: str, name: str) -> float:
        counts = self.interval.counters.get(device_id)
        return counts[WATCHED_COUNTERS.index(name)] if counts else 0

    def is_counted(self, layer: FoundLayer) -> bool:
        devices = self.stack.counting_for(layer)
        return bool(devices) and all(device.id in self.interval.counters for device in devices)

    def of_device(self, device_id: str, direction: Direction) -> Requests:
        return Requests(*(self.counter(device_id, name) for name in _COLUMNS[direction]))

    def of(self, layer: FoundLayer, direction: Direction) -> Requests:
        return self.of_all([layer], direction)

    def of_all(self, layers: Iterable[FoundLayer], direction: Direction) -> Requests:
        devices = {device.id for layer in layers for device in self.stack.counting_for(layer)}
        return sum((self.of_device(device, direction) for device in devices), Requests())

    def both(self, *layers: FoundLayer) -> Requests:
        return self.of_all(layers, "read") + self.of_all(layers, "write")

    def in_flight(self, layer: FoundLayer) -> float:
        """The mean, by Little's law."""
        return self.both(layer).waited_ms / 1000 / self.seconds

    def busy_share(self, layer: FoundLayer) -> float:
        return min(1, self.counter(layer.id, "busy_ms") / 1000 / self.seconds)
