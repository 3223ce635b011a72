"""Parts a recording of many devices into one for each stack. Devices that share a disk are one stack."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from iostrata_spec.diagnosis.activity import Activity
from iostrata_spec.diagnosis.recording import Interval, Recording
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack, Neighbour
from iostrata_spec.diagnosis.traffic import Traffic

_COVERING_SHARE = 0.1


def stacks_in(recording: Recording) -> Iterator[Recording]:
    """Those with any I/O, each seen from its top that waits most. The one with the most waiting comes first."""
    whole = FoundStack(recording.layers)
    traffic = Traffic(whole, Interval.joining(recording.intervals))
    weights = _weights(recording, traffic)
    taken: set[str] = set()
    for top in sorted(_tops(traffic), key=weights, reverse=True):
        own = {top.id, *(lower.id for lower in whole.all_beneath(top))}
        if any(weights(top)) and taken.isdisjoint(own):
            yield _part(recording, traffic, own)
        taken |= own


def any_stack(recording: Recording) -> Recording:
    """For a host on which none had any I/O: the root filesystem's, if it is there."""
    whole = FoundStack(recording.layers)
    return stack_under(recording, next((layer for layer in whole.layers if layer.device == "/"), whole.top).id)


def stack_under(recording: Recording, top_id: str) -> Recording:
    whole = FoundStack(recording.layers)
    ids = {top_id, *(lower.id for lower in whole.all_beneath(whole[top_id]))}
    return _part(recording, Traffic(whole, Interval.joining(recording.intervals)), ids)


def _tops(traffic: Traffic) -> list[FoundLayer]:
    """The highest layers that are counted, each with the filesystem or partition that stands for it alone."""
    stack = traffic.stack
    counted = [layer for layer in stack.layers if layer.id in traffic.interval.counters]
    covered = {lower.id for layer in counted for lower in _covered_by(traffic, layer)}
    tops = {}
    for layer in (layer for layer in counted if layer.id not in covered):
        while len(above := stack.above(layer)) == 1 and above[0].passing == "same":
            layer = above[0]
        tops[layer.id] = layer
    return list(tops.values())


def _covered_by(traffic: Traffic, layer: FoundLayer) -> list[FoundLayer]:
    """A loop device that is all but idle, as a snap's is, must not hide the filesystem that holds its file."""
    beneath = traffic.stack.all_beneath(layer)
    holder = next((lower for lower in beneath if lower.holds_files), None)
    if holder is None or traffic.waited_ms(layer) > _COVERING_SHARE * traffic.waited_ms(holder):
        return beneath
    spared = {holder.id, *(lower.id for lower in traffic.stack.all_beneath(holder))}
    return [lower for lower in beneath if lower.id not in spared]


def _weights(recording: Recording, traffic: Traffic) -> Callable[[FoundLayer], tuple[bool, float, float]]:
    halted = {condition.layer for condition in recording.conditions}
    blocked = recording.activity.blocked if recording.activity else ()

    @cache
    def of(layer_id: str) -> tuple[bool, float, float]:
        stack = traffic.stack
        devices = {layer_id, *(device.id for device in stack.counting_for(stack[layer_id]))}
        # Unlike the awaits, this grows while requests hang, on the kernels that most pasted text is from.
        queued = sum(traffic.counter(device, "weighted_ms") for device in devices) / 1000 / traffic.seconds
        waiting = max(queued, traffic.in_flight(stack[layer_id])) + sum(
            own.threads for own in blocked if own.at in devices
        )
        is_halted = not halted.isdisjoint([layer_id, *(lower.id for lower in stack.all_beneath(stack[layer_id]))])
        return is_halted, waiting, traffic.both(stack[layer_id]).count

    return lambda layer: of(layer.id)


def _part(recording: Recording, traffic: Traffic, ids: set[str]) -> Recording:
    layers = [layer for layer in recording.layers if layer.id in ids]
    neighbours = list(_neighbours(traffic, layers))
    known = ids | {neighbour.id for neighbour in neighbours}
    host = recording.host.model_copy()
    host.cgroups = host.cgroups and [group for group in host.cgroups if group.layer in ids]
    intervals = [
        interval.model_copy(
            update={
                "counters": {own: interval.counters[own] for own in known if own in interval.counters},
                "peak_in_flight": {own: peak for own, peak in interval.peak_in_flight.items() if own in known},
            }
        )
        for interval in recording.intervals
    ]
    return recording.model_copy(
        update={
            "path": layers[0].device,
            "layers": layers,
            "neighbours": neighbours,
            "intervals": intervals,
            "host": host,
            "changes": [change for change in recording.changes if change.layer in known],
            "arrays": [array for array in recording.arrays if array.layer in ids],
            "allocated_bytes": {pool: size for pool, size in recording.allocated_bytes.items() if pool in ids},
            "conditions": [condition for condition in recording.conditions if condition.layer in ids],
            "activity": recording.activity and _activity_on(recording.activity, traffic.stack, known),
        }
    )


def _neighbours(traffic: Traffic, layers: Sequence[FoundLayer]) -> Iterator[Neighbour]:
    stack, ids = traffic.stack, {layer.id for layer in layers}
    users = {user.id: user for layer in layers[1:] for user in stack.above(layer) if user.id not in ids}
    for user in users.values():
        # Text seldom has the counts of a partition, and may have those of the volume on it.
        chain = [user]
        while len(above := stack.above(chain[-1])) == 1:
            chain += above
        if counted := next((layer for layer in chain if layer.id in traffic.interval.counters), None):
            top = [layer for layer in chain if not layer.holds_files or layer is counted][-1]
            yield Neighbour(
                id=counted.id,
                device=top.device,
                mount_point=chain[-1].device if chain[-1].holds_files else None,
                is_swap=top.is_swap,
                on=[lower for lower in user.on if lower in ids],
            )


def _activity_on(activity: Activity, stack: FoundStack, known: set[str]) -> Activity:
    ids = {layer.id for layer in stack.layers}

    def place_of(at: str) -> str | None:
        beneath = (lower.id for lower in stack.all_beneath(stack[at])) if at in ids else ()
        return next((own for own in (at, *beneath) if own in known), None)

    processes = [
        own.model_copy(update={"uses": list(filter(None, map(place_of, own.uses)))}) for own in activity.processes
    ]
    blocked = [own for own in activity.blocked if own.at is None or place_of(own.at)]
    return activity.model_copy(update={"processes": processes, "blocked": blocked})
