"""A stretch of a recording, with what is worked out from it once, for the table and for every rule.

A watch is a window, and so are pasted iostat tables and the trials of a benchmark's row.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from iostrata_spec.diagnosis.clock import Clock
from iostrata_spec.diagnosis.condensing import condensed, joined_up_to
from iostrata_spec.diagnosis.own_time import OwnTime, own_time
from iostrata_spec.diagnosis.recording import Interval, Recording
from iostrata_spec.diagnosis.recounting import Recounting
from iostrata_spec.diagnosis.report import Gap
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack, Neighbour
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Traffic
from iostrata_spec.diagnosis.users import Users
from iostrata_spec.diagnosis.waits import UncountedWait, Waits, controller_waits, uncounted_waits
from iostrata_spec.diagnosis.waterfall import Share, waterfall
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.units import format_duration
from iostrata_spec.wording import counted

# Each part's await is shared out among all the layers, so a large stack is given fewer parts.
_MOST_PARTS, _FEWEST_PARTS, _MOST_PARTS_OF_LAYERS = 600, 32, 20_000
_FELT_WAITING = 0.4
_LATEST_READING_S = 2


class Window:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        counted_by = recording.read_from or ("iostat" if recording.pasted_tables else "the kernel")
        self.stack = FoundStack(recording.layers, counted_by)
        most = min(_MOST_PARTS, max(_FEWEST_PARTS, _MOST_PARTS_OF_LAYERS // len(recording.layers)))
        tops = {device.id for device in self.stack.counting_for(self.stack.top)}
        self._parts = condensed(recording.intervals, most, tops)
        whole = Interval.joining(self._parts)
        self._recounting = Recounting(self.stack, whole)
        self.whole = self._recounting.of(whole)
        self.over_time = [Traffic(self.stack, interval) for interval in self._parts]
        self.users = Users(recording.activity, self.stack)
        self.disks = [layer for layer in self.stack.layers if layer.passing == "end" or not layer.on]
        self.waits = Waits([*uncounted_waits(recording, self.whole), *controller_waits(self.users, self.disks)])
        self.waterfalls = {direction: waterfall(self.whole, direction, self.waits) for direction in DIRECTIONS}
        self.syncing = {array.layer for array in recording.arrays if array.action}

    @staticmethod
    def holds_up(waiting: float) -> bool:
        """Whether so many threads or requests, on average, are enough for an application to feel it."""
        return waiting >= _FELT_WAITING

    @property
    def end_s(self) -> float:
        return self._parts[-1].end_s

    @cached_property
    def clock(self) -> Clock | None:
        started_ms = self.recording.started_ms
        return None if started_ms is None else Clock.of(started_ms, self.end_s, self.recording.zone)

    @property
    def period(self) -> str | None:
        if self.clock is None:
            return None
        period = self.clock.between(self._parts[0].start_s, self.end_s, dated=True)
        return period if self.clock.zone else f"{period}, in a zone that the text does not name"

    def at(self, at_s: float) -> str:
        """It begins a sentence."""
        return f"At {self.clock.at(at_s)}" if self.clock else f"After {format_duration(at_s)}"

    def during(self, from_s: float, seconds: float) -> str:
        if self.clock:
            return f"from {self.clock.between(from_s, from_s + max(1, seconds))}"
        return f"for {format_duration(seconds)}, from {format_duration(from_s)} into the watch"

    @cached_property
    def gaps(self) -> list[Gap]:
        gaps = [
            Gap(start_s=earlier.end_s, seconds=later.start_s - earlier.end_s)
            for earlier, later in pairwise(self._parts)
            if later.is_apart_from(earlier)
        ]
        if past := self.recording.past:
            first, last = (
                Gap(start_s=0, seconds=self._parts[0].start_s),
                Gap(start_s=self.end_s, seconds=past.seconds - self.end_s),
            )
            # A coarse step that lies mostly outside is left out, and that is no gap.
            least_s = _LATEST_READING_S + past.kept_step_s / 2
            return [*[first] * (first.seconds > least_s), *gaps, *[last] * (last.seconds > least_s)]
        return gaps

    @cached_property
    def unbroken(self) -> list[list[Traffic]]:
        """`over_time`, parted at its gaps."""
        stretches = [self.over_time[:1]]
        for earlier, later in pairwise(self.over_time):
            if later.interval.is_apart_from(earlier.interval):
                stretches.append([])
            stretches[-1].append(later)
        return stretches

    def traffic_in(self, parts: Sequence[Interval]) -> Traffic:
        return self._recounting.of(Interval.joining(parts), is_a_part=True)

    @cached_property
    def directions(self) -> list[Direction]:
        return sorted(DIRECTIONS, key=lambda direction: -self.whole.of(self.stack.top, direction).waited_ms)

    def noun_for(self, direction: Direction) -> str:
        """With one await, it is not known which of the two was slow."""
        return "request" if self.recording.has_one_await else direction

    def share_at(self, layer: FoundLayer, only: Direction | None = None, each_us: float | None = None) -> float:
        """About how much of the waiting at the top is spent in a layer and beneath it, or for `each_us` there."""
        spent_ms = 0.0
        for direction in [only] if only else DIRECTIONS:
            at_top, shares = self.whole.of(self.stack.top, direction), self.waterfalls[direction]
            inside = {layer.id, *(lower.id for lower in self.stack.all_beneath(layer))}
            here_us = each_us or self.whole.of(layer, direction).await_us or 0
            if not each_us and any(share.layer is layer for share in shares):
                here_us = sum(share.us for share in shares if share.layer.id in inside)
            spent_ms += min(at_top.waited_ms, here_us * at_top.count / 1000)
        return spent_ms / (self.whole.waited_ms(self.stack.top) or 1)

    @cached_property
    def own(self) -> dict[tuple[str, Direction], OwnTime]:
        return {
            (layer.id, direction): own_time(self.whole, layer, direction, self.waits)
            for layer in self.stack.layers
            for direction in DIRECTIONS
        }

    @cached_property
    def neighbours_on(self) -> dict[str, list[Neighbour]]:
        found = defaultdict(list)
        for neighbour in self.recording.neighbours:
            for lower in neighbour.on:
                found[lower].append(neighbour)
        return found

    @property
    def span(self) -> str:
        if self.recording.is_of_trials:
            return counted(len(self.recording.intervals), "trial")
        tables = None if self.recording.read_from and self.clock else self.recording.pasted_tables
        return counted(tables, "iostat table") if tables else format_duration(self.whole.seconds)

    @cached_property
    def moments(self) -> dict[Direction, list[Traffic]]:
        return {direction: self._moments(direction) for direction in DIRECTIONS}

    def _moments(self, direction: Direction) -> list[Traffic]:
        """Parts, joined until most have enough requests for a mean. Trials and tables without times have no moments."""
        is_untimed = self.recording.pasted_tables and not self.clock
        if not self.waterfalls[direction] or is_untimed or self.recording.is_of_trials:
            return []
        seconds = 1.5 * FEWEST_REQUESTS * self.whole.seconds / self.whole.of(self.stack.top, direction).count
        return [self._recounting.of(interval, is_a_part=True) for interval in joined_up_to(self._parts, seconds)]

    def waterfall_in(self, moment: Traffic, direction: Direction) -> list[Share]:
        reason = "the two hosts' counters are not read at the same moments"
        initiators = (layer for layer in self.stack.layers if layer.export and layer.on)
        between_hosts = (UncountedWait(layer, DIRECTIONS, reason, includes_layer=True) for layer in initiators)
        waits = [*self.waits.all, *uncounted_waits(self.recording, moment), *between_hosts]
        return waterfall(moment, direction, Waits(wait for wait in waits if wait.touches(moment.interval)))
