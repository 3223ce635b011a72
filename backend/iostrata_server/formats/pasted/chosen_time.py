"""Reads only one time out of a long text.

The choice is the text's last line. So it is stored, bundled and read again with the text, and gives another digest.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

from iostrata_server.formats.pasted.model import IostatReport
from iostrata_server.formats.pasted.table_times import TableTimes, times_of
from iostrata_spec.diagnosis.period import period_of

_LINE = re.compile(r"\niostrata reads only the time (?:around (.+)|from (.+?)(?: to (.+))?)\s*\Z")
_LONGEST_LINE = 300


@dataclass(frozen=True)
class ChosenTime:
    at: str | None = None
    since: str | None = None
    until: str | None = None

    def __str__(self) -> str:
        words = f"around {self.at}" if self.at else f"from {self.since}" + (f" to {self.until}" if self.until else "")
        return " ".join(words.split())


def split_off_choice(text: str) -> tuple[str, ChosenTime | None]:
    line = _LINE.search(text, max(0, len(text) - _LONGEST_LINE))
    if not line:
        return text, None
    return text[: line.start()], ChosenTime(*(word and word.strip() for word in line.groups()))


def amended(text: str, lsblk: str, choice: ChosenTime) -> str:
    """`choice` takes the place of an earlier one, unless it is all None. It raises ValueError for a wrong one."""
    if choice.at and (choice.since or choice.until):
        raise ValueError("Give --at, or --from and --to, and not both.")
    if choice.until and not choice.since:
        raise ValueError("--to needs --from.")
    text, earlier = split_off_choice(text)
    choice = earlier if earlier and choice == ChosenTime() else choice
    line = f"iostrata reads only the time {choice}" if choice.at or choice.since else ""
    if len(line) >= _LONGEST_LINE - 2:
        raise ValueError("That is not a time. Write it as 03:10, or as 2027-01-04T03:10+01:00.")
    return "\n".join(filter(None, [text, lsblk and f"\n{lsblk}", line]))


def tables_within(reports: list[IostatReport], choice: ChosenTime) -> list[IostatReport]:
    """It raises ValueError if there are none."""
    stretches: dict[int, list[IostatReport]] = defaultdict(list)
    for report in reports:
        if not report.since_boot:
            stretches[report.stretch].append(report)
    timed = [(tables, times) for tables in stretches.values() if (times := times_of(tables))]
    if not timed:
        raise ValueError("No time can be chosen, since this has no tables with timestamps, as of sar or iostat -t.")
    chosen = []
    for tables, times in timed:
        from_s, to_s = _seconds_of(choice, times)
        for table, start_s, end_s in zip(tables, times.starts_s, times.ends_s, strict=True):
            if start_s < to_s and end_s > from_s:
                chosen.append(replace(table, length_s=end_s - start_s))
    if not chosen:
        covered = " and ".join(times.clock.between(0, times.ends_s[-1], dated=True) for _, times in timed[:3])
        raise ValueError(f"Nothing was recorded {choice}. The tables run from {covered}.")
    return chosen


def _seconds_of(choice: ChosenTime, times: TableTimes) -> tuple[float, float]:
    """A time with no zone is by the text's own clock, and a time of day is its latest in the text."""
    zone = timezone(timedelta(seconds=times.zone.utc_offset_s), "the text's")
    began = datetime.fromtimestamp(times.started_ms / 1000, zone)
    try:
        period = period_of(choice.at, choice.since, choice.until, began + timedelta(seconds=times.ends_s[-1]), zone)
    except ValueError as error:
        if "in the future" not in str(error):
            raise
        period = None
    if period is None:
        return 0, 0
    if not times.knows_offset and not (period.began.tzinfo is period.ended.tzinfo is zone):
        raise ValueError("The text does not give its offset from UTC. Give the time as it shows it, with no zone.")
    return (period.began - began).total_seconds(), (period.ended - began).total_seconds()
