"""A volume's figures, taken from a run."""

from collections.abc import Iterator

from iostrata_server.analysis.result import Result, Row
from iostrata_server.schema import View
from iostrata_server.sizing.question import Efficiency, Layout
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.raid import Raid
from iostrata_spec.plan import Plan
from iostrata_spec.workload import Workload


class Measured(View):
    """One bottom device under one workload, in the fields of a sizing question."""

    title: str
    block_size_bytes: int
    read_percent: int
    volume_iops: float
    volume_latency_us: float | None
    # From the run's sequential workloads. Small requests say nothing of how much a device can stream.
    volume_bytes_per_s: int | None
    volume_size_bytes: int | None
    sync_bytes_per_s: int | None
    efficiencies: list[Efficiency]


def _layout(layer: Layer) -> Layout | None:
    if isinstance(layer, Raid):
        return "striped" if layer.level == "raid0" else layer.level
    return "striped" if layer.kind == "striped_lv" else "raid1" if layer.kind == "mirror" else None


def measured_volumes(run_id: int, variants: list[tuple[Plan, Result]]) -> list[Measured]:
    rows = [
        (plan, row, next(each for each in plan.workloads if each.name == row.workload))
        for plan, result in variants
        for row in result.rows
        if "iops" in row.figures
    ]
    syncs = [sync.bytes_per_s for _, result in variants for sync in result.syncs if sync.bytes_per_s]
    found = {}
    for plan, row, workload in rows:
        layers = plan.point(row.layer).layers
        if len(layers) > 1 or plan.stack[layers[0]].on:
            continue
        streams = [
            other.figures["bw_bytes_per_s"]
            for _, other, load in rows
            if other.layer == row.layer and load.primary_metric == "bw_bytes_per_s"
        ]
        label = plan.variants[plan.variant].label if len(plan.loads) > 1 else ""
        title = f"{row.title}: {row.workload}" + (label and f" ({label})")
        found[title] = Measured(
            title=title,
            block_size_bytes=workload.block_size_bytes,
            read_percent=workload.read_percent,
            volume_iops=round(row.figures["iops"], 1),
            volume_latency_us=round(row.figures[row.limiting_mean], 1) if row.limiting_mean in row.figures else None,
            volume_bytes_per_s=round(min(streams)) if streams else None,
            volume_size_bytes=plan.build.sizes[layers[0]] if plan.stack[layers[0]].binds == "disk" else None,
            sync_bytes_per_s=round(max(syncs)) if syncs else None,
            efficiencies=list({each.layout: each for each in _efficiencies(run_id, rows, workload)}.values()),
        )
    return list(found.values())


def _efficiencies(run_id: int, rows: list[tuple[Plan, Row, Workload]], workload: Workload) -> Iterator[Efficiency]:
    for plan, row, load in rows:
        layout = _layout(plan.stack[plan.point(row.layer).layers[0]])
        if layout and row.ideal and load == workload:
            # Above the ideal is noise or a stripe cache, neither of which a purchase should count on.
            yield Efficiency(layout=layout, percent=min(100, round(row.ideal.reached_percent, 1)), run_id=run_id)
