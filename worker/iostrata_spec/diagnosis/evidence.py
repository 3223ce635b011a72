"""A recording with what is worked out from it once, for the table and for every finding."""

from functools import reduce

from iostrata_spec.diagnosis.own_time import own_time
from iostrata_spec.diagnosis.recording import DIRECTIONS, Interval, Recording
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_spec.diagnosis.traffic import Traffic
from iostrata_spec.diagnosis.waits import uncounted_waits
from iostrata_spec.diagnosis.waterfall import waterfall


class Evidence:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.stack = recording, FoundStack(recording.layers)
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
