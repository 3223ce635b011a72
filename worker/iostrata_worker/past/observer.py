"""Makes frames of the seconds as they come, and says when threads are worth a look. It does no I/O."""

import math
from collections import deque
from collections.abc import Callable, Collection
from typing import Literal

from iostrata_spec.diagnosis.recording import Interval
from iostrata_worker.past.frames import Frame, Kind, Normals, OwnRun, counters_frame, packed, stack_in
from iostrata_worker.past.normal import Normal
from iostrata_worker.past.spells import Fall, Spell, SpellFinder

# With the time that writing takes, a crash then loses less than a minute.
BLOCK_S = 45
_NORMAL_KEPT_EVERY_S = 600
_AGED_EVERY_S = 3600
# A run's dirty pages and discards follow it.
_AFTER_A_RUN_S = 10

# "halts" only asks whether a device is suspended or offline, and looks if one is.
Look = Literal["trouble", "change", "routine", "halts"]
_WAITING = 0.3
_BURST_S = 3.5
_FEWEST_IOPS_SHOWN = 3
_CHANGED_TIMES = 3
_ROUTINE_EVERY_S = 600
# A spell is looked at without a pause at first, and then once a minute.
_CLOSELY_FOR_S, _LATER_EVERY_S = 300, 60
# Other looks are saved up, so that a restless load cannot make the recorder dear. Some are kept back for trouble.
_MOST_SAVED, _KEPT_BACK, _SAVED_EVERY_S = 12, 4, 600


