"""iostat's timestamps, which follow the locale. A date is read only where its order is certain."""

import re
from datetime import UTC, datetime

_CLOCK = re.compile(
    r"(?<!\d)(\d\d?)[:时時시] ?(\d\d)[:分분] ?(\d\d)|[ T](\d\d?)[:.](\d\d)(?:\.(\d\d))?(?: ?[AaPp][Mm])?$"
)
_EPOCH = re.compile(r"\d{10}(?:\.\d{1,9})?")
_AFTERNOON = re.compile(r"(?<![a-z])p\.? ?m\b|下午|午後|오후", re.IGNORECASE)
_MORNING = re.compile(r"(?<![a-z])a\.? ?m\b|上午|午前|오전", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z]{2,}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?! ?[AaPp][Mm])")
_ZONE = re.compile(r":\d\d(?: [AP]M)? ?(?:([+-])([01]\d):?([0-5]\d)|(Z|[A-Z]{3,5}))(?!\w)")
DAY_S = 86400
_LONGEST = 64
_MOST_WORDS = 5


def seconds_of_day(line: str) -> float | None:
    """None when the line is not a timestamp."""
    if len(line) > _LONGEST or line.endswith(":"):
        return None
    if not (clock := _CLOCK.search(line)):
        return float(line) % DAY_S if _EPOCH.fullmatch(line) else None
    hours, minutes, seconds = map(int, clock.groups("0")[:3] if clock[1] else clock.groups("0")[3:])
    if not (line.isascii() and line[0].isdigit() and line[-1].isdigit() and "M" not in line):
        if len(_WORD.findall(line)) > _MOST_WORDS:
            return None
        if _AFTERNOON.search(line):
            hours = hours % 12 + 12
        elif _MORNING.search(line):
            hours %= 12
    return 3600 * hours + 60 * minutes + seconds


def zone_named_in(stamp: str) -> tuple[str | None, int | None]:
    """With its offset from UTC in seconds, where that is certain."""
    if _EPOCH.fullmatch(stamp):
        return "UTC", 0
    if not (zone := _ZONE.search(stamp)):
        return None, None
    sign, hours, minutes, name = zone.groups()
    if name:
        return ("UTC", 0) if name in ("Z", "UTC", "GMT") else (name, None)
    offset_s = int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes))
    return f"UTC{sign}{hours}:{minutes}" if offset_s else "UTC", offset_s


def moment_of(stamp: str) -> tuple[float, int | None] | None:
    """Of one with a whole date: the seconds since 1970 on its own clock, and that clock's offset if it gives one."""
    if _EPOCH.fullmatch(stamp):
        return float(stamp), 0
    try:
        written = datetime.fromisoformat(iso[0]) if (iso := _ISO.match(stamp)) else None
    except ValueError:
        return None
    return (written.replace(tzinfo=UTC).timestamp(), zone_named_in(stamp)[1]) if written else None


class Stopwatch:
    """Seconds since the first time that it was shown, across midnights."""

    def __init__(self) -> None:
        self._last_s: float | None = None
        self._elapsed_s = 0.0

    def elapsed_s(self, now_s: float | None) -> float | None:
        if now_s is None:
            return None
        if self._last_s is not None:
            self._elapsed_s += (now_s - self._last_s) % DAY_S
        self._last_s = now_s
        return self._elapsed_s
