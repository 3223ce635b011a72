"""The pieces of which the recording is made, and their bytes. What a release has written must keep opening."""

import json
import struct
import sys
import zlib
from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

from pydantic import RootModel

from iostrata_spec.diagnosis.activity import Activity
from iostrata_spec.diagnosis.past import Usual
from iostrata_spec.diagnosis.recording import WATCHED_COUNTERS, ArrayState, Condition, HostSignals, Interval
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.inventory import Message
from iostrata_spec.tails import Direction

MAGIC = b"iostrata recording 1\n"
# A frame's checksum. Then its kind, its payload's size, its start and length in ms, and its await in µs.
_CHECKSUM, _HEAD = struct.Struct("<I"), struct.Struct("<BIQIf")
# Short documents compress only against words that are known beforehand. These can never change.
_WORDS = (
    b'{"host":{"pressure_some_percent":0.0,"pressure_full_percent":0.0,"dirty_bytes":0,"dirty_limit_bytes":0,'
    b'"dirty_limit_percent":20,"written_back_bytes":0,"memory_pressure_percent":0.0,"available_bytes":0,'
    b'"swapped_in_bytes":0,"swapped_out_bytes":0,"refaulted_bytes":0,"kernel_messages":[]},"arrays":[{"layer":"md'
)
# The counters, and then the requests in flight.
_COLUMNS = len(WATCHED_COUNTERS) + 1
_IDLE: list[Any] = [0] * len(WATCHED_COUNTERS)


class Kind(IntEnum):
    STACK = 1
    COUNTERS = 2
    SIGNALS = 3
    # Signals with samples of the threads.
    LOOK = 4
    NORMAL = 5
    SPELL = 6
    OWN_RUN = 7


@dataclass(frozen=True, slots=True)
class Frame:
    kind: int
    start_ms: int
    end_ms: int
    payload: bytes
    # The payload of the `HostStack` whose ids it uses.
    stack: bytes
    # Of counters, for the timeline.
    await_us: float = 0


class HostStack(Message):
    """All of the host's stacks at one time."""

    layers: list[FoundLayer]
    # By layer, what tells it from others after a reboot.
    identities: dict[str, str]
    tables_read: bool = True


class Signals(Message):
    """What a watch sees beside the counters. Its seconds count from the frame's start."""

    host: HostSignals = HostSignals()
    arrays: list[ArrayState] = []
    conditions: list[Condition] = []
    allocated_bytes: dict[str, int] = {}
    activity: Activity | None = None


class Normals(RootModel[dict[str, dict[Direction, Usual]]]):
    """By layer."""


class SpellMark(Message):
    """Each later one with the same token replaces it."""

    token: str
    began_ms: int
    last_ms: int
    # Their identities, the worst hit first.
    tops: list[str]
    has_stalled: bool = False
    is_incident: bool = False
    has_ended: bool = False


class OwnRun(Message):
    # The layers that iostrata's own run used.
    layers: list[str]


Content = TypeVar("Content", HostStack, Signals, Normals, SpellMark, OwnRun)


def packed(content: Content) -> bytes:
    packer = zlib.compressobj(wbits=-15, zdict=_WORDS)
    return packer.compress(content.model_dump_json(exclude_defaults=True).encode()) + packer.flush()


def unpacked(model: type[Content], payload: bytes) -> Content:
    return model.model_validate_json(zlib.decompressobj(wbits=-15, zdict=_WORDS).decompress(payload))


@lru_cache(16)
def stack_in(payload: bytes) -> HostStack:
    return unpacked(HostStack, payload)


