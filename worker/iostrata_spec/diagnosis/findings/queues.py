"""A queue that is full, with its limit, and a disk that is never idle."""

import shlex
from collections.abc import Iterable, Iterator

from iostrata_spec.diagnosis.findings.remedies import guarded, writing
from iostrata_spec.diagnosis.stack import FoundLayer, Queue
from iostrata_spec.diagnosis.traffic import Traffic
from iostrata_spec.diagnosis.waits import may_throttle_writeback, reaches
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, Remedy, cause
from iostrata_spec.wording import duration, number

_NEVER_IDLE = 0.9
_LEAST_IN_FLIGHT = 2
# With shorter awaits, a device that is never idle may well be serving all that it has at once.
_LEAST_AWAIT_US = 10_000
_RAISED_TIMES = 4
_ISCSI_DEPTH = "node.session.queue_depth"
# The most that a scheduler allows, and that open-iscsi does.
_MOST_REQUESTS = 2048
_MOST_ISCSI_DEPTH = 1024
# NCQ has 32 tags, of which kernels before 4.18 keep one.
_MOST_SATA_DEPTH = 31


def findings(window: Window) -> Iterator[Finding]:
    traffic, disks = window.whole, {disk.id for disk in window.disks}
    for layer in window.stack.layers:
        queue = layer.queue
        if queue and (full := _full_device(traffic, layer, queue) or _full_queue(window, layer, queue)):
            yield full
        elif layer.id in disks and (saturated := _saturated(traffic, layer)):
            yield saturated
        if layer is not window.stack.top and may_throttle_writeback(window.recording, traffic, layer):
            yield from _throttled_writes(window, layer)


def queueing_beside(window: Window, limits: Iterable[Finding]) -> Iterator[str]:
    """Disks whose time may all be queueing: among equal members at their limit, the queue moves from one to another."""
    traffic = window.whole
    saturated = {finding.device for finding in limits if finding.code == "saturated"}
    for members in map(window.stack.members, window.stack.layers):
        limit_us = max((traffic.both(peer).await_us or 0 for peer in members if peer.device in saturated), default=0)
        for member in members:
            has_queue = member.passing == "end" and traffic.in_flight(member) >= _LEAST_IN_FLIGHT
            if has_queue and (traffic.both(member).await_us or 0) < limit_us:
                yield member.device


def _held(traffic: Traffic, layer: FoundLayer) -> tuple[str, dict[str, float]]:
    mean, peak = traffic.in_flight(layer), traffic.interval.peak_in_flight.get(layer.id, 0)
    text = f"It held {number(mean)} on average" + (f", and as many as {peak}." if peak > mean + 1 else ".")
    return text, {"in_flight": mean, "peak_in_flight": peak}


def _full_device(traffic: Traffic, layer: FoundLayer, queue: Queue) -> Finding | None:
    depth = queue.device_depth
    if not depth or depth > queue.nr_requests or not reaches(traffic, layer, depth):
        return None
    held, figures = _held(traffic, layer)
    setting = _ISCSI_DEPTH if layer.export else "queue_depth"
    remedy = _deeper_session(layer, layer.export.name, depth) if layer.export else _deeper_device(layer, queue, depth)
    text = f"The queue of {layer.device} is full: {setting} lets {depth} requests go to the device at once. {held}"
    text += " Any more wait their turn."
    if remedy:
        text += " A deeper queue helps only if the device can serve more at once."
    else:
        limiter = "open-iscsi" if layer.export else "SATA" if queue.is_sata else "Its controller"
        text += f" {limiter} allows no deeper queue."
    return cause("full-queue", layer.device, text, figures | {"limit": depth}, remedy)


def _deeper_session(layer: FoundLayer, target: str, depth: int) -> Remedy | None:
    raised = min(_RAISED_TIMES * depth, _MOST_ISCSI_DEPTH)
    if raised <= depth:
        return None
    records = f"iscsiadm -m node -T {shlex.quote(target)}"
    # A session's depth may differ from that in its record, or in the record of another portal.
    unchanged = f"""[ "$({records} | grep '^{_ISCSI_DEPTH} ' | sort -u)" = '{_ISCSI_DEPTH} = {depth}' ]"""
    command, undo = (f"{records} -o update -n {_ISCSI_DEPTH} -v {value}" for value in (raised, depth))
    risk = "It takes effect at the next login. Log out only while the LUNs are unused, or one path of a map at a time."
    return guarded(layer, _ISCSI_DEPTH, [unchanged], command, undo, risk)


