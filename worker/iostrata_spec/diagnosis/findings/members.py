"""A member that is slower than its peers, or has more than its share of the work."""

import math
from collections.abc import Iterator, Sequence

from iostrata_spec.diagnosis.evidence import Evidence
from iostrata_spec.diagnosis.kinds import FOUND_KINDS
from iostrata_spec.diagnosis.report import StackFinding
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import alike
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.wording import duration, number

_TIMES_SLOWER = 5
_LEAST_GAP_US = 2000
_MOST_LOAD_RATIO = 1.5
_FEWEST_INTERVALS = 5
_STEADY_SHARE = 0.8
_LEAST_QUEUE = 2


def findings(evidence: Evidence) -> Iterator[StackFinding]:
    for layer in evidence.stack.layers:
        # A sync reads from some members and writes to others.
        if FOUND_KINDS[layer.kind].has_peers and layer.id not in evidence.syncing:
            found = (_uneven(evidence, layer, direction) for direction in DIRECTIONS)
            yield from {finding.device: finding for finding in found if finding}.values()


def _uneven(evidence: Evidence, layer: FoundLayer, direction: Direction) -> StackFinding | None:
    traffic = evidence.whole
    timed = [member for member in evidence.stack.members(layer) if traffic.of(member, direction).judged_await_us]
    if len(timed) < 2:
        return None
    member, *peers = sorted(timed, key=lambda candidate: -(traffic.of(candidate, direction).await_us or 0))
    own, next_slowest = traffic.of(member, direction), traffic.of(peers[0], direction)
    own_us, peers_us = own.await_us or 0, next_slowest.await_us or 0
    if own_us < max(_TIMES_SLOWER * peers_us, peers_us + _LEAST_GAP_US):
        return None
    if not alike(own.size_bytes, next_slowest.size_bytes, 0.5):
        return None
    source = _source_of_delay(evidence, member, direction)
    others = "the other member" if len(peers) == 1 else "the slowest other member"
    text = f"{source.device} takes {duration(traffic.of(source, direction).await_us or 0)} for each {direction}, "
    text += f"where {others} of {layer.device} takes {duration(peers_us)}."
    load, peers_load = traffic.both(source).count, max(traffic.both(peer).count for peer in peers)
    if load > _MOST_LOAD_RATIO * peers_load:
        code = "overloaded-member"
        text += (
            f" It also has {number(load / peers_load)} times as many requests, so the device itself may be no slower."
        )
    elif _adds_the_time(evidence, source, direction) or _is_not_queueing(evidence, layer, member, peers, direction):
        code = "slow-member"
    else:
        code = "uneven-members"
        text += " Cannot tell whether it is a slower device: when equal ones are near their limit, the whole queue"
        text += " gathers at whichever gets slightly more requests."
    figures = {"await_us": own_us, "peers_await_us": peers_us}
    return StackFinding(code=code, device=source.device, text=text, figures=figures)


def _source_of_delay(evidence: Evidence, layer: FoundLayer, direction: Direction) -> FoundLayer:
    """What sits on a slow device is slow too, so the lowest is named."""
    traffic = evidence.whole
    while len(lower := evidence.stack.members(layer)) == 1:
        if (traffic.of(lower[0], direction).await_us or 0) < (traffic.of(layer, direction).await_us or 0) / 2:
            break
        layer = lower[0]
    return layer


def _adds_the_time(evidence: Evidence, source: FoundLayer, direction: Direction) -> bool:
    """A layer over a device that is quick. A disk's own time may all be queueing."""
    await_us = evidence.whole.of(source, direction).await_us or 0
    return source.passing != "end" and evidence.own[source.id, direction].at_least_us >= await_us / 2


def _is_not_queueing(
    evidence: Evidence, layer: FoundLayer, member: FoundLayer, peers: Sequence[FoundLayer], direction: Direction
) -> bool:
    """Whether the gap is more than an equal device shows when it is the one at its limit."""
    traffic = evidence.whole
    slower = []
    for part in evidence.over_time:
        own_us, peers_us = part.of(member, direction).await_us, part.of_all(peers, direction).await_us
        if own_us and peers_us:
            slower.append(own_us >= _TIMES_SLOWER / 2 * peers_us)
    if len(slower) < _FEWEST_INTERVALS or sum(slower) < _STEADY_SHARE * len(slower):
        return False
    load, peers_load = traffic.both(member).count, max(traffic.both(peer).count for peer in peers)
    same_requests = layer.passing == "mirror" and len(peers) == 1 and not traffic.of(layer, "read").count
    if same_requests or traffic.in_flight(member) < _LEAST_QUEUE:
        return True
    # With no more load than a peer, a queue wanders between the two, by about the root of their requests.
    return load <= peers_load and math.sqrt(load + peers_load) >= 1.5 * traffic.in_flight(member)
