"""Requests that the highest device counts only after it has cut them at its stripes or chunks.

A cgroup's io.stat does not help: after each cut the kernel submits the rest of the request, and counts it again.
"""

from collections.abc import Iterator
from contextlib import suppress

from iostrata_spec.diagnosis.activity import Process
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, alike
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.units import format_size, parse_size
from iostrata_spec.wording import number

IN_PIECES = "counted-in-pieces"
# Of the count. Requests cross about one boundary for each piece's worth of bytes, so small ones are seldom cut.
_NOTABLE_CUTS = 0.1
# A process's bytes are over a slightly different time than a device's, and leave out the filesystem's own.
_SAME_BYTES_WITHIN = 0.2


def findings(window: Window) -> Iterator[Finding]:
    top = next(iter(window.stack.counting_for(window.stack.top)), None)
    if top is None or not (piece_bytes := _piece_bytes(window.stack, top)):
        return
    sentences, figures = [], {"piece_bytes": float(piece_bytes)}
    for direction in window.directions:
        counted = window.whole.of(top, direction)
        if counted.count < FEWEST_REQUESTS or counted.size_bytes < _NOTABLE_CUTS * piece_bytes:
            continue
        figures[f"{direction}_counted_bytes"] = counted.size_bytes
        bytes_per_s = 512 * counted.sectors / window.whole.seconds
        if call_bytes := _call_bytes(window, direction, bytes_per_s, counted.size_bytes):
            figures[f"{direction}_request_bytes"] = call_bytes
            per_s = number(bytes_per_s / call_bytes)
            sentences.append(
                f"The application's {direction} calls average {format_size(call_bytes)}, {per_s} a second."
            )
        else:
            sentences.append(f"The application's {direction}s may be larger and fewer than the table's.")
    if sentences:
        text = f"{top.device} may count a request after cutting it into pieces of up to {format_size(piece_bytes)}."
        text = " ".join([text, *sentences])
        yield Finding(code=IN_PIECES, group="context", device=top.device, text=text, figures=figures)


def unknown_in(finding: Finding) -> list[Direction]:
    """The directions in which requests may have been cut, and nothing shows their size before."""
    figures = finding.figures
    return [own for own in DIRECTIONS if f"{own}_counted_bytes" in figures and f"{own}_request_bytes" not in figures]


def _piece_bytes(stack: FoundStack, layer: FoundLayer) -> int | None:
    if size := layer.settings.get("stripe size") or layer.settings.get("chunk size"):
        with suppress(ValueError):
            return parse_size(size)
    # A partition is counted by its device, and a thin volume cuts at its pool's chunks.
    lowers = (own for own in stack.members(layer) if layer.passing == "same" or own.used_percent)
    return next((_piece_bytes(stack, lower) for lower in lowers), None)


def _moved(process: Process, direction: Direction) -> tuple[float, float, float]:
    """Its bytes on storage, and the bytes and number of its calls."""
    if direction == "read":
        return process.read_bytes_per_s, process.asked_bytes_per_s, process.read_calls_per_s
    return process.written_bytes_per_s, process.given_bytes_per_s, process.write_calls_per_s


def _call_bytes(window: Window, direction: Direction, bytes_per_s: float, counted_bytes: float) -> float | None:
    """The mean call of the processes whose calls move the device's bytes, and no others.

    libaio, io_uring and mapped files make no such calls. Those that the page cache or a socket serves move more.
    """
    moved = [_moved(user.process, direction) for user in window.users.of_the_path]
    moved = [own for own in moved if own[0] and own[2] and alike(own[0], own[1], _SAME_BYTES_WITHIN)]
    if not moved or not alike(sum(own[0] for own in moved), bytes_per_s, _SAME_BYTES_WITHIN):
        return None
    call_bytes = sum(own[1] for own in moved) / sum(own[2] for own in moved)
    # Smaller calls were joined by the page cache, and say nothing of the requests that it sent.
    return call_bytes if call_bytes >= (1 - _NOTABLE_CUTS) * counted_bytes else None
