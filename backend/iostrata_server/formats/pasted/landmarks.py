"""How lines of the tools' own output begin. Whatever stands before one was put there by something else."""

import re
from collections.abc import Iterator

# What stands before every line of a tool's output stands before many lines, so a sample finds it.
SAMPLE_CHARACTERS = 1_000_000
LONGEST_PREFIX = 250
_MOST_LINES_PER_WORD = 1000

# By a word that is far quicker to search for.
_BEGINNINGS = {
    "avg-cpu:": r"avg-cpu:",
    "evice": r"[Dd]evice:?[ \t]++(?:r/s|rrqm/s|tps)|extended device statistics",
    "r/s": r"r/s[ \t]++(?:w/s|r[kM]B/s)",
    "Linux ": r"Linux \d\S{0,100}+[ \t]++\(",
    "DEV": r"(?:\d\d:\d\d:\d\d(?: [AP]M)?|Average:)[ \t]++DEV[ \t]",
    "KB/t": r"(?:tin[ \t]++tout[ \t]++)?KB/t[ \t]",
    "alloc": r"pool[ \t]++alloc[ \t]",
    "fio-": r"(?:FIO version - )?fio-\d[\w.+-]{0,60}+[ \t]*+$",
    "Starting ": r"Starting \d{1,9} (?:process|thread)",
    "Run status": r"Run status group",
    "IOPS": r"(?:read|write|trim) ?: IOPS=|IOPS=[\d.]{1,30}+ BW\(|Block Size \|",
    ": io=": r"(?:read|write) ?: io=",
    "lat (": r"[sc]?lat \([num]sec\) ?: min",
    '"fio version': r'(?:\{ ?)?\\?"fio version\\?"',
    '"sysstat': r'(?:\{ ?)?\\?"sysstat\\?"',
    "] => ": r"(?:ok|changed): \[[^\]\s]{1,255}\] => ",
}
_LANDMARK = re.compile(rf"(?<![A-Za-z_])(?:{'|'.join(_BEGINNINGS.values())})", re.MULTILINE)


def has_landmark(text: str) -> bool:
    return any(word in text for word in _BEGINNINGS) and bool(_LANDMARK.search(text))


def prefixed_landmarks(text: str) -> Iterator[tuple[int, str]]:
    """For lines that have something before a landmark: where they start, and that something."""
    seen = set()
    for word in _BEGINNINGS:
        position = 0
        for _ in range(_MOST_LINES_PER_WORD):
            if (found := text.find(word, position, SAMPLE_CHARACTERS)) < 0:
                break
            start = text.rfind("\n", 0, found) + 1
            position = text.find("\n", found) + 1 or len(text)
            if start in seen:
                continue
            seen.add(start)
            landmark = _LANDMARK.search(text, start, min(position, start + 2 * LONGEST_PREFIX))
            if landmark and 0 < len(prefix := text[start : landmark.start()].strip()) <= LONGEST_PREFIX:
                yield start, prefix
