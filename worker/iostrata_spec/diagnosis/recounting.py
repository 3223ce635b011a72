"""Makes layers that pass requests on one to one count the same requests.

Every device adds a request's time when it ends, and a disk counts it then too. But kernels such as Debian 12's count it
on device-mapper and md when it starts, and on dm-crypt and dm-delay when they pass it on. So requests in flight at a
reading make two layers divide the same time by different counts: 3 of 30 make the upper one seem a tenth slower.
"""

from iostrata_spec.diagnosis.recording import Interval
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack
from iostrata_spec.diagnosis.traffic import COLUMNS, Requests, Traffic, alike
from iostrata_spec.tails import DIRECTIONS, Direction

# The reading that begins a watch is not kept, and may have found so many times the most that the others did.
_UNSEEN_TIMES = 1.25


class Recounting:
    """What passes one to one is judged on the whole watch, beside which few requests are in flight."""

    def __init__(self, stack: FoundStack, whole: Interval) -> None:
        self._stack = stack
        # From the bottom up, each with the most requests that may be in flight.
        self._passing: list[tuple[FoundLayer, Direction, float]] = []
        traffic = Traffic(stack, whole)
        self._timed = {layer.id for layer in stack.layers if traffic.waited_ms(layer)}
        for layer in reversed(stack.layers):
            # A target's counters are read on another host, at other moments.
            is_comparable = layer.counted and layer.passing not in ("end", "same", "rework") and not layer.export
            if not is_comparable or not (peak := whole.peak_in_flight.get(layer.id)):
                continue
            for direction in DIRECTIONS:
                own, beneath = traffic.of(layer, direction), traffic.of_all(stack.members(layer), direction)
                if own.count and alike(own.count, _passed(beneath)) and alike(own.sectors, beneath.sectors):
                    self._passing.append((layer, direction, _UNSEEN_TIMES * peak))

    def of(self, interval: Interval, is_a_part: bool = False) -> Traffic:
        """Where a layer's count differs from that beneath by no more than can be in flight, it takes that one."""
        counters = dict(interval.counters)
        recounted = interval.model_copy(update={"counters": counters})
        traffic = Traffic(self._stack, recounted)
        for layer, direction, in_flight in self._passing:
            own, beneath = traffic.of_device(layer.id, direction), traffic.of_all(self._stack.members(layer), direction)
            if own.count and beneath.count and 0 < abs(own.count - _passed(beneath)) <= in_flight:
                counters[layer.id] = list(counters[layer.id])
                counters[layer.id][COLUMNS[direction]] = _passed(beneath), own.merged, beneath.sectors, own.waited_ms
        return Traffic(self._stack, recounted, self._timed if is_a_part else ())


def _passed(beneath: Requests) -> float:
    return beneath.count + beneath.merged
