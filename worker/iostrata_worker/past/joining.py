"""Joins the recorder's short spans of signals into what one watch of the whole stretch would have given."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean
from typing import Self

from iostrata_spec.diagnosis.activity import MOST_PROCESSES, MOST_WAITS, Activity, BlockedThreads, Process
from iostrata_spec.diagnosis.past import SyncStart
from iostrata_spec.diagnosis.recording import ArrayState, BusyThread, Condition, GroupIo, HostSignals, Interval
from iostrata_worker.past.frames import Frame, Signals, unpacked

_SHARES = ("pressure_some_percent", "pressure_full_percent", "memory_pressure_percent")
_SUMS = ("written_back_bytes", "swapped_in_bytes", "swapped_out_bytes", "refaulted_bytes")
_RATES = [name for name in Process.model_fields if name.endswith(("_per_s", "_percent"))]
_MOST_MESSAGES = 20
# A look takes about this long to find a stuck thread or a halted device again.
_FOUND_AGAIN_S = 2.5
# During a long stall, looks are a minute apart.
_LONGEST_PAUSE_S = 75
_SIMILAR_TIMES, _FEW_IOPS = 3, 5


@dataclass(frozen=True, eq=False)
class Span:
    from_s: float
    to_s: float
    signals: Signals

    @classmethod
    def of(cls, frame: Frame, origin_ms: int = 0, ids: Mapping[str, str] | None = None) -> Self:
        """With `ids`, its layers get those, and any others are left out."""
        signals = unpacked(Signals, frame.payload)
        if ids is not None:
            _rename(signals, ids)
        return cls((frame.start_ms - origin_ms) / 1000, (frame.end_ms - origin_ms) / 1000, signals)

    @property
    def seconds(self) -> float:
        return max(0.001, self.to_s - self.from_s)

    def overlap_s(self, from_s: float, to_s: float) -> float:
        return max(0, min(self.to_s, to_s) - max(self.from_s, from_s))


def _rename(signals: Signals, ids: Mapping[str, str]) -> None:
    for placed in (signals.arrays, signals.conditions, signals.host.cgroups or []):
        placed[:] = [own.model_copy(update={"layer": ids[own.layer]}) for own in placed if own.layer in ids]  # type: ignore[misc]
    signals.allocated_bytes = {ids[pool]: size for pool, size in signals.allocated_bytes.items() if pool in ids}
    if activity := signals.activity:
        for process in activity.processes:
            process.uses = [ids[own] for own in process.uses if own in ids]
        activity.blocked = [own for own in activity.blocked if own.at is None or own.at in ids]
        for blocked in activity.blocked:
            blocked.at = blocked.at and ids[blocked.at]


def joined_host(spans: Sequence[Span], from_s: float, to_s: float) -> HostSignals:
    """Without what only a look gives."""
    inside = [(span, overlap_s) for span in spans if (overlap_s := span.overlap_s(from_s, to_s))]
    if not inside:
        return HostSignals()
    host = inside[-1][0].signals.host.model_copy(update={"cgroups": None, "kernel_threads": []})
    for name in (*_SHARES, *_SUMS):
        known = [
            (value, span, part_s) for span, part_s in inside if (value := getattr(span.signals.host, name)) is not None
        ]
        if known and name in _SUMS:
            setattr(host, name, round(sum(value * part_s / span.seconds for value, span, part_s in known)))
        elif known:
            setattr(host, name, sum(value * part_s for value, _, part_s in known) / sum(part_s for *_, part_s in known))
    if host.kernel_messages is not None:
        host.kernel_messages = [line for span, _ in inside for line in span.signals.host.kernel_messages or ()][
            :_MOST_MESSAGES
        ]
    return host


def joined_arrays(spans: Sequence[Span], to_s: float) -> list[ArrayState]:
    seen: dict[str, list[tuple[Span, ArrayState]]] = defaultdict(list)
    for span in (span for span in spans if span.overlap_s(0, to_s) >= min(_FOUND_AGAIN_S, to_s / 2)):
        for state in span.signals.arrays:
            seen[state.layer].append((span, state))
    return [_joined_array(own, to_s) for own in seen.values()]


def _joined_array(seen: Sequence[tuple[Span, ArrayState]], to_s: float) -> ArrayState:
    """It counts as running if it synced throughout."""
    syncing = [(span, state) for span, state in seen if state.action]
    running = [state for _, state in syncing if state.running] if len(syncing) == len(seen) else []
    joined = (running[-1] if running else (syncing or seen)[-1][1]).model_copy()
    joined.missing_members, joined.running = max(state.missing_members for _, state in seen), bool(running)
    rates = [state.bytes_per_s for _, state in syncing if state.bytes_per_s]
    joined.bytes_per_s = mean(rates) if rates else None
    if syncing and not running:
        joined.active_s = max(0, syncing[0][0].from_s), min(to_s, syncing[-1][0].to_s)
    return joined


def sync_starts(spans: Sequence[Span]) -> Iterator[SyncStart]:
    """A sync's start ends a span. The next begins once the stack has been found again, which can take seconds."""
    for earlier, later in pairwise(spans):
        before = {state.layer: state.action for state in earlier.signals.arrays}
        for state in later.signals.arrays if later.from_s - earlier.to_s < _LONGEST_PAUSE_S else ():
            if state.action and before.get(state.layer, state.action) != state.action:
                yield SyncStart(layer=state.layer, action=state.action, at_s=earlier.to_s)


