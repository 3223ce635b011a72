"""The disk figures of sysstat's `sadf`, as -d, -dh, -p and -x print them. Its JSON is read with iostat's."""

import re
from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.formats.pasted.iostat_clock import Stopwatch, moment_of, seconds_of_day
from iostrata_server.formats.pasted.iostat_columns import DeviceRow, Layout
from iostrata_server.formats.pasted.iostat_text import values_of
from iostrata_server.formats.pasted.model import IostatReport
from iostrata_server.formats.pasted.transcript import Transcript

HAS_SADF = re.compile(r";DEV;tps;|<disk-device |\d\d(?: UTC)?[ \t]++[^\s-]\S{0,200}+[ \t]++tps[ \t]++\d")
HEADINGS = {
    "rd_sec/s": "rsec/s",
    "wr_sec/s": "wsec/s",
    "rd_sec": "rsec/s",
    "wr_sec": "wsec/s",
    "rkB": "rkB/s",
    "wkB": "wkB/s",
    "dkB": "dkB/s",
    "util-percent": "%util",
}
_STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?: (?:[A-Z]{3,5}|[+-]\d{4})(?=[\s;]))?|\d{10}"
# The host, the interval's length and its end. A restart or a comment has the length -1.
_BEGINNING = re.compile(rf"([\w.-]{{1,255}}+)[;\s]++(-1|\d{{1,9}}+)[;\s]++({_STAMP})[;\s]++")
_ATTRIBUTE = re.compile(r'\s([\w-]{1,40}+)="([^"]{0,300}+)"')
# With -h and other activities, nothing tells where on a line the disks are.
_OF_DISKS = ";timestamp;DEV;"
_LONGEST_ELEMENT = 2000


def stamp_of(fields: Mapping[str, object]) -> str:
    """From a timestamp of its JSON or XML."""
    zone = "UTC" if str(fields.get("utc")) == "1" else fields.get("tz") or ""
    return f"{fields.get('date')} {fields.get('time')} {zone}".strip()


class SadfTables:
    def __init__(self, transcript: Transcript, host: str | None, stretches: Iterator[int]) -> None:
        self._transcript, self._prefix_host, self._stretches = transcript, host, stretches
        self._reports: list[IostatReport] = []
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._stopwatch = Stopwatch()
        # Of -d, those after DEV. It is empty under the header of another activity.
        self._headings: tuple[str, ...] = ()
        # Of -p, which has a line for each figure: the row so far.
        self._begun: tuple[int, tuple[str, ...], dict[str, str]] | None = None
        # Of -x.
        self._host = ""
        self._moment = ("", "")

    def read(self) -> list[IostatReport]:
        understood = [number for number in self._transcript.unread(self._prefix_host) if self._take(number)]
        self._end_row()
        if self._reports:
            self._transcript.claim(understood, "sar")
        return self._reports

    def _take(self, number: int) -> bool:
        line = self._transcript.lines[number]
        if line.startswith("<") or (self._host == "" and "sysstat" in line and line.endswith((">", '"'))):
            self._take_element(number, line[:_LONGEST_ELEMENT])
        elif line.lstrip("# ").startswith("hostname;"):
            self._headings = tuple(line.removesuffix("[...]").split(";")[4:]) if _OF_DISKS in line else ()
        elif not (beginning := _BEGINNING.match(line)):
            return False
        elif beginning[2] == "-1":
            self._end_row()
        elif ";" in beginning[0]:
            self._take_cells(number, beginning.groups(), line[beginning.end() :].split(";"))
        elif len(cells := line[beginning.end() :].split()) == 3 and cells[0] != "-":
            self._take_figure(number, (*beginning.groups(), cells[0]), *cells[1:])
        return True

    def _take_cells(self, number: int, moment: Sequence[str], cells: Sequence[str]) -> None:
        width = 1 + len(self._headings)
        for first in range(0, len(cells), width) if self._headings else ():
            self._add_row(number, (*moment, cells[first]), self._headings, cells[first + 1 : first + width])

    def _take_figure(self, number: int, place: tuple[str, ...], heading: str, figure: str) -> None:
        if self._begun and self._begun[1] != place:
            self._end_row()
        if heading == "tps":
            self._begun = number, place, {}
        if self._begun:
            self._begun[2][heading] = figure

    def _end_row(self) -> None:
        if self._begun:
            number, place, figures = self._begun
            self._add_row(number, place, tuple(figures), list(figures.values()))
        self._begun = None

    def _take_element(self, number: int, line: str) -> None:
        fields = dict(_ATTRIBUTE.findall(line))
        if line.startswith("<host "):
            self._host = fields.get("nodename", "")
        elif line.startswith("<timestamp "):
            self._moment = fields.get("interval", ""), stamp_of(fields)
        elif line.startswith("<disk-device ") and (name := fields.pop("dev", None)):
            self._add_row(number, (self._host, *self._moment, name), tuple(fields), list(fields.values()))

    def _add_row(self, number: int, place: Sequence[str], headings: tuple[str, ...], figures: Sequence[str]) -> None:
        host, length, stamp, name = place
        if not (layout := self._layouts.get(headings)):
            layout = self._layouts[headings] = Layout([HEADINGS.get(heading, heading) for heading in headings])
        values = values_of(figures, layout.factors) if len(figures) == len(headings) else None
        if not values or "%util" not in layout.places:
            self._transcript.complain(number, "This row was left out: it is not a device and one figure per column.")
            return
        table = self._table_at(number, self._prefix_host or host or None, length, stamp)
        table.devices.append(DeviceRow(name, layout, values))
        table.last_line = number

    def _table_at(self, number: int, host: str | None, length: str, stamp: str) -> IostatReport:
        """A restart leaves a gap in a stretch. Another host, or a clock that was set back, begins a new one."""
        last = self._reports[-1] if self._reports else None
        if last and (last.host, last.timestamp) == (host, stamp):
            return last
        before, now = moment_of(last.timestamp or "") if last else None, moment_of(stamp)
        if last and last.host == host and before and now and before[0] < now[0]:
            stretch = last.stretch
        else:
            stretch, self._stopwatch = next(self._stretches), Stopwatch()
        table = IostatReport(number, number, [], stretch, host=host, timestamp=stamp, is_sysstats=True)
        table.elapsed_s = self._stopwatch.elapsed_s(seconds_of_day(stamp))
        table.length_s = float(length) or None if length.isdecimal() else None
        self._reports.append(table)
        return table
