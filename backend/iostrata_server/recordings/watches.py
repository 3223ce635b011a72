"""Every second of a watch, in the chunk store. Their moments count from the watch's start."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from sqlalchemy.orm import Session

from iostrata_server.recordings import store
from iostrata_server.recordings.chunks import METRIC_NAMES, Spans
from iostrata_server.recordings.models import Series
from iostrata_server.recordings.reading import Stretch, stretch_of
from iostrata_server.store.runs import Run, Watch
from iostrata_spec.diagnosis.recording import WATCHED_COUNTERS, Interval, Recording
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_spec.protocol.events import Sampled

# A series with no device, which has every interval, even one in which nothing was counted.
CLOCK = ""
# A longer watch is read in sums, and only its worst stretches by the second.
_MOST_SECONDS_OF_DEVICES, _MOST_SECONDS, _FEWEST_SECONDS = 80_000, 8000, 64
_WORST_STRETCHES = 2
_MOMENT_ERROR_S = 0.002
_LARGEST_COUNT = 2**48
_IN_FLIGHT, _AWAIT, _STUCK = map(METRIC_NAMES["watched"].index, ("in flight", "await", "stuck"))


def add_series(session: Session, watch: Watch, devices: Iterable[str]) -> list[Series]:
    added = [
        Series(run_id=watch.run_id, key=f"{watch.id} {device}", kind="watched", kernel_name=device)
        for device in devices
    ]
    session.add_all(added)
    session.flush()
    return added


def is_of(watch: Watch, series: Series) -> bool:
    return series.key.startswith(f"{watch.id} ")


def append(session: Session, watch: Watch, recording: Recording) -> None:
    """Keeps the rest of the recording with the watch. Intervals that are sent again are left out."""
    watch.run.revision += 1
    if recording.past:  # it comes whole, in steps that its host has chosen around its stalls
        watch.recording = recording.model_dump_json()
        return
    watch.recording = recording.model_dump_json(exclude={"intervals"})
    devices = {CLOCK, *(own.id for own in recording.layers), *(own.id for own in recording.neighbours)}
    samples = []
    for interval in recording.intervals:
        if round(1000 * interval.start_s) + 1 >= watch.recorded_ms:
            samples.append(sample := _sample(watch, interval, devices))
            watch.recorded_ms = sample.at_ms
    if samples:
        known = {series.kernel_name for series in store.series_of(session, watch.run_id) if is_of(watch, series)}
        add_series(session, watch, sorted(devices - known))
        store.append(session, watch.run, None, samples)
        if until_ms := store.due_until_ms(session, watch.run, None):
            store.compact(session, watch.run, until_ms)


def _sample(watch: Watch, interval: Interval, devices: set[str]) -> Sampled:
    counters = {
        f"{watch.id} {device}": [*counts, min(interval.peak_in_flight.get(device, 0), _LARGEST_COUNT)]
        for device, counts in (interval.counters | {CLOCK: [0] * len(WATCHED_COUNTERS)}).items()
        if device in devices and max(counts) < _LARGEST_COUNT
    }
    at_ms = max(watch.recorded_ms + 1, round(1000 * (interval.start_s + interval.seconds)))
    return Sampled.model_construct(at_ms=at_ms, interval_us=max(1, round(1e6 * interval.seconds)), counters=counters)


def with_intervals(session: Session, run: Run, recordings: dict[Watch, Recording]) -> None:
    """Those of the past, and those that a release before the chunk store kept, have theirs already."""
    if all(recording.intervals for recording in recordings.values()):
        return
    device_count = sum(len(own.layers) + len(own.neighbours) for own in recordings.values())
    most = min(_MOST_SECONDS, max(_FEWEST_SECONDS, _MOST_SECONDS_OF_DEVICES // max(1, device_count)))
    stretch = stretch_of(session, run, None, None, most, ("max",), most_spans_each=most)
    for watch, recording in recordings.items():
        own = [(series, stretch.bucketed(spans, True)) for series, spans in stretch.found if is_of(watch, series)]
        intervals = _intervals(own, stretch)
        tops = {device.id for device in FoundStack(recording.layers).counting_for(recording.layers[0])}
        for bucket in _worst_buckets([spans for series, spans in own if series.kernel_name in tops], stretch):
            first_ms = stretch.origin_ms + bucket * stretch.bucket_ms
            close = stretch_of(session, run, first_ms, first_ms + stretch.bucket_ms - 1, 2**31)
            del intervals[first_ms]
            intervals |= _intervals([pair for pair in close.found if is_of(watch, pair[0])], close)
        recording.intervals = recording.intervals or _end_to_end([intervals[moment] for moment in sorted(intervals)])


def _end_to_end(intervals: list[Interval]) -> list[Interval]:
    """Their lengths are stored more finely than their moments."""
    for earlier, later in pairwise(intervals):
        if abs(earlier.start_s + earlier.seconds - later.start_s) < _MOMENT_ERROR_S:
            later.start_s = round(earlier.start_s + earlier.seconds, 6)
    return intervals


def _worst_buckets(tops: Sequence[Spans], stretch: Stretch) -> set[int]:
    """Those with the slowest seconds, and with seconds in which nothing that was in flight completed."""
    if stretch.bucket_ms == 1000 or not tops:
        return set()
    spans = Spans.joined(list(tops))
    buckets, highest = (spans.rows[:, 0] - stretch.origin_ms) // stretch.bucket_ms, np.nan_to_num(spans.extremes["max"])
    ranked = ([own for own in np.argsort(-column) if column[own] > 0] for column in highest[:, [_AWAIT, _STUCK]].T)
    return {bucket for rows in ranked for bucket in list(dict.fromkeys(buckets[rows].tolist()))[:_WORST_STRETCHES]}


def _intervals(found: Sequence[tuple[Series, Spans]], stretch: Stretch) -> dict[int, Interval]:
    """By the moment of a single sample, or by that at which a bucket begins."""
    counters: dict[int, dict[str, list[float]]] = defaultdict(dict)
    peaks: dict[int, dict[str, int]] = defaultdict(dict)
    times: dict[int, list[int]] = {}
    for series, spans in found:
        moments, in_flight = spans.rows[:, 0], spans.rows[:, -1]
        if stretch.bucket_ms > 1000:
            moments = moments - (moments - stretch.origin_ms) % stretch.bucket_ms
            in_flight = spans.extremes["max"][:, _IN_FLIGHT].astype(np.int64)
        if (device := series.kernel_name) == CLOCK:
            times = dict(zip(moments.tolist(), spans.rows[:, :2].tolist(), strict=True))
            continue
        for moment, counts, peak in zip(
            moments.tolist(), spans.rows[:, 2:-1].tolist(), in_flight.tolist(), strict=True
        ):
            counters[moment][device] = counts
            if peak:
                peaks[moment][device] = peak
    return {
        moment: Interval.model_construct(
            start_s=max(0, round(end_ms / 1e3 - length_us / 1e6, 3)),
            seconds=length_us / 1e6,
            counters=counters[moment],
            peak_in_flight=peaks[moment],
        )
        for moment, (end_ms, length_us) in times.items()
    }
