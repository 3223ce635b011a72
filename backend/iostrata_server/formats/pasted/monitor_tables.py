"""Gathers the rows of a monitor other than Linux's iostat into reports."""

import re
from array import array
from collections.abc import Iterator, Sequence

from iostrata_server.formats.pasted.iostat_clock import Stopwatch, seconds_of_day
from iostrata_server.formats.pasted.iostat_columns import DeviceRow, Layout
from iostrata_server.formats.pasted.iostat_text import skips_boot
from iostrata_server.formats.pasted.model import IostatReport, Kind
from iostrata_server.formats.pasted.transcript import Transcript

_RULE = re.compile(r"[-|:+.…\s]++")
_CUTS = ("...", "…", "[...]")


class MonitorTables:
    """A subclass reads one tool's lines. Any other line ends a stretch."""

    kind: Kind
    # A word of its header, without which the text is not walked.
    header_words: tuple[str, ...]
    begins_since_boot = True

    def __init__(self, transcript: Transcript, host: str | None, stretches: Iterator[int]) -> None:
        self.transcript, self.prefix_host, self.host = transcript, host, host
        self.layout: Layout | None = None
        self.table: IostatReport | None = None
        self.timestamp: str | None = None
        self.stretch_tables: list[IostatReport] = []
        self._stretches, self._numbers = stretches, transcript.streams[host]
        self._reports: list[IostatReport] = []
        self._stopwatch = Stopwatch()
        self._names: set[str] = set()
        # The tool's lines since the last row, which are understood only if a row follows.
        self._leading: list[int] = []

    def take(self, number: int, line: str) -> bool:
        """Whether the line is the tool's."""
        raise NotImplementedError

    def pass_over(self, line: str) -> None:
        """For a line that another reader has taken."""

    def read(self) -> list[IostatReport]:
        for number in self._numbers:
            line = self.transcript.lines[number]
            if self.transcript.is_read(number):
                self.pass_over(line)
                self.end_stretch()
            elif self.take(number, line) or self._take_timestamp(line) or (self.layout and _RULE.fullmatch(line)):
                if not self.transcript.is_read(number):
                    self._leading.append(number)
            else:
                self.end_stretch()
        self.end_stretch()
        return self._reports

    def _take_timestamp(self, line: str) -> bool:
        if seconds_of_day(line) is None:
            return False
        self.table, self.timestamp = None, line
        return True

    def end_stretch(self) -> None:
        if len(self.stretch_tables) == 1 and (only := self.stretch_tables[0]).since_boot:
            message = "A first table covers the time since boot or import. To measure a workload, give later ones too."
            self.transcript.complain(only.first_line, message)
        self.layout = self.table = self.timestamp = None
        self.stretch_tables, self._leading = [], []

    def leave_out(self, number: int) -> bool:
        self.transcript.complain(number, "This row was left out: it is not a device and one whole figure per column.")
        self.claim(number)
        return True

    def claim(self, number: int) -> None:
        self.transcript.claim([*self._leading, number], self.kind)
        self._leading = []

    def has_row(self, name: str) -> bool:
        return self.table is not None and name in self._names

    def add_row(self, number: int, name: str, layout: Layout, values: Sequence[float]) -> None:
        table = self.table if self.table and name not in self._names else self._start_table(number)
        table.devices.append(DeviceRow(name, layout, array("d", values)))
        table.last_line = number
        self._names.add(name)
        self.claim(number)

    def _start_table(self, number: int) -> IostatReport:
        first_line = min(self._leading, default=number)
        table = IostatReport(first_line, number, [], host=self.host, timestamp=self.timestamp)
        if self.stretch_tables:
            table.stretch = self.stretch_tables[0].stretch
        else:
            table.stretch, self._stopwatch = next(self._stretches), Stopwatch()
            is_later = skips_boot(self.transcript, first_line) or self.transcript.lines[first_line - 1] in _CUTS
            table.since_boot = self.begins_since_boot and not is_later
        table.elapsed_s = self._stopwatch.elapsed_s(seconds_of_day(self.timestamp) if self.timestamp else None)
        self.table, self.timestamp, self._names = table, None, set()
        self.stretch_tables.append(table)
        self._reports.append(table)
        return table
