"""The disk tables of sysstat's `sar -d`."""

import re
from collections.abc import Sequence

from iostrata_server.formats.pasted.iostat_clock import DAY_S, seconds_of_day
from iostrata_server.formats.pasted.iostat_columns import Layout, is_heading
from iostrata_server.formats.pasted.iostat_text import BANNER, cells_of, ends_mid_figure, values_of
from iostrata_server.formats.pasted.monitor_tables import MonitorTables
from iostrata_server.formats.pasted.numbers import measure
from iostrata_server.formats.pasted.sadf import HEADINGS

# Each line begins with a time, or with the locale's word for “Average:”.
_BEGINNING = re.compile(
    r"(?:(\d\d?[:.时時시] ?\d\d[:.分분] ?\d\d[秒초]?(?: [APap]\.?[Mm]\.?)?(?: [A-Z]{3,5}(?<!DEV))?)"
    r"|([^\W\d][\w.]{1,20}+ ?:))\s++"
)
_ONLY_FIGURES = re.compile(r"\d[\d.,\s]*+")
# From `sar -x`.
_EXTREMES = ("min", "max", "last")


class SarTables(MonitorTables):
    kind = "sar"
    header_words = ("DEV",)
    begins_since_boot = False

    _name_last = _in_other_table = False
    _last_time: str | None = None
    # A header has the time at which the next table began.
    _header_time: str | None = None
    _header: Sequence[str] = ()
    _begun_row: tuple[str | None, str | None, list[str]] | None = None

    def take(self, number: int, line: str) -> bool:
        beginning = _BEGINNING.match(line)
        time, word = beginning.groups() if beginning else (None, None)
        cells = cells_of(line[beginning.end() :] if beginning else line)
        if "tps" in cells and "DEV" in (cells[0], cells[-1]):
            self._take_header(cells)
            self._header_time = time
            return True
        # A mail client wraps the header and each row.
        if self.layout and not beginning and cells:
            if self._header and all(is_heading(cell) for cell in cells):
                self._take_header([*self._header, *cells])
                return True
            if self._begun_row:
                time, word, cells = *self._begun_row[:2], [*self._begun_row[2], *cells]
        self._header, self._begun_row = [], None
        if self.layout and len(cells) <= len(self.layout.headings) and self._goes_on(number) and cells:
            self._begun_row = time, word, cells
            return True
        if not self.layout or len(cells) < 2:
            return False
        if not any(character.isdigit() for character in cells[1]):
            # With -A or -u, other tables come between the disks'.
            self._in_other_table = True
            return bool(time or (word and cells[1].startswith("%"))) and "RESTART" not in cells
        if self._in_other_table:
            return bool(beginning)
        return self._take_row(number, cells, self.layout, time, word)

    def _goes_on(self, number: int) -> bool:
        following = self.transcript.lines[number + 1 : number + 2]
        return bool(following and _ONLY_FIGURES.fullmatch(following[0]))

    def _take_header(self, cells: list[str]) -> None:
        self._header = cells
        self._name_last, self._in_other_table, self.table = cells[0] != "DEV", False, None
        layout = Layout([HEADINGS.get(cell, cell) for cell in cells if cell != "DEV"])
        if not self.layout or layout.headings != self.layout.headings:
            self.layout = layout

    def _take_row(self, number: int, cells: list[str], layout: Layout, time: str | None, word: str | None) -> bool:
        name, figures = (cells[-1], cells[:-1]) if self._name_last else (cells[0], cells[1:])
        values = values_of(figures, layout.factors) if len(figures) == len(layout.headings) else None
        if not values or (not self._name_last and ends_mid_figure(figures, layout)):
            return measure(cells[1]) is not None and self.leave_out(number)
        # The average repeats the intervals, and stands in only when they were not pasted.
        if word and (word.lower().startswith(_EXTREMES) or (self.stretch_tables and self._last_time)):
            self.claim(number)
            return True
        if time != self._last_time:
            self.table = None
        self.timestamp = self._last_time = time
        self.add_row(number, name, layout, values)
        self.timestamp = None
        table = self.stretch_tables[-1]
        table.is_sysstats = True
        if time and self._header_time and table is self.stretch_tables[0]:
            table.length_s = ((seconds_of_day(time) or 0) - (seconds_of_day(self._header_time) or 0)) % DAY_S or None
        self._header_time = None
        return True

    def pass_over(self, line: str) -> None:
        if banner := BANNER.match(line):
            self.host = self.prefix_host or banner[1]
