"""fio's bandwidth, IOPS and latency logs. They look alike, and only the file's name says which one is."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from iostrata_server.formats.pasted.fio_printout import Printout
from iostrata_server.formats.pasted.model import Direction, Figures, FioResult
from iostrata_server.formats.pasted.transcript import Transcript

# Time in ms, value, direction and block size; then perhaps offset, priority and issue time.
_ROW = re.compile(r"\d{1,20}+, \d{1,20}+, [012], \d{1,20}+(?:, [\da-fx]{1,20}+){0,3}+", re.ASCII)
HAS_ROWS = re.compile(r", [012], \d")
_NAME = re.compile(r"(?<![A-Za-z])(bw|iops|[cs]?lat)(?:\.\d{1,9})?\.log")
_DIRECTIONS: tuple[Direction, ...] = ("read", "write", "trim")
_PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99, 99.5, 99.9, 99.95, 99.99)
# Times are whole milliseconds, so a rate over less would be off by more than 1%.
_SHORTEST_MS = 100
_UNNAMED = (
    "This is one of fio's bandwidth, IOPS or latency logs, and only a log's name says which. Give it as a file "
    "with the name that fio gave it, such as job_bw.1.log."
)

Column = NDArray[np.float64]


def logged_figure(name: str) -> str | None:
    """bw, iops, lat, clat or slat."""
    return next(reversed(_NAME.findall(name[-500:])), None)


def read_fio_logs(transcript: Transcript, host: str | None, file_name: str) -> list[Printout]:
    printouts = []
    for rows, line_above in _runs_of_rows(transcript, host):
        figure = logged_figure(line_above) or logged_figure(file_name)
        if len(rows) == 1 and not figure:
            continue
        if not figure:
            transcript.complain(rows[0], _UNNAMED)
        elif figure == "slat":
            transcript.complain(rows[0], "This log has only the time to submit requests. Give the _lat log instead.")
        elif result := _result_of(transcript, rows, figure):
            result.host = host
            printouts.append(Printout(rows[0], rows[-1], [result]))
        transcript.claim(rows, "fio-log")
    return printouts


def _runs_of_rows(transcript: Transcript, host: str | None) -> Iterator[tuple[list[int], str]]:
    """With the line above, which may be the command that showed the file."""
    rows: list[int] = []
    above = ""
    for number in transcript.unread(host):
        if _ROW.fullmatch(line := transcript.lines[number]):
            rows.append(number)
            continue
        if rows:
            yield rows, above
        rows, above = [], line
    if rows:
        yield rows, above


def _result_of(transcript: Transcript, rows: list[int], figure: str) -> FioResult | None:
    table = np.loadtxt((transcript.lines[number] for number in rows), delimiter=",", usecols=range(4), ndmin=2)
    result, notes = FioResult(rows[0], rows[-1], "fio-log", logged=figure), []
    for code, direction in enumerate(_DIRECTIONS):
        times_ms, values, _, sizes = table[table[:, 2] == code].T
        if not values.any():
            continue
        if (np.diff(times_ms) < 0).any():
            message = "The time in this log starts again, so it holds several jobs or runs. Give a file for each."
            transcript.complain(rows[0], message)
            return None
        if _has_each_request(times_ms, values, sizes, figure):
            figures = _of_requests(times_ms, values, sizes, figure)
        else:
            figures = _of_windows(times_ms, values, figure)
            if figure.endswith("lat"):
                notes.append("This log has a mean for each window and no counts, so their mean weighs windows alike.")
        if figures != Figures():
            result.directions[direction] = figures
    if figure == "clat":
        notes.append("This log has completion latency, which leaves out submission. The _lat log has the whole.")
    # The column of priorities is newer than the change of unit.
    if figure.endswith("lat") and transcript.lines[rows[0]].count(",") == 3:
        notes.append("Latencies were taken as nanoseconds. Before fio 2.99, a log like this one held microseconds.")
    for note in notes:
        transcript.complain(rows[0], note)
    return result


def _has_each_request(times_ms: Column, values: Column, sizes: Column, figure: str) -> bool:
    """A window's block size is 0, except in old versions, where windows show by their steady beat."""
    if not sizes.all():
        return False
    if figure == "iops":
        return bool((values == 1).all())
    gaps = np.diff(times_ms)
    return figure != "bw" or not (len(gaps) and gaps.min() >= _SHORTEST_MS and gaps.std() < 0.1 * gaps.mean())


def _of_windows(times_ms: Column, values: Column, figure: str) -> Figures:
    if figure.endswith("lat"):
        mean_us = float(values[values > 0].mean()) / 1000
        return Figures(lat_mean_us=mean_us) if figure == "lat" else Figures(clat_mean_us=mean_us)
    # A stall makes one long window.
    gaps = np.diff(times_ms)
    weights = np.append(np.median(gaps), gaps) if len(gaps) and gaps.all() else None
    mean = float(np.average(values, weights=weights))
    return Figures(iops=mean) if figure == "iops" else Figures(bw_bytes_per_s=1024 * mean)


def _of_requests(times_ms: Column, values: Column, sizes: Column, figure: str) -> Figures:
    """Here a bandwidth is one request's size over its latency, and the mean of those is not the job's."""
    figures = Figures()
    if (span_ms := float(times_ms[-1] - times_ms[0])) >= _SHORTEST_MS:
        figures.iops = 1000 * (len(values) - 1) / span_ms
        figures.bw_bytes_per_s = figures.iops * float(sizes.mean())
    if figure.endswith("lat"):
        ranks = [rank for rank in _PERCENTILES if len(values) * (100 - rank) / 100 >= 1]
        found_us = np.percentile(values, ranks, method="inverted_cdf") / 1000
        mean_us, percentiles_us = float(values.mean()) / 1000, dict(zip(ranks, found_us.tolist(), strict=True))
        if figure == "lat":
            figures.lat_mean_us, figures.lat_percentiles_us = mean_us, percentiles_us
        else:
            figures.clat_mean_us, figures.clat_percentiles_us = mean_us, percentiles_us
    return figures
