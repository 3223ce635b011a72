"""Reads and writes that a snapshot, a thin pool, parity or md's bitmap adds to each of the application's writes."""

import re
import shlex
from collections.abc import Iterator, Sequence

from iostrata_spec.diagnosis.findings.remedies import REFUSAL, guarded, holds
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Requests
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, Remedy, cause
from iostrata_spec.units import GIB, KIB, MIB, format_size, parse_size
from iostrata_spec.wording import duration, number, rate

_HAS_PARITY = re.compile(r"raid[456]")
_TIMES_SLOWER = 1.5
# Of the requests or bytes that are written.
_LEAST_EXTRA = 0.3
# LVM doubles the hyphens within each name.
_LVM_POOL = re.compile(r"/dev/mapper/((?:[\w.+]|--)+)-((?:[\w.+]|--)+)-tpool")
# The first is mdadm's own choice.
_LEAST_BITMAP_CHUNK, _MOST_BITMAP_CHUNK, _BITMAP_CHUNK_TIMES = 64 * MIB, GIB, 8


def findings(window: Window) -> Iterator[Finding]:
    for layer in window.stack.layers:
        writes = window.whole.of(layer, "write")
        if not layer.on or writes.count < FEWEST_REQUESTS or layer.id in window.syncing:
            continue
        if not window.holds_up(window.whole.in_flight(window.stack.top)):
            return
        if layer.traits.copies_before_writing:
            yield from _copying(window, layer)
        elif _HAS_PARITY.match(layer.settings.get("level", "")):
            yield from _parity(window, layer, writes)
        if layer.settings.get("consistency policy") == "bitmap":
            yield from _bitmap(window, layer, writes)


def _extra(window: Window, above: Sequence[FoundLayer], beneath: Sequence[FoundLayer]) -> tuple[Requests, Requests]:
    """What is read beneath beyond the reads above, and all that is written beneath."""
    asked, read = (window.whole.of_all(layers, "read") for layers in (above, beneath))
    extra = Requests(count=max(0, read.count - asked.count), sectors=max(0, read.sectors - asked.sectors))
    return extra, window.whole.of_all(beneath, "write")


def _copying(window: Window, layer: FoundLayer) -> Iterator[Finding]:
    traffic, stack, allocated = window.whole, window.stack, window.recording.allocated_bytes.get(layer.id)
    # A write waits in its thin volume, and the pool's device counts the zeroing and copying too.
    above, beneath = ([layer], stack.members(layer)) if allocated is None else (stack.above(layer), [layer])
    writes, (read, passed) = traffic.of_all(above, "write"), _extra(window, above, beneath)
    if not (writes.await_us and passed.await_us) or writes.await_us < _TIMES_SLOWER * passed.await_us:
        return
    share = window.share_at(layer, "write") if allocated is None else window.share_at(above[0], "write")
    share *= 1 - writes.sectors / (read.sectors + passed.sectors)
    times = f"so writes take {duration(writes.await_us)} against {duration(passed.await_us)} beneath"
    figures = {"await_us": writes.await_us, "passed_await_us": passed.await_us}
    if read.sectors >= _LEAST_EXTRA * writes.sectors:
        text = f"{layer.device} copies a chunk before its first write since a snapshot, {times}. It copies "
        text += (
            f"{rate(512 * read.sectors / traffic.seconds)} for {rate(512 * writes.sectors / traffic.seconds)} written."
        )
        advice = "Remove snapshots that are no longer needed. The cost falls as more chunks have been copied."
        yield cause("copy-on-write", layer.device, text, figures, share=share, advice=advice)
    elif allocated and allocated >= _LEAST_EXTRA * 512 * writes.sectors:
        doing = "allocates and zeroes" if layer.settings.get("zeroing") == "on" else "allocates"
        text = f"The thin pool {layer.device} {doing} a chunk at the first write to it, {times}. It hands out "
        text += f"{rate(allocated / traffic.seconds)} for {rate(512 * writes.sectors / traffic.seconds)} written."
        advice = "This ends once the volume has been written, so write new files in full before they are used."
        yield cause("first-write", layer.device, text, figures, _without_zeroing(layer), share=share, advice=advice)


def _without_zeroing(pool: FoundLayer) -> Remedy | None:
    if pool.settings.get("zeroing") != "on" or not (named := _LVM_POOL.fullmatch(pool.device)):
        return None
    volume = shlex.quote("/".join(name.replace("--", "-") for name in named.groups()))
    unchanged = [f"lvs --noheadings -o zero {volume} | grep -qw zero"]
    risk = "A volume can then read what another left in the chunks that it is given, so do this only if all the pool's "
    risk += "volumes have one owner. It outlasts a reboot, and the undo does not zero the chunks handed out meanwhile."
    command, undo = (f"lvchange --zero {value} {volume}" for value in "ny")
    return guarded(pool, "the pool's zeroing", unchanged, command, undo, risk)