def counters_frame(intervals: Sequence[Interval], stack: bytes, await_us: float, step_s: int = 1) -> Frame:
    """The intervals follow each other with no gap, and their seconds count from 1970."""
    ends_ms = [round(1000 * interval.end_s) for interval in intervals]
    start_ms = round(1000 * intervals[0].start_s)
    values = array("Q", (max(1, end - start) for start, end in zip([start_ms, *ends_ms], ends_ms, strict=False)))
    busy, idle = [], []
    counted = set().union(*(interval.counters for interval in intervals))
    for place, layer in enumerate(stack_in(stack).layers):
        if layer.id in counted:
            rows = [interval.counters.get(layer.id, _IDLE) for interval in intervals]
            in_flight = [interval.peak_in_flight.get(layer.id, 0) for interval in intervals]
            if any(in_flight) or rows.count(_IDLE) < len(rows):
                busy.append(place)
                values.extend(chain(*zip(*rows, strict=True), in_flight))
            else:
                idle.append(place)
    if sys.byteorder == "big":
        values.byteswap()
    # With all the lowest bytes first, then all the next and so on, the many zeros stand together.
    raw = values.tobytes()
    planes = b"".join(raw[place::8] for place in range(8)).rstrip(b"\0")
    listing = json.dumps([len(intervals), step_s, busy, idle], separators=(",", ":")).encode()
    payload = zlib.compress(listing + b"\n" + planes, 4, wbits=-15)
    return Frame(Kind.COUNTERS, start_ms, ends_ms[-1], payload, stack, await_us)


def intervals_in(frame: Frame, wanted: Container[str] | None = None) -> tuple[list[Interval], int]:
    """With the step to which they were joined."""
    listing, _, planes = zlib.decompress(frame.payload, wbits=-15).partition(b"\n")
    count, step_s, busy, idle = json.loads(listing)
    size = count * (1 + _COLUMNS * len(busy))
    raw = bytearray(8 * size)
    for place in range(-(-len(planes) // size)):
        raw[place::8] = planes[place * size : (place + 1) * size].ljust(size, b"\0")
    values: array[Any] = array("Q", raw)
    if sys.byteorder == "big":
        values.byteswap()
    ids = [layer.id for layer in stack_in(frame.stack).layers]
    still = {ids[place]: _IDLE for place in idle if wanted is None or ids[place] in wanted}
    firsts = {ids[place]: count * (1 + _COLUMNS * number) for number, place in enumerate(busy)}
    firsts = {device: first for device, first in firsts.items() if wanted is None or device in wanted}
    intervals, at_ms, width = [], frame.start_ms, count * (_COLUMNS - 1)
    for at in range(count):
        counters = {device: values[first + at : first + width : count].tolist() for device, first in firsts.items()}
        peaks = {device: peak for device, first in firsts.items() if (peak := values[first + width + at])}
        intervals.append(
            Interval.model_construct(
                start_s=at_ms / 1000, seconds=values[at] / 1000, counters=still | counters, peak_in_flight=peaks
            )
        )
        at_ms += values[at]
    return intervals, step_s


def as_bytes(frames: Iterable[Frame], stack: bytes = b"") -> bytes:
    """`stack` is that of the frame before these."""
    parts = []
    for frame in frames:
        lead = [Frame(Kind.STACK, frame.start_ms, frame.start_ms, frame.stack, b"")] if frame.stack != stack else []
        for own in (*lead, frame):
            length_ms = min(max(0, own.end_ms - own.start_ms), 2**32 - 1)
            body = _HEAD.pack(own.kind, len(own.payload), own.start_ms, length_ms, own.await_us) + own.payload
            parts += [_CHECKSUM.pack(zlib.crc32(body)), body]
        stack = frame.stack
    return b"".join(parts)


def frames_in(content: bytes) -> Iterator[Frame]:
    """Up to the first that a crash has torn."""
    at, stack = len(MAGIC) if content.startswith(MAGIC) else len(content), b""
    while (payload_at := at + _CHECKSUM.size + _HEAD.size) <= len(content):
        kind, size, start_ms, length_ms, await_us = _HEAD.unpack_from(content, at + _CHECKSUM.size)
        if zlib.crc32(content[at + _CHECKSUM.size : payload_at + size]) != _CHECKSUM.unpack_from(content, at)[0]:
            return
        payload, at = content[payload_at : payload_at + size], payload_at + size
        if kind == Kind.STACK:
            stack = payload
        else:
            yield Frame(kind, start_ms, start_ms + length_ms, payload, stack, await_us)
