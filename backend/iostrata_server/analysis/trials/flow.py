"""How I/O flows through the stack: each device's rates, with splits, merges, amplification and imbalance marked."""

import math
from collections.abc import Iterator, Mapping
from statistics import fmean

import numpy as np

from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.iostat import Rows, metrics_of
from iostrata_server.schema import View
from iostrata_spec.layers.base import Layer
from iostrata_spec.protocol.events import COUNTERS
from iostrata_spec.stack.graph import Stack
from iostrata_spec.units import format_size

# Below this, a device is only being probed.
_IDLE_IOPS = 5


class DeviceFlow(View):
    layer: str
    part: str | None
    iops: float
    read_bytes_per_s: float
    write_bytes_per_s: float
    request_bytes: float | None
    queue_length: float
    await_us: float | None
    merged_percent: float | None
    marks: list[str] = []

    @property
    def bytes_per_s(self) -> float:
        return self.read_bytes_per_s + self.write_bytes_per_s

    @property
    def arriving_bytes(self) -> float:
        """The size of requests before this device's queue merged them."""
        return (self.request_bytes or 0) * (1 - (self.merged_percent or 0) / 100)


Flow = dict[str, DeviceFlow]


def _device_flow(key: str, row: Rows) -> DeviceFlow:
    columns = {name: float(values[0]) for name, values in metrics_of("device", row[None]).items()}
    known = {name: value for name, value in columns.items() if not math.isnan(value)}
    layer, _, part = key.partition("/")
    return DeviceFlow(
        layer=layer,
        part=part or None,
        iops=known["tps"],
        read_bytes_per_s=1024 * known["rkB/s"],
        write_bytes_per_s=1024 * known["wkB/s"],
        request_bytes=1024 * known["areq-sz"] if "areq-sz" in known else None,
        queue_length=known["aqu-sz"],
        await_us=1000 * known["await"] if "await" in known else None,
        merged_percent=known.get("%rqm"),
    )


def flow_of(samples: Mapping[str, Rows], stack: Stack) -> Flow:
    flow = {key: _device_flow(key, rows.sum(axis=0)) for key, rows in samples.items() if len(rows)}
    busy = [layer for layer in stack.layers if layer.id in flow and flow[layer.id].iops >= _IDLE_IOPS]
    beneath = {layer.id: {lower.id for lower in stack.all_beneath(layer)} for layer in busy}
    for layer in busy:
        members = members_flow(layer, flow, stack)
        # What a device does for several busy layers side by side says nothing of any one of them.
        beside = (
            below
            for other, below in beneath.items()
            if layer.id not in {other, *below} and other not in beneath[layer.id]
        )
        is_shared = any(member.layer in below for below in beside for member in members)
        flow[layer.id].marks = list(_marks(layer, flow[layer.id], [] if is_shared else members))
    return flow


def trial_flow(trial: Evidence) -> Flow:
    inside = {key: np.array([row]) for key, row in sorted(trial.summed_inside.items())}
    # With no ramp, the counters at the edges cover exactly fio's I/O. They also serve a trial too short to sample.
    if trial.runtime_ms and not (inside and trial.variant.ramp_s(trial.step)):
        interval_us = 1000 * (
            trial.ended_ms - trial.counted_from_ms if trial.variant.ramp_s(trial.step) else trial.span_ms
        )
        width = len(COUNTERS["device"])
        inside |= {
            key: np.array([[0, max(1, interval_us), *counters[:width]]])
            for key, counters in trial.counters.items()
            if len(counters) >= width
        }
    return flow_of(inside, trial.variant.stack)


def members_flow(layer: Layer, flow: Flow, stack: Stack) -> list[DeviceFlow]:
    return [flow[lower.id] for lower in stack.devices_beneath(layer) if lower.id in flow]


def _marks(layer: Layer, own: DeviceFlow, members: list[DeviceFlow]) -> Iterator[str]:
    if (own.merged_percent or 0) >= 20:
        yield f"merges {own.merged_percent:.0f}%"
    busy = [member for member in members if member.iops >= _IDLE_IOPS]
    if not busy:
        return
    piece = fmean(member.arriving_bytes for member in busy)
    if piece < 0.6 * (own.request_bytes or 0):
        yield f"splits into {format_size(piece)}"
    if own.write_bytes_per_s > own.bytes_per_s / 10:
        amplification = sum(member.write_bytes_per_s for member in members) / own.write_bytes_per_s
        if amplification >= 1.2:
            yield f"writes × {amplification:.1f}"
    loads = [member.bytes_per_s for member in members]
    if len(busy) < len(members):
        yield f"uneven: {len(members) - len(busy)} of {len(members)} idle"
    elif max(loads) > 1.5 * min(loads) > 0:
        yield f"uneven: {max(loads) / min(loads):.1f} to 1"