class Observer:
    def __init__(self, stack: bytes, normal: Normal, keep: Callable[[Frame], None]) -> None:
        self.stack, self._keep = stack, keep
        self.finder = SpellFinder(normal)
        self.finder.turn_to(stack_in(stack))
        # Those that ended before they were judged.
        self.unjudged: deque[Spell] = deque(maxlen=100)
        self.now_s = 0.0
        self._block: list[Interval] = []
        self._normal_kept_s, self._aged_s = -math.inf, 0.0
        self._own_layers: set[str] = set()
        self._own_from_s, self._own_until_s = 0.0, math.inf
        self._saved_looks, self._looked_s, self._load_looked_at = float(_MOST_SAVED), -math.inf, (0.0, 0.0)
        self._had_changed = False
        self._advised_s, self._seen_since_advice = 0.0, list[Interval]()

    def see(self, interval: Interval) -> None:
        """Its seconds count from 1970."""
        if self._block and abs(interval.start_s - self.now_s) > 0.01:
            self.close_block()
        self.now_s = interval.end_s
        self._block.append(interval)
        self._seen_since_advice.append(interval)
        self.finder.see(interval)
        for spell in self.finder.ended(self.now_s) if self.finder.open else ():
            self.keep_mark(spell)
            if spell.is_harmless:
                self.finder.excuse(spell, self.now_s)
            elif not spell.incident_at:
                self.unjudged.append(spell)
        if self.finder.has_news_of_the_normal:
            self._keep_normal()
        if self.now_s > self._own_until_s:
            self._keep_own_run()
            self._own_layers, self._own_until_s = set(), math.inf
            self.finder.leave_out(())
        if self.now_s - self._block[0].start_s >= BLOCK_S:
            self.close_block()

    def turn_to(self, stack: bytes) -> None:
        self.close_block()
        self.stack = stack
        self.finder.turn_to(stack_in(stack))
        self.finder.leave_out(self._own_layers)
        self._keep_normal()

    def note_own_run(self, layers: Collection[str] | None) -> None:
        """None once it has ended."""
        self._own_from_s = self._own_from_s if self._own_layers else self.now_s
        self._own_until_s = self.now_s + _AFTER_A_RUN_S if layers is None else math.inf
        self._own_layers.update(layers or ())
        self.finder.leave_out(self._own_layers)

    def open_block(self) -> list[Frame]:
        """What has not been kept yet."""
        marks = [self._mark_frame(spell) for spell in self.finder.open.values() if spell.is_long_enough]
        return [*marks, counters_frame(self._block, self.stack, self._worst_await_us())] if self._block else marks

    def close_block(self) -> None:
        self.finder.learn()
        self._keep_own_run()
        if self.now_s - self._normal_kept_s >= _NORMAL_KEPT_EVERY_S:
            self._keep_normal()
        if self.now_s - self._aged_s >= _AGED_EVERY_S:
            self.finder.normal.age(_AGED_EVERY_S)
            self._aged_s = self.now_s
        for frame in self.open_block():
            self._keep(frame)
        self._block = []

    def to_judge(self) -> list[Spell]:
        lasting = (own for own in self.finder.open.values() if own.is_long_enough and not own.is_harmless)
        spells = [spell for spell in (*self.unjudged, *lasting) if not spell.incident_at]
        self.unjudged.clear()
        return spells

    def keep_mark(self, spell: Spell) -> None:
        self._keep(self._mark_frame(spell))

    def _mark_frame(self, spell: Spell) -> Frame:
        mark = spell.mark()
        return Frame(Kind.SPELL, mark.began_ms, mark.last_ms, packed(mark), self.stack)

    def _keep_normal(self) -> None:
        self.finder.has_news_of_the_normal, self._normal_kept_s = False, self.now_s
        identities = stack_in(self.stack).identities.items()
        if self.now_s and (
            known := {own: usual for own, identity in identities if (usual := self.finder.normal.usual(identity))}
        ):
            now_ms = round(1000 * self.now_s)
            self._keep(Frame(Kind.NORMAL, now_ms, now_ms, packed(Normals(known)), self.stack))

    def _keep_own_run(self) -> None:
        if self._own_layers and 0 < self._own_from_s < self.now_s:
            payload = packed(OwnRun(layers=sorted(self._own_layers)))
            self._keep(
                Frame(Kind.OWN_RUN, round(1000 * self._own_from_s), round(1000 * self.now_s), payload, self.stack)
            )
        self._own_from_s = self.now_s

    def _worst_await_us(self) -> float:
        worst_us, seconds = 0.0, self.now_s - self._block[0].start_s
        for top in self.finder.tops:
            rows = [row for interval in self._block if (row := interval.counters.get(top))]
            count, waited_ms = sum(row[0] + row[4] for row in rows), sum(row[3] + row[7] for row in rows)
            # A few probes of a slow spare disk would otherwise hide the stacks that are at work.
            if count and (count >= _FEWEST_IOPS_SHOWN * seconds or waited_ms >= 1000 * _WAITING * seconds):
                worst_us = max(worst_us, 1, 1000 * waited_ms / count)
        return worst_us

    def look_wanted(self, pressure: float) -> Look | None:
        """`pressure` is the share of the time since the last call in which some task waited for I/O."""
        seen, self._seen_since_advice = self._seen_since_advice, []
        since_s, self._advised_s = self._advised_s, self.now_s
        self._saved_looks = min(_MOST_SAVED, self._saved_looks + max(0, self.now_s - since_s) / _SAVED_EVERY_S)
        if not seen:
            return None
        in_flight, iops = self.finder.load_in(seen[-1])
        # Pressure cannot say whose waiting it is, and a look would take CPU from a trial.
        load = in_flight if self._own_layers else max(in_flight, pressure), iops + 5
        fall = self.finder.note_falls(since_s - 2, self.now_s - 2)
        if look := self._look_at_spells() or self._look_at_load(load, fall):
            self._looked_s, self._load_looked_at = self.now_s, load
        return look or ("halts" if fall else None)

    def _look_at_spells(self) -> Look | None:
        for spell in self.finder.open.values():
            if self.now_s - spell.troubled_s > 2 or spell.bad_s < 1.5:
                continue
            if spell.is_long_enough or spell.longest_stall_s > 1.5:
                if self.now_s - spell.began_s < _CLOSELY_FOR_S or self.now_s - self._looked_s >= _LATER_EVERY_S:
                    return "trouble"
            elif spell.bad_s > _BURST_S and self._may_look(0):
                return "trouble"
        return None

    def _look_at_load(self, load: tuple[float, float], fall: Fall | None) -> Look | None:
        if fall == "unusual" and self._may_look(0):
            return "change"
        if load[0] < _WAITING or self.finder.open:
            # So that the same load, if it comes again, is looked at again.
            self._load_looked_at = self._load_looked_at if load[0] > _WAITING / 3 else (0, 0)
            self._had_changed = False
            return None
        has_changed = any(
            max(pair) > _CHANGED_TIMES * min(pair) for pair in zip(load, self._load_looked_at, strict=True)
        )
        # One second may be chance.
        had_changed, self._had_changed = self._had_changed, has_changed
        if has_changed and had_changed and self._may_look(_KEPT_BACK):
            return "change"
        return "routine" if has_changed == had_changed and self.now_s - self._looked_s >= _ROUTINE_EVERY_S else None

    def _may_look(self, kept_back: int) -> bool:
        if self._saved_looks < kept_back + 1:
            return False
        self._saved_looks -= 1
        return True

    def skip_advice(self) -> None:
        """While a look is going on."""
        self._seen_since_advice = self._seen_since_advice[-1:]
