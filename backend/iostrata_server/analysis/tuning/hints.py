"""The settings that a trial's counters point to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from iostrata_server.analysis.findings.cause import Cause
from iostrata_server.analysis.findings.diagnosed import diagnosed
from iostrata_server.analysis.findings.served_limits import served_limit
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.flow import DeviceFlow, Flow, members_flow, trial_flow
from iostrata_server.analysis.trials.threads import blocked_threads, is_throttled
from iostrata_server.analysis.tuning.history import Hint
from iostrata_spec.layers.base import Layer, QueueLimit, Reported
from iostrata_spec.layers.queues import throttling_target_us
from iostrata_spec.layers.tunables import Signal
from iostrata_spec.planning.knobs import Knob
from iostrata_spec.stack.initiators import initiators_under
from iostrata_spec.units import KIB, format_size
from iostrata_spec.wording import duration, number

BUSY_CORE_PERCENT = 80


@dataclass(frozen=True)
class FullQueue:
    layer: str
    limit: QueueLimit
    # For each session.
    offered: float

    def __str__(self) -> str:
        return f"{number(self.offered)} requests were offered, and {self.limit.description} {self.limit.requests}."


@dataclass(frozen=True)
class Counters:
    trial: Evidence
    settings: Mapping[str, Reported]

    @cached_property
    def flow(self) -> Flow:
        return trial_flow(self.trial)

    def layer_of(self, knob: Knob) -> Layer:
        return self.trial.variant.stack[knob.layers[0]]

    def beneath(self, layer: Layer) -> list[DeviceFlow]:
        return members_flow(layer, self.flow, self.trial.variant.stack)

    @cached_property
    def tightest_queues(self) -> dict[str, QueueLimit]:
        """By the id of each layer that sends requests over a network."""
        limits = {layer.id: layer.queue_limits(self.settings) for layer in self.trial.variant.stack.layers}
        return {key: min(queues, key=lambda queue: queue.requests) for key, queues in limits.items() if queues}

    @cached_property
    def full_queues(self) -> list[FullQueue]:
        found = []
        for layer_id, tightest in self.tightest_queues.items():
            if (device := self.flow.get(layer_id)) is None:
                continue
            # More may wait above it than its own counters show.
            depth = sum(workload.in_flight for workload in self.trial.group.workloads if not workload.is_paced)
            sessions = self.trial.variant.stack[layer_id].session_count(self.settings.get(layer_id, {}))
            offered = max(round(device.queue_length), depth / sessions)
            if device.queue_length >= 0.85 * tightest.requests and offered >= 1.1 * tightest.requests:
                found.append(FullQueue(layer_id, tightest, offered))
        return found

    @cached_property
    def causes(self) -> list[Cause]:
        """Those of a result's causes that a setting would lift, a root before its symptoms."""
        trial, stack = self.trial, self.trial.variant.stack
        if not (trial.has_the_counters_to_itself and trial.figures):
            return []
        found = [
            Cause(finding.text, finding.figures, lever=lever)
            for finding, levers in diagnosed([trial], self.settings)
            for lever in levers
        ]
        limits = (served_limit(trial, layer, self.settings) for layer in initiators_under(trial.step.layers, stack))
        return [*found, *filter(None, limits)]


# The least value that would do, None for the highest, or 0 to turn the setting off; and the reason.
_Shown = tuple[float | None, str]


def _full_queue(knob: Knob, counters: Counters) -> _Shown | None:
    for queue in counters.full_queues:
        if queue.limit.setting[0] in knob.layers and queue.limit.setting[1] == knob.setting:
            return queue.offered + queue.limit.reserved, str(queue)
    return None


