"""The requests that layers served in one interval."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from iostrata_spec.diagnosis.recording import WATCHED_COUNTERS, Interval
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack
from iostrata_spec.tails import Direction

# A mean of fewer says little about the next request.
FEWEST_REQUESTS = 20
# Unless they are so long that more could hardly be had.
_FEWEST_LONG, _LONG_MS = 3, 500

_PLACES = {name: place for place, name in enumerate(WATCHED_COUNTERS)}
# Each direction's four counters, in the order of `Requests`.
COLUMNS = {"read": slice(0, 4), "write": slice(4, 8)}


# Not frozen, which would treble the cost of making one.
@dataclass(slots=True)
class Requests:
    count: float = 0
    # Others that were merged into those.
    merged: float = 0
    sectors: float = 0
    waited_ms: float = 0

    @classmethod
    def counted_in(cls, devices: Iterable[Sequence[float]], direction: Direction) -> "Requests":
        """The sum over these devices' counters."""
        columns = COLUMNS[direction]
        return cls(*map(sum, zip(*(counts[columns] for counts in devices), strict=True)))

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
        return self.await_us if self.are_enough else None

    @property
    def are_enough(self) -> bool:
        return self.count >= FEWEST_REQUESTS or (self.count >= _FEWEST_LONG and self.waited_ms >= _LONG_MS * self.count)

    @property
    def size_bytes(self) -> float:
        return 512 * self.sectors / self.count if self.count else 0


def alike(first: float, second: float, tolerance: float = 0.1) -> bool:
    return abs(first - second) <= tolerance * max(first, second)


class Traffic:
    def __init__(self, stack: FoundStack, interval: Interval, timed: Container[str] = ()) -> None:
        """`timed` are the layers that had time at other moments. With none here, their requests crossed no tick."""
        self.stack, self.interval, self.seconds, self.timed = stack, interval, interval.seconds, timed
        self._served: dict[tuple[str, Direction], Requests] = {}

    def counter(self, device_id: str, name: str) -> float:
        counts = self.interval.counters.get(device_id)
        return counts[_PLACES[name]] if counts else 0

    def is_counted(self, layer: FoundLayer) -> bool:
        devices = self.stack.counting_for(layer)
        return bool(devices) and all(device.id in self.interval.counters for device in devices)

    def of_device(self, device_id: str, direction: Direction) -> Requests:
        return Requests(*self.interval.counters.get(device_id, ())[COLUMNS[direction]])

    def of(self, layer: FoundLayer, direction: Direction) -> Requests:
        if (key := (layer.id, direction)) not in self._served:
            self._served[key] = (
                self.of_device(layer.id, direction) if layer.counted else self.of_all([layer], direction)
            )
        return self._served[key]

    def of_all(self, layers: Iterable[FoundLayer], direction: Direction) -> Requests:
        devices = dict.fromkeys(device.id for layer in layers for device in self.stack.counting_for(layer))
        return Requests.counted_in(filter(None, map(self.interval.counters.get, devices)), direction)

    def both(self, *layers: FoundLayer) -> Requests:
        if len(layers) == 1:
            return self.of(layers[0], "read") + self.of(layers[0], "write")
        return self.of_all(layers, "read") + self.of_all(layers, "write")

    def waited_ms(self, layer: FoundLayer) -> float:
        return self.of(layer, "read").waited_ms + self.of(layer, "write").waited_ms

    def in_flight(self, layer: FoundLayer) -> float:
        """The mean, by Little's law."""
        return self.waited_ms(layer) / 1000 / self.seconds

    def busy_share(self, layer: FoundLayer) -> float:
        return min(1, self.counter(layer.id, "busy_ms") / 1000 / self.seconds)

    @cached_property
    def busy_share_at_top(self) -> float:
        return max(map(self.busy_share, self.stack.counting_for(self.stack.top)), default=0)
