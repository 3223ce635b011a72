"""The most exact figures that fio's rounded text allows."""

import re
from dataclasses import dataclass
from math import log2

from iostrata_server.formats.pasted.model import Figures
from iostrata_server.formats.pasted.numbers import NUMBER, plain, power_of

AMOUNT = rf"{NUMBER} ?(?:[kmgtpe]i?)?(?:bit|b)?"
_PARTS = re.compile(rf"({NUMBER}) ?(?:([kmgtpe])(i?))?(bit)?", re.IGNORECASE)


@dataclass(slots=True, frozen=True)
class Rounded:
    """A printed value, and the range in which the true one lies."""

    value: float
    low: float
    high: float
    # Until 3.25, fio lost the carry in rounding, and printed 31.96 as 31.0. This is 31.95 then.
    uncarried: float | None = None

    @classmethod
    def read(cls, printed: str, always_binary: bool = False) -> "Rounded":
        """Raises ValueError for a malformed number. fio 2.x wrote KB for 1,024 bytes."""
        if not (parts := _PARTS.match(printed)):
            raise ValueError(printed)
        digits = plain(parts[1])
        unit = (1024 if parts[3] or always_binary else 1000) ** power_of(parts[2] or "") / (8 if parts[4] else 1)
        value, decimals = float(digits), digits.partition(".")[2]
        step = 10.0 ** -len(decimals)
        if decimals and not decimals.strip("0"):
            return cls(value * unit, (value - step) * unit, (value + 1) * unit, (value + 1 - step / 2) * unit)
        return cls(value * unit, (value - step) * unit, (value + step) * unit)

    def times(self, factor: float) -> "Rounded":
        uncarried = self.uncarried and self.uncarried * factor
        return Rounded(self.value * factor, self.low * factor, self.high * factor, uncarried)

    def allows(self, value: float) -> bool:
        # The runtime is rounded too.
        return 0.999 * self.low <= value <= 1.001 * self.high


@dataclass(slots=True)
class Headline:
    iops: Rounded | None
    rates: list[Rounded]
    # None when it was quoted without its tail.
    total_bytes: Rounded | None
    runtime_ms: int | None

    @property
    def shows_io(self) -> bool:
        return self.runtime_ms != 0 and bool((self.total_bytes or self.rates[0]).value)


def settle(figures: Figures, headline: Headline, issued: int | None, block_size_bytes: int | None) -> None:
    """Totals count only where the headline bears them out: some versions include the ramp in `issued`."""
    seconds, iops, rates = (headline.runtime_ms or 0) / 1000, headline.iops, headline.rates
    if seconds and headline.total_bytes:
        rates = [*rates, headline.total_bytes.times(1 / seconds)]
    finest = min(rates, key=lambda rate: rate.high - rate.low)
    bandwidth = finest.value
    if finest.uncarried and not all(rate.allows(bandwidth) for rate in rates):
        bandwidth = finest.uncarried
    if iops and issued and seconds and iops.allows(issued / seconds):
        figures.iops, figures.total_ios = issued / seconds, issued
        if block_size_bytes and all(rate.allows(issued * block_size_bytes / seconds) for rate in rates):
            bandwidth = issued * block_size_bytes / seconds
    elif iops:
        figures.iops = _iops_from(iops, finest, bandwidth, block_size_bytes) or None
    figures.bw_bytes_per_s, figures.runtime_ms = bandwidth or None, headline.runtime_ms
    figures.total_bytes = round(bandwidth * seconds) or None


def _iops_from(iops: Rounded, rate: Rounded, bandwidth: float, block_size_bytes: int | None) -> float:
    if block_size_bytes:
        finer = (rate.high - rate.low) / block_size_bytes < iops.high - iops.low
        return bandwidth / block_size_bytes if finer and iops.allows(bandwidth / block_size_bytes) else iops.value
    if iops.uncarried and iops.value and bandwidth:
        likely = bandwidth / 2 ** round(log2(bandwidth / iops.value))
        if abs(likely / iops.uncarried - 1) < 0.005:
            return iops.uncarried
    return iops.value
