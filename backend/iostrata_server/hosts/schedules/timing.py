"""A cron line in a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, StringConstraints

from iostrata_spec.diagnosis.period import TimeZone
from iostrata_spec.model import Spec

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def _cron_line(text: str) -> str:
    line = " ".join(text.strip("\"' ").split())
    line = _SHORTHANDS.get(line.lower(), line)
    if len(line.split()) != 5:
        raise ValueError("Give five fields: minute, hour, day, month and weekday, such as 0 2 * * *.")
    try:
        if next(CronSim(line, datetime.now(UTC)), None) is None:
            raise ValueError("This cron line never comes due.")
    except CronSimError as error:
        raise ValueError(f"{error}. The fields are minute, hour, day, month and weekday.") from None
    return line


class Timing(Spec):
    cron: Annotated[str, StringConstraints(max_length=200), AfterValidator(_cron_line)]
    time_zone: TimeZone = Field("UTC")

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In the second pass of a repeated hour, CronSim gives times of the first pass, which are over."""
        for time in CronSim(self.cron, moment.astimezone(ZoneInfo(self.time_zone))):
            # Two times in one zone would be compared by their wall clocks.
            if time.timestamp() > moment.timestamp():
                moment = time
                yield time

    @property
    def in_words(self) -> str:
        return f"{CronSim(self.cron, datetime.now(UTC)).explain()}, in {self.time_zone}"