def _parity(window: Window, layer: FoundLayer, writes: Requests) -> Iterator[Finding]:
    read, written = _extra(window, [layer], window.stack.members(layer))
    is_degraded = any(array.layer == layer.id and array.missing_members for array in window.recording.arrays)
    if read.sectors < _LEAST_EXTRA * written.sectors or not written.count or is_degraded:
        return
    each = (read.count + written.count) / writes.count
    text = f"Writes to {layer.device} ({layer.title}) average {format_size(writes.size_bytes)}, less than a stripe, so "
    text += f"it reads old data and parity first. Each becomes {number(each)} requests to its members."
    advice = "Write whole stripes, or put small random writes on a mirror or raid10."
    share = window.share_at(layer, "write") * (1 - writes.sectors / (read.sectors + written.sectors))
    yield cause("read-modify-write", layer.device, text, {"requests_times": each}, share=share, advice=advice)


def _bitmap(window: Window, layer: FoundLayer, writes: Requests) -> Iterator[Finding]:
    traffic, members = window.whole, window.stack.members(layer)
    if layer.passing != "mirror" or not members:
        return
    copies = len(members) if layer.settings.get("level") == "raid1" else 2
    written = traffic.of_all(members, "write")
    flushes = sum(traffic.counter(disk.id, "flushes") for disk in window.disks)
    updates = (written.count + written.merged - copies * writes.count) / len(members)
    slowest_us = max(traffic.of(member, "write").await_us or 0 for member in members)
    # Updates of the superblock come with flushes, and those of the bitmap then do too.
    if updates < _LEAST_EXTRA * writes.count or (writes.await_us or 0) < _TIMES_SLOWER * slowest_us or not slowest_us:
        return
    text = f"{layer.device} updates its write-intent bitmap before many writes, so they take "
    text += f"{duration(writes.await_us or 0)}, where its members take {duration(slowest_us)}. Each member gets "
    text += f"{number(updates / traffic.seconds)} more writes a second than the application's account for."
    remedy = _coarser_bitmap(window, layer)
    advice = "A bitmap with larger chunks needs fewer updates"
    advice += "." if remedy else ": see --bitmap-chunk in mdadm. Change it only while the array is whole and in sync."
    share = window.share_at(layer, "write", (writes.await_us or 0) - slowest_us)
    figures = {"updates_per_s": updates / traffic.seconds, "flushes_per_s": flushes / traffic.seconds}
    yield cause("bitmap", layer.device, text, figures, remedy, share=share, advice=advice)


def _coarser_bitmap(window: Window, layer: FoundLayer) -> Remedy | None:
    size = layer.settings.get("bitmap chunk", "")
    is_degraded = any(array.layer == layer.id and array.missing_members for array in window.recording.arrays)
    if is_degraded or not re.fullmatch(r"[1-9]\d{0,2} [KM]iB", size):
        return None
    old = parse_size(size)
    new = min(_MOST_BITMAP_CHUNK, max(_LEAST_BITMAP_CHUNK, _BITMAP_CHUNK_TIMES * old))
    folder, grow = f"/sys/block/{layer.kernel_name}/md", f"mdadm --grow {shlex.quote(layer.device)} --bitmap"
    # An array that lacks a member needs its bitmap to take it back, on undoing too.
    is_whole = [holds(f"{folder}/degraded", 0), holds(f"{folder}/sync_action", "idle")]
    command = f"{grow}=none && {grow}=internal --bitmap-chunk={new // KIB}K"
    # The command may have failed between its two steps.
    again = f"{holds(f'{folder}/bitmap/location', 'none')} || {grow}=none; {grow}=internal --bitmap-chunk={old // KIB}K"
    undo = f"if {' && '.join(is_whole)}; then {again}; else {REFUSAL}; fi"
    risk = (
        "I/O to this array pauses while the bitmap is replaced, on undoing too, and a crash in that moment is followed "
    )
    risk += f"by a full resync. After any other crash, {format_size(new)} is resynced around each write. "
    risk += "It outlasts a reboot."
    return guarded(
        layer, "the bitmap's chunk", [holds(f"{folder}/bitmap/chunksize", old), *is_whole], command, undo, risk
    )
