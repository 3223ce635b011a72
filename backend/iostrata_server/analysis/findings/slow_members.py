"""Finds a member that answers far more slowly than its peers, and so holds back all that is built on it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from iostrata_server.analysis.result import Finding
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_spec.layers.base import Layer, Reported
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.protocol.events import COUNTERS
from iostrata_spec.wording import counted, duration, number, some

SLOW_MEMBER = "slow-member"

_TIMES_SLOWER = 8
_FEWEST_REQUESTS = 10
# Beyond these, a member is doing other work than its peers, or more of it.
_MOST_SIZE_RATIO = 2
_MOST_LOAD_RATIO = 1.5
# Equal devices at an IOPS cap leave the whole queue with whichever happens to get the most requests. It is seldom the
# same one this many times.
_TRIALS_THAT_RULE_OUT_CHANCE = 3

_COLUMNS = {
    noun: [COUNTERS["device"].index(name) for name in names]
    for noun, names in (
        ("read", ("reads", "sectors_read", "read_ms")),
        ("write", ("writes", "sectors_written", "write_ms")),
    )
}


@dataclass(frozen=True)
class _Member:
    layer: Layer
    requests: int
    sectors: int
    waited_ms: int

    @property
    def await_us(self) -> float:
        # The kernel counts whole milliseconds.
        return 1000 * max(1, self.waited_ms) / self.requests


@dataclass(frozen=True, eq=False)
class Sighting:
    """The members of one cut through the stack, in one trial."""

    trial: Evidence
    layers: Sequence[Layer]
    direction: str
    # The slowest first in each. With no gap between their awaits, all are peers.
    slow: list[_Member]
    peers: list[_Member]

    @cached_property
    def conditions(self) -> Hashable:
        """Equal for trials of the same workload on the same members."""
        return (
            self.trial.variant.load_index,
            self.trial.step.workload,
            *(layer.model_dump_json() for layer in self.layers),
        )

    @property
    def times(self) -> float:
        return self.slow[-1].await_us / self.peers[0].await_us

    @property
    def got_the_most_requests(self) -> bool:
        return min(member.requests for member in self.slow) > max(peer.requests for peer in self.peers)


@dataclass(frozen=True)
class Suspicion:
    """The same members were slow in every trial of one workload in which they could be compared."""

    sightings: list[Sighting]

    @cached_property
    def is_certain(self) -> bool:
        repeated = len(self.sightings) >= _TRIALS_THAT_RULE_OUT_CHANCE
        return repeated or not all(sighting.got_the_most_requests for sighting in self.sightings)

    @cached_property
    def typical(self) -> Sighting:
        return sorted(self.sightings, key=lambda sighting: sighting.times)[len(self.sightings) // 2]


def sightings_in(trial: Evidence) -> Iterator[Sighting]:
    if trial.syncing:  # a sync reads from some members and writes to others
        return
    for level in trial.levels:
        if len(level.layers) > 1 and (sighting := _sighting(trial, level.layers)):
            yield sighting


def suspicions(sightings_of_valid_trials: Iterable[Sighting]) -> list[Suspicion]:
    alike: dict[Hashable, list[Sighting]] = defaultdict(list)
    for sighting in sightings_of_valid_trials:
        alike[sighting.conditions].append(sighting)
    found = []
    for sightings in alike.values():
        named = {frozenset(member.layer.id for member in sighting.slow) for sighting in sightings}
        if len(named) == 1 and sightings[0].slow:
            found.append(Suspicion(sightings))
    return found


def _sighting(trial: Evidence, layers: Sequence[Layer]) -> Sighting | None:
    """None when no two members had enough like requests to compare."""
    sightings = []
    for direction, columns in _COLUMNS.items():
        members = [_Member(layer, *own[0][columns].tolist()) for layer in layers if (own := trial.counters_of(layer))]
        busy = [member for member in members if member.requests >= _FEWEST_REQUESTS]
        if len(busy) > 1:
            busy.sort(key=lambda member: -member.await_us)
            count = next((count for count in range(len(busy) - 1, 0, -1) if _stand_out(busy[:count], busy[count:])), 0)
            sightings.append(Sighting(trial, layers, direction, busy[:count], busy[count:]))
    return max(sightings, key=lambda sighting: sighting.times if sighting.slow else 0, default=None)


def _stand_out(slow: Sequence[_Member], peers: Sequence[_Member]) -> bool:
    if len(slow) > len(peers) or slow[-1].await_us < _TIMES_SLOWER * peers[0].await_us:
        return False
    most_requests = _MOST_LOAD_RATIO * max(peer.requests for peer in peers)
    largest_size = _MOST_SIZE_RATIO * max(peer.sectors / peer.requests for peer in peers)
    # A device that keeps others waiting merges more of its requests, so it is its bytes that tell.
    most_sectors = _MOST_LOAD_RATIO * max(peer.sectors for peer in peers)
    return all(
        member.requests <= most_requests
        and (member.sectors <= most_sectors or member.sectors / member.requests <= largest_size)
        for member in slow
    )


def evidence_text(sighting: Sighting, variant: PlannedVariant, read_back: Mapping[str, Reported]) -> str:
    names = some([_device_name(member.layer, variant, read_back) for member in sighting.slow], "; ")
    least = "at least " if len(sighting.slow) > 1 else ""
    peers = "its peer" if len(sighting.peers) == 1 else f"the slowest of the other {len(sighting.peers)} members"
    return (
        f"{names} took {least}{duration(sighting.slow[-1].await_us)} for each {sighting.direction} of "
        f"{sighting.trial.group.name}, {number(round(sighting.times))} times the "
        f"{duration(sighting.peers[0].await_us)} of {peers}."
    )


def _device_name(layer: Layer, variant: PlannedVariant, read_back: Mapping[str, Reported]) -> str:
    """As the kernel calls it, and as the user did."""
    kernel_name = read_back.get(layer.id, {}).get("device")
    names = [kernel_name and f"/dev/{kernel_name}", variant.build.bindings.get(layer.id), variant.layer_title(layer)]
    first, *others = dict.fromkeys(filter(None, names))
    return f"{first} ({others[0]})" if others else first


def slow_member_findings(
    found: Iterable[Suspicion], variant: PlannedVariant, read_back: Mapping[str, Reported]
) -> Iterator[Finding]:
    """One for each workload. What sits on a slow device is slow too, so the lowest is named."""
    lowest: dict[str, Suspicion] = {}
    for suspicion in sorted(found, key=lambda suspect: len(variant.stack.all_beneath(suspect.typical.slow[0].layer))):
        lowest.setdefault(suspicion.typical.trial.workload.name, suspicion)
    for workload, suspicion in lowest.items():
        sighting = suspicion.typical
        evidence = evidence_text(sighting, variant, read_back)
        finding = Finding(code=SLOW_MEMBER, tone="worse", text="", workload=workload, step=sighting.trial.index)
        finding.figures = {
            "await_us": sighting.slow[-1].await_us,
            "peer_await_us": sighting.peers[0].await_us,
            "trials": len(suspicion.sightings),
        }
        if suspicion.is_certain:
            finding.text = f"{'A member is' if len(sighting.slow) == 1 else 'Some members are'} slow: {evidence} "
            finding.text += "That holds back every layer above, and drags down the ideal that a layer is set against."
        else:
            finding.code, finding.tone = "uneven-members", "warning"
            finding.text = f"{evidence} Equal devices at an IOPS cap can do that by chance, so "
            finding.text += f"{counted(len(suspicion.sightings), 'trial')} cannot tell whether it is slow. Three would."
        yield finding
