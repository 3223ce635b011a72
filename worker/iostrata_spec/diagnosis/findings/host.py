"""What block counters cannot show: who issues the I/O, kernel threads, pressure and the kernel's log."""

from collections import Counter
from collections.abc import Iterator

from iostrata_spec.diagnosis.findings.remedies import writing
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, Remedy, cause
from iostrata_spec.units import format_size
from iostrata_spec.wording import counted, some

_SATURATED_PERCENT = 85
# Threads that do storage work and are not named after a device.
_STORAGE_THREADS = ("kcryptd", "iscsi", "nvme", "dm-thin", "kcopyd", "raid5wq", "kblockd", "writecache", "flush-")
_MOST_ISSUERS = 4
_PARITY_THREADS = 2


def findings(window: Window) -> Iterator[Finding]:
    yield from _threads(window)
    if messages := window.recording.host.kernel_messages:
        text = f"The kernel logged {counted(len(messages), 'line')} on resets, timeouts or I/O errors, "
        yield cause("kernel-messages", None, f"{text}for any of the host's devices. The first: {messages[0]}")
    yield from _issuers(window)
    yield from _pressure(window)


def _threads(window: Window) -> Iterator[Finding]:
    for thread in window.recording.host.kernel_threads:
        if thread.cpu_percent < _SATURATED_PERCENT:
            continue
        owners = (
            layer
            for layer in window.stack.layers
            if layer.host == thread.host
            and (thread.name.startswith(f"{layer.kernel_name}_") or thread.name.endswith(f"/{layer.number}"))
        )
        owner = next(owners, None)
        if owner or any(word in thread.name for word in _STORAGE_THREADS):
            whose = f" of {owner.device}" if owner else f" on {thread.host}" if thread.host else ""
            text = f"The kernel thread {thread.name}{whose} used "
            text += f"{thread.cpu_percent:.0f}% of a core, and one thread cannot use more than one."
            figures = {"cpu_percent": thread.cpu_percent}
            share = window.share_at(owner or window.stack.top)
            yield cause(
                "busy-thread", owner.device if owner else None, text, figures, _more_threads(owner), share=share
            )


def _more_threads(layer: FoundLayer | None) -> Remedy | None:
    """Parity RAID does all its work in one thread, unless it is given more."""
    if layer is None or layer.settings.get("group_thread_cnt") != "0":
        return None
    risk = "I/O to this array pauses for a moment, on undoing too, and the array can then take more cores from the "
    risk += "application. It lasts until the array is stopped."
    return writing(layer, f"/sys/block/{layer.kernel_name}/md/group_thread_cnt", 0, _PARITY_THREADS, risk=risk)


def _issuers(window: Window) -> Iterator[Finding]:
    tops = window.stack.counting_for(window.stack.top)
    # The kernel counts a partition's I/O under its disk.
    top_ids = {own for top in tops for own in (top.on if top.passing == "same" else [top.id])}
    iops: Counter[str] = Counter()
    for group in window.recording.host.cgroups or ():
        if group.layer in top_ids and group.own_iops >= 1:
            iops[group.cgroup] += round(group.own_iops)
    # Where systemd leaves I/O accounting off, all is counted at the root, which says nothing.
    if iops.keys() - {"/"}:
        named = [f"{'the root cgroup' if name == '/' else name} ({count:,})" for name, count in iops.most_common()]
        text = f"Requests a second, by the cgroup that issues them: {some(named, most=_MOST_ISSUERS)}."
        yield Finding(code="issuers", group="context", text=text)


def _pressure(window: Window) -> Iterator[Finding]:
    host, parts = window.recording.host, []
    if host.pressure_some_percent is not None:
        parts.append(f"some task waited for I/O {host.pressure_some_percent:.0f}% of the time")
    if host.dirty_bytes is not None:
        parts.append(f"{format_size(host.dirty_bytes)} of the page cache was dirty at the end")
    if parts:
        yield Finding(code="pressure", group="context", text=f"On the whole host, {', and '.join(parts)}.")
    unseen = ["page cache hits"]
    if not window.users.is_known:
        unseen.insert(0, "the processes and what they wait for" + ", which need root" * bool(window.recording.activity))
    elif window.users.share("unnamed") > 0.5 and window.holds_up(window.users.threads()):
        unseen.insert(
            0, "what most threads wait for, since their waits were too brief or this kernel's functions unknown"
        )
    if window.recording.is_another_tools:
        shows_arrays = window.recording.arrays or not window.recording.pasted_tables
        unseen += ["queue limits"] + ["a RAID sync"] * (not shows_arrays)
    unseen += ["cgroups' I/O"] * (host.cgroups is None) + ["the kernel's log"] * (host.kernel_messages is None)
    unseen += ["device-mapper's tables, which need root"] * (not window.recording.tables_read)
    yield Finding(code="not-seen", group="context", text=f"Not seen: {'; '.join(unseen)}.")