def _deeper_device(layer: FoundLayer, queue: Queue, depth: int) -> Remedy | None:
    raised = _RAISED_TIMES * depth
    # The kernel refuses more than the controller has tags.
    raised = min(raised, queue.hardware_tags or raised, _MOST_SATA_DEPTH if queue.is_sata else raised)
    if raised <= depth:
        return None
    risk = "The depth may have been set low on purpose: a device or a SAN port that is sent too much times out."
    return writing(layer, f"/sys/block/{layer.kernel_name}/device/queue_depth", depth, raised, risk=risk)


def _full_queue(window: Window, layer: FoundLayer, queue: Queue) -> Finding | None:
    """With several hardware queues, it is known to be full when all of them are, or it stops at the limit of one."""
    traffic, of_one = window.whole, queue.nr_requests
    most_seen = max(traffic.interval.peak_in_flight.get(layer.id, 0), traffic.in_flight(layer))
    limit = of_one if most_seen <= 1.1 * of_one else of_one * queue.hardware_queues
    if not reaches(traffic, layer, limit) or (
        limit < of_one * queue.hardware_queues and not _stops_at(window, layer, limit)
    ):
        return None
    held, figures = _held(traffic, layer)
    queues = f" in each of its {queue.hardware_queues} queues" if queue.hardware_queues > 1 else ""
    text = f"The queue of {layer.device} is full: nr_requests allows {of_one} requests{queues}. {held} "
    text += "Any more wait for room, and that wait is counted in the layers above it, if at all."
    raised = min(_RAISED_TIMES * of_one, _MOST_REQUESTS if queue.scheduler != "none" else queue.hardware_tags or of_one)
    file = f"/sys/block/{layer.kernel_name}/queue/nr_requests"
    risk = "I/O to this device pauses until the requests in flight have completed, on undoing too."
    remedy = writing(layer, file, of_one, raised, risk=risk) if raised > of_one else None
    return cause("full-queue", layer.device, text, figures | {"limit": limit}, remedy, share=1)


def _stops_at(window: Window, layer: FoundLayer, limit: int) -> bool:
    """Many queues can hold as many requests in all as one may. It is the limit only if more are seen to wait."""
    traffic = window.whole
    above = [upper for upper in window.stack.layers if upper.counted and layer in window.stack.all_beneath(upper)]
    found = [peak for part in window.over_time if (peak := part.interval.peak_in_flight.get(layer.id))]
    return (
        window.holds_up(2 * window.users.threads("queue"))
        or 2 * sum(abs(peak - limit) <= 1 for peak in found) > len(found)
        or any(traffic.in_flight(upper) > 1.1 * traffic.in_flight(layer) for upper in above)
    )


def _saturated(traffic: Traffic, layer: FoundLayer) -> Finding | None:
    requests, in_flight = traffic.both(layer), traffic.in_flight(layer)
    await_us, iops = requests.judged_await_us or 0, requests.count / traffic.seconds
    if traffic.busy_share(layer) < _NEVER_IDLE or in_flight < _LEAST_IN_FLIGHT or await_us < _LEAST_AWAIT_US:
        return None
    text = f"{layer.device} is hardly ever idle: it holds {number(in_flight)} requests on average, and completes "
    text += f"{number(iops)} a second, in {duration(await_us)} each. It is at its limit, or is this slow at any load."
    figures = {"iops": iops, "in_flight": in_flight, "await_us": await_us}
    return cause("saturated", layer.device, text, figures)


def _throttled_writes(window: Window, layer: FoundLayer) -> Iterator[Finding]:
    above_us = window.whole.of(window.stack.top, "write").judged_await_us or 0
    here_us = window.whole.of(layer, "write").judged_await_us
    # A layer that makes other requests of those that it gets takes longer than they do, throttled or not.
    is_reworked = any(own.passing == "rework" and layer in window.stack.all_beneath(own) for own in window.stack.layers)
    if here_us and not is_reworked and above_us >= max(2 * here_us, _LEAST_AWAIT_US):
        text = (
            f"Writes from the page cache may be waiting under the write throttling (wbt_lat_usec) of {layer.device}. "
        )
        text += f"They take {duration(here_us)} there, and {duration(above_us)} at the top of the stack."
        figures, share = (
            {"await_us": here_us, "top_await_us": above_us},
            window.share_at(layer, "write", above_us - here_us),
        )
        yield cause("write-throttling", layer.device, text, figures, _without_throttling(layer), share=share)


def _without_throttling(layer: FoundLayer) -> Remedy | None:
    if not (target_us := layer.settings.get("wbt_lat_usec", "")).isdigit():
        return None
    risk = "Reads from this device can then wait longer behind writes. It lasts until a reboot."
    return writing(layer, f"/sys/block/{layer.kernel_name}/queue/wbt_lat_usec", target_us, 0, risk=risk)
