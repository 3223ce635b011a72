"""Why a layer gives what it gives. A cause is stated only when the counters show it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.flow import Flow, members_flow, trial_flow
from iostrata_server.analysis.iscsi_limits import iscsi_limit
from iostrata_server.analysis.result import Finding, Result, Row
from iostrata_server.analysis.wording import amount, percent, spelled
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.lvm_groups import group_of
from iostrata_spec.plan import Plan
from iostrata_spec.units import format_size


@dataclass(frozen=True)
class _Case:
    row: Row
    layer: Layer
    trial: Evidence
    flow: Flow
    settings: Mapping[str, Mapping[str, str]]


def causes(
    row: Row, trial: Evidence, result: Result, plan: Plan, settings: Mapping[str, Mapping[str, str]]
) -> Iterator[Finding]:
    point = plan.point(row.layer)
    if len(point.layers) > 1:
        return
    case = _Case(row, plan.stack[point.layers[0]], trial, trial_flow(trial), settings)
    rules = {
        "queue-limit": _queue_limit,
        "ideal": _ideal,
        "split-and-merge": _split,
        "idle-members": _idle_members,
        "cache-hits": _cache_hits,
    }
    for code, rule in rules.items():
        if text := rule(case):
            yield Finding(
                code=code, tone="neutral", text=text, workload=row.workload, layer=row.layer, step=trial.index
            )


def _queue_limit(case: _Case) -> str | None:
    return iscsi_limit(case.layer, case.trial, case.flow, case.settings)


def _ideal(case: _Case) -> str | None:
    ideal, metric = case.row.ideal, case.trial.workload.primary_metric
    if ideal is None or ideal.members == 1:  # with one, it would only repeat the change
        return None
    measured = amount(metric, case.row.figures[metric]).removesuffix(" IOPS")
    text = (
        f"{case.row.title} gives {measured} of an ideal {amount(metric, ideal.value)} on {case.trial.workload.name}: "
    )
    text += f"{ideal.reached_percent:.0f}%"
    text += f", {ideal.times_one_member:.1f} times one device." if ideal.times_one_member else "."
    if ideal.geometry_percent < -0.5:
        text += f" Its geometry must cost {percent(-ideal.geometry_percent)}% of what its members give together."
    return text


def _split(case: _Case) -> str | None:
    workload = case.trial.workload
    busy = [each for each in members_flow(case.layer, case.flow, case.trial.plan.stack) if each.request_bytes]
    # Only striping is known to cut requests; elsewhere small ones may be a journal's or a bitmap's.
    stripe = case.layer.stripe(case.trial.plan.stack)
    if not busy or not stripe or len(busy) < 2 or workload.block_size_bytes <= stripe[0]:
        return None
    piece, merged = fmean(each.arriving_bytes for each in busy), fmean(each.request_bytes or 0 for each in busy)
    if not 0.75 <= piece / stripe[0] <= 1.25:
        return None
    noun = {100: "reads", 0: "writes"}.get(workload.read_percent, "requests")
    text = f"{format_size(workload.block_size_bytes)} {noun} split into {format_size(stripe[0])} at {case.row.title}"
    if merged > 1.5 * piece:
        return f"{text} and merge to {format_size(merged)} at the devices beneath."
    return f"{text}, and reach the devices beneath at that size."


def _idle_members(case: _Case) -> str | None:
    if case.layer.kind != "linear_lv" or case.layer.id not in case.flow:
        return None
    pvs = [case.flow[pv] for pv in group_of(case.layer, case.trial.plan.stack).on if pv in case.flow]
    busy = sum(each.bytes_per_s > case.flow[case.layer.id].bytes_per_s / 50 for each in pvs)
    if not 0 < busy < len(pvs):
        return None
    return (
        f"{case.row.title} uses {spelled(busy)} of {spelled(len(pvs))} disks on {case.trial.workload.name}; "
        "the rest were idle. A striped LV would use them all."
    )


def _cache_hits(case: _Case) -> str | None:
    if case.layer.kind != "cache" or case.row.cache_hit_percent is None:
        return None
    doing = "answered {}% of reads" if case.trial.workload.read_percent else "absorbed {}% of writes"
    return f"{case.row.title} {doing.format(percent(case.row.cache_hit_percent))} on {case.trial.workload.name}."
