"""Waits that the application's threads show: locks, flushes, the journal, dirty pages and single requests."""

from collections.abc import Iterator

from iostrata_spec.diagnosis.findings.remedies import guarded, holds
from iostrata_spec.diagnosis.kernel_waits import Wait
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS
from iostrata_spec.diagnosis.users import User
from iostrata_spec.diagnosis.waits import depth_while_busy
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, Remedy, cause
from iostrata_spec.units import MIB, format_size
from iostrata_spec.wording import duration, number, rate

_LEAST_SHARE = 0.3
# A flush of a cache that is safe from power loss takes far less.
_SLOW_FLUSH_US = 2000
_ABOUT_ONE = 1.15
_LEAST_FILE_LOCK_THREADS = 0.8
_RAISED_TIMES = 4
# The kernel's own vm.dirty_ratio. No higher limit is advised, nor one that takes longer than this to write back.
_DEFAULT_DIRTY_PERCENT, _LONGEST_WRITEBACK_S = 20, 60


def findings(window: Window) -> Iterator[Finding]:
    rules = (_file_lock, _slow_flush, _journal, _dirty_throttling, _one_at_a_time)
    return filter(None, (rule(window) for rule in rules))


def _is_notable(window: Window, wait: Wait) -> bool:
    return window.holds_up(window.users.threads(wait)) and window.users.share(wait) >= _LEAST_SHARE


def _file_lock(window: Window) -> Finding | None:
    users = window.users
    if not _is_notable(window, "file-lock") or users.threads("file-lock") < _LEAST_FILE_LOCK_THREADS:
        return None
    user = users.most_in("file-lock")
    locked = [blocked for wait, blocked in user.waits if wait == "file-lock"]
    is_advisory = locked[0].call in ("flock", "fcntl")
    # A standby that waits for ever on a lock file is not slow.
    if is_advisory and locked[0].longest_s > window.whole.seconds / 2:
        return None
    text = f"{user.waiting('file-lock')}, for the file's lock. "
    text += f"Storage gets only {number(window.whole.in_flight(window.stack.top))} requests at a time, on average."
    advice = "The application takes this lock itself, so look at what it does while it holds it."
    if not is_advisory:
        advice = "Spread the writes over several files. Buffered writes and appends take the lock for themselves, and "
        advice += "so can direct writes that are not aligned to the filesystem's blocks."
    figures = {"threads": user.threads("file-lock")}
    return cause("file-lock", None, text, figures, share=users.share("file-lock"), process=user.name, advice=advice)


def _slow_flush(window: Window) -> Finding | None:
    traffic, users = window.whole, window.users
    disk = max(window.disks, key=lambda own: traffic.counter(own.id, "flush_ms"), default=None)
    flushes = traffic.counter(disk.id, "flushes") if disk else 0
    if disk is None or not flushes:
        return None
    # The disk counts one flush at a time. Those that a layer above it holds back show only in the threads.
    flushing = traffic.counter(disk.id, "flush_ms") / 1000 / traffic.seconds
    in_commits = max((user.threads("flush") for user in users.of_the_kernel), default=0)
    seen = min(1, max(in_commits, users.threads("flush")))
    each_us = 1e6 * max(flushing, seen) * traffic.seconds / flushes
    if each_us < _SLOW_FLUSH_US or not window.holds_up(max(flushing, seen)):
        return None
    is_the_disks = flushing >= seen / 2
    device = disk.device if is_the_disks else window.stack.counting_for(window.stack.top)[0].device
    if is_the_disks:
        each_us = 1000 * traffic.counter(disk.id, "flush_ms") / flushes
    text = f"A cache flush of {device} takes {'' if is_the_disks else 'about '}{duration(each_us)}, "
    text += f"and there are {number(flushes / traffic.seconds)} a second."
    share, user = min(1, flushing / max(flushing, traffic.in_flight(disk))), None
    if users.threads("flush", "journal"):
        user = users.most_in("flush", "journal")
        share = users.share("flush") + users.share("journal") * min(1, max(flushing, in_commits))
        text = f"{user.waiting('flush', 'journal')}. {text}"
    advice = "Put what is synced on a device whose write cache is safe from power loss, or let the application commit "
    advice += "more with each sync. Do not turn flushes off: a power cut would then lose committed data."
    figures = {"flush_us": each_us, "flushes_per_s": flushes / traffic.seconds}
    return cause("slow-flush", device, text, figures, share=share, process=user.name if user else None, advice=advice)


