"""Where the time goes: the answer, and a layer that adds much of it."""

from collections.abc import Iterator, Sequence

from iostrata_spec.diagnosis.own_time import tick_error_us
from iostrata_spec.diagnosis.reasons import Reasons
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Requests
from iostrata_spec.diagnosis.waterfall import Share
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.tails import DIRECTIONS
from iostrata_spec.wording import counted, duration, some

# A layer is called slow when it adds this much time, and this share of the await at the top.
SLOW_LAYER_US = 10_000
SLOW_LAYER_SHARE = 0.3
# A spinning disk takes 10 ms when all is well.
SLOW_DISK_US = 50_000
# On quicker storage it is the ratio that tells. Encryption may well double the 100 µs of a good SSD.
_MANY_TIMES, _LEAST_US = 10, 500
_SPIKE_TIMES = 5


def is_far_more(us: float, usual_us: float) -> bool:
    return us >= max(_MANY_TIMES * usual_us, _LEAST_US)


def least_spike_us(usual_us: float) -> float:
    """The await from which `is_spike` holds, for requests that are timed exactly."""
    return min(max(_SPIKE_TIMES * usual_us, SLOW_LAYER_US), max(_MANY_TIMES * usual_us, _LEAST_US))


def is_spike(requests: Requests, usual_us: float) -> bool:
    if not (await_us := requests.await_us):
        return False
    surely_us = await_us - tick_error_us(requests)
    return await_us >= max(_SPIKE_TIMES * usual_us, SLOW_LAYER_US) or is_far_more(surely_us, usual_us)


def subject_of(window: Window) -> str:
    path = window.recording.path
    return f"the device under {path}" if window.stack.top.holds_files else path


def name_of(layer: FoundLayer) -> str:
    includes = layer.traits.own_time_includes if layer.on or layer.traits.is_hosted else ""
    return f"{layer.device} ({includes})" if includes else layer.device


def answers(window: Window, reasons: Reasons) -> Iterator[Finding]:
    if reason := _why_no_answer(window):
        probing = window.recording.probing
        whose = "the application's own" if probing and probing.reads_us else "the"
        yield Finding(code="cannot-tell", text=f"Cannot tell where {whose} time goes: {reason}")
    for direction in window.directions[: 1 if window.recording.has_one_await else None]:
        if shares := window.waterfalls[direction]:
            await_us = window.whole.of(window.stack.top, direction).await_us or 0
            device, spent_us, where = largest_share(shares, reasons)
            requests = "Reads and writes" if window.recording.has_one_await else f"{direction.capitalize()}s"
            text = f"{requests} that reach {subject_of(window)} take {duration(await_us)}. {where}"
            if device and spent_us > await_us and duration(spent_us) != duration(await_us):
                text += f" Its own counters give {duration(spent_us)}, since the kernel times each layer separately."
            figures = {f"{direction}_await_us": await_us, "spent_us": spent_us}
            yield Finding(code="where-time-goes", device=device, text=text, figures=figures)


def _why_no_answer(window: Window) -> str | None:
    top, traffic = window.stack.top, window.whole
    if any(window.waterfalls.values()):
        return None
    if not window.stack.counting_for(top):
        return f"{top.device} is {top.title}, which has no block device beneath it that the kernel shows."
    if not traffic.is_counted(top):
        uncounted = [device.device for device in window.stack.counting_for(top) if not traffic.is_counted(device)]
        why = "" if window.recording.is_another_tools else " It has never been used, or its iostats is off."
        return f"{window.stack.counted_by} has no counts for {some(uncounted)}.{why}"
    reads, writes = (int(traffic.of(top, direction).count) for direction in DIRECTIONS)
    if max(reads, writes) >= FEWEST_REQUESTS:
        return f"{window.stack.counted_by} counts the requests of {subject_of(window)} and gives them no time."
    seen = f"only {counted(reads, 'read')} and {counted(writes, 'write')}" if reads + writes else "no read or write"
    return f"{subject_of(window)} completed {seen} in {window.span}. {_idle_or_hung(window)}"


def _idle_or_hung(window: Window) -> str:
    """The kernel counts a request only when it completes, so a hung stack has the counts of an idle one."""
    intervals = window.recording.intervals
    waiting = [
        layer.device
        for layer in window.stack.layers
        if all(interval.peak_in_flight.get(layer.id) for interval in intervals)
    ]
    if waiting:
        return f"Requests were in flight at {some(waiting)} throughout, so the storage is very slow or has hung."
    if window.users.is_known and not window.users.threads() and not window.recording.conditions:
        return (
            "No thread was blocked on it, and no layer is suspended, offline or full. "
            "If the application was not slow just then, watch again while it is."
        )
    return (
        "That does not clear the storage: a hung stack can look as idle as this, "
        "as when a layer is suspended or frozen, or a thin pool is full. "
        "If the application was not slow just then, watch again while it is."
    )


def stand_ins(window: Window) -> Iterator[Finding]:
    recording = window.recording
    if recording.in_place_of:
        text = (
            f"{recording.path} was watched in place of {recording.in_place_of}, because a diagnosis from the dashboard "
            "does not look inside a folder that only its owner or group may enter. If a symbolic link in there leads "
            "to other storage, give the link's target, or run iostrata-worker diagnose on the host."
        )
        yield Finding(code="private-folder", group="context", text=text)


def largest_share(shares: Sequence[Share], reasons: Reasons) -> tuple[str | None, float, str]:
    """The device, its time and a sentence. Disks count as one, since they work side by side."""
    await_us = sum(share.us for share in shares)
    disks = [share for share in shares if share.layer.passing == "end"]
    groups = [[share] for share in shares if share.layer.passing != "end" and not share.is_noise] + [disks]
    groups = [group for group in groups if group] or [[shares[0]]]
    group = max(groups, key=lambda candidates: sum(share.us for share in candidates))
    spent_us, first = sum(share.us for share in group), max(group, key=lambda share: share.us)
    if first.us >= 0.8 * spent_us:
        group, spent_us = [first], first.stated_us
    amount = "All" if spent_us >= await_us or duration(spent_us) == duration(await_us) else duration(spent_us)
    names = some([share.layer.device if share.undivided else name_of(share.layer) for share in group])
    if first.undivided:
        why = f", since {first.undivided}" * reasons.is_new(first.undivided)
        return None, spent_us, f"{amount} of that is spent in {names} or beneath it. Counters cannot divide it{why}."
    device = first.layer.device if len(group) == 1 else None
    some_of_them = ", which gets only some of them" * bool(device and first.is_of_some)
    return device, spent_us, f"{amount} of that is spent in {names}{some_of_them}."
