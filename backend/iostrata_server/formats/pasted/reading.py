"""Runs every reader over a text. Each takes the lines that it understands, and leaves the rest to the next."""

import re
from collections.abc import Iterator
from itertools import count

from iostrata_server.formats.pasted.bsd_iostat import ExtendedTables, SideBySideTables
from iostrata_server.formats.pasted.chosen_time import split_off_choice, tables_within
from iostrata_server.formats.pasted.cleaning import clean
from iostrata_server.formats.pasted.decoding import decode
from iostrata_server.formats.pasted.fio_invocations import invocations_of
from iostrata_server.formats.pasted.fio_jobs import MOST_JOBS, JobList, read_job_lists
from iostrata_server.formats.pasted.fio_json import FioJsonReader
from iostrata_server.formats.pasted.fio_logs import HAS_ROWS, read_fio_logs
from iostrata_server.formats.pasted.fio_printout import Printout
from iostrata_server.formats.pasted.fio_summaries import read_kubestr, read_yabs
from iostrata_server.formats.pasted.fio_terse import read_fio_terse
from iostrata_server.formats.pasted.fio_text import FioTextReader
from iostrata_server.formats.pasted.fio_workloads import workloads_of
from iostrata_server.formats.pasted.host_names import Prompts, host_names_in
from iostrata_server.formats.pasted.iostat_json import IostatJsonReader
from iostrata_server.formats.pasted.iostat_text import read_iostat_text
from iostrata_server.formats.pasted.json_objects import json_objects
from iostrata_server.formats.pasted.labels import Labels
from iostrata_server.formats.pasted.lsblk import is_header, read_lsblk
from iostrata_server.formats.pasted.mdstat import read_mdstat
from iostrata_server.formats.pasted.model import IostatReport, Problem, Reading
from iostrata_server.formats.pasted.other_tools import other_tools_in
from iostrata_server.formats.pasted.sadf import HAS_SADF, SadfTables
from iostrata_server.formats.pasted.sar import SarTables
from iostrata_server.formats.pasted.setups import Setups
from iostrata_server.formats.pasted.tally import Tally, TooManyResults
from iostrata_server.formats.pasted.transcript import Passage, Transcript
from iostrata_server.formats.pasted.zpool_iostat import ZpoolTables

MOST_BYTES = 50_000_000
_TOO_LARGE = f"This is larger than {MOST_BYTES // 1_000_000} MB, the limit for one file. Split it, or cut it down."
_SAMPLE_CHARACTERS = 65536
_NOT_TEXT = re.compile("[\0-\x06\x0e-\x1a\x1c-\x1f]")
_MOST_NOT_TEXT = 0.02
_SIGNATURES = {
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first",
    b"PK\x03\x04": "is a zip archive or an office document. Unpack it, or copy the text out",
    b"%PDF-": "is a PDF. Copy the text out",
    b"\x89PNG": "is a picture. Paste the text itself",
    b"\xff\xd8\xff": "is a picture. Paste the text itself",
}
_NO_DIRECTION = re.compile(r"IOPS=\S{1,30}+ BW=")
_OTHER_SADF = re.compile(r'hostname;interval;|<sysdata-version>|"file-date"|; DEV; |\t\d+\t[\d-]{10} [\d:]{8} UTC\t')
_MONITORS = (SarTables, ExtendedTables, SideBySideTables, ZpoolTables)


def read_bytes(data: bytes, most_results: int | None = None, file_name: str = "") -> Reading:
    if len(data) > MOST_BYTES:
        return _refusal(_TOO_LARGE)
    for signature, cause in _SIGNATURES.items():
        if data.startswith(signature):
            return _refusal(f"This file {cause}.")
    return read_text(decode(data), most_results, file_name)


def read_text(text: str, most_results: int | None = None, file_name: str = "") -> Reading:
    """Never raises. A text that is refused gives a reading that is not `usable`, with the cause as its problem."""
    if len(text) > MOST_BYTES:
        return _refusal(_TOO_LARGE)
    sample = text[:_SAMPLE_CHARACTERS]
    if len(_NOT_TEXT.findall(sample)) > max(1, _MOST_NOT_TEXT * len(sample)):
        return _refusal("This is binary data, or UTF-16 that is cut off or has no byte order mark. Give UTF-8 text.")
    text, choice = split_off_choice(text)
    text = clean(text)
    transcript, reading = Transcript(text), Reading()
    if (undecoded := text.find("\ufffd")) >= 0:
        message = "Some characters, first on this line, are not UTF-8. If they matter, save the file as UTF-8."
        transcript.complain(text.count("\n", 0, undecoded) + 1, message)
    tally = Tally(most_results)
    stretches, invocations = tally.stretch_numbers(), count(1)
    try:
        for host in transcript.streams:
            _read_stream(transcript, host, reading, tally, stretches, invocations, file_name)
    except TooManyResults:
        return _refusal(f"This holds more than {most_results:,} results, which is the limit. Split it.")
    reading.results.sort(key=lambda result: result.first_line)
    reading.reports.sort(key=lambda report: report.first_line)
    reading.workloads.sort(key=lambda workload: workload.first_line)
    reading.problems = sorted(dict.fromkeys(transcript.problems), key=lambda problem: problem.line or 0)
    reading.understood = transcript.spans()
    reading.host_names = host_names_in(text)
    if not reading.usable:
        reading.problems.append(Problem(None, _why_nothing(text, reading)))
    elif choice:
        reading.chosen_time, reading.all_reports = str(choice), reading.reports
        try:
            reading.reports = tables_within(reading.reports, choice)
        except ValueError as error:
            return _refusal(str(error))
    return reading


