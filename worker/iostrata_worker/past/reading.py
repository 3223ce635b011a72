"""A stretch of the recorder's frames as one `Recording`, as if it had been watched."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from iostrata_spec.diagnosis.clock import Clock, Zone
from iostrata_spec.diagnosis.condensing import condensed
from iostrata_spec.diagnosis.messages import PastOrder
from iostrata_spec.diagnosis.past import MarkedSpell, Past
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Interval, Recording
from iostrata_spec.diagnosis.separating import stack_under
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_worker.errors import StepError
from iostrata_worker.past import joining
from iostrata_worker.past.coarsening import coarser
from iostrata_worker.past.frames import Frame, Kind, Normals, OwnRun, SpellMark, intervals_in, unpacked
from iostrata_worker.past.joining import Span
from iostrata_worker.past.lineage import Lineage, Names
from iostrata_worker.past.stacks import sharing_disks, tops_of

# From when and to when, in ms. It may give more, and may give a frame twice.
Source = Callable[[int, int], Iterable[Frame]]
T = TypeVar("T")
# The id of the layer to diagnose.
Chooser = Callable[[Lineage], str]

_MOST_INTERVALS, _FEWEST_INTERVALS, _MOST_INTERVALS_OF_DEVICES = 1200, 120, 30_000
_COARSENED_AT_ONCE = 600
_MOST_LOOKS = 200
# For the normal and the arrays' states before the stretch.
LEAD_MS = 900_000
_ROUNDING_S = 0.25
# A stall is told with the seconds around it, in which requests still completed.
_AROUND_A_STALL_MS = 3000


class NothingRecorded(StepError):
    pass


def stretch_of(mark: SpellMark) -> tuple[int, int]:
    margin_ms = _AROUND_A_STALL_MS * mark.has_stalled
    return mark.began_ms - margin_ms, mark.last_ms + margin_ms * mark.has_ended


def read_past(source: Source, order: PastOrder, choose: Chooser | None, today: Names | None = None) -> Recording:
    """With nothing to choose, it is of the whole host."""
    past = _Stretch(source, order.began_ms, order.ended_ms, order.zone, choose)
    if order.at_ms is not None and (nearest := past.spell_nearest_to(order.at_ms)):
        from_ms, to_ms = stretch_of(nearest)
        past = _Stretch(source, max(from_ms, order.began_ms), min(to_ms, order.ended_ms), order.zone, choose)
        return past.recording(today, order.at_ms)
    return past.recording(today, None)


class _Stretch:
    def __init__(self, source: Source, from_ms: int, to_ms: int, zone: Zone, choose: Chooser | None) -> None:
        self._source, self._from_ms, self._to_ms, self._zone = source, from_ms, to_ms, zone
        self._seconds = (to_ms - from_ms) / 1000
        stacks: dict[bytes, int] = {}
        others: dict[tuple[int, int], Frame] = {}
        marks: dict[str, SpellMark] = {}
        for frame in source(from_ms - LEAD_MS, to_ms):
            if frame.kind == Kind.SPELL and self._holds(frame):
                mark = unpacked(SpellMark, frame.payload)
                marks[mark.token] = mark
            elif frame.kind == Kind.COUNTERS and self._holds(frame):
                stacks.setdefault(frame.stack, frame.start_ms)
            elif frame.kind != Kind.COUNTERS and frame.start_ms < to_ms:
                others[frame.kind, frame.start_ms] = frame
        if not stacks:
            raise self._nothing_recorded()
        self._others = sorted(others.values(), key=lambda frame: frame.start_ms)
        self._lineage = Lineage(stacks, from_ms)
        stack = FoundStack(self._lineage.layers)
        self._top = choose(self._lineage) if choose else None
        self._wanted = sharing_disks(stack, [self._top]) if self._top else {layer.id for layer in stack.layers}
        self._tops = [top.id for top in tops_of(stack) if top.id in self._wanted]
        self._marks = [mark for mark in marks.values() if self._felt_at(mark)]
        self._kept_step_s = 1

    def _holds(self, frame: Frame) -> bool:
        return frame.start_ms < self._to_ms and frame.end_ms > self._from_ms

    def _nothing_recorded(self) -> NothingRecorded:
        period = Clock.of(self._from_ms, self._seconds, self._zone).between(0, self._seconds, dated=True)
        return NothingRecorded(f"Nothing was recorded from {period}.")

    def _felt_at(self, mark: SpellMark) -> list[str]:
        return [own for own in map(self._lineage.id_of.get, mark.tops) if own and own in self._wanted]

    def spell_nearest_to(self, at_ms: int) -> SpellMark | None:
        def distance(mark: SpellMark) -> tuple[bool, int]:
            away_ms = max(0, mark.began_ms - at_ms, at_ms - mark.last_ms)
            return bool(away_ms) and not mark.is_incident, away_ms

        return min(self._marks, key=distance, default=None)

    def _ids_in(self, frame: Frame) -> dict[str, str]:
        return {old: new for old, new in self._lineage.ids_in(frame.stack).items() if new in self._wanted}

    def _within(self, from_ms: int, to_ms: int) -> tuple[float, float]:
        return max(0, from_ms - self._from_ms) / 1000, (min(to_ms, self._to_ms) - self._from_ms) / 1000

    def _each_interval(self) -> Iterator[Interval]:
        """A clock that was set back gives some times twice, of which the first is taken."""
        end_s = -float("inf")
        for frame in self._source(self._from_ms, self._to_ms):
            if frame.kind != Kind.COUNTERS or not self._holds(frame):
                continue
            ids = self._ids_in(frame)
            intervals, step_s = intervals_in(frame, ids)
            self._kept_step_s = max(self._kept_step_s, step_s)
            is_renamed = any(old != new for old, new in ids.items())
            for interval in intervals:
                start_s = round(interval.start_s - self._from_ms / 1000, 3)
                inside_s = min(start_s + interval.seconds, self._seconds) - max(0, start_s)
                if start_s < end_s - _ROUNDING_S or inside_s < min(interval.seconds, self._seconds) / 2:
                    continue
                interval.start_s, end_s = start_s, start_s + interval.seconds
                if is_renamed:
                    interval.counters = {ids[own]: counts for own, counts in interval.counters.items()}
                    interval.peak_in_flight = {ids[own]: peak for own, peak in interval.peak_in_flight.items()}
                yield interval

    def _intervals(self, spells: Sequence[tuple[float, float]]) -> list[Interval]:
        most = min(_MOST_INTERVALS, max(_FEWEST_INTERVALS, _MOST_INTERVALS_OF_DEVICES // len(self._wanted)))
        kept: list[Interval] = []
        fresh: list[Interval] = []
        for interval in self._each_interval():
            fresh.append(interval)
            if len(fresh) >= max(most, _COARSENED_AT_ONCE):
                kept += coarser(fresh, self._seconds / most, self._tops, spells)
                fresh = []
        kept += coarser(fresh, self._seconds / most, self._tops, spells) if kept or len(fresh) > most else fresh
        return condensed(kept, 2 * most, self._tops)

    def recording(self, today: Names | None, at_ms: int | None) -> Recording:
        intervals = self._intervals([self._within(mark.began_ms, mark.last_ms) for mark in self._marks])
        if not intervals:
            raise self._nothing_recorded()
        # The stretch grows to hold the whole of its first and last steps.
        early_ms = round(1000 * max(0, -intervals[0].start_s))
        for interval in intervals:
            interval.start_s = max(0, round(interval.start_s + early_ms / 1000, 3))
        self._from_ms -= early_ms
        self._to_ms = max(self._to_ms, self._from_ms + round(1000 * intervals[-1].end_s))
        self._seconds = (self._to_ms - self._from_ms) / 1000
        past = self._past(today, at_ms)
        recording = Recording.model_construct(
            path=WHOLE_HOST,
            started_ms=self._from_ms,
            zone=self._zone,
            layers=[layer for layer in self._lineage.layers if layer.id in self._wanted],
            changes=[change for change in self._lineage.changes if change.layer in self._wanted],
            intervals=intervals,
            tables_read=self._lineage.tables_read,
            usual_await_us={
                own: {way: usual.await_us for way, usual in both.items()} for own, both in past.usual.items()
            },
            past=past,
        )
        self._add_signals(recording, past)
        return stack_under(recording, self._top) if self._top else recording

    def _past(self, today: Names | None, at_ms: int | None) -> Past:
        past = Past(seconds=self._seconds, kept_step_s=self._kept_step_s)
        past.asked_at_s = None if at_ms is None else (at_ms - self._from_ms) / 1000
        past.renamed = (
            {own: name for own, name in self._lineage.renamed_by(today) if own in self._wanted} if today else {}
        )
        for mark in self._marks:
            from_s, to_s = self._within(mark.began_ms, mark.last_ms)
            began_here = mark.began_ms >= self._from_ms - 1000
            past.spells.append(
                MarkedSpell(tops=self._felt_at(mark), from_s=from_s, seconds=to_s - from_s, began_here=began_here)
            )
        # The last before the stretch counts. Later ones only add what that lacks.
        normals = [frame for frame in self._others if frame.kind == Kind.NORMAL]
        before = bisect_left(normals, self._from_ms, key=lambda frame: frame.start_ms)
        for frame in _spread(normals[max(0, before - 1) :], _MOST_LOOKS):
            ids = self._ids_in(frame)
            for own, usual in unpacked(Normals, frame.payload).root.items():
                if own in ids:
                    past.usual[ids[own]] = usual | past.usual.get(ids[own], {})
        for frame in (frame for frame in self._others if frame.kind == Kind.OWN_RUN and self._holds(frame)):
            if not self._ids_in(frame).keys().isdisjoint(unpacked(OwnRun, frame.payload).layers):
                from_s, to_s = self._within(frame.start_ms, frame.end_ms)
                past.own_runs_s += to_s - from_s
        return past

    def _add_signals(self, recording: Recording, past: Past) -> None:
        frames = (
            own
            for own in self._others
            if own.kind in (Kind.SIGNALS, Kind.LOOK) and own.end_ms > self._from_ms - LEAD_MS
        )
        spans = [Span.of(frame, self._from_ms, self._ids_in(frame)) for frame in frames]
        looks = [span for span in spans if span.signals.activity and span.to_s > 0]
        # One that lies mostly outside tells of another time.
        inside = [look for look in looks if look.overlap_s(0, self._seconds) >= 0.4 * min(look.seconds, self._seconds)]
        spells = [(spell.from_s, spell.from_s + spell.seconds) for spell in past.spells]
        shares = joining.shares_of(_spread(inside, _MOST_LOOKS), recording.intervals, self._tops, spells)
        past.sampled_s = sum(look.overlap_s(0, self._seconds) for look in shares)
        past.sync_starts = list(joining.sync_starts(spans))
        recording.host = joining.joined_host(spans, 0, self._seconds)
        recording.host.cgroups = joining.joined_cgroups(shares)
        recording.host.kernel_threads = joining.joined_kernel_threads(shares)
        recording.arrays = joining.joined_arrays(spans, self._seconds)
        recording.conditions = joining.joined_conditions(looks, self._seconds)
        recording.activity = joining.joined_activity(shares, self._seconds)
        allocated: Counter[str] = Counter()
        for look, share in shares.items():
            times = share * recording.seconds / look.seconds
            allocated.update({pool: round(times * size) for pool, size in look.signals.allocated_bytes.items()})
        recording.allocated_bytes = dict(allocated)


def _spread(things: Sequence[T], most: int) -> Sequence[T]:
    return things[:: 1 + len(things) // most]


def zone_here(at_ms: int) -> Zone:
    return Zone.of(datetime.fromtimestamp(at_ms / 1000).astimezone())
