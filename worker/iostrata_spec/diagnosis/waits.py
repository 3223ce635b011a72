"""Waits that a device causes and does not count, so that they show up in the layers above it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from iostrata_spec.diagnosis.kernel_waits import Wait
from iostrata_spec.diagnosis.recording import GroupIo, Interval, Recording
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Traffic
from iostrata_spec.diagnosis.users import Users
from iostrata_spec.tails import DIRECTIONS, Direction

_NEAR_LIMIT = 0.85
# A queue that bursts fill also drains, so it is less full on average while it has any work.
_LEAST_FILL_IN_BURSTS = 0.5
_LEAST_WRITEBACK_SHARE = 0.2
_LEAST_BUSY_SHARE = 0.8
# Pasted text does not give nr_requests. This is a SATA disk's, and few have less.
_SHALLOW_QUEUE = 32


@dataclass(frozen=True)
class UncountedWait:
    layer: FoundLayer
    directions: tuple[Direction, ...]
    # It follows "since".
    reason: str
    # A sync holds up the array itself too.
    includes_layer: bool = False
    # From when to when, if not throughout.
    during_s: tuple[float, float] | None = None

    def touches(self, interval: Interval) -> bool:
        return not self.during_s or (interval.start_s <= self.during_s[1] and self.during_s[0] <= interval.end_s)


class Waits:
    def __init__(self, waits: Iterable[UncountedWait]) -> None:
        self._first: dict[tuple[str, Direction], UncountedWait] = {}
        self._including: dict[tuple[str, Direction], UncountedWait] = {}
        self.all = list(waits)
        for wait in reversed(self.all):
            places = {(wait.layer.id, direction): wait for direction in wait.directions}
            self._first |= places
            self._including |= places if wait.includes_layer else {}

    def counted_in(self, layer: FoundLayer, direction: Direction, stack: FoundStack) -> UncountedWait | None:
        beneath = (self._first.get((lower.id, direction)) for lower in stack.all_beneath(layer))
        return self._including.get((layer.id, direction)) or next(filter(None, beneath), None)


def depth_while_busy(traffic: Traffic, layer: FoundLayer) -> float:
    return traffic.waited_ms(layer) / max(1, traffic.counter(layer.id, "busy_ms"))


def reaches(traffic: Traffic, layer: FoundLayer, limit: int) -> bool:
    """Whether it had `limit` requests in flight for much of the time in which it had any."""
    if traffic.both(layer).count < FEWEST_REQUESTS:
        return False
    if traffic.in_flight(layer) >= _NEAR_LIMIT * limit:
        return True
    seen_full = traffic.interval.peak_in_flight.get(layer.id, 0) >= _NEAR_LIMIT * limit
    return seen_full and depth_while_busy(traffic, layer) >= _LEAST_FILL_IN_BURSTS * limit


def caps_reached(recording: Recording) -> Iterator[tuple[GroupIo, str]]:
    """With the key of io.max."""
    return caps_reached_in(recording.host.cgroups)


def caps_reached_in(groups: Iterable[GroupIo] | None) -> Iterator[tuple[GroupIo, str]]:
    for group in groups or ():
        for key, cap in group.caps.items():
            if group.rates[key] >= _NEAR_LIMIT * cap:
                yield group, key


def may_throttle_writeback(recording: Recording, traffic: Traffic, layer: FoundLayer) -> bool:
    """The kernel holds back only writes from the page cache, and only while the device has others."""
    if not (layer.queue and layer.queue.throttles_writeback):
        return False
    written_bytes = 512 * traffic.of(layer, "write").sectors
    buffered = (recording.host.written_back_bytes or 0) >= _LEAST_WRITEBACK_SHARE * written_bytes > 0
    return buffered and _is_as_busy_as_the_top(traffic, layer)


def _is_as_busy_as_the_top(traffic: Traffic, layer: FoundLayer) -> bool:
    return traffic.busy_share(layer) >= _LEAST_BUSY_SHARE * traffic.busy_share_at_top


def _waits_that_text_cannot_rule_out(traffic: Traffic) -> Iterator[UncountedWait]:
    for disk in (layer for layer in traffic.stack.layers if layer.passing == "end"):
        if depth_while_busy(traffic, disk) >= _LEAST_FILL_IN_BURSTS * _SHALLOW_QUEUE:
            yield UncountedWait(disk, DIRECTIONS, f"the queue of {disk.device}, whose size is not known, may be full")
        elif _is_as_busy_as_the_top(traffic, disk):
            reason = f"{disk.device} may be throttling writes, which {traffic.stack.counted_by} does not show"
            yield UncountedWait(disk, ("write",), reason)


def controller_waits(users: Users, disks: Iterable[FoundLayer]) -> Iterator[UncountedWait]:
    controllers: tuple[Wait, ...] = ("io.cost", "io.latency")
    for controller in filter(users.threads, controllers):
        yield from (
            UncountedWait(disk, DIRECTIONS, f"waiting under {controller} may be counted here") for disk in disks
        )


def uncounted_waits(recording: Recording, traffic: Traffic) -> Iterator[UncountedWait]:
    stack = traffic.stack
    if recording.is_another_tools:
        yield from _waits_that_text_cannot_rule_out(traffic)
    for layer in stack.layers:
        if layer.queue and depth_while_busy(traffic, layer) >= _LEAST_FILL_IN_BURSTS * layer.queue.nr_requests:
            yield UncountedWait(
                layer, DIRECTIONS, f"waiting for room in the queue of {layer.device} may be counted here"
            )
        if may_throttle_writeback(recording, traffic, layer):
            yield UncountedWait(layer, ("write",), f"the write throttling of {layer.device} may be counted here")
    # A cap holds back bursts too, whose mean rate is far beneath it.
    for group in recording.host.cgroups or ():
        for key in group.caps:
            if group.rates[key]:
                layer, direction = stack[group.layer], DIRECTIONS[key.startswith("w")]
                yield UncountedWait(
                    layer, (direction,), f"waiting under a cgroup's cap on {layer.device} may be counted here"
                )
    for array in recording.arrays:
        if array.action:
            layer = stack[array.layer]
            reason = f"requests wait for the sync of {layer.device}"
            yield UncountedWait(layer, DIRECTIONS, reason, includes_layer=True, during_s=array.active_s)
