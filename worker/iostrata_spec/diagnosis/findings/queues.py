"""A queue that is full, with its limit, and a disk that is never idle."""

import shlex
from collections.abc import Iterator

from iostrata_spec.diagnosis.evidence import Evidence
from iostrata_spec.diagnosis.report import Remedy, StackFinding
from iostrata_spec.diagnosis.stack import FoundLayer, Queue
from iostrata_spec.diagnosis.traffic import Traffic
from iostrata_spec.diagnosis.waits import may_throttle_writeback, reaches
from iostrata_spec.wording import duration, number

_NEVER_IDLE = 0.9
_LEAST_IN_FLIGHT = 2
# With shorter awaits, a device that is never idle may well be serving all that it has at once.
_LEAST_AWAIT_US = 10_000
_RAISED_TIMES = 4
# The most that a scheduler allows, and that open-iscsi does.
_MOST_REQUESTS = 2048
_MOST_ISCSI_DEPTH = 1024


def findings(evidence: Evidence) -> Iterator[StackFinding]:
    traffic = evidence.whole
    for layer in evidence.stack.layers:
        queue = layer.queue
        if queue and (full := _full_device(traffic, layer, queue) or _full_queue(traffic, layer, queue)):
            yield full
        elif layer.passing == "end" and (saturated := _saturated(traffic, layer)):
            yield saturated
        if layer is not evidence.stack.top and may_throttle_writeback(evidence.recording, traffic, layer):
            yield from _throttled_writes(evidence, layer)


def writing(layer: FoundLayer, setting: str, file: str, old: object, new: object) -> Remedy:
    command, undo = (f"echo {shlex.quote(str(value))} > {shlex.quote(file)}" for value in (new, old))
    return Remedy(setting=setting, command=command, undo=undo, host=layer.host)


def _held(traffic: Traffic, layer: FoundLayer) -> tuple[str, dict[str, float]]:
    mean, peak = traffic.in_flight(layer), traffic.interval.peak_in_flight.get(layer.id, 0)
    text = f"It held {number(mean)} on average" + (f", and as many as {peak}." if peak > mean + 1 else ".")
    return text, {"in_flight": mean, "peak_in_flight": peak}


def _full_device(traffic: Traffic, layer: FoundLayer, queue: Queue) -> StackFinding | None:
    depth = queue.device_depth
    if not depth or depth > queue.nr_requests or not reaches(traffic, layer, depth):
        return None
    held, figures = _held(traffic, layer)
    if layer.export:
        setting = "node.session.queue_depth"
        update = f"iscsiadm -m node -T {shlex.quote(layer.export.name)} -o update -n {setting} -v"
        raised = min(_RAISED_TIMES * depth, _MOST_ISCSI_DEPTH)
        command, undo = (f"{update} {value}  # from the next login" for value in (raised, depth))
        remedy = Remedy(setting=setting, command=command, undo=undo, host=layer.host)
    else:
        setting = "queue_depth"
        remedy = writing(
            layer, setting, f"/sys/block/{layer.kernel_name}/device/queue_depth", depth, _RAISED_TIMES * depth
        )
    text = f"The queue of {layer.device} is full: {setting} lets {depth} requests go to the device at once. {held}"
    text += " Any more wait their turn. A deeper queue helps only if the device can serve more at once."
    return StackFinding(
        code="full-queue", device=layer.device, text=text, figures=figures | {"limit": depth}, remedy=remedy
    )


def _full_queue(traffic: Traffic, layer: FoundLayer, queue: Queue) -> StackFinding | None:
    """With several hardware queues, it is known to be full when all of them are, or it stops at the limit of one."""
    of_one = queue.nr_requests
    most_seen = max(traffic.interval.peak_in_flight.get(layer.id, 0), traffic.in_flight(layer))
    limit = of_one if most_seen <= 1.1 * of_one else of_one * queue.hardware_queues
    if not reaches(traffic, layer, limit):
        return None
    held, figures = _held(traffic, layer)
    queues = f" in each of its {queue.hardware_queues} queues" if queue.hardware_queues > 1 else ""
    text = f"The queue of {layer.device} is full: nr_requests allows {of_one} requests{queues}. {held} "
    text += "Any more wait for room, and that wait is counted in the layers above it, if at all."
    raised = min(_RAISED_TIMES * of_one, _MOST_REQUESTS if queue.scheduler != "none" else queue.hardware_tags or of_one)
    file = f"/sys/block/{layer.kernel_name}/queue/nr_requests"
    remedy = writing(layer, "nr_requests", file, of_one, raised) if raised > of_one else None
    return StackFinding(
        code="full-queue", device=layer.device, text=text, figures=figures | {"limit": limit}, remedy=remedy
    )


def _saturated(traffic: Traffic, layer: FoundLayer) -> StackFinding | None:
    requests, in_flight = traffic.both(layer), traffic.in_flight(layer)
    await_us, iops = requests.judged_await_us or 0, requests.count / traffic.seconds
    if traffic.busy_share(layer) < _NEVER_IDLE or in_flight < _LEAST_IN_FLIGHT or await_us < _LEAST_AWAIT_US:
        return None
    text = f"{layer.device} is hardly ever idle: it holds {number(in_flight)} requests on average, and completes "
    text += f"{number(iops)} a second, in {duration(await_us)} each. It is at its limit, or is this slow at any load."
    figures = {"iops": iops, "in_flight": in_flight, "await_us": await_us}
    return StackFinding(code="saturated", device=layer.device, text=text, figures=figures)


def _throttled_writes(evidence: Evidence, layer: FoundLayer) -> Iterator[StackFinding]:
    above_us = evidence.whole.of(evidence.stack.top, "write").judged_await_us or 0
    here_us = evidence.whole.of(layer, "write").judged_await_us
    if here_us and above_us >= max(2 * here_us, _LEAST_AWAIT_US):
        text = (
            f"Writes from the page cache may be waiting under the write throttling (wbt_lat_usec) of {layer.device}. "
        )
        text += f"They take {duration(here_us)} there, and {duration(above_us)} at the top of the stack."
        yield StackFinding(code="write-throttling", device=layer.device, text=text)
