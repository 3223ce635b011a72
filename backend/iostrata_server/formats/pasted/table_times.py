"""When each of a stretch's tables began and ended, by its text's own clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from iostrata_server.formats.pasted.iostat_clock import DAY_S, moment_of, seconds_of_day, zone_named_in
from iostrata_server.formats.pasted.model import IostatReport
from iostrata_spec.diagnosis.clock import Clock, Zone

# A table that comes so much later than usual follows a gap.
_GAP_TIMES = 2.5
# Timestamps and lengths are both rounded to seconds.
_ROUNDING_S = 2
_MOST_OUT_OF_ORDER = 0.1
_LONGEST_S = 400 * DAY_S


@dataclass(frozen=True)
class Part:
    """Tables that follow one another with no gap."""

    start_s: float
    seconds: float
    tables: int


@dataclass(frozen=True)
class TableTimes:
    started_ms: int
    zone: Zone
    # False where the text names no zone, or only an abbreviation such as IST, which several zones share.
    knows_offset: bool
    # Of each table, from `started_ms`.
    starts_s: list[float]
    ends_s: list[float]

    @property
    def clock(self) -> Clock:
        return Clock.of(self.started_ms, self.ends_s[-1], self.zone)

    def parts(self, most: int) -> list[Part]:
        """About so many of like length, and more where gaps part them."""
        lengths_s = [end_s - start_s for start_s, end_s in zip(self.starts_s, self.ends_s, strict=True)]
        usual_s, most_tables = median(lengths_s), -(-len(lengths_s) // most)
        parts: list[Part] = []
        for index, (start_s, length_s) in enumerate(zip(self.starts_s, lengths_s, strict=True)):
            # Tables weigh alike in a part's means, so a long one stands alone.
            is_like_the_last = index and max(length_s, lengths_s[index - 1]) <= _GAP_TIMES * usual_s
            if is_like_the_last and start_s == self.ends_s[index - 1] and parts[-1].tables < most_tables:
                parts[-1] = Part(parts[-1].start_s, parts[-1].seconds + length_s, parts[-1].tables + 1)
            else:
                parts.append(Part(start_s, length_s, 1))
        return parts


def even_parts(tables: int, most: int, table_s: float) -> list[Part]:
    """For tables without times."""
    length = -(-tables // most)
    counts = {first: min(length, tables - first) for first in range(0, tables, length)}
    return [Part(first * table_s, count * table_s, count) for first, count in counts.items()]


def times_of(tables: Sequence[IostatReport]) -> TableTimes | None:
    """None unless each has a timestamp, which is that of its end, and it can be told how long they took."""
    if not tables or any(table.elapsed_s is None or not table.timestamp for table in tables):
        return None
    stamps_s, zone, knows_offset = _stamps(tables)
    steps_s = [later - earlier for earlier, later in pairwise(stamps_s) if later > earlier]
    usual_s = median(steps_s) if steps_s else tables[0].length_s or tables[0].interval_s
    if not usual_s or len(steps_s) < (1 - _MOST_OUT_OF_ORDER) * (len(tables) - 1):
        return None
    origin_s = stamps_s[0] - (tables[0].length_s or usual_s)
    if origin_s < 0 or max(stamps_s) - origin_s > _LONGEST_S:
        return None
    starts_s, ends_s, last_s = [], [], 0.0
    for table, stamp_s in zip(tables, stamps_s, strict=True):
        end_s = max(stamp_s - origin_s, last_s + usual_s / 10)
        longest_s = table.length_s + _ROUNDING_S if table.length_s else _GAP_TIMES * usual_s
        starts_s.append(last_s if end_s - last_s <= longest_s else end_s - (table.length_s or usual_s))
        ends_s.append(last_s := end_s)
    return TableTimes(round(1000 * origin_s), zone, knows_offset, starts_s, ends_s)


def _stamps(tables: Sequence[IostatReport]) -> tuple[list[float], Zone, bool]:
    """In seconds since 1970."""
    first = tables[0].timestamp or ""
    name, offset_s = zone_named_in(first)
    zone = Zone(name=name, utc_offset_s=offset_s or 0)
    moments = [moment for table in tables if (moment := moment_of(table.timestamp or ""))] if moment_of(first) else []
    if len(moments) == len(tables):
        return [local_s - (own_offset_s or 0) for local_s, own_offset_s in moments], zone, offset_s is not None
    zone.has_date = False
    # Any day will do, so long as the first table does not begin before 1970.
    origin_s = 7 * DAY_S + (seconds_of_day(first) or 0) - zone.utc_offset_s - (tables[0].elapsed_s or 0)
    return [origin_s + (table.elapsed_s or 0) for table in tables], zone, offset_s is not None
