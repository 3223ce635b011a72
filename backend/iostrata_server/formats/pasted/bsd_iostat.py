"""The iostat of FreeBSD, macOS and Solaris: with -x a row for each device, and without it a row for each interval."""

import re

from iostrata_server.formats.pasted.iostat_columns import BSD_THROUGHPUT, Layout
from iostrata_server.formats.pasted.iostat_text import cells_of
from iostrata_server.formats.pasted.monitor_tables import MonitorTables
from iostrata_server.formats.pasted.numbers import measure

# To Linux's headings. Solaris's svc_t is the whole response time, and was that on FreeBSD.
_HEADINGS = {
    "kr/s": "rkb/s",
    "kw/s": "wkb/s",
    "mr/s": "rmb/s",
    "mw/s": "wmb/s",
    "ms/r": "r_await",
    "ms/w": "w_await",
    "ms/t": "await",
    "svc_t": "await",
    "qlen": "aqu-sz",
    "%b": "%util",
    "kb/t": "areq-sz",
    "t/s": "tps",
    "kps": "kb/s",
    "serv": "await",
}
# Solaris counts the time before the driver and in it apart, and Linux together.
_SUMS = {"aqu-sz": ("wait", "actv"), "await": ("wsvc_t", "asvc_t")}
_GROUP_STARTS = ("kb/t", "kps")
_GROUP_WIDTH = 3
_NOT_DEVICES = {"tty", "cpu", "load", "average"}
_CPU_HEADINGS = {"tin", "tout", "us", "ni", "sy", "in", "id", "wt", "dt", "st"}
_UPPER_HEADER = re.compile(r"extended device statistics|(?:tty\s++)?cpu$")
_DEVICE_NAME = re.compile(r"[A-Za-z]++\d{1,9}")


def _layout_of(headings: list[str], sums: list[str]) -> Layout:
    # FreeBSD prints whole requests a second.
    return Layout([_HEADINGS.get(heading, heading) for heading in headings] + sums, least_precise_rate=50)


class ExtendedTables(MonitorTables):
    kind = "iostat-text"
    header_words = ("kr/s", "Mr/s")

    _width = 0
    _name_last = _in_cpu_table = False
    _sums: dict[str, list[int]]

    def take(self, number: int, line: str) -> bool:
        cells = cells_of(line)
        follows_cpu_header, self._in_cpu_table = self._in_cpu_table, bool(cells) and _CPU_HEADINGS.issuperset(cells)
        if self._in_cpu_table or _UPPER_HEADER.match(line) or (follows_cpu_header and line[0].isdigit()):
            return True
        return self._take_header([cell.lower() for cell in cells]) or self._take_row(number, cells)

    def _take_header(self, cells: list[str]) -> bool:
        if "device" not in cells or "r/s" not in cells or BSD_THROUGHPUT.isdisjoint(cells):
            return False
        self._name_last = cells[0] != "device"
        headings = cells[: cells.index("device")] if self._name_last else cells[1:]
        # Only the first row has the terminal's and the CPU's figures.
        headings = [heading for heading in headings if heading not in _CPU_HEADINGS]
        places = {name: [headings.index(part) for part in parts if part in headings] for name, parts in _SUMS.items()}
        self._sums = {name: own for name, own in places.items() if own}
        layout = _layout_of(headings, list(self._sums))
        if not self.layout or layout.headings != self.layout.headings:
            self.layout = layout
        self.table, self._width = None, len(headings)
        return True

    def _take_row(self, number: int, cells: list[str]) -> bool:
        if not self.layout or len(cells) < 2 or measure(cells[1]) is None:
            return False
        figures = cells[: self._width] if self._name_last else cells[1 : self._width + 1]
        values = [value for value in map(measure, figures) if value is not None]
        if len(cells) <= self._width or len(values) < self._width:
            return 2 * len(values) > len(cells) and self.leave_out(number)
        values += [sum(values[place] for place in places) for places in self._sums.values()]
        self.add_row(number, cells[self._width if self._name_last else 0], self.layout, values)
        return True


class SideBySideTables(MonitorTables):
    kind = "iostat-text"
    header_words = ("KB/t", "kps")

    _width = 0
    # Where each device's figures start.
    _places: dict[str, int]
    _names_above: list[str] | None = None

    def take(self, number: int, line: str) -> bool:
        cells = cells_of(line)
        names, self._names_above = self._names_above, [cell for cell in cells if cell not in _NOT_DEVICES]
        if self._names_above and all(map(_DEVICE_NAME.fullmatch, self._names_above)):
            return True
        headings = [cell.lower() for cell in cells]
        starts = [place for place, heading in enumerate(headings) if heading in _GROUP_STARTS]
        if names and len(starts) == len(names) and headings[starts[0] + 1 : starts[0] + 2] in (["tps"], ["t/s"]):
            self._places, self._width = dict(zip(names, starts, strict=True)), len(cells)
            self.layout = _layout_of(headings[starts[0] : starts[0] + _GROUP_WIDTH], [])
            return True
        values = [value for value in map(measure, cells) if value is not None]
        if not self.layout or not values or len(values) < len(cells):
            return False
        if len(values) != self._width:
            return self.leave_out(number)
        for name, start in self._places.items():
            self.add_row(number, name, self.layout, values[start : start + len(self.layout.headings)])
        return True
