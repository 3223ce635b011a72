"""fio's terse output, versions 3 to 5: a line of fields for each job."""

import re

from iostrata_server.formats.pasted.fio_printout import Printout, is_stacked
from iostrata_server.formats.pasted.model import Direction, DiskStats, Figures, FioResult
from iostrata_server.formats.pasted.numbers import count, measure
from iostrata_server.formats.pasted.tally import Tally
from iostrata_server.formats.pasted.transcript import Transcript

_START = re.compile(r"(?<![\w.;])([345]);fio-([^;\s]{1,80});", re.IGNORECASE)
_VERSION_2 = re.compile(r"2;[^;]{1,255};(?:\d{1,20};){6}")
_DIRECTION_FIELDS = {"3": 41, "4": 41, "5": 47}
_PERCENTILES = slice(12, 32)
_DEPTH_BANDS = (1, 2, 4, 8, 16, 32, 64)
# CPU, depths and the latency distribution.
_JOB_FIELDS = 5 + 7 + 22
_DISK_FIELDS = 9
_LONGEST_PREFIX = 200


def read_fio_terse(transcript: Transcript, host: str | None, tally: Tally) -> list[Printout]:
    printouts: list[Printout] = []
    previous_index = -2
    names: dict[str | None, FioResult] = {}
    for index, number in enumerate(transcript.unread(host)):
        line = transcript.lines[number]
        if ";" not in line:
            continue
        if not (start := _START.search(line, 0, _LONGEST_PREFIX)):
            if _VERSION_2.match(line):
                transcript.complain(number, "This is terse version 2. Run fio with --terse-version=3, or JSON output.")
            continue
        if not (result := _result_of(line[start.start() :].split(";"), number)):
            transcript.complain(number, "This line of fio's terse output is cut off or damaged, and was left out.")
            continue
        result.host = host
        transcript.claim([number], "fio-terse")
        if index != previous_index + 1 or not _belongs_to(printouts, result, names.get(result.job)):
            if printouts:
                tally.add_printout(printouts[-1])
            printouts.append(Printout(number, number))
            names = {}
        printouts[-1].results.append(result)
        printouts[-1].last_line, previous_index, names[result.job] = number, index, result
    return printouts


def _belongs_to(printouts: list[Printout], result: FioResult, namesake: FioResult | None) -> bool:
    """Terse output marks no start, but each line of one report repeats the same disk counters."""
    last = printouts[-1].results[-1]
    if result.disks != last.disks or (result.group or 0) < (last.group or 0):
        return False
    if not namesake or namesake.group != result.group:
        return True
    before = printouts[-2].results if len(printouts) > 1 else []
    repeats_status = len(before) == len(printouts[-1].results) and before[-1].runtime_ms < 0.99 * last.runtime_ms
    return bool(result.disks) and not (repeats_status and before[-1].job == last.job)


def _result_of(fields: list[str], line: int) -> FioResult | None:
    width, place = _DIRECTION_FIELDS[fields[0]], 5
    blocks: list[list[str]] = []
    # The CPU's share follows the last direction, and only it ends in %.
    while len(fields) > place + width and not fields[place].endswith("%") and len(blocks) < 4:
        blocks.append(fields[place : place + width])
        place += width
    job, rest = fields[place : place + _JOB_FIELDS], fields[place + _JOB_FIELDS :]
    if not blocks or len(job) < _JOB_FIELDS or not all(field.endswith("%") for field in (job[0], job[-1])):
        return None
    result = FioResult(line, line, "fio-terse", fields[2], group=count(fields[3]), version=fields[1][len("fio-") :])
    result.error = count(fields[4]) or None
    # In version 3, a third block is the sum of the others.
    directions: tuple[Direction, ...] = ("read", "write") if fields[0] == "3" else ("read", "write", "trim")
    for direction, block in zip(directions if len(blocks) > 1 else ("mixed",), blocks, strict=False):
        if None in map(measure, block[:4]) or not all("%=" in field for field in block[_PERCENTILES]):
            return None
        if figures := _figures_of(block):
            result.directions[direction] = figures
    result.cpu_user_percent, result.cpu_system_percent = measure(job[0]), measure(job[1])
    result.depth_percent = {band: measure(share) or 0 for band, share in zip(_DEPTH_BANDS, job[5:], strict=False)}
    result.disks = _disks_of(rest)
    return result


def _figures_of(block: list[str]) -> Figures | None:
    total_kib, _, iops, runtime_ms = (count(field) or 0 for field in block[:4])
    if not total_kib or not runtime_ms:
        return None
    bandwidth = 1000 * 1024 * total_kib / runtime_ms
    figures = Figures(iops or None, bandwidth, None, 1024 * total_kib, runtime_ms)
    figures.clat_mean_us, figures.lat_mean_us = measure(block[10]) or None, measure(block[34]) or None
    for entry in block[_PERCENTILES]:
        rank, value = map(measure, entry.split("=", 1))
        if rank and value:
            figures.clat_percentiles_us[rank] = value
    return figures


def _disks_of(fields: list[str]) -> tuple[DiskStats, ...]:
    disks = []
    # Each disk ends in its utilisation. Error counts may come before the disks, and a description after.
    for end in range(_DISK_FIELDS, len(fields) + 1):
        if fields[end - 1].endswith("%"):
            name, *counters, util = fields[end - _DISK_FIELDS : end]
            numbers = [number for counter in counters if (number := count(counter)) is not None]
            if len(numbers) == len(counters) and name != "slaves":
                reads, writes, read_merges, write_merges, read_ticks, write_ticks, _ = numbers
                stacked = is_stacked(name) or fields[end : end + 1] == ["slaves"]
                disks.append(
                    DiskStats(
                        name, reads, writes, read_merges, write_merges, read_ticks, write_ticks, measure(util), stacked
                    )
                )
    return tuple(disks)
