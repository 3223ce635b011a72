"""Joins a recording's seconds into fewer intervals, and leaves the worst as they are."""

import math
from collections.abc import Collection, Iterator, Sequence
from statistics import median

from iostrata_spec.diagnosis.recording import Interval
from iostrata_spec.diagnosis.traffic import Requests

_TIMES_THE_USUAL = 3


def condensed(intervals: Sequence[Interval], most: int, tops: Collection[str]) -> list[Interval]:
    """`tops` are the devices that count the application's requests."""
    if len(intervals) <= most:
        return list(intervals)
    worst = _worst(intervals, tops, most // 8)
    seconds = sum(interval.seconds for interval in intervals) / (most - 2 * len(worst))
    return list(joined_up_to(intervals, seconds, worst))


def joined_up_to(intervals: Sequence[Interval], seconds: float, apart: Collection[int] = ()) -> Iterator[Interval]:
    """Each is at least so long, except those `apart`, by their index, and those that they or a gap cut short."""
    first, so_far_s = 0, 0.0
    for index, interval in enumerate(intervals, 1):
        so_far_s += interval.seconds
        is_last = index == len(intervals) or intervals[index].is_apart_from(interval)
        if so_far_s >= seconds or is_last or index in apart or index - 1 in apart:
            yield Interval.joining(intervals[first:index])
            first, so_far_s = index, 0


def _worst(intervals: Sequence[Interval], tops: Collection[str], most: int) -> set[int]:
    def await_us(interval: Interval) -> float:
        """Without end where requests were in flight and none completed."""
        rows = [interval.counters[device] for device in tops if device in interval.counters]
        requests = Requests.counted_in(rows, "read") + Requests.counted_in(rows, "write")
        is_stuck = not requests.count and not interval.peak_in_flight.keys().isdisjoint(tops)
        return math.inf if is_stuck else requests.await_us or 0

    awaits = list(map(await_us, intervals))
    usual_us = median([own for own in awaits if 0 < own < math.inf] or [0])
    # The second after a stall holds its whole wait, so stuck seconds must leave room for slow ones.
    stuck = [index for index, own in enumerate(awaits) if own == math.inf][: most // 2]
    slow = sorted((own, index) for index, own in enumerate(awaits) if _TIMES_THE_USUAL * usual_us < own < math.inf)
    return {*stuck, *(index for _, index in slow[::-1][: most - len(stuck)])}