def _refusal(message: str) -> Reading:
    return Reading(problems=[Problem(None, message)])


def _why_nothing(text: str, reading: Reading) -> str:
    if not text or text.isspace():
        return "The text is empty."
    if reading.results:
        return "fio did no I/O, so there are no figures."
    if reading.problems and reading.problems[0].line:
        return " ".join(
            [
                "Nothing usable was found.",
                *(f"Line {problem.line}: {problem.message}" for problem in reading.problems[:3]),
            ]
        )
    if _NO_DIRECTION.search(text, 0, _SAMPLE_CHARACTERS):
        return "This headline of fio's does not say whether it read or wrote. Put “read:” or “write:” before it."
    if any(is_header(line.strip()) for line in text[:_SAMPLE_CHARACTERS].splitlines()):
        return "This is lsblk's output alone. For a diagnosis, give it in one text with the tables of iostat -x."
    if _OTHER_SADF.search(text, 0, _SAMPLE_CHARACTERS):
        return "This is sadf's output, but not its disk figures as -d, -p, -j or -x give them. Run: sadf -d FILE -- -d"
    if "Personalities :" in text[:_SAMPLE_CHARACTERS]:
        return "This is /proc/mdstat alone. For a diagnosis, give it in one text with the tables of iostat -x."
    return "No fio result, iostat device table, fio job file or fio command line with a job was found."


def _read_stream(
    transcript: Transcript,
    host: str | None,
    reading: Reading,
    tally: Tally,
    stretches: Iterator[int],
    invocations: Iterator[int],
    file_name: str,
) -> None:
    printouts, reports = _read_json(transcript, host, tally, stretches)
    reports += read_iostat_text(transcript, host, stretches)
    _read_rarer_forms(transcript, host, printouts, reports, tally, stretches, file_name)
    if reports:
        reading.trees += [*read_mdstat(transcript, host), *read_lsblk(transcript, host)]
    printouts += read_fio_terse(transcript, host, tally)
    text_reader = FioTextReader(transcript, host, tally)
    text_reader.read()
    job_lists = read_job_lists(transcript, host)
    _add_workloads(transcript, job_lists, reading)
    printouts += text_reader.printouts
    prose = transcript.prose(host)
    for line, tool in other_tools_in(transcript, prose):
        transcript.complain(line, f"This is the output of {tool}, which is not read. Give fio's or iostat's.")
    if not printouts and not reports:
        return
    labels, setups = Labels(transcript.lines, prose), Setups(transcript.lines, prose)
    prompts = Prompts(transcript.lines, transcript.streams[host])
    for first_line, results in invocations_of(transcript, printouts, text_reader.signals, job_lists, prose):
        invocation, (label, heading) = next(invocations), labels.before(first_line)
        for result in results:
            result.invocation, result.label, result.heading = invocation, label, heading
            result.setup, result.prompt_host = setups.at(first_line, heading), prompts.host_at(first_line)
        reading.results += results
    named: dict[int, tuple[str | None, str | None, str | None]] = {}
    for report in reports:
        if report.stretch not in named:
            report.prompt_host = prompts.host_at(report.first_line)
            label, heading = labels.before(report.first_line)
            named[report.stretch] = label, heading, setups.at(report.first_line, heading)
        report.label, report.heading, report.setup = named[report.stretch]
    reading.reports += reports


def _read_rarer_forms(
    transcript: Transcript,
    host: str | None,
    printouts: list[Printout],
    reports: list[IostatReport],
    tally: Tally,
    stretches: Iterator[int],
    file_name: str,
) -> None:
    """Each reader walks the text only if what is still unread shows a sign of its form."""
    unread = "\n".join([transcript.lines[number] for number in transcript.unread(host)])
    if "tps" in unread and HAS_SADF.search(unread):
        reports += SadfTables(transcript, host, stretches).read()
    for monitor in _MONITORS:
        if any(word in unread for word in monitor.header_words):
            reports += monitor(transcript, host, stretches).read()
    found = read_yabs(transcript, host) if "(IOPS)" in unread else []
    found += read_kubestr(transcript, host) if "BW(KiB/s)=" in unread else []
    found += read_fio_logs(transcript, host, file_name) if HAS_ROWS.search(unread) else []
    for printout in found:
        tally.add_printout(printout)
    printouts += found


def _read_json(
    transcript: Transcript, host: str | None, tally: Tally, stretches: Iterator[int]
) -> tuple[list[Printout], list[IostatReport]]:
    if not any("{" in transcript.lines[number] for number in transcript.streams[host]):
        return [], []
    passage = Passage(transcript, transcript.streams[host])
    fio, iostat = FioJsonReader(transcript, passage, host), IostatJsonReader(transcript, passage, host, stretches)
    for found in json_objects(transcript, passage):
        if not iostat.read(found):
            known = len(fio.printouts)
            fio.read(found)
            for printout in fio.printouts[known:]:
                tally.add_printout(printout)
    return fio.printouts, iostat.reports


def _add_workloads(transcript: Transcript, job_lists: list[JobList], reading: Reading) -> None:
    for jobs in job_lists:
        if jobs.jobs and len(reading.workloads) + len(jobs.jobs) > MOST_JOBS:
            transcript.complain(
                jobs.first_line, f"A text gives at most {MOST_JOBS:,} workloads, so these are left out."
            )
            return
        for pasted in workloads_of(jobs):
            reading.workloads.append(pasted)
            for note in pasted.notes:
                if note.fate in ("unresolved", "include"):
                    transcript.complain(note.line, note.message)
