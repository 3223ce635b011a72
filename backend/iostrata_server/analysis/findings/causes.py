"""Why a layer gives what it gives. A cause is stated only when the counters of most of its trials show it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from iostrata_server.analysis.findings.cause import Case, Cause
from iostrata_server.analysis.findings.divisions import division_findings
from iostrata_server.analysis.findings.iscsi_limits import iscsi_limit
from iostrata_server.analysis.findings.served_limits import served_limit
from iostrata_server.analysis.result import Row
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.flow import members_flow
from iostrata_server.analysis.wording import amount, percent, spelled
from iostrata_spec.findings import Finding
from iostrata_spec.layers.base import Reported
from iostrata_spec.layers.lvm_groups import group_of
from iostrata_spec.units import format_size
from iostrata_spec.wording import number


def causes(
    row: Row, trials: Sequence[Evidence], settings: Mapping[str, Reported], has_slow_member: bool
) -> Iterator[Finding]:
    """`trials` are the row's valid ones."""
    variant = trials[0].variant
    layers = row.key.layers
    yield from row.cost.causes if row.cost else ()
    if len(layers) > 1:
        return
    metric = trials[0].workload.primary_metric
    in_order = sorted(trials, key=lambda trial: trial.figures[metric])
    cases = [Case(row, variant.stack[layers[0]], trial, settings, has_slow_member) for trial in in_order]
    for code, rule in _RULES.items():
        by_conclusion: dict[str, list[tuple[Case, Cause]]] = defaultdict(list)
        for case in cases:
            if cause := rule(case):
                by_conclusion[cause.conclusion].append((case, cause))
        agreeing = max(by_conclusion.values(), key=len, default=[])
        if 2 * len(agreeing) <= len(cases):
            continue
        case, cause = agreeing[len(agreeing) // 2]
        dissent = f" That was so in {len(agreeing)} of {len(cases)} trials." if len(agreeing) < len(cases) else ""
        yield Finding(
            code=code,
            text=cause.text + dissent,
            workload=row.workload,
            layer=row.layer,
            step=case.trial.index,
            figures=cause.figures | {"trials": len(agreeing)},
        )
    yield from division_findings(row, in_order)


def _queue_limit(case: Case) -> Cause | None:
    return iscsi_limit(case) or served_limit(case.trial, case.layer, case.settings)


def _ideal(case: Case) -> Cause | None:
    row, ideal, metric = case.row, case.row.ideal, case.trial.workload.primary_metric
    if ideal is None or ideal.members == 1:  # with one, it would only repeat the change
        return None
    measured = amount(metric, row.figures[metric]).removesuffix(" IOPS")
    text = f"{row.title} gives {measured} of an ideal {amount(metric, ideal.value)} on {row.workload}: "
    text += f"{ideal.reached_percent:.0f}%"
    if case.has_slow_member:
        text += ", but only because the slow member drags that ideal down too."
    else:
        text += f", {ideal.times_one_member:.1f} times one device." if ideal.times_one_member else "."
    if ideal.geometry_percent < -0.5:
        text += f" Its layout alone must cost {percent(-ideal.geometry_percent)}% of what its members give together."
    return Cause(text, {metric: row.figures[metric], "ideal": ideal.value, "reached_percent": ideal.reached_percent})


def _split(case: Case) -> Cause | None:
    workload, stack = case.trial.workload, case.trial.variant.stack
    # Only striping is known to cut requests; elsewhere small ones may be a journal's or a bitmap's.
    stripe = case.layer.stripe(stack)
    if not stripe or (workload.fixed_block_bytes or 0) <= stripe[0]:
        return None
    busy = [member for member in members_flow(case.layer, case.flow, stack) if member.request_bytes]
    if len(busy) < 2:
        return None
    piece = fmean(member.arriving_bytes for member in busy)
    merged = fmean(member.request_bytes or 0 for member in busy)
    if not 0.75 <= piece / stripe[0] <= 1.25:
        return None
    noun = {100: "reads", 0: "writes"}.get(workload.read_percent, "requests")
    text = f"{format_size(workload.largest_block_bytes)} {noun} split into {format_size(stripe[0])} at {case.row.title}"
    figures = {"split_bytes": stripe[0], "member_request_bytes": merged}
    if merged > 1.5 * piece:
        return Cause(f"{text} and merge to {format_size(merged)} at the devices beneath.", figures, "merged")
    return Cause(f"{text}, and reach the devices beneath at that size.", figures, "not merged")


def _idle_members(case: Case) -> Cause | None:
    if not case.layer.traits.concatenates:
        return None
    group = group_of(case.layer, case.trial.variant.stack)
    if len(group.on) < 2 or case.layer.id not in case.flow:
        return None
    pvs = [case.flow[pv] for pv in group.on if pv in case.flow]
    busy = sum(pv.bytes_per_s > case.flow[case.layer.id].bytes_per_s / 50 for pv in pvs)
    if not 0 < busy < len(pvs):
        return None
    text = f"{case.row.title} uses {spelled(busy)} of {spelled(len(pvs))} disks on {case.row.workload}; "
    return Cause(f"{text}the rest were idle. A striped LV would use them all.", {"busy": busy, "disks": len(pvs)})


def _cache_hits(case: Case) -> Cause | None:
    hits = case.row.cache_hit_percent
    if (cache := case.layer.memory_cache) and hits is not None and "warm" in case.row.key.phases:
        text = f"Once warm, {cache.name} answered {percent(hits)}% of reads on {case.row.workload}. "
        return Cause(f"{text}That share was served from memory, and says nothing of the disks.", {"hit_percent": hits})
    if not case.layer.traits.caches or hits is None:
        return None
    doing = "answered {}% of reads" if case.trial.workload.read_percent else "absorbed {}% of writes"
    return Cause(f"{case.row.title} {doing.format(percent(hits))} on {case.row.workload}.", {"hit_percent": hits})


def _amplification(case: Case) -> Cause | None:
    """Of a layer that moves whole blocks, and keeps a log and checksums."""
    trial = case.trial
    if not case.layer.memory_cache or "warm" in case.row.key.phases or not trial.levels:
        return None
    level = trial.levels[-1]
    read, written = trial.asked_bytes(written=False), trial.asked_bytes(written=True)
    if level.layers[0].on or not level.exact:
        return None
    start = f"On {case.row.workload}, {trial.title(level)}"
    if written:
        factor, pool = level.written_bytes / written, trial.variant.stack[case.layer.on[0]]
        text = f"{start} wrote {number(factor)} times the bytes that fio wrote to {case.row.title}"
        copies = pool.write_factor(trial.variant.stack)
        text += f"; copies or parity alone would make it {number(copies)}." if copies > 1 else "."
        return Cause(f"{text} What ZFS wrote after the trial's end is not counted.", {"write_amplification": factor})
    if read and (factor := level.read_bytes / read) >= 1.5:
        text = f"{start} read {number(factor)} times the bytes that fio read from {case.row.title}"
        return Cause(f"{text}.", {"read_amplification": factor})
    return None


_RULES: dict[str, Callable[[Case], Cause | None]] = {
    "queue-limit": _queue_limit,
    "ideal": _ideal,
    "split-and-merge": _split,
    "idle-members": _idle_members,
    "cache-hits": _cache_hits,
    "amplification": _amplification,
}
