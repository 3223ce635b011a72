"""A member that is slower than its peers, or has more than its share of the work."""

import math
from collections.abc import Container, Iterator, Sequence

from iostrata_spec.diagnosis.findings.caps import stays_at_one_rate
from iostrata_spec.diagnosis.own_time import timing_error_us
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import Traffic, alike
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, cause
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.wording import duration, number

_TIMES_SLOWER = 5
_MOST_LOAD_RATIO = 1.5
_FEWEST_INTERVALS = 5
_STEADY_SHARE = 0.8
_LEAST_QUEUE = 2
# Equal devices at an IOPS cap leave the whole queue with whichever happens to get the most requests. It is seldom the
# same one this many times.
_TRIALS_THAT_RULE_OUT_CHANCE = 3

# An equal device with the same load would be nearly as busy.
_MOSTLY_IDLE = 0.3
_ADVICE = "Check its health, cable and write cache. Fail or replace it only while the array has redundancy to spare."
_UNDER_A_CAP = " A cloud or virtual disk that has just reached its rate cap can look the same."

SLOW_MEMBER = "slow-member"


def findings(window: Window, asked: Container[Direction] = DIRECTIONS) -> Iterator[Finding]:
    """Where the load is known, `asked` has its directions. The other one is only udev's probing, except for parity."""
    # A sync reads from some members and writes to others, and one that came or went has had only part of the load.
    changed = {change.layer for change in window.recording.changes if change.what != "was resized"}
    # A check reads all members alike.
    syncing = {array.layer for array in window.recording.arrays if array.action not in (None, "check")}
    for layer in window.stack.layers:
        if layer.traits.has_peers and layer.id not in syncing and changed.isdisjoint(layer.on):
            # The last is kept, which is the direction that hurts more.
            directions = (own for own in reversed(window.directions) if own in asked or layer.passing == "rework")
            found = (finding for direction in directions for finding in _uneven(window, layer, direction))
            yield from {finding.device: finding for finding in found}.values()


