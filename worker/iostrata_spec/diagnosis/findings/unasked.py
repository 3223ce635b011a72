"""I/O that the application did not ask for: discards, read-ahead, and what too little memory brings."""

import shlex
from collections.abc import Iterator

from iostrata_spec.diagnosis.findings.remedies import guarded, writing
from iostrata_spec.diagnosis.stack import FoundLayer, Neighbour
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS
from iostrata_spec.diagnosis.users import User
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, Remedy, cause
from iostrata_spec.tails import DIRECTIONS
from iostrata_spec.units import KIB, format_size
from iostrata_spec.wording import duration, number, rate

_LEAST_SHARE = 0.3
_DEFAULT_READ_AHEAD_KIB = 128
_TIMES_TOO_MUCH = 8
_PAGE_BYTES = 4 * KIB


def findings(window: Window) -> Iterator[Finding]:
    return filter(None, (rule(window) for rule in (_discards, _read_ahead, _swapping, _memory_pressure)))


def _discards(window: Window) -> Finding | None:
    traffic = window.whole
    disk = max(window.disks, key=lambda own: traffic.counter(own.id, "discard_ms"), default=None)
    if disk is None or not traffic.both(disk).count or not (count := traffic.counter(disk.id, "discards")):
        return None
    waited_ms, discarded = traffic.counter(disk.id, "discard_ms"), 512 * traffic.counter(disk.id, "sectors_discarded")
    share = waited_ms / (waited_ms + traffic.waited_ms(disk) or 1)
    if share < _LEAST_SHARE or not window.holds_up(waited_ms / 1000 / traffic.seconds):
        return None
    text = f"Discards take {100 * share:.0f}% of the time that requests spend at {disk.device}: "
    text += f"{number(count / traffic.seconds)} a second, in {duration(1000 * waited_ms / count)} each, "
    text += f"for {rate(discarded / traffic.seconds)}."
    senders = [user for user in window.users.everyone if user.threads("discards") and not user.process.is_kernel]
    sender = max(senders, key=lambda user: user.threads("discards"), default=None)
    text += f" {sender.title} sends them." if sender else ""
    remedy = None if sender and sender.name == "fstrim" else without_online_discard(window.stack.top)
    advice = "Run fstrim at a quiet hour" + (" instead." if remedy else ", and mount without the option discard.")
    share *= window.share_at(disk)
    figures = {"discards_per_s": count / traffic.seconds, "discard_us": 1000 * waited_ms / count}
    return cause(
        "discards",
        disk.device,
        text,
        figures,
        remedy,
        share=share,
        process=sender.name if sender else None,
        advice=advice,
    )


def without_online_discard(top: FoundLayer) -> Remedy | None:
    """XFS takes the option on a remount, and ignores it."""
    option = next(
        (own for own in top.settings.get("options", "").split(",") if own.partition("=")[0] == "discard"), None
    )
    # A name with a backslash may stand for one that cannot be printed.
    if not option or top.settings.get("type") not in ("ext4", "btrfs") or "\\" in top.device:
        return None
    folder = shlex.quote(top.device)
    unchanged = [f"findmnt -no OPTIONS --mountpoint {folder} | tail -n 1 | tr , '\\n' | grep -qx {shlex.quote(option)}"]
    # Options that wait in fstab stay out of it.
    remount = "mount --options-source=mtab --options-source-force -o"
    command, undo = (f"{remount} {shlex.quote(f'remount,{own}')} {folder}" for own in ("nodiscard", option))
    risk = "Until fstrim runs, freed room is not given back, so a thin pool or thin LUN beneath can fill up. "
    risk += "It lasts until the next mount."
    return guarded(top, "the mount option discard", unchanged, command, undo, risk)


