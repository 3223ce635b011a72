"""A recording's seconds as the clock showed them."""

from datetime import datetime, timedelta
from typing import Self

from pydantic import Field

from iostrata_spec.inventory import Message

_EPOCH = datetime(1970, 1, 1)
_LATEST = datetime(9999, 1, 1) - _EPOCH


class Zone(Message):
    """How a recording's times are shown."""

    # None for a text that names none. Its times are then kept as if they were UTC.
    name: str | None = Field("UTC", max_length=16)
    utc_offset_s: int = Field(0, gt=-86400, lt=86400)
    # False for a text that gives only times of day.
    has_date: bool = True

    @classmethod
    def of(cls, moment: datetime) -> Self:
        offset = moment.utcoffset() or timedelta(0)
        name = moment.tzname() or ""
        if not name.isalpha():
            name = f"UTC{moment:%z}"[:6] + ":" + f"{moment:%z}"[3:5]
        return cls(name=name[:16], utc_offset_s=int(offset.total_seconds()))


class Clock(Message):
    # What it showed at second 0, in milliseconds since its own 1970.
    local_ms: int
    # Until the recording's end.
    seconds: float
    zone: str | None
    has_date: bool

    @classmethod
    def of(cls, started_ms: int, seconds: float, zone: Zone) -> Self:
        local_ms = started_ms + 1000 * zone.utc_offset_s
        return cls(local_ms=local_ms, seconds=seconds, zone=zone.name, has_date=zone.has_date)

    def at(self, at_s: float) -> str:
        """Such as "03:10:05 CET", with the date if the recording has several."""
        return self.between(at_s, at_s)

    def between(self, from_s: float, to_s: float, dated: bool = False) -> str:
        """Such as "03:10:05 to 03:12:00 CET"."""
        first, last = self._shown(from_s), self._shown(to_s)
        dated = self.has_date and (dated or self._shown(0).date() != self._shown(self.seconds).date())
        text = f"{first:%Y-%m-%d %H:%M:%S}" if dated else f"{first:%H:%M:%S}"
        if last != first:
            text += f" to {last:%Y-%m-%d %H:%M:%S}" if dated and last.date() != first.date() else f" to {last:%H:%M:%S}"
        return f"{text} {self.zone}" if self.zone else text

    def _shown(self, at_s: float) -> datetime:
        return _EPOCH + timedelta(seconds=round(min(self.local_ms / 1000 + at_s, _LATEST.total_seconds())))
