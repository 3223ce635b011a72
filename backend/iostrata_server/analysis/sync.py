"""A followed sync: its rate under each cap and foreground, the devices that it used, and what it would take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.result import Result, RowKey, SyncMember, SyncPhase, SyncResult
from iostrata_server.analysis.trials.iostat import Rows, metrics_of
from iostrata_spec.planning.plan import PlannedVariant, Step
from iostrata_spec.planning.sync_study import MEMBER_READ, MEMBER_WRITE, sync_rate
from iostrata_spec.protocol.events import SyncMarked

# Under a cap md works in bursts, so a device counts as idle only over some seconds.
SHORTEST_SPAN_MS = 4000
MOST_SPANS = 60
_MOST_CURVE_POINTS = 300


@dataclass(frozen=True, eq=False)
class SyncEvidence:
    variant: PlannedVariant
    steps: Mapping[int, Step]
    marks: list[SyncMarked]
    # By series key, summed over equal spans of the time in which the sync ran alone.
    samples: Mapping[str, Rows]


def analyse_sync(sync: SyncEvidence, result: Result) -> SyncResult:
    """`result` has the trials of one member."""
    variant, last = sync.variant, sync.marks[-1]
    layer = variant.synced_layer
    assert layer is not None
    assert variant.plan.sync is not None
    phases, members = list(_phases(sync)), list(_members(sync))
    rate = next((phase.bytes_per_s for phase in reversed(phases) if phase.bytes_per_s and not phase.workload), None)
    volume_bytes = variant.build.sizes[layer.id] or last.total_bytes
    whole_seconds = last.total_bytes / rate if rate else None
    wanted = variant.plan.sync.project_to_bytes

    rows = (result.row(variant.build.points[0].key, name) for name in (MEMBER_READ, MEMBER_WRITE))
    streams = min(row.figures.get("bw_bytes_per_s", 0) if row else 0 for row in rows)
    together, pairs = layer.members_in_sync_rate(variant.stack), layer.independent_pairs(variant.stack)
    every = -(-len(sync.marks) // _MOST_CURVE_POINTS)
    return SyncResult(
        variant=variant.index,
        round=sync.steps[last.step].round,
        step=last.step,
        title=variant.layer_title(layer),
        volume_bytes=volume_bytes,
        fraction=last.done_bytes / last.total_bytes,
        curve=[(mark.at_ms, mark.done_bytes / mark.total_bytes) for mark in [*sync.marks[:-1:every], last]],
        phases=phases,
        bytes_per_s=rate,
        seconds_left=(last.total_bytes - last.done_bytes) / rate if rate else None,
        whole_seconds=whole_seconds,
        projected_seconds=whole_seconds * wanted / volume_bytes if whole_seconds and wanted else None,
        members_bytes_per_s=streams * together or None,
        parallel_bytes_per_s=streams * pairs if streams and pairs > 1 else None,
        members=members,
        busy_members=_busy_at_once(members),
    )


def sync_measurement(sync: SyncResult, key: RowKey) -> Measurement:
    """Its rate alone, by which a sweep compares it."""
    return Measurement(
        key=key,
        step=sync.step,
        round=sync.round,
        figures={"bw_bytes_per_s": sync.bytes_per_s} if sync.bytes_per_s else {},
        started_ms=sync.curve[0][0],
        ended_ms=sync.curve[-1][0],
        cross_checked=True,
    )


def _phases(sync: SyncEvidence) -> Iterator[SyncPhase]:
    variant = sync.variant
    for _, group in groupby(sync.marks, key=lambda mark: (mark.step, mark.min_bytes_per_s, mark.max_bytes_per_s)):
        marks = list(group)
        first, step = marks[0], sync.steps[marks[0].step]
        if step.kind == "sync" or (step.kind == "trial" and step.point == variant.build.points[-1].key):
            label = variant.plan.variants[step.variant].label if len(variant.plan.loads) > 1 else ""
            yield SyncPhase(
                step=first.step,
                workload=variant.workload_of(step).name + (label and f" ({label})") if step.kind == "trial" else None,
                from_ms=first.at_ms,
                to_ms=marks[-1].at_ms,
                bytes_per_s=sync_rate([(mark.at_ms, mark.done_bytes) for mark in marks]),
                min_bytes_per_s=first.min_bytes_per_s,
                max_bytes_per_s=first.max_bytes_per_s,
                default_cap=first.default_cap,
            )


def _members(sync: SyncEvidence) -> Iterator[SyncMember]:
    variant = sync.variant
    assert variant.synced_layer is not None
    for member in variant.stack.devices_beneath(variant.synced_layer):
        if len(rows := sync.samples.get(member.id, np.empty((0, 0), np.int64))):
            whole = metrics_of("device", rows.sum(axis=0)[None])
            yield SyncMember(
                title=variant.layer_title(member),
                read_bytes_per_s=1024 * whole["rkB/s"][0],
                write_bytes_per_s=1024 * whole["wkB/s"][0],
                over_time=(1024 * metrics_of("device", rows)["kB/s"]).round().tolist(),
            )


def _busy_at_once(members: list[SyncMember]) -> int | None:
    spans = [rates for rates in zip(*(member.over_time for member in members), strict=False) if max(rates)]
    counts = sorted(sum(rate > max(span) / 10 for rate in span) for span in spans)
    return counts[(len(counts) - 1) // 2] if counts else None
