"""The stretch of the past that --at, --from and --to ask about."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

AT_HELP = "Diagnose the past around this time: ISO 8601, or a clock time such as 03:10, for its latest occurrence."
FROM_HELP = "Diagnose the past from this time."
TO_HELP = "Where --from ends. The default is now."
AROUND = timedelta(minutes=5)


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
    if at and (since or until):
        raise ValueError("Give --at, or --from and --to, and not both.")
    if at:
        moment = _past(at, now, zone)
        return Period(moment - AROUND, min(moment + AROUND, now), moment)
    if not since:
        if until:
            raise ValueError("--to needs --from.")
        return None
    began = _past(since, now, zone)
    ended = min(_read(until, began, zone, 1), now) if until else now
    if ended <= began:
        raise ValueError("--to must be later than --from.")
    return Period(began, ended)


def _past(text: str, now: datetime, zone: tzinfo | None) -> datetime:
    if (moment := _read(text, now, zone, -1)) > now:
        raise ValueError(f"{moment:%Y-%m-%d %H:%M %Z} is in the future.")
    return moment


def _read(text: str, near: datetime, zone: tzinfo | None, direction: int) -> datetime:
    """A clock time is the closest one after `near`, or before it if `direction` is -1."""
    text = text.strip().upper()
    try:
        if ":" not in text[:3]:
            return _in_zone(datetime.fromisoformat(text), zone)
        clock = time.fromisoformat(f"0{text}" if text[1] == ":" else text)
    except (ValueError, IndexError, OverflowError):
        raise ValueError(f"“{text}” is not a time. Write it as 03:10, or as 2027-01-04T03:10+01:00.") from None
    day = near.astimezone(clock.tzinfo or zone).date()
    moment = _in_zone(datetime.combine(day, clock), zone)
    if (moment - near) * direction < timedelta(0):
        return _in_zone(datetime.combine(day + timedelta(days=direction), clock), zone)
    return moment


def _in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=zone) if zone else moment.astimezone()
