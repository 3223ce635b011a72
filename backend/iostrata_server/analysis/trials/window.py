"""Trials as a recording, so that the rules of a diagnosis apply to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from iostrata_server.analysis.result import LayerTime
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.threads import blocked_threads, is_throttled
from iostrata_spec.diagnosis.activity import Activity, BlockedThreads, Process
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.findings import members
from iostrata_spec.diagnosis.recording import (
    ArrayState,
    BusyThread,
    HostSignals,
    Interval,
    Recording,
    with_all_counters,
)
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.diagnosis.stack import FoundLayer, Queue, top_down
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.layers.base import Layer, Passing, Reported
from iostrata_spec.layers.queues import throttling_target_us
from iostrata_spec.planning.tuning import requests_at
from iostrata_spec.stack.graph import Stack
from iostrata_spec.tails import DIRECTIONS

# Stands over the layers that fio drove together. No layer's id has a space.
_TOGETHER = "all together"


def recording_of(trials: Sequence[Evidence], read_back: Mapping[str, Reported], top: Layer | None = None) -> Recording:
    """They are of one workload at one measuring point. With `top`, it is only of that layer and those beneath."""
    first, stack = trials[0], trials[0].variant.stack
    reached = [top] if top else [stack[layer_id] for layer_id in first.step.layers]
    for layer in reached:
        reached += (lower for lower in layer.carriers(stack) if not any(own is lower for own in reached))
    intervals = [_interval(trial, reached) for trial in trials]
    layers = {layer.id: _found(layer, first, read_back.get(layer.id, {})) for layer in reached}
    for found in layers.values():
        found.counted = all(found.id in interval.counters for interval in intervals) or found.passing != "same"
    if any(found.queue and found.queue.throttles_writeback for found in layers.values()):
        _keep_throttling_where_writes_meet_it(layers, trials)
    if len(first.step.layers) > 1 and not top:
        title = first.variant.point(first.step.point).title
        layers[_TOGETHER] = FoundLayer(
            id=_TOGETHER, kind="dm_striped", device=title, on=first.step.layers, passes="same", counted=False
        )
        layers[_TOGETHER].settings = {"type": "one fio job on each"}
    ordered = top_down(layers.values())
    syncing = {layer_id for trial in trials for layer_id in trial.syncing}
    return Recording.model_construct(
        path=ordered[0].device,
        layers=ordered,
        intervals=intervals,
        arrays=[ArrayState(layer=layer_id, action="resync") for layer_id in layers if layer_id in syncing],
        # Which queues the trials' writes can be throttled in is known, and need not be inferred from the page cache.
        host=HostSignals(written_back_bytes=2**62, kernel_threads=_busy_threads(trials)),
        activity=_activity(trials, ordered[0]),
        is_of_trials=True,
    )


def _busy_threads(trials: Sequence[Evidence]) -> list[BusyThread]:
    used_us: Counter[str] = Counter()
    for threads in filter(None, (trial.threads_seen for trial in trials)):
        used_us.update({work.name: work.busiest_us for work in threads.kernel})
    span_us = 1000 * sum(trial.counters_span_ms for trial in trials)
    return [BusyThread(name=name, cpu_percent=min(100, 100 * us / span_us)) for name, us in used_us.most_common(5)]


def _activity(trials: Sequence[Evidence], top: FoundLayer) -> Activity | None:
    """fio is the application, and the only process."""
    seen = [threads for trial in trials if (threads := trial.threads_seen)]
    if not (samples := sum(threads.samples for threads in seen)):
        return None
    places: dict[tuple[tuple[str, ...], str | None], float] = defaultdict(float)
    for threads in seen:
        for own in (own for own in threads.blocked if own.name is None):
            places[tuple(own.frames), own.call] += own.threads * threads.samples / samples
    blocked = [
        BlockedThreads(pid=0, frames=list(frames), call=call, threads=mean) for (frames, call), mean in places.items()
    ]
    fio = Process(pid=0, name="fio", uses=[top.id])
    return Activity.model_construct(processes=[fio], blocked=blocked, samples=samples)


def _interval(trial: Evidence, layers: Sequence[Layer]) -> Interval:
    counted = {layer.id: own[0].tolist() for layer in layers if (own := trial.counters_of(layer))}
    counters = {layer_id: with_all_counters(counts) for layer_id, counts in counted.items()}
    return Interval.model_construct(start_s=0, seconds=trial.counters_span_ms / 1000, counters=counters)


def _found(layer: Layer, trial: Evidence, reported: Reported) -> FoundLayer:
    stack = trial.variant.stack
    carriers, members = ([lower.id for lower in own(stack)] for own in (layer.carriers, layer.members))
    has_queue = "rq_affinity" in reported and reported.get("nr_requests", "").isdigit()
    return FoundLayer(
        id=layer.id,
        kind=layer.kind,
        device=_name(layer, trial, reported),
        on=carriers,
        metadata_on=[lower for lower in carriers if lower not in members],
        passes=_passing(layer, stack, trial.group.writes),
        settings={"level": layer.layout} if layer.layout in ("raid5", "raid6") else {},
        queue=Queue(nr_requests=int(reported["nr_requests"]), throttles_writeback=bool(throttling_target_us(reported)))
        if has_queue
        else None,
    )


def _passing(layer: Layer, stack: Stack, writes: bool) -> Passing:
    """Here the other end of a network is seen too. What it serves from a file goes through its page cache."""
    if layer.passing != "end" or not layer.on:
        return layer.passing
    served = [*stack.beneath(layer), *stack.devices_beneath(layer)]
    return (
        "forward" if all(own.passes_io_unchanged(writes) and not own.traits.is_hosted for own in served) else "rework"
    )


def _name(layer: Layer, trial: Evidence, reported: Reported) -> str:
    """A device that the user chose goes by the kernel's name for it too."""
    title, binding = trial.variant.layer_title(layer), trial.variant.build.bindings.get(layer.id)
    if layer.on:
        return title
    if layer.traits.is_hosted:
        return f"the disk that holds {title}"
    kernel_name = reported.get("device")
    first, *others = dict.fromkeys(filter(None, (kernel_name and f"/dev/{kernel_name}", binding, title)))
    return f"{first} ({others[0]})" if others else first


