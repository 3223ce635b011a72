"""The sentences that say where a network layer's time and CPU go."""

from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.analysis.layer_cost import Division, LayerCost, PartCost
from iostrata_server.analysis.result import Row
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_spec.findings import Finding
from iostrata_spec.wording import duration

# Of a request's time: what a layer must add for that to be divided, and what a part must have to be named.
_LEAST_ADDED, _LEAST_NAMED = 0.1, 0.02
_BUSY_CORES = 0.8


def division_findings(row: Row, trials: Sequence[Evidence]) -> Iterator[Finding]:
    if not (row.cost and (division := row.cost.division)):
        return
    added_us = sum(part.added_us or 0 for part in division.parts)
    adds_much = added_us >= _LEAST_ADDED * division.request_us
    whose = "a request to" if division.is_of_fios_requests else "a request sent for"
    text = f"On {row.workload}, {whose} {row.title} takes {duration(division.request_us)}: "
    text += f"{_listed({_title(part, division): part.us for part in division.parts})}."
    if division.slowest_behind and 2 * (division.parts[-1].us or 0) > division.request_us:
        text += f" Most of the device's time is spent in {division.slowest_behind}."
    text += _cpu(row.title, row.cost, division) + (_waiting_for_cpu(row, row.cost, division) if adds_much else "")
    yield Finding(
        code="network-time",
        text=text,
        workload=row.workload,
        layer=row.layer,
        step=trials[len(trials) // 2].index,
        figures={f"{part.part}_us": part.us for part in division.parts if part.us is not None},
        is_minor=not adds_much and any(part.added_us is not None for part in division.parts),
    )


def _title(part: PartCost, division: Division) -> str:
    unknown = [own.title for own in division.parts if own.us is None and part.part == "target"]
    return " or ".join([part.title, *unknown])


def _listed(amounts: Mapping[str, float | None]) -> str:
    """The largest first."""
    known = sorted(((us, title) for title, us in amounts.items() if us is not None), reverse=True)
    whole_us = sum(us for us, _ in known)
    *first, last = (f"{duration(us)} in {title}" for us, title in known if us >= _LEAST_NAMED * whole_us)
    return f"{', '.join(first)} and {last}" if first else last


def _cpu(title: str, cost: LayerCost, division: Division) -> str:
    """Only where its interval shows that the layer adds any."""
    most = max(division.parts, key=lambda part: part.added_cpu_us or 0)
    if not (cost.added_cpu_us and cost.added_cpu_interval_us and cost.added_cpu_interval_us[0] > 0):
        return ""
    low, high = map(duration, cost.added_cpu_interval_us)
    text = f" {title} adds {duration(cost.added_cpu_us)} of CPU time to each ({low} to {high})"
    is_split = all(part.added_cpu_us is not None for part in division.parts)
    has_most = is_split and 2 * (most.added_cpu_us or 0) > cost.added_cpu_us
    return f"{text}, most of it in {most.title}." if has_most else f"{text}."


def _waiting_for_cpu(row: Row, cost: LayerCost, division: Division) -> str:
    cores = 0 if cost.is_whole_host else (cost.cpu_us or 0) * row.figures["iops"] / 1e6
    in_software_us = sum(part.us or 0 for part in division.parts if part.part in ("initiator", "target"))
    if cores < _BUSY_CORES or 2 * in_software_us < division.request_us:
        return ""
    return f" The requests keep {cores:.1f} cores busy, so much of their time may be spent waiting for one."
