"""`iostat -o JSON`, an interval at a time, since iostat closes the document only if it exits cleanly."""

import json
import re
from array import array
from collections.abc import Iterator
from math import nan
from typing import Any

from iostrata_server.formats.pasted.iostat_clock import Stopwatch, seconds_of_day
from iostrata_server.formats.pasted.iostat_columns import DeviceRow, Layout
from iostrata_server.formats.pasted.iostat_text import skips_boot
from iostrata_server.formats.pasted.json_objects import JsonObject, mapping, mappings, words
from iostrata_server.formats.pasted.model import IostatReport
from iostrata_server.formats.pasted.numbers import measure
from iostrata_server.formats.pasted.sadf import HEADINGS, stamp_of
from iostrata_server.formats.pasted.transcript import Passage, Transcript

_HOST = re.compile(r'"nodename"\s*+:\s*+("[^"\n]{1,255}")')
_CLOSING = re.compile(r"(?:\s*+[\]}]){1,5}")
_HEADINGS = {"util": "%util", "rrqm": "%rrqm", "wrqm": "%wrqm", "drqm": "%drqm"} | HEADINGS
# sysstat 11.5 left "/s" off its rates.
_EARLY_HEADINGS = {"util": "%util"} | {
    key: f"{key}/s" for key in ("r", "w", "rkB", "wkB", "rMB", "wMB", "rsec", "wsec", "rrqm", "wrqm")
}


class IostatJsonReader:
    def __init__(self, transcript: Transcript, passage: Passage, host: str | None, stretches: Iterator[int]) -> None:
        self.reports: list[IostatReport] = []
        self._transcript, self._passage, self._stretches = transcript, passage, stretches
        self._prefix_host = self._host = host
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._stretch: int | None = None
        self._stopwatch = Stopwatch()
        self._since_boot = False

    def read(self, found: JsonObject) -> bool:
        """False when the object is not iostat's."""
        passage, end = self._passage, found.end
        if found.broken:
            if found.first_key not in ("timestamp", "avg-cpu", "disk"):
                return False
            self._since_boot = False
            message = "The JSON is cut off or damaged here, so this interval was left out."
            self._transcript.complain(passage.line_at(end), message)
            return True
        if found.value is None:
            self._host, self._stretch = self._prefix_host or self._node_name(found), None
            self._since_boot = not skips_boot(self._transcript, passage.line_at(found.start))
        elif isinstance(found.value.get("disk"), list):
            self._add_report(found, found.value)
            end = closing.end() if (closing := _CLOSING.match(passage.text, end)) else end
        else:
            return False
        self._transcript.claim(passage.lines_over(found.start, end), "iostat-json")
        return True

    def _node_name(self, opening: JsonObject) -> str | None:
        text = self._passage.text
        next_document = text.find('"sysstat"', opening.end)
        name = _HOST.search(text, opening.start, len(text) if next_document < 0 else next_document)
        try:
            return words(json.loads(name[1])) if name else None
        except ValueError:
            return None

    def _add_report(self, found: JsonObject, interval: dict[str, Any]) -> None:
        first_line, last_line = self._passage.line_at(found.start), self._passage.line_at(found.end - 1)
        since_boot, self._since_boot = self._since_boot, False
        rows = [row for disk in mappings(interval["disk"]) if (row := self._row_of(disk))]
        if len(rows) < len(interval["disk"]):
            self._transcript.complain(first_line, "A device with no name, or none of iostat's columns, was left out.")
            if not rows:
                return
        if self._stretch is None:
            self._stretch, self._stopwatch = next(self._stretches), Stopwatch()
        of_sadf = mapping(interval.get("timestamp"))
        timestamp = words(stamp_of(of_sadf) if of_sadf else interval.get("timestamp"))
        elapsed_s = self._stopwatch.elapsed_s(seconds_of_day(timestamp) if timestamp else None)
        shares = mapping(interval.get("avg-cpu"))
        cpu = {f"%{words(state)}": share for state in shares if (share := measure(shares[state])) is not None} or None
        report = IostatReport(
            first_line, last_line, rows, self._stretch, since_boot, self._host, timestamp, elapsed_s, cpu
        )
        if of_sadf:
            report.since_boot, report.is_sysstats, report.length_s = False, True, measure(of_sadf.get("interval"))
        self.reports.append(report)

    def _row_of(self, disk: dict[str, Any]) -> DeviceRow | None:
        name, keys = words(disk.pop("disk_device", None) or disk.pop("disk-device", None)), tuple(disk)
        if not (layout := self._layouts.get(keys)):
            headings = _EARLY_HEADINGS if "r" in disk else _HEADINGS
            layout = self._layouts[keys] = Layout([headings.get(key, key) for key in keys])
        try:
            values = array("d", list(disk.values()))
        except (TypeError, OverflowError):
            values = array("d", [nan if (value := measure(printed)) is None else value for printed in disk.values()])
        return DeviceRow(name, layout, values) if name and layout.places else None
