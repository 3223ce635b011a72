"""Gives each row of a variant its cost: its CPU time, the division of a network's time, and its causes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from statistics import fmean, stdev

from iostrata_server.analysis.findings.diagnosed import diagnosed
from iostrata_server.analysis.layer_cost import Division, LayerCost, Part, PartCost
from iostrata_server.analysis.observations import Observations, ReadBack
from iostrata_server.analysis.result import Row
from iostrata_server.analysis.statistics.batches import in_batches
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, Estimate
from iostrata_server.analysis.table import Entry
from iostrata_server.analysis.trials.division import Crossing
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.threads import cpu_by_part, tells_the_ends_apart
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.stack.initiators import initiators_under

_TITLES: dict[Part, str] = {
    "initiator": "the initiator and its queue",
    "network": "the network",
    "target": "the target",
    "device": "the device behind the target",
}
# By round, the CPU time for a request.
_Rounds = Mapping[int, Mapping[Part, float]]


@dataclass(frozen=True)
class _Measured:
    row: Row
    trials: Sequence[Evidence]
    by_threads: _Rounds


def add_costs(rows: Sequence[Row], entries: Sequence[Entry], variant: PlannedVariant, observed: Observations) -> None:
    """`rows` are those of the `entries`, each after its reference."""
    measured, read_back = {}, observed.read_back(variant)
    for row, entry in zip(rows, entries, strict=True):
        # The counters and the threads cannot tell workloads apart that run together.
        if row.valid_trials and variant.runs_alone(row.workload):
            trials = [observed.evidence[own.step] for own in entry.measurements if own.valid]
            by_threads = {trial.step.round: parts for trial in trials if (parts := cpu_by_part(trial))}
            measured[row.layer, row.workload] = _Measured(row, trials, by_threads)
    told: set[tuple[object, ...]] = set()
    for key, own in measured.items():
        row, reference = own.row, measured.get((own.row.against or "", own.row.workload))
        row.cost = _cpu_cost(own, reference)
        row.cost.division = _division(own, reference, read_back)
        diagnose = partial(diagnosed, own.trials, read_back)
        for finding, _ in observed.memo.get(("causes", variant.index, key), (own.trials, read_back), diagnose):
            if (cause := (row.workload, row.key.phases, finding.code, finding.device)) not in told:
                told.add(cause)
                row.cost.causes.append(finding.model_copy(update={"layer": row.layer}))


def _mean_with_interval(values: Iterable[float]) -> tuple[float | None, tuple[float, float] | None]:
    each = list(values)
    if len(each) < FEWEST_TRIALS:
        return (fmean(each) if each else None), None
    estimate = Estimate(fmean(each), stdev(each) / sqrt(len(each)), len(each) - 1, len(each))
    return estimate.mean, (estimate.mean - estimate.half_width, estimate.mean + estimate.half_width)


def _cpu_by_round(own: _Measured) -> dict[int, float]:
    if own.by_threads:
        return {number: sum(parts.values()) for number, parts in own.by_threads.items()}
    return {trial.step.round: us for trial in own.trials if (us := trial.cpu_us_per_io) is not None}


def _cpu_cost(own: _Measured, reference: _Measured | None) -> LayerCost:
    used_us = _cpu_by_round(own)
    cost = LayerCost(is_whole_host=bool(used_us) and not own.by_threads)
    turns = {trial.step.round for trial in own.trials if trial.step.turn}
    batches = in_batches((us, number in turns) for number, us in used_us.items())
    cost.cpu_us = fmean(used_us.values()) if used_us else None
    middle, interval = _mean_with_interval(map(fmean, batches))
    if cost.cpu_us is not None and middle is not None and interval:
        half_width = interval[1] - middle
        cost.cpu_interval_us = max(0, cost.cpu_us - half_width), cost.cpu_us + half_width
    if reference and _are_alike(own, reference):
        base_us = _cpu_by_round(reference)
        added_us = (us - base_us[number] for number, us in used_us.items() if number in base_us)
        cost.added_cpu_us, cost.added_cpu_interval_us = _mean_with_interval(added_us)
    return cost


def _are_alike(own: _Measured, reference: _Measured) -> bool:
    """Whether their CPU times are of one host, and were taken in one way."""
    same_host = own.trials[0].step.host == reference.trials[0].step.host
    return same_host and bool(own.by_threads) == bool(reference.by_threads)


def _division(own: _Measured, reference: _Measured | None, read_back: ReadBack) -> Division | None:
    """Of the row that is the first above a network."""
    row, stack = own.row, own.trials[0].variant.stack
    initiators = initiators_under(row.key.layers, stack)
    crossed = [
        layer for layer in initiators if not reference or layer not in initiators_under(reference.row.key.layers, stack)
    ]
    top = stack[row.key.layers[0]]
    if len(row.key.layers) > 1 or not initiators:
        return None
    # Only multipath uses all the sessions, so it gets a division of its own.
    if len(crossed) != 1 and not top.traits.joins_sessions:
        return None
    crossing = Crossing(own.trials, initiators[0], read_back)
    is_at_the_initiator = top is crossing.initiator or top.traits.joins_sessions
    if not (times := crossing.times(row.figures.get("lat_mean_us") if is_at_the_initiator else None)):
        return None
    base = reference if crossed and is_at_the_initiator else None
    base_us = base.row.figures.get("lat_mean_us") if base and times.is_of_fios_requests else None
    # Where the device's time is unknown, it is within the target's.
    holds_the_base: Part = "device" if "device" in times.us else "target"
    cpu_us, added_cpu_us = _cpu_of_parts(own, base, crossing) if is_at_the_initiator else ({}, {})
    parts = [
        PartCost(
            part=part,
            title=title,
            us=times.us.get(part),
            added_us=times.us[part] - base_us * (part == holds_the_base) if base_us and part in times.us else None,
            cpu_us=cpu_us.get(part),
            added_cpu_us=added_cpu_us.get(part),
        )
        for part, title in _TITLES.items()
    ]
    if not times.is_of_fios_requests:
        times.notes.insert(0, "The times are of the requests that the initiator sent, which are not fio's one for one.")
    if not crossing.is_on_one_host:
        times.notes.append("The target is on another host, whose threads and CPU time were not measured.")
    elif cpu_us and "target" not in cpu_us:
        times.notes.append("The initiator's CPU time includes the target's: there were too few samples to split them.")
    return Division(
        request_us=sum(times.us.values()),
        is_of_fios_requests=times.is_of_fios_requests,
        parts=parts,
        slowest_behind=times.slowest_behind,
        notes=times.notes,
    )


def _cpu_of_parts(
    own: _Measured, reference: _Measured | None, crossing: Crossing
) -> tuple[dict[Part, float], dict[Part, float]]:
    """Each part's, and what it adds. They come to the row's figures."""
    rounds = own.by_threads
    if not rounds:
        return {}, {}
    used_us = {part: fmean(parts[part] for parts in rounds.values()) for part in _TITLES}
    if not crossing.is_on_one_host:
        return {"initiator": sum(used_us.values()) - used_us["network"], "network": used_us["network"]}, {}
    base = reference.by_threads if reference and _are_alike(own, reference) else {}
    paired = rounds.keys() & base.keys()
    added_us = {part: fmean(rounds[at][part] - base[at][part] for at in paired) for part in _TITLES if paired}
    for figures in filter(None, () if tells_the_ends_apart(own.trials) else (used_us, added_us)):
        figures["initiator"] += figures.pop("target")
    return used_us, added_us
