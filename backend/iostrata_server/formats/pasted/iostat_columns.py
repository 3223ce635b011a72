"""The columns of every iostat version, under the names and units of today's `iostat -xk`."""

from collections.abc import Sequence
from dataclasses import dataclass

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


def is_heading(word: str) -> bool:
    return word.lower() in _HEADINGS or word.lower() in _UNUSED


class Layout:
    """One table's columns, shared by all its rows."""

    __slots__ = ("factors", "headings", "places")

    def __init__(self, headings: Sequence[str]) -> None:
        self.headings = tuple(heading.lower() for heading in headings)
        known = [_HEADINGS.get(heading) for heading in self.headings]
        self.factors = [each[1] if each else 1 for each in known]
        self.places = {each[0]: place for place, each in enumerate(known) if each}


@dataclass(slots=True)
class DeviceRow:
    """Converted on demand, because a long log has hundreds of thousands."""

    name: str
    layout: Layout
    printed: Sequence[float]

    def values(self) -> dict[str, float]:
        """By column, with what follows from the printed ones. A mean over no requests is absent, not 0."""
        values = {
            name: self.printed[place] * self.layout.factors[place]
            for name, place in self.layout.places.items()
            if 0 <= self.printed[place] < 1e20
        }
        reads, writes, both = FAMILIES
        for read, write, total in zip(reads[:3], writes[:3], both[:3], strict=True):
            if read in values and write in values:
                values.setdefault(total, values[read] + values[write])
        for index in (4, 5):
            if values.get("tps") and {"r/s", "w/s", reads[index], writes[index]} <= values.keys():
                weighted = values["r/s"] * values[reads[index]] + values["w/s"] * values[writes[index]]
                values.setdefault(both[index], weighted / values["tps"])
        unit_kib = max((self.layout.factors[at] for name, at in self.layout.places.items() if "kB" in name), default=1)
        for ios, kib, merges, merged, wait, size in FAMILIES:
            if values.get(ios) == 0 and not values.get(size):
                for name in (merged, wait, size):
                    if not values.get(name):
                        values.pop(name, None)
            elif values.get(ios, 0) >= _LEAST_PRECISE_RATE:
                if merges in values:
                    values.setdefault(merged, 100 * values[merges] / (values[merges] + values[ios]))
                if values.get(kib, 0) >= _LEAST_PRECISE_RATE * unit_kib:
                    values.setdefault(size, values[kib] / values[ios])
        return values
