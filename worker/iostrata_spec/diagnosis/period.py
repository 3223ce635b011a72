"""The stretch of the past that --at, --from and --to ask about."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, StringConstraints

AT_HELP = "Diagnose the past around this time: ISO 8601, or a clock time such as 03:10, for its latest occurrence."
FROM_HELP = "Diagnose the past from this time."
TO_HELP = "Where --from ends. The default is now."
AROUND = timedelta(minutes=5)
# The asker's clock may be a little ahead of the dashboard's.
_CLOCKS_DIFFER_BY = timedelta(seconds=30)
_TIME = re.compile(r"(?P<time>.*?)(?: ?(?P<half>[AP])\.?M\.?)?(?: (?P<zone>[A-Z]{3,5}))?")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _time_zone(text: str) -> str:
    if (name := _zones().get(text.strip().lower().replace(" ", "_"))) is None:
        raise ValueError("Give a time zone by its name, such as Europe/Berlin or UTC.")
    return name


TimeZone = Annotated[str, StringConstraints(max_length=100), AfterValidator(_time_zone)]


@dataclass(frozen=True)
class Period:
    began: datetime
    ended: datetime
    # The moment that was asked about, if it was not a stretch.
    at: datetime | None = None


def period_of(
    at: str | None, since: str | None, until: str | None, now: datetime, zone: tzinfo | None = None
) -> Period | None:
    """None if no time was given. A time that names no zone is in `zone`, or else in this machine's."""
    if at is not None and (since or until):
        raise ValueError("Give --at, or --from and --to, and not both.")
    if at is not None:
        moment = _past(at, now, zone)
        # In one zone, datetimes add and compare by their wall clocks, which jump for summer time.
        began, ended = (moment.astimezone(UTC) + shift for shift in (-AROUND, AROUND))
        return Period(began.astimezone(moment.tzinfo), min(ended, now).astimezone(moment.tzinfo), moment)
    if since is None:
        if until:
            raise ValueError("--to needs --from.")
        return None
    began = _past(since, now, zone)
    ended = min(_read(until, began, zone, 1), now) if until else now
    if ended.timestamp() <= began.timestamp():
        raise ValueError("--to must be later than --from.")
    return Period(began, ended)


def _past(text: str, now: datetime, zone: tzinfo | None) -> datetime:
    if (moment := _read(text, now, zone, -1)) > now + _CLOCKS_DIFFER_BY:
        raise ValueError(f"{moment:%Y-%m-%d %H:%M %Z} is in the future.")
    return moment


def _read(text: str, near: datetime, zone: tzinfo | None, direction: int) -> datetime:
    """A clock time is the closest one after `near`, or before it if `direction` is -1."""
    parts = _TIME.fullmatch(" ".join(text.upper().split()))
    assert parts
    zone = UTC if parts["zone"] in ("UTC", "GMT") else zone
    with suppress(ValueError, OverflowError):
        moment = _moment(parts["time"], parts["half"], near, zone, direction)
        # Abbreviations are ambiguous, so only the one that iostrata itself would show is taken.
        if moment.year > 1970 and parts["zone"] in (None, "GMT", moment.tzname()):
            return moment
    raise ValueError(f"“{text.strip()}” is not a time. Write it as 03:10, or as 2027-01-04T03:10+01:00.")


def _moment(text: str, half: str | None, near: datetime, zone: tzinfo | None, direction: int) -> datetime:
    def on_a_24_hour_clock(hour: int) -> int:
        return hour % 12 + 12 * (half == "P") if half and hour <= 12 else hour

    text = re.sub(r"(^|[ T])(\d:)", r"\g<1>0\2", text)
    if ":" not in text[:3]:
        moment = datetime.fromisoformat(text)
        return _in_zone(moment.replace(hour=on_a_24_hour_clock(moment.hour)), zone)
    clock = time.fromisoformat(text)
    clock, day = clock.replace(hour=on_a_24_hour_clock(clock.hour)), near.astimezone(clock.tzinfo or zone).date()
    moment = _in_zone(datetime.combine(day, clock), zone)
    if (moment.timestamp() - near.timestamp()) * direction < 0:
        return _in_zone(datetime.combine(day + timedelta(days=direction), clock), zone)
    return moment


def _in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=zone) if zone else moment.astimezone()
