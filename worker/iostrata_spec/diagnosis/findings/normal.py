"""How a stretch of the past differed from the host's normal, and what the recorder could not keep of it."""

from collections.abc import Iterator

from iostrata_spec.diagnosis.past import MarkedSpell, Past, Usual
from iostrata_spec.diagnosis.traffic import Traffic
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.tails import Direction
from iostrata_spec.units import format_duration
from iostrata_spec.wording import counted, duration, number, some

_DIFFERS_TIMES = 2
# A sync that began this near to a spell's start is named with it.
_AT_ONCE_S = 15
_SYNCS = {"check": "a check", "repair": "a repair", "recover": "a rebuild", "reshape": "a reshape"}


def findings(window: Window) -> Iterator[Finding]:
    if past := window.recording.past:
        spells = spells_in(window)
        yield from _differences(window, past, spells)
        yield from (Finding(code="recorded", group="context", text=text) for text in _notes(window, past, spells))


def spells_in(window: Window) -> list[MarkedSpell]:
    """Those that were felt on this stack, the longest first."""
    ids, past = {layer.id for layer in window.stack.layers}, window.recording.past
    felt = [spell for spell in (past.spells if past else ()) if not ids.isdisjoint(spell.tops)]
    return sorted(felt, key=lambda spell: -spell.seconds)


def usual_at_top(window: Window, direction: Direction) -> Usual | None:
    """A filesystem on several devices has the mean of their awaits, and the sum of their loads."""
    past, devices = window.recording.past, window.stack.counting_for(window.stack.top)
    known = [usual for device in devices if past and (usual := past.usual.get(device.id, {}).get(direction))]
    if not known:
        return None
    sums = {name: sum(getattr(usual, name) for usual in known) for name in Usual.model_fields}
    return Usual(**sums | {name: sums[name] / len(known) for name in ("await_us", "size_bytes")})


def _during(window: Window, spell: MarkedSpell) -> Traffic | None:
    parts = [part.interval for part in window.over_time]
    inside = [part for part in parts if 0 <= part.start_s + part.seconds / 2 - spell.from_s <= spell.seconds]
    return window.traffic_in(inside) if inside else None


def _differences(window: Window, past: Past, spells: list[MarkedSpell]) -> Iterator[Finding]:
    top, in_spell = window.stack.top, _during(window, spells[0]) if spells else None
    traffic = in_spell or window.whole
    compared = [
        (direction, await_us, usual)
        for direction in window.directions
        if (await_us := traffic.of(top, direction).judged_await_us) and (usual := usual_at_top(window, direction))
    ]
    if not compared:
        return
    risen = [own for own in compared if own[1] >= _DIFFERS_TIMES * own[2].await_us]
    direction, await_us, usual = (risen or compared)[0]
    if risen and in_spell and spells[0].began_here:
        text = f"{window.at(spells[0].from_s)}{_what_began(window, past, spells[0].from_s)}, the await rose "
        rises = (f"from the usual {duration(own.await_us)} to {duration(us)} for {way}s" for way, us, own in risen)
        text += f"{', and '.join(rises)}."
    else:
        awaits = (f"{duration(us)} for {way}s (usually {duration(own.await_us)})" for way, us, own in compared)
        when = f" {window.during(spells[0].from_s, spells[0].seconds)}" if in_spell else ""
        lead = "The await was above this host's normal" if risen else "Against this host's normal, the mean await was"
        text = f"{lead}{when}{':' if risen else ''} {' and '.join(awaits)}."
    iops = traffic.both(top).count / traffic.seconds
    text += f" The load was {number(iops)} requests a second (usually {number(usual.iops)})."
    figures = {f"{direction}_await_us": await_us, "usual_us": usual.await_us, "iops": iops, "usual_iops": usual.iops}
    yield Finding(code="differed" if risen else "as-usual", text=text, figures=figures)


def _what_began(window: Window, past: Past, at_s: float) -> str:
    devices = {layer.id: layer.device for layer in window.stack.layers}
    for sync in past.sync_starts:
        if sync.layer in devices and abs(sync.at_s - at_s) <= _AT_ONCE_S:
            return f", when {_SYNCS.get(sync.action, 'a resync')} of {devices[sync.layer]} began"
    return ""


def renamed_in(window: Window) -> dict[str, str | None]:
    """By their names at the time, what the stack's devices are called now."""
    renamed = window.recording.past.renamed if window.recording.past else {}
    return {layer.device: renamed[layer.id] for layer in window.stack.layers if layer.id in renamed}


def _notes(window: Window, past: Past, spells: list[MarkedSpell]) -> Iterator[str]:
    if past.asked_at_s is not None and window.clock:
        yield f"This is the stall or slow spell nearest to {window.clock.at(past.asked_at_s)}."
    if spells[1:]:
        times = some([window.during(spell.from_s, spell.seconds) for spell in spells], "; ")
        yield f"This holds {counted(len(spells), 'spell')} of slowness, each of which is best diagnosed alone: {times}."
    if not any(usual_at_top(window, direction) for direction in window.directions):
        yield "The recorder had not yet seen enough requests on this stack to know its normal."
    if past.own_runs_s:
        yield f"iostrata's own runs used these disks for {format_duration(past.own_runs_s)} of this time."
    if 0 < past.sampled_s < 0.8 * window.whole.seconds:
        text = f"Processes and threads were sampled for {format_duration(past.sampled_s)} of this time. "
        yield f"{text}Those samples stand for the other seconds that had a similar load."
    if past.kept_step_s > 1:
        text = f"To save room, the host has joined this time into steps of up to {format_duration(past.kept_step_s)}, "
        yield f"{text}apart from its worst seconds and its stalls."
    if renamed := renamed_in(window):
        fates = (
            f"{old} has gone" if new is None else f"{old} has a new number" if new == old else f"{old} is now {new}"
            for old, new in renamed.items()
        )
        yield f"Devices have the names of that time, and so no command is suggested: {some(list(fates))}."
