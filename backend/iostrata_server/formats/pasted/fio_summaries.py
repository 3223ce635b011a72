"""What yabs and kubestr print of the fio runs that they make."""

import re
from dataclasses import replace

from iostrata_server.formats.pasted.fio_options import pattern_word, size_bytes, switch, whole
from iostrata_server.formats.pasted.fio_printout import Printout
from iostrata_server.formats.pasted.model import Direction, Figures, FioResult, Settings
from iostrata_server.formats.pasted.numbers import NUMBER, measure, plain, power_of
from iostrata_server.formats.pasted.transcript import Transcript

_DIRECTIONS: dict[str, Direction] = {"read": "read", "write": "write"}

_YABS_TITLE = re.compile(r"fio Disk Speed Tests \(Mixed R/W 50/50\)(?: \(Partition (\S{1,200})\))?")
_YABS_HEADER = re.compile(r"\|? ?Block Size\s*+\|")
_YABS_SIZE = re.compile(r"\|\s*+(\d{1,6}[kKmM])\s*+\(IOPS\)")
_YABS_ROW = re.compile(r"\|? ?(Read|Write|Total)\s*+\|")
_YABS_CELL = re.compile(rf"\|\s*+({NUMBER}) ([KMG])B/s\s*+\(({NUMBER})(k?)\)")
_RULE = re.compile(r"[-|:\s]++")

_KUBESTR_RATES = re.compile(rf"IOPS=({NUMBER}) BW\(KiB/s\)=(\d{{1,20}})$")
_KUBESTR_ROUTINE = re.compile(r"(?:iops|bw\(KiB/s\)): min=|Disk stats \(|\S{1,100}: ios=\d{1,20}/\d{1,20} merge=")
_OPTION = re.compile(r"\b(\w{1,20})=(\S{1,100})")


def read_yabs(transcript: Transcript, host: str | None) -> list[Printout]:
    results: list[FioResult] = []
    columns: list[FioResult] = []
    target, in_report = None, False
    for number in transcript.unread(host):
        line = transcript.lines[number]
        if title := _YABS_TITLE.match(line):
            target, columns = title[1] if title[1] != "-" else None, []
        elif _YABS_HEADER.match(line) and (sizes := _YABS_SIZE.findall(line)):
            columns = [FioResult(number, number, "fio-summary", "yabs", host=host, target=target) for _ in sizes]
            for result, size in zip(columns, sizes, strict=True):
                result.settings = Settings("randrw", 50, size_bytes(size, None))
            results += columns
        elif columns and (row := _YABS_ROW.match(line)):
            if len(cells := _YABS_CELL.findall(line)) != len(columns):
                transcript.complain(number, "This row of yabs' is cut off or damaged, and was left out.")
            elif direction := _DIRECTIONS.get(row[1].lower()):
                for result, cell in zip(columns, cells, strict=True):
                    result.directions[direction] = _yabs_figures(cell, result.settings.block_size_bytes)
                    result.last_line = number
        elif not (in_report and _RULE.fullmatch(line)):
            columns, target, in_report = [], None, False
            continue
        in_report = True
        transcript.claim([number], "fio-summary")
    return _printouts(results)


def _yabs_figures(cell: tuple[str, str, str, str], block_size_bytes: int | None) -> Figures:
    """yabs divides fio's KiB/s by 1,000 for its MB/s, and cuts IOPS off where others round."""
    rate, prefix, printed_iops, kilo = cell
    unit = 1024 * 1000.0 ** (power_of(prefix) - 1)
    bandwidth, scale = (measure(rate) or 0) * unit, 1000 if kilo else 1
    iops = (measure(printed_iops) or 0) * scale
    step = scale / 10 ** len(plain(printed_iops).partition(".")[2])
    # Where its two decimals are the finer, the rate gives the digits that were cut off.
    if kilo and block_size_bytes and unit / 100 / block_size_bytes < step:
        finer = bandwidth / block_size_bytes
        iops = finer if iops <= finer < iops + step else iops
    return Figures(iops or None, bandwidth or None)


def read_kubestr(transcript: Transcript, host: str | None) -> list[Printout]:
    results: list[FioResult] = []
    job: FioResult | None = None
    direction: Direction | None = None
    version, shared = None, Settings()
    for number in transcript.unread(host):
        line = transcript.lines[number]
        if line.startswith("FIO version - "):
            version, shared, job = line.rpartition(" ")[2].removeprefix("fio-")[:60], Settings(), None
        elif line.startswith("Global options - "):
            options = dict(_OPTION.findall(line[:1000]))
            direct = switch(options["direct"]) if "direct" in options else None
            shared = Settings(engine=options.get("ioengine"), direct=direct)
        elif line.startswith("JobName:"):
            name = line.removeprefix("JobName:").strip()[:400] or None
            job = FioResult(number, number, "fio-summary", name, version=version, host=host, settings=replace(shared))
            results.append(job)
            direction = None
        elif job and line.startswith("blocksize="):
            _adopt_kubestr_options(job.settings, dict(_OPTION.findall(line[:1000])))
        elif line in ("read:", "write:"):
            direction = _DIRECTIONS[line[:-1]]
        elif direction and (rates := _KUBESTR_RATES.match(line)):
            if not job or direction in job.directions:
                results.append(job := FioResult(number, number, "fio-summary", host=host))
            job.directions[direction] = Figures(measure(rates[1]) or None, 1024 * int(rates[2]) or None)
            job.last_line, direction = number, None
        elif not (results and _KUBESTR_ROUTINE.match(line)):
            job = direction = None
            continue
        transcript.claim([number], "fio-summary")
    return _printouts(results)


def _adopt_kubestr_options(settings: Settings, options: dict[str, str]) -> None:
    """One that is empty was set for all jobs, or not at all, so it is unknown."""
    settings.block_size_bytes = size_bytes(options.get("blocksize", ""), None)
    settings.size_bytes = size_bytes(options.get("filesize", ""), None)
    settings.depth = whole(options.get("iodepth", ""))
    settings.rw = pattern_word(options.get("rw", "")) or None
    settings.read_percent = {"read": 100, "write": 0}.get((settings.rw or "").removeprefix("rand"))


def _printouts(results: list[FioResult]) -> list[Printout]:
    return [Printout(result.first_line, result.last_line, [result]) for result in results]
