"""Joins seconds into longer steps. The worst seconds stay as they are, and stalls and slow spells keep their ends."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from iostrata_spec.diagnosis.condensing import joined_up_to
from iostrata_spec.diagnosis.recording import Interval
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_worker.past.frames import (
    Frame,
    Kind,
    Signals,
    SpellMark,
    counters_frame,
    intervals_in,
    packed,
    stack_in,
    unpacked,
)
from iostrata_worker.past.joining import Span, joined_host
from iostrata_worker.past.stacks import tops_of

_MOST_WORST_SECONDS = 4
_FINER_IN_SPELLS = 6
_STEPS_IN_A_FRAME = 20
_ROUNDING_MS = 500


def coarser(
    intervals: Sequence[Interval], step_s: float, tops: Collection[str], spells: Sequence[tuple[float, float]]
) -> Iterator[Interval]:
    """`spells` are from when to when."""
    worst = _worst_seconds(intervals, tops)

    def state(index: int) -> tuple[bool, list[str]]:
        interval = intervals[index]
        middle_s = interval.start_s + interval.seconds / 2
        is_in_a_spell = any(from_s <= middle_s <= to_s for from_s, to_s in spells)
        # A suspended device shows no request in flight.
        wanted = (top for top in tops if is_in_a_spell or top in interval.peak_in_flight)
        return is_in_a_spell, [
            top for top in wanted if (counts := interval.counters.get(top)) and not counts[0] + counts[4]
        ]

    for (is_in_a_spell, _), indices in groupby(range(len(intervals)), key=state):
        first, *others = indices
        own_step_s = step_s / _FINER_IN_SPELLS if is_in_a_spell else step_s
        yield from joined_up_to(intervals[first : first + 1 + len(others)], own_step_s, {at - first for at in worst})


def _worst_seconds(intervals: Sequence[Interval], tops: Collection[str]) -> set[int]:
    """Each top's slowest, of the slowest tops."""

    def slowest(top: str) -> tuple[float, int]:
        rows = ((interval.counters.get(top), index) for index, interval in enumerate(intervals))
        awaits = (((row[3] + row[7]) / (row[0] + row[4]), index) for row, index in rows if row and row[0] + row[4])
        return max(awaits, default=(0, 0))

    return {index for await_ms, index in sorted(map(slowest, tops))[-_MOST_WORST_SECONDS:] if await_ms}


def coarser_frames(frames: Sequence[Frame], step_s: int) -> list[Frame]:
    of_kind = {kind: [frame for frame in frames if frame.kind == kind] for kind in Kind}
    marks = {unpacked(SpellMark, frame.payload).token: frame for frame in of_kind[Kind.SPELL]}
    spells = [(frame.start_ms / 1000, frame.end_ms / 1000) for frame in marks.values()]
    kept = [*marks.values(), *of_kind[Kind.OWN_RUN], *of_kind[Kind.NORMAL][:1], *of_kind[Kind.NORMAL][1:][-1:]]
    for run in _runs(of_kind[Kind.COUNTERS], _STEPS_IN_A_FRAME * step_s):
        tops = [top.id for top in tops_of(FoundStack(stack_in(run[0].stack).layers))]
        intervals = list(coarser([own for frame in run for own in intervals_in(frame)[0]], step_s, tops, spells))
        kept.append(counters_frame(intervals, run[0].stack, max(frame.await_us for frame in run), step_s))
    kept += _fewer_signals(
        sorted([*of_kind[Kind.SIGNALS], *of_kind[Kind.LOOK]], key=lambda own: own.start_ms), step_s, spells
    )
    return sorted(kept, key=lambda frame: frame.start_ms)


def _runs(frames: Sequence[Frame], longest_s: float) -> Iterator[list[Frame]]:
    """Those that follow each other with no gap, on the same stack."""
    run: list[Frame] = []
    for frame in frames:
        is_full = run and frame.end_ms - run[0].start_ms > 1000 * longest_s
        if run and (is_full or frame.stack != run[0].stack or abs(frame.start_ms - run[-1].end_ms) > _ROUNDING_MS):
            yield run
            run = []
        run.append(frame)
    if run:
        yield run


def _fewer_signals(frames: Sequence[Frame], step_s: int, spells: Sequence[tuple[float, float]]) -> Iterator[Frame]:
    """A spell keeps its looks, and other times one for each coarse frame."""
    next_look_ms, joinable = 0, []
    for frame in frames:
        is_in_a_spell = any(frame.start_ms <= 1000 * to_s and 1000 * from_s <= frame.end_ms for from_s, to_s in spells)
        if is_in_a_spell or (frame.kind == Kind.LOOK and frame.start_ms >= next_look_ms):
            next_look_ms = next_look_ms if is_in_a_spell else frame.start_ms + 1000 * _STEPS_IN_A_FRAME * step_s
            yield frame
        else:
            joinable.append(frame)

    def arrays_doing(frame: Frame) -> object:
        return [(own.layer, own.action, own.missing_members) for own in unpacked(Signals, frame.payload).arrays]

    for _, alike in groupby(joinable, key=arrays_doing):
        for run in _runs(list(alike), _STEPS_IN_A_FRAME * step_s):
            spans = [Span.of(frame) for frame in run]
            signals = Signals(host=joined_host(spans, spans[0].from_s, spans[-1].to_s), arrays=spans[-1].signals.arrays)
            yield Frame(Kind.SIGNALS, run[0].start_ms, run[-1].end_ms, packed(signals), run[0].stack)