def joined_conditions(looks: Sequence[Span], to_s: float) -> list[Condition]:
    """One that a look ends with and the next begins with is the same."""
    joined: list[tuple[Condition, float, float]] = []
    for look in looks:
        for seen in look.signals.conditions:
            from_s = look.from_s + seen.from_s
            last_s = from_s + seen.seconds if seen.has_ended else look.to_s
            for place, (earlier, began_s, until_s) in enumerate(joined):
                is_the_same = (earlier.layer, earlier.what, earlier.has_ended) == (seen.layer, seen.what, False)
                if is_the_same and seen.from_s < _FOUND_AGAIN_S and from_s - until_s < _LONGEST_PAUSE_S:
                    from_s = began_s
                    del joined[place]
                    break
            joined.append((seen, from_s, last_s))
    # All is over by now, for all that the recording can say.
    return [
        Condition(
            layer=own.layer,
            what=own.what,
            from_s=max(0, from_s),
            seconds=min(last_s, to_s) - max(0, from_s),
            has_ended=True,
        )
        for own, from_s, last_s in joined
        if from_s < to_s and last_s > 0
    ]


def shares_of(
    looks: Sequence[Span], intervals: Sequence[Interval], tops: Collection[str], spells: Sequence[tuple[float, float]]
) -> dict[Span, float]:
    """The share of the time for which each look stands.

    Looks crowd where there is trouble, so their plain mean would spread it over the whole stretch. Each second goes
    to the nearest look that had a similar load, and was likewise inside a spell or not.
    """

    def is_in_a_spell(from_s: float, to_s: float) -> bool:
        return any(began_s <= (from_s + to_s) / 2 <= last_s for began_s, last_s in spells)

    def iops(parts: Sequence[Interval]) -> float:
        rows = (part.counters[top] for part in parts for top in tops if top in part.counters)
        return _FEW_IOPS + sum(row[0] + row[4] for row in rows) / sum(part.seconds for part in parts)

    loads = {
        look: (is_in_a_spell(look.from_s, look.to_s), iops(during))
        for look in looks
        if (during := [part for part in intervals if part.start_s < look.to_s and look.from_s < part.end_s])
    }
    shares: dict[Span, float] = defaultdict(float)
    whole_s = sum(part.seconds for part in intervals)
    for part in intervals if loads else ():
        middle_s, own_iops, in_spell = (
            part.start_s + part.seconds / 2,
            iops([part]),
            is_in_a_spell(part.start_s, part.end_s),
        )
        fitting = (
            look
            for look, (was_in_spell, its_iops) in loads.items()
            if look.from_s <= middle_s <= look.to_s
            or (was_in_spell == in_spell and 1 / _SIMILAR_TIMES <= own_iops / its_iops <= _SIMILAR_TIMES)
        )
        if nearest := min(fitting, key=lambda look: max(look.from_s - middle_s, middle_s - look.to_s), default=None):
            shares[nearest] += part.seconds / whole_s
    return {look: shares[look] for look in looks if look in shares}