def _throttled_writes(knob: Knob, counters: Counters) -> _Shown | None:
    """A throttled write waits before the device's counters start to time it."""
    layer = counters.layer_of(knob)
    device, target_us = counters.flow.get(layer.id), throttling_target_us(counters.settings.get(layer.id, {}))
    is_here = counters.trial.variant.build.hosts[layer.id] == counters.trial.step.host
    if is_here and blocked_threads([counters.trial], is_throttled) == 0:
        return None
    waited_us = max(trial.figures.get("lat_mean_us", 0) for trial in counters.trial.of_each_workload)
    if target_us and device and device.write_bytes_per_s and device.await_us and waited_us > 2 * device.await_us:
        title = counters.trial.variant.layer_title(layer)
        text = f"Requests took {duration(waited_us)} for fio and {duration(device.await_us)} at {title}, "
        return 0, f"{text}where writeback throttling may be holding writes back."
    return None


def _busy_core(knob: Knob, counters: Counters) -> _Shown | None:
    trial, busy = counters.trial, counters.trial.busiest_core_percent or 0
    is_there = trial.variant.build.hosts[knob.layers[0]] == trial.step.host
    return (None, f"One core was {busy:.0f}% busy.") if is_there and busy >= BUSY_CORE_PERCENT else None


def _adds_time(knob: Knob, counters: Counters) -> _Shown | None:
    layer = counters.layer_of(knob)
    own, below = counters.flow.get(layer.id), [device.await_us or 0 for device in counters.beneath(layer)]
    if own and own.await_us and below and own.await_us > 1.2 * max(below) > 0:
        title = counters.trial.variant.layer_title(layer)
        return None, f"Requests took {duration(own.await_us)} at {title}, and {duration(max(below))} beneath it."
    return None


def _splits(knob: Knob, counters: Counters) -> _Shown | None:
    layer = counters.layer_of(knob)
    own, limit_kb = counters.flow.get(layer.id), int(counters.settings.get(layer.id, {}).get("max_sectors_kb", 0))
    block_bytes = max(workload.largest_block_bytes for workload in counters.trial.group.workloads)
    if own and 0 < limit_kb * KIB < block_bytes and (own.request_bytes or 0) > 0.5 * limit_kb * KIB:
        return block_bytes / KIB, f"Requests of {format_size(block_bytes)} were split at {limit_kb} KiB."
    return None


def _reads_to_write(knob: Knob, counters: Counters) -> _Shown | None:
    layer = counters.layer_of(knob)
    own, read = counters.flow.get(layer.id), sum(device.read_bytes_per_s for device in counters.beneath(layer))
    if own and own.write_bytes_per_s and (extra := (read - own.read_bytes_per_s) / own.write_bytes_per_s) > 0.1:
        return None, f"To update parity, the members read {100 * extra:.0f}% as much as the array was sent to write."
    return None


_RULES: dict[Signal, Callable[[Knob, Counters], _Shown | None]] = {
    "full-queue": _full_queue,
    "throttled-writes": _throttled_writes,
    "adds-time": _adds_time,
    "splits": _splits,
    "reads-to-write": _reads_to_write,
    "busy-core": _busy_core,
}


def hints_from(counters: Counters, knobs: Sequence[Knob]) -> Iterator[Hint]:
    """The most telling first, and one for each setting."""
    hinted = set()
    for index, (least, reason) in _shown(counters, knobs):
        knob, layer = knobs[index], counters.layer_of(knobs[index])
        if index not in hinted and (pick := _pick_for(least, knob, getattr(layer, knob.setting) or 0)):
            hinted.add(index)
            yield Hint(index, pick, reason)


def _shown(counters: Counters, knobs: Sequence[Knob]) -> Iterator[tuple[int, _Shown]]:
    for cause in counters.causes:
        for index, knob in enumerate(knobs):
            if cause.lever and cause.lever.layer in knob.layers and cause.lever.setting == knob.setting:
                yield index, (cause.lever.least, cause.text)
    for signal, rule in _RULES.items():
        for index, knob in enumerate(knobs):
            if knob.signal == signal and (shown := rule(knob, counters)):
                yield index, shown


def _pick_for(least: float | None, knob: Knob, now: int) -> int | None:
    if least == 0:
        return knob.values.index(0) if 0 in knob.values else None
    higher = sorted((value, pick) for pick, value in enumerate(knob.values) if isinstance(value, int) and value > now)
    enough = (pick for value, pick in higher if least is not None and value >= least)
    return next(enough, higher[-1][1]) if higher else None
