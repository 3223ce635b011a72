"""Finds stalls and slow spells in the seconds as they come. It does no I/O, so a week can be put through it."""

import math
import secrets
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from iostrata_spec.diagnosis.findings.timing import least_spike_us
from iostrata_spec.diagnosis.recording import Interval
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_worker.past.frames import HostStack, SpellMark
from iostrata_worker.past.normal import Normal
from iostrata_worker.past.stacks import sharing_disks, tops_of

_SHORTEST_STALL_S, _SHORTEST_SPELL_S, _LONGEST_BURST_S = 3.5, 8, 5
_FAR_WORSE_TIMES = 8
# After so long without trouble, one that is still too short is forgotten, and another has ended.
_FORGOTTEN_AFTER_S, _ENDED_AFTER_S = 2.5, 15
# What lasts this long is how the host now is.
_LONGEST_S = 86400
_LEAST_SLOW_US = 2000
# In a second, as `Window.holds_up` has it.
_FELT_MS = 400
_FALLEN_SHARE, _LEAST_STEADY_IOPS, _STEADY_AFTER_S, _FALL_FORGOTTEN_S = 0.4, 3, 5, 30
# After so many falls in this time with nothing wrong, falling is what the load does.
_USUAL_FALLS, _USUAL_FALLS_IN_S = 2, 3600
_EXCUSED_FOR_S, _EXCUSED_TIMES = 900, 3
_FIRST_LESSON_S = 8

Fall = Literal["usual", "unusual"]


@dataclass(eq=False)
class Spell:
    """On devices that share disks. Its seconds count from 1970."""

    began_s: float
    last_s: float
    # Of its latest unbroken stretch of trouble, which counts only once it is more than a burst.
    resumed_s: float
    troubled_s: float
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    # By identity, the seconds of trouble at each top.
    tops: Counter[str] = field(default_factory=Counter)
    bad_s: float = 0
    longest_stall_s: float = 0
    is_long_enough: bool = False
    has_ended: bool = False
    # The top at which it was found to be an incident.
    incident_at: str | None = None
    # So far it has been, and then it was finally found to be, only the application's own load.
    seems_harmless: bool = False
    is_harmless: bool = False

    def add(self, from_s: float, to_s: float, silent_from_s: float | None) -> None:
        if from_s - self.troubled_s > _FORGOTTEN_AFTER_S:
            self.resumed_s = from_s
        if not self.incident_at:
            self.began_s = min(self.began_s, from_s)
        self.bad_s += max(0, to_s - max(from_s, self.troubled_s))
        self.troubled_s, stall_s = to_s, 0 if silent_from_s is None else to_s - silent_from_s
        self.longest_stall_s = max(self.longest_stall_s, stall_s)
        if self.resumed_s <= self.last_s or to_s - self.resumed_s > _LONGEST_BURST_S or stall_s >= _SHORTEST_STALL_S:
            self.last_s = to_s
        is_dense = self.bad_s >= max(_SHORTEST_SPELL_S, (self.last_s - self.began_s) / 2)
        self.is_long_enough |= is_dense or self.longest_stall_s >= _SHORTEST_STALL_S

    def is_over(self, now_s: float) -> bool:
        is_calm, age_s = now_s - self.troubled_s > _FORGOTTEN_AFTER_S, now_s - self.began_s
        if not self.is_long_enough:
            return is_calm or age_s > 3 * _SHORTEST_SPELL_S
        if self.seems_harmless and not self.incident_at:
            return is_calm or self.is_harmless
        return (is_calm and now_s - self.last_s > _ENDED_AFTER_S) or age_s > _LONGEST_S

    def mark(self) -> SpellMark:
        tops = [*filter(None, [self.incident_at]), *(top for top, _ in Counter(dict(self.tops)).most_common())]
        return SpellMark(
            token=self.token,
            began_ms=round(1000 * self.began_s),
            last_ms=round(1000 * self.last_s),
            tops=list(dict.fromkeys(tops)),
            has_stalled=self.longest_stall_s >= _SHORTEST_STALL_S,
            is_incident=self.incident_at is not None,
            has_ended=self.has_ended,
        )


@dataclass(slots=True, eq=False)
class _Top:
    id: str
    identity: str
    # The same for all that share disks.
    group: str
    # With all that lies beneath it.
    layers: frozenset[str]
    # For reads and writes, the await from which a second is slow.
    slow_ms: tuple[float, float] = (math.inf, math.inf)
    unlearned_s: int = 0
    iops: float = 0
    steady_s: float = 0
    fell_at_s: float | None = None
    # When it last fell with no trouble.
    harmless_falls_s: deque[float] = field(default_factory=lambda: deque(maxlen=_USUAL_FALLS + 1))
    silent_from_s: float | None = None
    # Over its spell: the milliseconds waited, the requests, the sectors and the seconds.
    in_spell: list[float] = field(default_factory=lambda: [0.0] * 4)
    # Until when, up to which await and from how many sectors a second, slow seconds are the load's own doing.
    excused: tuple[float, float, float] = (0, 0, 0)