def _read_ahead(window: Window) -> Finding | None:
    users, device = window.users, next(iter(window.stack.counting_for(window.stack.top)), None)
    if device is None or not window.holds_up(users.threads("page-fault")):
        return None
    user = users.most_in("page-fault")
    faults = user.process.major_faults_per_s
    each_bytes = user.process.read_bytes_per_s / faults if faults else 0
    # A partition has its disk's setting.
    owner = next((own for own in (device, *window.stack.beneath(device)) if "read_ahead_kb" in own.settings), device)
    window_kib = int(size) if (size := owner.settings.get("read_ahead_kb", "")).isdigit() else 0
    # A sequential reader hardly faults, since the kernel stays ahead of it.
    if not _TIMES_TOO_MUCH * _PAGE_BYTES <= each_bytes <= 1.5 * KIB * window_kib:
        return None
    text = f"{user.waiting('page-fault')} for pages of a mapped file. Each fault needs 4 KiB and reads "
    text += f"{format_size(each_bytes)}, since the read-ahead of {owner.device} is {format_size(KIB * window_kib)}."
    lower_kib = _DEFAULT_READ_AHEAD_KIB if window_kib > 2 * _DEFAULT_READ_AHEAD_KIB else 16
    risk = "Sequential reads from this device may slow down. It applies to files that are opened afterwards."
    remedy = writing(owner, f"/sys/block/{owner.kernel_name}/queue/read_ahead_kb", window_kib, lower_kib, risk=risk)
    share = users.share("page-fault") * (1 - _PAGE_BYTES / each_bytes)
    figures = {"bytes_per_fault": each_bytes, "read_ahead_bytes": KIB * window_kib}
    return cause("read-ahead", owner.device, text, figures, remedy, share=share, process=user.name)


def _memory_of(window: Window, user: User | None) -> str:
    limit, available = user and user.process.memory_limit_bytes, window.recording.host.available_bytes
    if user and limit:
        return f" {user.unit or user.name} is limited to {format_size(limit)} of memory."
    return f" The host has {format_size(available)} of memory available." if available is not None else ""


def _swapping(window: Window) -> Finding | None:
    traffic, users = window.whole, window.users
    devices: list[FoundLayer | Neighbour] = [*window.stack.layers, *window.recording.neighbours]
    areas = [own for own in devices if own.is_swap]
    served = {own.device: [traffic.of_device(own.id, direction) for direction in DIRECTIONS] for own in areas}
    device = max(served, key=lambda own: sum(requests.waited_ms for requests in served[own]), default=None)
    read, written = served[device] if device else (None, None)
    on_the_disks = (read + written).waited_ms if read and written else 0
    share = on_the_disks / max(1, on_the_disks, traffic.both(*window.disks).waited_ms)
    user = max(
        users.of_the_disks if not device else users.everyone, key=lambda own: own.threads("swapping"), default=None
    )
    user = user if user and window.holds_up(2 * user.threads("swapping")) else None
    if not user and not (share >= _LEAST_SHARE and window.holds_up(on_the_disks / 1000 / traffic.seconds)):
        return None
    host = window.recording.host
    moved = (
        (512 * read.sectors, 512 * written.sectors)
        if read and written
        else (host.swapped_in_bytes, host.swapped_out_bytes)
    )
    swapped_in, swapped_out = ((own or 0) / traffic.seconds for own in moved)
    text = f"Memory is short: {rate(swapped_in)} is swapped in and {rate(swapped_out)} out"
    text += f", on {device}." if device else "."
    text += f" {user.waiting('swapping')} for that." if user else ""
    text += _memory_of(window, user)
    advice = "Add memory, or find what uses it. A faster disk would only hide this."
    share = max(share, users.share("swapping", "reclaim"))
    figures = {"in_bytes_per_s": swapped_in, "out_bytes_per_s": swapped_out}
    return cause("swapping", device, text, figures, share=share, process=user.name if user else None, advice=advice)


def _memory_pressure(window: Window) -> Finding | None:
    traffic, users, host = window.whole, window.users, window.recording.host
    reads = traffic.of(window.stack.top, "read")
    if reads.count < FEWEST_REQUESTS or not host.refaulted_bytes or not users.of_the_path:
        return None
    again = min(1, host.refaulted_bytes / max(1, 512 * reads.sectors))
    user = max(users.of_the_path, key=lambda own: own.process.read_bytes_per_s)
    # Data that is far larger than memory is read again too. Only pages that were in steady use count as pressure.
    is_pressed = (host.memory_pressure_percent or 0) >= 5
    if again < 0.5 or not is_pressed or not window.holds_up(max(users.threads(), traffic.in_flight(window.stack.top))):
        return None
    text = f"Memory is short: {100 * again:.0f}% of what is read from {window.stack.top.device} was in the page cache "
    text += f"before and had been evicted. {user.name} reads {rate(user.process.read_bytes_per_s)}."
    text += _memory_of(window, user)
    advice = "Give it more memory, or make the data that it keeps reading smaller."
    figures = {"refaulted_percent": 100 * again, "pressure_percent": host.memory_pressure_percent or 0}
    share = again * window.share_at(window.stack.top, "read")
    return cause("memory-pressure", None, text, figures, share=share, process=user.name, advice=advice)