def _uneven(window: Window, layer: FoundLayer, direction: Direction) -> Iterator[Finding]:
    traffic = window.whole
    timed = [member for member in window.stack.members(layer) if traffic.of(member, direction).judged_await_us]
    timed.sort(key=lambda member: -(traffic.of(member, direction).await_us or 0))
    served = [traffic.of(member, direction) for member in timed]
    # Up to half of them may be slow together.
    count = next(
        (
            count
            for count in range(len(timed) // 2, 0, -1)
            if _is_slower(traffic, timed[count - 1], timed[count], direction)
        ),
        0,
    )
    peers, next_slowest = timed[count:], served[count : count + 1]
    for member, own in zip(timed[:count], served, strict=False):
        # A device that keeps others waiting merges more of its requests, so like bytes will do for like sizes.
        if alike(own.size_bytes, next_slowest[0].size_bytes, 0.5) or alike(own.sectors, next_slowest[0].sectors, 0.33):
            yield _finding(window, layer, member, peers, direction)


def _is_slower(traffic: Traffic, member: FoundLayer, peer: FoundLayer, direction: Direction) -> bool:
    own_us, peer_us = (traffic.of(own, direction).await_us or 0 for own in (member, peer))
    error_us = sum(timing_error_us(traffic, own, direction) for own in (member, peer))
    return own_us >= max(_TIMES_SLOWER * peer_us, peer_us + error_us)


def _finding(
    window: Window, layer: FoundLayer, member: FoundLayer, peers: Sequence[FoundLayer], direction: Direction
) -> Finding:
    """`peers` are in order, the slowest first."""
    traffic, source = window.whole, _source_of_delay(window, member, direction)
    own_us, peers_us = (traffic.of(own, direction).await_us or 0 for own in (source, peers[0]))
    others = "the other member" if len(peers) == 1 else "the slowest other member"
    text = f"{source.device} takes {duration(own_us)} for each {window.noun_for(direction)}, "
    text += f"where {others} of {layer.device} takes {duration(peers_us)}."
    load, peers_load = traffic.both(source).count, max(traffic.both(peer).count for peer in peers)
    if load > _MOST_LOAD_RATIO * peers_load:
        code = "overloaded-member"
        text += (
            f" It also has {number(load / peers_load)} times as many requests, so the device itself may be no slower."
        )
    elif _adds_the_time(window, source, direction) or _is_not_queueing(window, layer, member, peers, direction):
        code = SLOW_MEMBER
    else:
        code = "uneven-members"
        text += " Cannot tell whether it is a slower device: when equal ones are near their limit, the whole queue"
        text += " gathers at whichever gets slightly more requests."
    figures = {"await_us": own_us, "peers_await_us": peers_us}
    advice = _ADVICE + _UNDER_A_CAP * bool(window.recording.pasted_tables) if code == SLOW_MEMBER else None
    # Nearly all that the array waits beyond its quick members' time is for this one.
    share = window.share_at(layer) * (1 - peers_us / max(peers_us, traffic.of(layer, direction).await_us or own_us))
    return cause(code, source.device, text, figures, share=share, advice=advice)


def _source_of_delay(window: Window, layer: FoundLayer, direction: Direction) -> FoundLayer:
    """What sits on a slow device is slow too, so the lowest is named."""
    traffic = window.whole
    while len(lower := window.stack.members(layer)) == 1:
        if (traffic.of(lower[0], direction).await_us or 0) < (traffic.of(layer, direction).await_us or 0) / 2:
            break
        layer = lower[0]
    return layer


def _adds_the_time(window: Window, source: FoundLayer, direction: Direction) -> bool:
    """A layer over a device that is quick. A disk's own time may all be queueing."""
    await_us = window.whole.of(source, direction).await_us or 0
    return source.passing != "end" and window.own[source.id, direction].at_least_us >= await_us / 2


def _is_not_queueing(
    window: Window, layer: FoundLayer, member: FoundLayer, peers: Sequence[FoundLayer], direction: Direction
) -> bool:
    """Whether the gap is more than an equal device shows when it is the one at its limit."""
    traffic = window.whole
    slower = []
    for part in window.over_time:
        own_us, peers_us = part.of(member, direction).await_us, part.of_all(peers, direction).await_us
        if own_us and peers_us:
            slower.append(own_us >= _TIMES_SLOWER / 2 * peers_us)
    is_of_trials = window.recording.is_of_trials
    fewest = 1 if is_of_trials or window.recording.pasted_tables else _FEWEST_INTERVALS
    if len(slower) < fewest or sum(slower) < _STEADY_SHARE * len(slower):
        return False
    load, peers_load = traffic.both(member).count, max(traffic.both(peer).count for peer in peers)
    # A trial's queues have drained, so its counts are of all that each member was sent.
    if is_of_trials and (load <= peers_load or len(slower) >= _TRIALS_THAT_RULE_OUT_CHANCE):
        return True
    are_peers_idle = all(0 < traffic.busy_share(peer) <= _MOSTLY_IDLE for peer in peers)
    # Equal disks under rate caps can show this too, but text seldom has enough tables for the tests below.
    if window.recording.pasted_tables and load <= 1.01 * peers_load and are_peers_idle:
        return True
    same_requests = layer.passing == "mirror" and len(peers) == 1 and not traffic.of(layer, "read").count
    # Parity gives all members the same load, so under equal rate caps the queue stays wherever it is.
    if layer.passing == "rework" and stays_at_one_rate(window, _source_of_delay(window, member, direction)):
        return False
    if same_requests or traffic.in_flight(member) < _LEAST_QUEUE:
        return True
    # With no more load than a peer, a queue wanders between the two, by about the root of their requests.
    return load <= peers_load and math.sqrt(load + peers_load) >= 1.5 * traffic.in_flight(member)
