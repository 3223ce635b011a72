"""iostat's timestamps, which follow the locale. Only the time of day is read, since the date's order is unknown."""

import re

_CLOCK = re.compile(
    r"(?<!\d)(\d\d?)[:时時시] ?(\d\d)[:分분] ?(\d\d)|[ T](\d\d?)[:.](\d\d)(?:\.(\d\d))?(?: ?[AaPp][Mm])?$"
)
_EPOCH = re.compile(r"\d{10}(?:\.\d{1,9})?")
_AFTERNOON = re.compile(r"(?<![a-z])p\.? ?m\b|下午|午後|오후", re.IGNORECASE)
_MORNING = re.compile(r"(?<![a-z])a\.? ?m\b|上午|午前|오전", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z]{2,}")
_DAY_S = 86400
_LONGEST = 64
_MOST_WORDS = 5


def seconds_of_day(line: str) -> float | None:
    """None when the line is not a timestamp."""
    if len(line) > _LONGEST or line.endswith(":"):
        return None
    if not (clock := _CLOCK.search(line)):
        return float(line) % _DAY_S if _EPOCH.fullmatch(line) else None
    hours, minutes, seconds = map(int, clock.groups("0")[:3] if clock[1] else clock.groups("0")[3:])
    if not (line.isascii() and line[0].isdigit() and line[-1].isdigit() and "M" not in line):
        if len(_WORD.findall(line)) > _MOST_WORDS:
            return None
        if _AFTERNOON.search(line):
            hours = hours % 12 + 12
        elif _MORNING.search(line):
            hours %= 12
    return 3600 * hours + 60 * minutes + seconds


class Stopwatch:
    """Seconds since the first time that it was shown, across midnights."""

    def __init__(self) -> None:
        self._last_s: float | None = None
        self._elapsed_s = 0.0

    def elapsed_s(self, now_s: float | None) -> float | None:
        if now_s is None:
            return None
        if self._last_s is not None:
            self._elapsed_s += (now_s - self._last_s) % _DAY_S
        self._last_s = now_s
        return self._elapsed_s