class SpellFinder:
    def __init__(self, normal: Normal) -> None:
        self.normal = normal
        self.open: dict[str, Spell] = {}
        self._tops: list[_Top] = []
        self._identities: dict[str, str] = {}
        self._groups: dict[str, str] = {}
        # Each second since the last lesson, with the groups that were in trouble or under iostrata's own load.
        self._unlearned: list[tuple[Interval, Collection[str]]] = []
        self._own_groups: frozenset[str] = frozenset()
        # The layers that a look has found halted or capped, and those on which it has found threads stuck.
        self.held: Collection[str] = ()
        self.stuck: Collection[str] = ()
        self.has_news_of_the_normal = False

    def turn_to(self, host: HostStack) -> None:
        self.learn()
        stack, earlier = FoundStack(host.layers), {top.identity: top for top in self._tops}
        self._identities, self._groups, self._tops = host.identities, {}, []
        for layer in reversed(stack.layers):
            if layer.id not in self._groups:
                members = sharing_disks(stack, [layer.id])
                self._groups |= dict.fromkeys(
                    members, min(host.identities[own] for own in members if not stack[own].on)
                )
        for layer in tops_of(stack):
            users = [upper for upper in stack.layers if not upper.counted and layer.id in upper.on]
            layers = frozenset(own.id for own in (layer, *users, *stack.all_beneath(layer)))
            top = earlier.get(host.identities[layer.id]) or _Top(layer.id, host.identities[layer.id], "", layers)
            top.id, top.group, top.layers = layer.id, self._groups[layer.id], layers
            self._tops.append(top)
        self._set_limits()

    @property
    def tops(self) -> list[str]:
        return [top.id for top in self._tops]

    def leave_out(self, layers: Collection[str]) -> None:
        """iostrata's own run uses these, so whatever shares their disks is neither judged nor learned from."""
        self._own_groups = frozenset(self._groups[own] for own in layers if own in self._groups)

    def _set_limits(self) -> None:
        for top in self._tops:
            usual = self.normal.usual(top.identity)
            read_ms, write_ms = (
                max(_LEAST_SLOW_US, least_spike_us(usual[way].await_us)) / 1000 if way in usual else math.inf
                for way in ("read", "write")
            )
            top.slow_ms, top.unlearned_s = (read_ms, write_ms), 0

    def learn(self) -> None:
        for device, identity in self._identities.items():
            group = self._groups[device]
            calm = (interval for interval, troubled in self._unlearned if group not in troubled)
            busy = [(row, own.seconds) for own in calm if (row := own.counters.get(device)) and (row[0] or row[4])]
            if busy:
                rows, seconds = zip(*busy, strict=True)
                self.normal.learn(identity, rows, sum(seconds))
        self._unlearned = []
        self._set_limits()

    def see(self, interval: Interval) -> None:
        troubled = set(self._own_groups)
        wants_a_lesson = False
        for top in self._tops:
            if top.group in self._own_groups or (counts := interval.counters.get(top.id)) is None:
                top.iops, top.fell_at_s, top.silent_from_s = 0, None, None
            elif (from_s := self._trouble_from_s(top, counts, interval)) is not None:
                self._add_to_spell(top, counts, interval, from_s)
                troubled.add(top.group)
            elif math.inf in top.slow_ms:
                top.unlearned_s += any(counts[at] > 2 and top.slow_ms[at // 4] == math.inf for at in (0, 4))
                wants_a_lesson |= top.unlearned_s >= _FIRST_LESSON_S
        self._unlearned.append((interval, troubled))
        if wants_a_lesson:
            self.learn()
            self.has_news_of_the_normal = True

    def _trouble_from_s(self, top: _Top, counts: list[float], interval: Interval) -> float | None:
        start_s, seconds = interval.start_s, interval.seconds
        reads, _, read_sectors, read_ms, writes, _, written_sectors, write_ms = counts[:8]
        completed = reads + writes + counts[12]
        self._follow_rate(top, completed / seconds, interval)
        if (self.held or self.stuck) and (from_s := self._held_from_s(top, writes, start_s)) is not None:
            top.silent_from_s = top.silent_from_s or from_s if not writes else None
            return from_s
        if not completed and top.id in interval.peak_in_flight:
            top.silent_from_s = top.silent_from_s or start_s
            return start_s
        top.silent_from_s = None
        felt_ms = _FELT_MS * seconds
        if read_ms + write_ms < felt_ms:
            return None
        slow_ms = read_ms * (read_ms >= top.slow_ms[0] * reads) + write_ms * (write_ms >= top.slow_ms[1] * writes)
        until_s, excused_ms, least_sectors = top.excused
        is_excused = start_s < until_s and read_ms + write_ms <= excused_ms * (reads + writes)
        is_excused = is_excused and read_sectors + written_sectors >= least_sectors * seconds
        return start_s if slow_ms >= felt_ms and not is_excused else None

    def _follow_rate(self, top: _Top, iops: float, interval: Interval) -> None:
        """A suspended device, a frozen filesystem and a cgroup's cap show in the counters only as fewer requests."""
        if iops >= _FALLEN_SHARE * top.iops:
            # A burst must not make the return to the steady rate look like a fall.
            top.iops += (min(iops, 2 * top.iops) - top.iops) / 8 if top.iops else iops
            top.steady_s, top.fell_at_s = top.steady_s + interval.seconds if iops else 0, None
        elif top.steady_s < _STEADY_AFTER_S or top.iops < _LEAST_STEADY_IOPS:
            top.iops, top.steady_s = iops, 0
        elif top.fell_at_s is None:
            top.fell_at_s = interval.start_s
        elif interval.start_s - top.fell_at_s > _FALL_FORGOTTEN_S and top.group not in self.open:
            top.iops, top.steady_s, top.fell_at_s = iops, 0, None

    def _held_from_s(self, top: _Top, writes: float, start_s: float) -> float | None:
        is_stuck = not writes and not top.layers.isdisjoint(self.stuck)
        if top.fell_at_s is not None and (is_stuck or not top.layers.isdisjoint(self.held)):
            return top.fell_at_s
        return start_s if is_stuck else None

    def _add_to_spell(self, top: _Top, counts: list[float], interval: Interval, from_s: float) -> None:
        added = (counts[3] + counts[7], counts[0] + counts[4], counts[2] + counts[6], interval.seconds)
        spell = self.open.get(top.group)
        if top.fell_at_s in top.harmless_falls_s:
            top.harmless_falls_s.pop()
        if spell and spell.seems_harmless and not spell.incident_at and top.identity in spell.tops:
            # A fault during a heavy load is a spell of its own.
            is_far_worse = added[0] * top.in_spell[1] >= _FAR_WORSE_TIMES * top.in_spell[0] * added[1]
            spell = None if is_far_worse and not spell.longest_stall_s else spell
        if spell is None:
            spell = self.open[top.group] = Spell(from_s, from_s, from_s, from_s)
        if top.identity not in spell.tops:
            top.in_spell = [0.0] * 4
        spell.add(from_s, interval.end_s, top.silent_from_s)
        spell.tops[top.identity] += 1
        top.in_spell = [sum(pair) for pair in zip(top.in_spell, added, strict=True)]

    def ended(self, now_s: float) -> Iterator[Spell]:
        """Of those that were long enough to be judged."""
        for group, spell in list(self.open.items()):
            if spell.is_over(now_s):
                del self.open[group]
                spell.has_ended = True
                if now_s - spell.began_s > _LONGEST_S:
                    self._start_afresh(group)
                if spell.is_long_enough:
                    yield spell

    def _start_afresh(self, group: str) -> None:
        for device in (device for device, own in self._groups.items() if own == group):
            self.normal.forget(self._identities[device])
        for top in self._tops:
            top.iops, top.fell_at_s = (0, None) if top.group == group else (top.iops, top.fell_at_s)
        self._set_limits()

    def excuse(self, spell: Spell, now_s: float) -> None:
        """So that the same load is not looked into again at once, and a fault during it still has its own start."""
        for top in self._tops:
            waited_ms, requests, sectors, seconds = top.in_spell
            if top.identity in spell.tops and requests:
                top.excused = (
                    now_s + _EXCUSED_FOR_S,
                    _EXCUSED_TIMES * waited_ms / requests,
                    sectors / seconds / _EXCUSED_TIMES,
                )

    def note_falls(self, from_s: float, to_s: float) -> Fall | None:
        """Whether a steady rate fell between these moments, and has not risen since."""
        fall: Fall | None = None
        for top in self._tops:
            if top.fell_at_s is not None and from_s < top.fell_at_s <= to_s:
                lately = sum(at_s > to_s - _USUAL_FALLS_IN_S for at_s in top.harmless_falls_s)
                fall = (fall or "usual") if lately >= _USUAL_FALLS else "unusual"
                top.harmless_falls_s.append(top.fell_at_s)
        return fall

    def load_in(self, interval: Interval) -> tuple[float, float]:
        """The requests in flight, on average, and the IOPS. Without those of iostrata's own run."""
        waited_ms = completed = 0.0
        for top in self._tops:
            if top.group not in self._own_groups and (counts := interval.counters.get(top.id)):
                waited_ms += counts[3] + counts[7]
                completed += counts[0] + counts[4]
        return waited_ms / 1000 / interval.seconds, completed / interval.seconds
