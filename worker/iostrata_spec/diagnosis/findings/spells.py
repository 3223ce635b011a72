"""When, in another tool's history, the stack or one of its disks was far slower than usual.

A mean over a day hides ten bad minutes, and a mean over eight disks hides the one that was slow.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median

from iostrata_spec.diagnosis.findings.timing import is_spike, largest_share
from iostrata_spec.diagnosis.reasons import Reasons
from iostrata_spec.diagnosis.recording import Interval
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import Requests, Traffic
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, cause
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.wording import counted, duration

_FEWEST_FOR_USUAL = 3


def usual_awaits_us(intervals: Sequence[Interval]) -> dict[str, dict[Direction, float]]:
    """By device, the median await of the intervals in which it had one."""
    awaits: dict[str, dict[Direction, list[float]]] = {}
    for interval in intervals:
        for device, counts in interval.counters.items():
            for direction in DIRECTIONS:
                if await_us := Requests.counted_in([counts], direction).await_us:
                    awaits.setdefault(device, {}).setdefault(direction, []).append(await_us)
    return {
        device: {direction: median(own) for direction, own in by_direction.items() if len(own) >= _FEWEST_FOR_USUAL}
        for device, by_direction in awaits.items()
    }


def findings(window: Window, reasons: Reasons) -> Iterator[Finding]:
    top = window.stack.top
    for direction in window.directions[: 1 if window.recording.has_one_await else None]:
        found = (_Spells(window, layer, direction) for layer in window.disks if layer is not top)
        spells = _Spells(window, top, direction)
        if not spells.all:
            spells = max(found, key=lambda own: own.worst_extra_ms, default=spells)
        if spells.all:
            yield spells.finding(reasons)


class _Spells:
    """Of one layer, the worst first."""

    def __init__(self, window: Window, layer: FoundLayer, direction: Direction) -> None:
        self._window, self._layer, self._direction = window, layer, direction
        self._usual_us = self._usual()
        raised = (list(run) for own in window.unbroken for is_up, run in groupby(own, key=self._is_raised) if is_up)
        joined = (window.traffic_in([part.interval for part in run]) for run in raised if any(map(self._is_slow, run)))
        self.all = sorted((own for own in joined if self._requests(own).are_enough), key=self._extra_ms, reverse=True)
        self.worst_extra_ms = self._extra_ms(self.all[0]) if self.all else 0

    def _requests(self, traffic: Traffic) -> Requests:
        if self._window.recording.has_one_await:
            return traffic.both(self._layer)
        return traffic.of(self._layer, self._direction)

    def _usual(self) -> float | None:
        devices = self._window.stack.counting_for(self._layer)
        known = [self._window.recording.usual_await_us.get(device.id, {}).get(self._direction) for device in devices]
        if known and all(known):
            return median(filter(None, known))
        awaits = [await_us for part in self._window.over_time if (await_us := self._requests(part).await_us)]
        return median(awaits) if len(awaits) >= _FEWEST_FOR_USUAL else None

    def _is_slow(self, traffic: Traffic) -> bool:
        return bool(self._usual_us and is_spike(self._requests(traffic), self._usual_us))

    def _is_raised(self, traffic: Traffic) -> bool:
        """Less keeps a spell going than begins one, or one that hovers at the limit would fall into pieces."""
        requests = self._requests(traffic)
        return bool(self._usual_us and is_spike(replace(requests, waited_ms=2 * requests.waited_ms), self._usual_us))

    def _extra_ms(self, traffic: Traffic) -> float:
        requests = self._requests(traffic)
        return requests.waited_ms - (self._usual_us or 0) * requests.count / 1000

    def finding(self, reasons: Reasons) -> Finding:
        window, (worst, *others) = self._window, self.all
        requests, usual_us = self._requests(worst), self._usual_us or 0
        when = window.during(worst.interval.start_s, worst.seconds)
        noun = window.noun_for(self._direction)
        took, usual = duration(requests.await_us or 0), duration(usual_us)
        shares = window.waterfall_in(worst, self._direction) if self._layer is window.stack.top else []
        device: str | None = self._layer.device
        if shares and self._layer.on:
            device, _, where = largest_share(shares, reasons)
            text = f"{when[0].upper()}{when[1:]}, {noun}s took {took}, against the usual {usual}. {where}"
        else:
            text = f"{when[0].upper()}{when[1:]}, {device} took {took} for each {noun}, against its usual {usual}."
        if others:
            again = window.during(others[0].interval.start_s, others[0].seconds)
            text += (
                f" It was slow {counted(len(others), 'more time')}, most of all" if others[1:] else " It was slow too"
            )
            text += f" {again}."
        figures = {"start_s": worst.interval.start_s, "seconds": worst.seconds}
        figures |= {"await_us": requests.await_us or 0, "usual_us": usual_us}
        is_felt = window.holds_up(requests.waited_ms / 1000 / worst.seconds)
        share = self.worst_extra_ms / (window.whole.waited_ms(window.stack.top) or self.worst_extra_ms)
        return cause("slow-spell" if is_felt else "light-spell", device, text, figures, share=share)
