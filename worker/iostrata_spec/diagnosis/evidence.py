"""A recording with what is worked out from it once, for the table and for every finding."""

import math
from functools import reduce

from iostrata_spec.diagnosis.own_time import own_time
from iostrata_spec.diagnosis.recording import Interval, Recording
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Traffic
from iostrata_spec.diagnosis.waits import UncountedWait, uncounted_waits
from iostrata_spec.diagnosis.waterfall import Share, waterfall
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.units import format_duration
from iostrata_spec.wording import counted


class Evidence:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.stack = FoundStack(recording.layers, "iostat" if recording.pasted_tables else "the kernel")
        self.whole = Traffic(self.stack, reduce(Interval.joined, recording.intervals))
        self.over_time = [Traffic(self.stack, interval) for interval in recording.intervals]
        self.waits = list(uncounted_waits(recording, self.whole))
        self.own = {
            (layer.id, direction): own_time(self.whole, layer, direction, self.waits)
            for layer in self.stack.layers
            for direction in DIRECTIONS
        }
        self.waterfalls = {direction: waterfall(self.whole, direction, self.waits) for direction in DIRECTIONS}
        self.syncing = {array.layer for array in recording.arrays if array.action}
        self.moments = {direction: self._moments(direction) for direction in DIRECTIONS}

    @property
    def span(self) -> str:
        tables = self.recording.pasted_tables
        return counted(tables, "iostat table") if tables else format_duration(self.whole.seconds)

    def _moments(self, direction: Direction) -> list[Traffic]:
        """Intervals, joined until most have enough requests for a mean. Pasted tables have no known times."""
        if not self.waterfalls[direction] or self.recording.pasted_tables:
            return []
        intervals = self.recording.intervals
        requests = self.whole.of(self.stack.top, direction).count
        length = math.ceil(1.5 * FEWEST_REQUESTS * len(intervals) / requests)
        starts = range(0, len(intervals), length)
        return [Traffic(self.stack, reduce(Interval.joined, intervals[start : start + length])) for start in starts]

    def waterfall_in(self, moment: Traffic, direction: Direction) -> list[Share]:
        reason = "the two hosts' counters are not read at the same moments"
        initiators = (layer for layer in self.stack.layers if layer.export and layer.on)
        between_hosts = (UncountedWait(layer, DIRECTIONS, reason, includes_layer=True) for layer in initiators)
        return waterfall(moment, direction, [*self.waits, *uncounted_waits(self.recording, moment), *between_hosts])