def joined_cgroups(shares: Mapping[Span, float]) -> list[GroupIo] | None:
    if all(look.signals.host.cgroups is None for look in shares):
        return None
    joined: dict[tuple[str, str], GroupIo] = {}
    for look, share in shares.items():
        for group in look.signals.host.cgroups or ():
            earlier = joined.get((group.cgroup, group.layer))
            rates = {
                key: share * rate + (earlier.rates.get(key, 0) if earlier else 0) for key, rate in group.rates.items()
            }
            own_iops = share * group.own_iops + (earlier.own_iops if earlier else 0)
            caps = group.caps or (earlier.caps if earlier else {})
            joined[group.cgroup, group.layer] = group.model_copy(
                update={"rates": rates, "own_iops": own_iops, "caps": caps}
            )
    return list(joined.values())


def joined_kernel_threads(shares: Mapping[Span, float]) -> list[BusyThread]:
    percents: dict[str, float] = defaultdict(float)
    for look, share in shares.items():
        for name, percent in {own.name: own.cpu_percent for own in look.signals.host.kernel_threads}.items():
            percents[name] += share * percent
    return [BusyThread(name=name, cpu_percent=percent) for name, percent in percents.items()]


def joined_activity(shares: Mapping[Span, float], to_s: float) -> Activity | None:
    sampled = [(look, look.signals.activity, share) for look, share in shares.items() if look.signals.activity]
    if not sampled:
        return None
    processes: dict[int, Process] = {}
    places: dict[object, list[tuple[Span, BlockedThreads, float]]] = defaultdict(list)
    for look, activity, share in sampled:
        for process in activity.processes:
            earlier = processes.get(process.pid) or Process(pid=process.pid, name=process.name)
            rates = {name: getattr(earlier, name) + share * getattr(process, name) for name in _RATES}
            processes[process.pid] = process.model_copy(update=rates | {"uses": sorted({*earlier.uses, *process.uses})})
        for own in activity.blocked:
            places[own.pid, tuple(own.frames), own.call, own.file, own.at].append((look, own, share))
    waits = [_joined_wait(seen, to_s) for seen in places.values()]
    waits = sorted(waits, key=lambda own: (own.longest_s < _FOUND_AGAIN_S, -own.threads))[:MOST_WAITS]
    waiting = {own.pid for own in waits}
    kept = sorted(
        processes.values(), key=lambda own: (own.pid not in waiting, -own.read_bytes_per_s - own.written_bytes_per_s)
    )
    pids = {own.pid for own in kept[:MOST_PROCESSES]}
    return Activity(
        processes=kept[:MOST_PROCESSES],
        blocked=[own for own in waits if own.pid in pids],
        samples=sum(activity.samples for _, activity, _ in sampled),
        is_complete=all(activity.is_complete for _, activity, _ in sampled),
    )


def _joined_wait(seen: Sequence[tuple[Span, BlockedThreads, float]], to_s: float) -> BlockedThreads:
    """A thread that is stuck at the end of one look, and at the same place from the start of the next, has not run."""
    stuck: list[tuple[float, float]] = []
    was_stuck_to_the_end = False
    for look, own, _ in seen:
        from_s = look.from_s + own.longest_from_s
        last_s, is_long = from_s + own.longest_s, own.longest_s >= 1
        if (
            was_stuck_to_the_end
            and is_long
            and own.longest_from_s < _FOUND_AGAIN_S
            and from_s - stuck[-1][1] < _LONGEST_PAUSE_S
        ):
            from_s = stuck.pop()[0]
        stuck.append((from_s, last_s))
        was_stuck_to_the_end = is_long and look.to_s - last_s < _FOUND_AGAIN_S
    longest_s, from_s = max((min(last_s, to_s) - max(0, from_s), max(0, from_s)) for from_s, last_s in stuck)
    threads = sum(share * own.threads for _, own, share in seen)
    return seen[0][1].model_copy(update={"threads": threads, "longest_s": max(0, longest_s), "longest_from_s": from_s})
