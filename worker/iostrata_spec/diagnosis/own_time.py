"""How much of a layer's await is its own, and not that of the devices beneath it.

A request cannot wait on the devices beneath for longer than all their requests took together, which gives the least
that is its own. Where requests pass down one to one, or one to each copy, the await beneath also gives the most.
"""

import math
from dataclasses import dataclass

from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Requests, Traffic, alike
from iostrata_spec.diagnosis.waits import Waits
from iostrata_spec.tails import Direction

# Device-mapper and md time requests in the kernel's ticks, of which this is the longest.
_TICK_US = 10_000
_USUAL_TICK_US = 4000
# Disks are timed in nanoseconds. Before Linux 4.20 it was in ticks, and the servers that still have those tick each ms.
_DISK_TICK_US = 1000
_FEWEST_CHANCES = 1
# Bounds that are closer than this share of the await count as one figure.
_NARROW = 0.1
# Merged requests share one timing. Those that took in many may have been slower than the mean, by up to this much.
_MERGED_MARGIN = 2
# At a window's end, so many times the mean may have been in flight.
_IN_FLIGHT_MARGIN = 1.25


@dataclass(frozen=True)
class OwnTime:
    """For each of the layer's requests, in the mean."""

    us: float | None = None
    at_least_us: float = 0
    # Why `us` is unknown. It follows "since".
    reason: str | None = None
    # Whether each request became just one beneath, so that the layers beneath can share out the rest.
    one_to_one: bool = False


def tick_error_us(requests: Requests, busy_ms: float = 0, tick_us: float = _TICK_US) -> float:
    """Three standard errors of their await, from timing them in ticks.

    Requests that come in a burst cross a tick together, so there are no more separate chances than busy ticks.
    """
    chances = min(requests.count, max(_FEWEST_CHANCES, 1000 * busy_ms / _USUAL_TICK_US)) if busy_ms else requests.count
    return 3 * math.sqrt(tick_us * min(requests.await_us or 0, tick_us / 4) / chances)


def timing_error_us(traffic: Traffic, layer: FoundLayer, direction: Direction) -> float:
    requests = traffic.of(layer, direction)
    if not layer.on or layer.passing in ("end", "same"):
        return tick_error_us(requests, tick_us=_DISK_TICK_US)
    return tick_error_us(requests, traffic.counter(layer.id, "busy_ms"))


def uncertainty_us(traffic: Traffic, layer: FoundLayer, direction: Direction) -> float:
    """That, and what requests across the interval's ends can shift."""
    await_us = traffic.of(layer, direction).await_us or 0
    return timing_error_us(traffic, layer, direction) + await_us * min(0.5, await_us / (1e6 * traffic.seconds))


def own_time(traffic: Traffic, layer: FoundLayer, direction: Direction, waits: Waits) -> OwnTime:
    requests = traffic.of(layer, direction)
    if reason := _why_untimed(traffic, layer, direction):
        return OwnTime(reason=reason)
    if layer.passing == "same":
        return OwnTime(0, one_to_one=True)
    if layer.passing == "end" or not layer.on:
        return OwnTime(requests.await_us, requests.await_us or 0)
    if reason := _why_not_subtract(traffic, layer, direction):
        return OwnTime(reason=reason)
    bounded, wait = _bounded(traffic, layer, direction), waits.counted_in(layer, direction, traffic.stack)
    is_open = not wait.includes_layer if wait else bounded.us is None
    if is_open and (negligible := _negligible(traffic, layer, direction)):
        return negligible
    return OwnTime(reason=wait.reason) if wait else bounded


def _negligible(traffic: Traffic, layer: FoundLayer, direction: Direction) -> OwnTime | None:
    """Where the await beneath is all of its own, neither merging nor a wait to be counted there can hide much."""
    requests, beneath = traffic.of(layer, direction), traffic.of_all(traffic.stack.members(layer), direction)
    await_us, beneath_us = requests.await_us or 0, beneath.await_us or 0
    is_the_same_io = alike(requests.sectors, beneath.sectors) and beneath.count <= (1 + _NARROW) * requests.count
    if layer.passing == "forward" and is_the_same_io and alike(await_us, beneath_us, _NARROW / 2):
        return OwnTime(max(0, await_us - beneath_us), one_to_one=True)
    return None


