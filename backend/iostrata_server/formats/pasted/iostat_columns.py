"""The columns of every iostat version, under the names and units of today's `iostat -xk`."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import numpy as np
from numpy.typing import NDArray

# By name, a value for each row. NaN where a row has none.
Columns = dict[str, NDArray[np.float64]]

# Reads, writes and both, each as: requests, kB, merges, share merged, wait, request size.
FAMILIES = (
    ("r/s", "rkB/s", "rrqm/s", "%rrqm", "r_await", "rareq-sz"),
    ("w/s", "wkB/s", "wrqm/s", "%wrqm", "w_await", "wareq-sz"),
    ("tps", "kB/s", "rqm/s", "%rqm", "await", "areq-sz"),
)
_DISCARDS_AND_FLUSHES = ("d/s", "dkB/s", "drqm/s", "%drqm", "d_await", "dareq-sz", "f/s", "f_await")
_NAMES = (*FAMILIES[0], *FAMILIES[1], *FAMILIES[2], *_DISCARDS_AND_FLUSHES, "aqu-sz", "%util")

# By lower-case heading: our name, and the factor to our unit. iostat's kB and MB are binary.
_HEADINGS: dict[str, tuple[str, float]] = {
    **{name.lower(): (name, 1) for name in _NAMES},
    **{
        f"{letter}{unit}/s": (f"{letter}kB/s", factor)
        for letter in ("r", "w", "d", "")
        for unit, factor in (("sec", 0.5), ("mb", 1024), ("gb", 1024**2))
    },
    **{
        f"{unit}_{word}/s": (f"{letter}kB/s", factor)
        for letter, word in (("r", "read"), ("w", "wrtn"), ("d", "dscd"))
        for unit, factor in (("blk", 0.5), ("kb", 1), ("mb", 1024))
    },
    "avgrq-sz": ("areq-sz", 0.5),
    "avgqu-sz": ("aqu-sz", 1),
}
_UNUSED = {
    "svctm",
    *(f"{unit}_{word}" for unit in ("blk", "kb", "mb") for word in ("read", "wrtn", "dscd", "w+d", "w+d/s")),
}
# A rate printed to two decimals is within 1% from here up.
_LEAST_PRECISE_RATE = 0.5
# A header with one of these is BSD's or Solaris's.
BSD_THROUGHPUT = frozenset(("kr/s", "mr/s"))


def is_heading(word: str) -> bool:
    return word.lower() in _HEADINGS or word.lower() in _UNUSED


class Layout:
    """One table's columns, shared by all its rows."""

    __slots__ = ("factors", "headings", "least_precise_rate", "places")

    def __init__(self, headings: Sequence[str], least_precise_rate: float = _LEAST_PRECISE_RATE) -> None:
        self.least_precise_rate = least_precise_rate
        self.headings = tuple(heading.lower() for heading in headings)
        known = [_HEADINGS.get(heading) for heading in self.headings]
        self.factors = [column[1] if column else 1 for column in known]
        self.places = {column[0]: place for place, column in enumerate(known) if column}

    def columns(self, printed: NDArray[np.float64]) -> Columns:
        """With what follows from the printed ones. A mean over no requests is absent, not 0."""
        sound = np.asfortranarray(np.where((printed >= 0) & (printed < 1e20), printed, np.nan) * self.factors)
        values = dict.fromkeys(_NAMES, np.full(len(printed), np.nan))
        values |= {name: sound[:, place] for name, place in self.places.items()}

        def derive(name: str, value: NDArray[np.float64], where: NDArray[np.bool_] | bool = True) -> None:
            values[name] = np.where(np.isnan(values[name]) & where, value, values[name])

        reads, writes, both = FAMILIES
        for read, write, total in zip(reads[:3], writes[:3], both[:3], strict=True):
            derive(total, values[read] + values[write])
        unit_kib = max((self.factors[at] for name, at in self.places.items() if "kB" in name), default=1)
        with np.errstate(all="ignore"):
            for index in (4, 5):
                weighted = values["r/s"] * values[reads[index]] + values["w/s"] * values[writes[index]]
                derive(both[index], weighted / values["tps"], values["tps"] > 0)
            for ios, kib, merges, merged, wait, size in FAMILIES:
                idle, busy = (values[ios] == 0) & ~(values[size] > 0), values[ios] >= self.least_precise_rate
                for name in (merged, wait, size):
                    values[name] = np.where(idle & (values[name] == 0), np.nan, values[name])
                derive(merged, 100 * values[merges] / (values[merges] + values[ios]), busy)
                derive(size, values[kib] / values[ios], busy & (values[kib] >= _LEAST_PRECISE_RATE * unit_kib))
        return values


@dataclass(slots=True)
class DeviceRow:
    """Converted on demand and together, because a long log has hundreds of thousands."""

    name: str
    layout: Layout
    printed: "array[float]"

    def values(self) -> dict[str, float]:
        return by_row(columns_of([self]))[0]


def columns_of(rows: Sequence[DeviceRow]) -> Columns:
    places: dict[Layout, list[int]] = {}
    for place, row in enumerate(rows):
        places.setdefault(row.layout, []).append(place)
    table = np.empty((len(_NAMES), len(rows)))
    for layout, own in places.items():
        printed = np.frombuffer(b"".join([rows[place].printed for place in own]))
        columns = layout.columns(printed.reshape(len(own), -1))
        if len(places) == 1:
            return columns
        table[:, own] = list(columns.values())
    return dict(zip(_NAMES, table, strict=True))


def by_row(columns: Columns) -> list[dict[str, float]]:
    table = np.array(list(columns.values())).T.tolist()
    return [{name: value for name, value in zip(columns, row, strict=True) if not isnan(value)} for row in table]