def _keep_throttling_where_writes_meet_it(layers: Mapping[str, FoundLayer], trials: Sequence[Evidence]) -> None:
    trial, stack, throttled = trials[0], trials[0].variant.stack, blocked_threads(trials, is_throttled)
    beneath = {lower.id for layer_id in trial.step.layers for lower in stack.all_beneath(stack[layer_id])}
    standing = [layer for layer in stack.bottom_up if layer.id in beneath or layer.id in trial.step.layers]
    for layer_id, requests in requests_at(standing, trial.group).items():
        if layer_id in layers and (queue := layers[layer_id].queue):
            is_ruled_out = throttled == 0 and trial.variant.build.hosts[layer_id] == trial.step.host
            queue.throttles_writeback &= requests.writeback and not is_ruled_out


def where_in(window: Window) -> list[LayerTime]:
    """For the mean request at the top, whichever its direction. A layer with no counters has no share."""
    counts = {own: window.whole.of(window.stack.top, own).count for own, shares in window.waterfalls.items() if shares}
    found: dict[str, LayerTime] = {}
    for direction, count in counts.items():
        for share in (share for share in window.waterfalls[direction] if share.layer.counted or share.undivided):
            fresh = LayerTime(layer=share.layer.id, title=share.layer.device, own_us=0, includes_beneath=False)
            own = found.setdefault(share.layer.id, fresh)
            own.own_us += share.us * count / sum(counts.values())
            own.includes_beneath |= bool(share.undivided)
    return list(found.values())


def diagnosis_of(trial: Evidence, read_back: Mapping[str, Reported]) -> Diagnosis | None:
    """Only where its time went. The remedies and settings of a diagnosis are for devices that still exist."""
    diagnosis = diagnose(recording_of([trial], read_back))
    diagnosis.findings = [finding for finding in diagnosis.findings if finding.code == "where-time-goes"]
    diagnosis.host, diagnosis.causes, diagnosis.waits = HostSignals(), [], []
    return diagnosis if diagnosis.findings else None


@dataclass(frozen=True, eq=False)
class Seen:
    """What the rules of a diagnosis find in the valid trials of one row."""

    where: list[LayerTime]
    members: list[Finding]

    @classmethod
    def in_trials(cls, trials: Sequence[Evidence], read_back: Mapping[str, Reported]) -> "Seen":
        window, first = Window(recording_of(trials, read_back)), trials[0]
        # Other loads, or a sync of the host's own, need not fall evenly on the members.
        is_even = not any(trial.beside or trial.syncing for trial in trials)
        reads, writes = any(own.reads or own.verify != "none" for own in first.group.workloads), first.group.writes
        asked = [direction for direction, is_asked in zip(DIRECTIONS, (reads, writes), strict=True) if is_asked]
        found = list(members.findings(window, asked)) if is_even else []
        for finding in found:
            finding.workload, finding.step = first.workload.name, trials[len(trials) // 2].index
            finding.text = f"On {first.group.name}, {finding.text}"
            finding.figures["trials"] = len(trials)
        return cls(where_in(window), found)


def member_findings(rows: Iterable[Seen]) -> Iterator[Finding]:
    """One for each workload and device. `rows` are from the bottom up."""
    found = sorted((own for seen in rows for own in seen.members), key=lambda own: own.code != members.SLOW_MEMBER)
    told: dict[tuple[str | None, str | None], Finding] = {}
    for finding in found:
        told.setdefault((finding.workload, finding.device), finding)
    for finding in told.values():
        if finding.code == members.SLOW_MEMBER:
            held = "That holds back every layer above, and drags down the ideal that a layer is set against."
            yield finding.model_copy(update={"text": f"{finding.text} {held}"})
        elif finding.code == "uneven-members":
            advice = " Three rounds would tell." * (finding.figures["trials"] < 3)
            yield finding.model_copy(update={"tone": "warning", "text": finding.text + advice})
