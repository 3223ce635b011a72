"""Learns each device's usual await, and the load that it carries at that await."""

import math
from collections.abc import Mapping, Sequence

from iostrata_spec.diagnosis.past import Usual
from iostrata_spec.diagnosis.traffic import COLUMNS, FEWEST_REQUESTS
from iostrata_spec.tails import Direction

_BINS_PER_DOUBLING = 2
# Awaits in so many bins above the median's still count as about the usual.
_NEAR_BINS = 2
_HALF_LIFE_S = 7 * 86400
_FORGOTTEN_S = 0.5
# The kernel counts whole milliseconds, so a quick device's requests can seem to take none.
_LEAST_AWAIT_US = 10

# Its seconds; the sums over them of await, size and IOPS; and the highest IOPS and bytes a second.
_Bin = list[float]
# By identity, direction and the bin of the await.
Bins = dict[str, dict[Direction, dict[int, _Bin]]]


class Normal:
    def __init__(self, bins: Bins) -> None:
        self.bins = bins

    def learn(self, identity: str, rows: Sequence[Sequence[float]], seconds: float) -> None:
        """From the counters of the seconds in which the device had requests, and nothing was wrong."""
        sums = [sum(column) for column in zip(*(row[:8] for row in rows), strict=True)]
        iops, bytes_per_s = (sums[0] + sums[4]) / seconds, 512 * (sums[2] + sums[6]) / seconds
        for direction, columns in COLUMNS.items():
            count, _, sectors, waited_ms = sums[columns]
            if count >= FEWEST_REQUESTS:
                await_us = max(_LEAST_AWAIT_US, 1000 * waited_ms / count)
                bins = self.bins.setdefault(identity, {}).setdefault(direction, {})  # type: ignore[arg-type]
                own = bins.setdefault(round(_BINS_PER_DOUBLING * math.log2(await_us)), [0.0] * 6)
                added = (seconds, seconds * await_us, seconds * 512 * sectors / count, seconds * iops)
                own[:] = *map(sum, zip(own, added, strict=False)), max(own[4], iops), max(own[5], bytes_per_s)

    def age(self, seconds: float) -> None:
        """Loads change, and devices go."""
        kept = 0.5 ** (seconds / _HALF_LIFE_S)
        for identity, both in list(self.bins.items()):
            for direction, bins in both.items():
                both[direction] = {
                    at: [kept * value for value in own] for at, own in bins.items() if own[0] > _FORGOTTEN_S
                }
            if not any(both.values()):
                del self.bins[identity]

    def forget(self, identity: str) -> None:
        self.bins.pop(identity, None)

    def usual(self, identity: str) -> dict[Direction, Usual]:
        return {direction: _usual_in(bins) for direction, bins in self.bins.get(identity, {}).items() if bins}


def _usual_in(bins: Mapping[int, _Bin]) -> Usual:
    left_s = sum(own[0] for own in bins.values()) / 2
    for middle in sorted(bins):
        if (left_s := left_s - bins[middle][0]) < 0:
            break
    seconds, await_us, size_bytes, iops, _, _ = bins[middle]
    near = [own for at, own in bins.items() if at <= middle + _NEAR_BINS]
    return Usual(
        await_us=round(await_us / seconds),
        size_bytes=round(size_bytes / seconds),
        iops=round(iops / seconds, 1),
        most_iops=round(max(own[4] for own in near), 1),
        most_bytes_per_s=round(max(own[5] for own in near)),
    )