def _journal(window: Window) -> Finding | None:
    if not _is_notable(window, "journal"):
        return None
    user, top = window.users.most_in("journal"), window.stack.top
    text = f"{user.waiting('journal')}, for the journal of {top.device}."
    advice = "A sync waits for a commit when the file's size or blocks have changed. Files that are written to their "
    advice += "full length first, and synced with fdatasync, need none. A faster journal device shortens the rest."
    if top.settings.get("type") == "zfs":
        advice = (
            "ZFS writes its intent log for every sync. Let the application commit more with each, or give the pool "
        )
        advice += (
            "a quick log device, which zpool remove takes out again. sync=disabled would lose data in a power cut."
        )
    figures, share = {"threads": user.threads("journal")}, window.users.share("journal")
    return cause("journal", top.device, text, figures, share=share, process=user.name, advice=advice)


def _dirty_throttling(window: Window) -> Finding | None:
    if not _is_notable(window, "dirty-throttling"):
        return None
    user, top = window.users.most_in("dirty-throttling"), window.stack.top
    written = window.whole.of(top, "write")
    bytes_per_s = 512 * written.sectors / window.whole.seconds
    text = f"{user.waiting('dirty-throttling')}, because the page cache is at its limit of dirty pages"
    text += f" ({format_size(dirty)})" if (dirty := window.recording.host.dirty_bytes) else ""
    text += f". They are written back at {rate(bytes_per_s)}, in requests of {format_size(written.size_bytes)}."
    advice = "The application writes faster than storage takes it. A higher limit helps only with bursts that then fit "
    advice += "in memory. Otherwise it takes larger or more sequential writes, or faster storage."
    figures = {"threads": user.threads("dirty-throttling"), "bytes_per_s": bytes_per_s}
    share = window.users.share("dirty-throttling")
    remedy = _higher_dirty_limit(window, user, bytes_per_s)
    return cause("dirty-throttling", top.device, text, figures, remedy, share=share, process=user.name, advice=advice)


def _higher_dirty_limit(window: Window, user: User, bytes_per_s: float) -> Remedy | None:
    """Only where the host's limit was set low, and is the one that binds."""
    host = window.recording.host
    name, old = (
        ("dirty_bytes", host.dirty_limit_bytes) if host.dirty_limit_bytes else ("dirty_ratio", host.dirty_limit_percent)
    )
    if not old or not host.available_bytes or user.process.memory_limit_bytes:
        return None
    unit_bytes = 1 if host.dirty_limit_bytes else host.available_bytes / 100
    most_bytes = min(_DEFAULT_DIRTY_PERCENT * host.available_bytes / 100, _LONGEST_WRITEBACK_S * bytes_per_s)
    new = min(_RAISED_TIMES * old, int(most_bytes // MIB * MIB / unit_bytes))
    # Writers are slowed from halfway between the background threshold and the limit.
    if new < 1.5 * old or (host.dirty_bytes or 0) < 0.4 * old * unit_bytes:
        return None
    file = f"/proc/sys/vm/{name}"
    risk = f"It applies to the whole host until a reboot. Up to {format_size(new * unit_bytes)} that was not synced "
    risk += "can be lost in a power cut, and a sync can take longer. "
    risk += "After the undo, writers wait until the excess is written."
    return guarded(
        window.stack.top, f"vm.{name}", [holds(file, old)], f"echo {new} > {file}", f"echo {old} > {file}", risk
    )


def _one_at_a_time(window: Window) -> Finding | None:
    traffic, users, top = window.whole, window.users, window.stack.top
    requests, in_flight = traffic.both(top), traffic.in_flight(top)
    devices = window.stack.counting_for(top)
    if requests.count < FEWEST_REQUESTS or not requests.await_us or in_flight > _ABOUT_ONE:
        return None
    crowded = sum(any(part.interval.peak_in_flight.get(own.id, 0) > 1 for own in devices) for part in window.over_time)
    if crowded > len(window.over_time) / 10 or any(depth_while_busy(traffic, own) > _ABOUT_ONE for own in devices):
        return None
    user = users.most_in() if users.threads() else None
    # One that computes between its requests is never at rest either.
    is_never_at_rest = user and user.threads() >= 0.25 and user.threads() + user.process.cpu_percent / 100 >= 0.85
    if users.threads() > _ABOUT_ONE or not (is_never_at_rest or in_flight >= 0.7):
        return None
    text = (
        f"{user.name if user else 'The application'} sends one request at a time, so at {duration(requests.await_us)} "
    )
    text += f"each it gets {number(requests.count / traffic.seconds)} a second"
    text += f", and leaves the device idle {100 * (1 - in_flight):.0f}% of the time." if in_flight < 0.8 else "."
    advice = "More threads, a deeper queue or larger requests would get more from a device that can serve several at "
    advice += "once. Otherwise only a lower latency helps."
    figures = {"in_flight": in_flight, "await_us": requests.await_us}
    return cause("one-at-a-time", None, text, figures, share=1, process=user.name if user else None, advice=advice)