def _why_untimed(traffic: Traffic, layer: FoundLayer, direction: Direction) -> str | None:
    requests = traffic.of(layer, direction)
    if not traffic.is_counted(layer):
        return f"{traffic.stack.counted_by} has no counts for {layer.device}"
    if not requests.are_enough:
        return f"there were fewer than {FEWEST_REQUESTS} {direction}s"
    if not requests.await_us:
        return f"{traffic.stack.counted_by} counts the {direction}s of {layer.device} and gives them no time"
    return None


def _why_not_subtract(traffic: Traffic, layer: FoundLayer, direction: Direction) -> str | None:
    for member in traffic.stack.members(layer):
        if not traffic.is_counted(member):
            return f"{traffic.stack.counted_by} has no counts for {member.device}"
        requests = traffic.of(member, direction)
        if requests.count >= FEWEST_REQUESTS and not requests.await_us and member.id not in traffic.timed:
            return _why_untimed(traffic, member, direction)
    return None


def _bounded(traffic: Traffic, layer: FoundLayer, direction: Direction) -> OwnTime:
    requests, beneath = traffic.of(layer, direction), traffic.of_all(traffic.stack.members(layer), direction)
    await_us = requests.await_us or 0
    at_least_us = max(0, await_us - _most_waited_beneath_us(traffic, layer, direction) / requests.count)
    one_to_one = alike(requests.count, beneath.count) and alike(requests.sectors, beneath.sectors)
    one_to_one = one_to_one and layer.passing != "rework"
    if not one_to_one:
        least_beneath_us = _slowest_copy_us(traffic, layer, direction)
    elif not beneath.waited_ms and all(member.id in traffic.timed for member in traffic.stack.members(layer)):
        least_beneath_us = 0
    else:
        least_beneath_us = _await_beneath_us(requests, beneath, traffic.seconds)
    if least_beneath_us is None:
        reason = f"its {direction}s do not pass down one to one"
    elif least_beneath_us > (1 + _NARROW) * await_us + uncertainty_us(traffic, layer, direction):
        reason = (
            f"the {direction}s beneath it take longer than its own, so they are other requests or are timed differently"
        )
    elif (at_most_us := max(0, await_us - least_beneath_us)) - at_least_us <= _NARROW * await_us:
        return OwnTime(at_most_us, min(at_least_us, at_most_us), one_to_one=one_to_one)
    else:
        reason = f"a {direction} waits for the slowest of several requests beneath it"
    return OwnTime(None, at_least_us, reason)


def _await_beneath_us(requests: Requests, beneath: Requests, seconds: float) -> float | None:
    """For each of the requests above.

    Counts that differ only by those in flight still have the times of the same requests. `recounting.py` has made them
    equal where it is known how many were in flight, which pasted text does not say.
    """
    in_flight = requests.waited_ms / (1000 * seconds)
    if beneath.await_us and not beneath.merged and abs(beneath.count - requests.count) <= _IN_FLIGHT_MARGIN * in_flight:
        return 1000 * beneath.waited_ms / requests.count
    return beneath.await_us


def _most_waited_beneath_us(traffic: Traffic, layer: FoundLayer, direction: Direction) -> float:
    directions: tuple[Direction, ...] = ("read", "write") if layer.passing == "rework" else (direction,)
    waited_us = 0.0
    for lower in traffic.stack.beneath(layer):
        for requests in (traffic.of(lower, awaited) for awaited in directions):
            waited_us += (requests.await_us or 0) * (requests.count + _MERGED_MARGIN * requests.merged)
    return waited_us


def _slowest_copy_us(traffic: Traffic, layer: FoundLayer, direction: Direction) -> float | None:
    """None unless every member took each of the layer's writes, and no others."""
    requests = traffic.of(layer, direction)
    copies = [traffic.of(member, direction) for member in traffic.stack.members(layer)]
    if layer.passing == "mirror" and all(alike(copy.count, requests.count) for copy in copies):
        return max(_await_beneath_us(requests, copy, traffic.seconds) or 0 for copy in copies)
    return None
