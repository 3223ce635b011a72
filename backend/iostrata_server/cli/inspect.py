"""`iostrata inspect`."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table

from iostrata_server.analysis.checks.pasted import checks_of, sync_times
from iostrata_server.cli.client import AsJson, plain_console
from iostrata_server.cli.history_options import At, Lsblk, Since, Until, lsblk_in
from iostrata_server.formats.pasted import MOST_BYTES, Reading, average_devices, decode, read_bytes
from iostrata_server.formats.pasted.chosen_time import ChosenTime, amended
from iostrata_server.formats.pasted.iostat_columns import by_row, columns_of
from iostrata_server.formats.pasted.model import Figures, FioResult, IostatReport, PastedWorkload, Problem
from iostrata_server.formats.pasted.recordings import diagnosed
from iostrata_server.formats.pasted.table_times import times_of
from iostrata_server.store.uploads import sa_files
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.units import KIB, format_size
from iostrata_spec.wording import counted, duration, number
from iostrata_spec.workloads.workload import changed_options

commands = typer.Typer()

_MISSING = "–"


@commands.command()
def inspect(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="fio or iostat output, fio jobs or an sa file. - is standard input.")
    ],
    at: At = None,
    since: Since = None,
    until: Until = None,
    lsblk: Lsblk = None,
    as_json: AsJson = False,
) -> None:
    """Show what a file of fio, iostat or sysstat holds. Needs no server."""
    reading = _reading_of(file, lsblk_in(lsblk)[0], ChosenTime(at, since, until))
    if as_json:
        print(json.dumps(_document_of(reading)))
    else:
        _print_reading(reading, plain_console())
    if not reading.usable:
        print(f"iostrata: {reading.problems[-1].message}", file=sys.stderr)
        raise typer.Exit(1)


def _reading_of(file: str, lsblk: str, choice: ChosenTime) -> Reading:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = sa_files.as_text(stream.read(MOST_BYTES + 1))
        if (lsblk or choice != ChosenTime()) and len(data) <= MOST_BYTES:
            data = amended(decode(data), lsblk, choice).encode(errors="replace")
    except OSError as error:
        return Reading(problems=[Problem(None, f"Cannot read {file}: {error.strerror}.")])
    except ValueError as error:
        return Reading(problems=[Problem(None, str(error))])
    return read_bytes(data, file_name=Path(file).name)


def _document_of(reading: Reading) -> dict[str, Any]:
    values = iter(by_row(columns_of([row for report in reading.reports for row in report.devices])))
    found = diagnosed(reading)
    return {
        "results": [entry for result in reading.results for entry in _result_entries(result)],
        "reports": [_report_entry(report, values) for report in reading.reports],
        "workloads": [_workload_entry(pasted) for pasted in reading.workloads],
        "diagnoses": [diagnosis.model_dump(mode="json") for diagnosis in found.diagnoses],
        "problems": [asdict(problem) for problem in (*reading.problems, *found.problems)],
    }


def _result_entries(result: FioResult) -> list[dict[str, Any]]:
    codes = [check.code for check in checks_of(result)]
    sync_mean_us, sync_percentiles_us = sync_times(result)
    return [
        {
            "job": result.job,
            "direction": direction,
            "iops": figures.iops,
            "bw_bytes_per_s": figures.bw_bytes_per_s,
            "lat_mean_us": figures.lat_mean_us,
            "lat_p99_us": figures.lat_p99_us,
            "clat_mean_us": figures.clat_mean_us,
            "clat_p99_us": figures.clat_p99_us,
            "sync_mean_us": None if direction == "read" else sync_mean_us,
            "sync_p99_us": None if direction == "read" else sync_percentiles_us.get(99),
            "checks": [code for code in codes if direction == "read" or code != "reads-not-from-device"],
            "state": result.state,
            "host": result.host,
            "runtime_ms": figures.runtime_ms,
        }
        for direction, figures in result.directions.items()
    ]


def _device_entry(name: str, values: dict[str, float]) -> dict[str, Any]:
    return {
        "name": name,
        "read_iops": values.get("r/s"),
        "write_iops": values.get("w/s"),
        "read_bytes_per_s": KIB * values["rkB/s"] if "rkB/s" in values else None,
        "write_bytes_per_s": KIB * values["wkB/s"] if "wkB/s" in values else None,
        "queue_depth": values.get("aqu-sz"),
        "util_percent": values.get("%util"),
    }


def _report_entry(report: IostatReport, values: Iterator[dict[str, float]]) -> dict[str, Any]:
    devices = [_device_entry(row.name, next(values)) for row in report.devices]
    when = {"timestamp": report.timestamp, "elapsed_s": report.elapsed_s}
    return {"devices": devices, "since_boot": report.since_boot, "host": report.host} | when


def _workload_entry(pasted: PastedWorkload) -> dict[str, Any]:
    notes = [{"option": note.option, "fate": note.fate, "message": note.message} for note in pasted.notes]
    return pasted.workload.model_dump() | {"notes": notes}


def _print_reading(reading: Reading, console: Console) -> None:
    if reading.results:
        _print_results(reading.results, console)
    stretches: dict[int, list[IostatReport]] = defaultdict(list)
    for report in reading.reports:
        stretches[report.stretch].append(report)
    for reports in stretches.values():
        _print_stretch(reports, console)
    found = diagnosed(reading)
    for diagnosis in found.diagnoses:
        console.print(f"{diagnosis.caption}\n{as_text(diagnosis)}\n", soft_wrap=True)
    for pasted in reading.workloads:
        _print_workload(pasted, console)
    for problem in [*reading.problems, *found.problems] if reading.usable else reading.problems[:-1]:
        console.print(f"Line {problem.line}: {problem.message}" if problem.line else problem.message, style="yellow")


def _table(names: tuple[str, ...], figures: tuple[str, ...]) -> Table:
    return Table(
        *(Column(name, overflow="fold") for name in names),
        *(Column(name, justify="right", no_wrap=True) for name in figures),
        box=None,
        pad_edge=False,
    )


def _p99_cell(figures: Figures) -> str:
    if figures.lat_p99_us:
        return duration(figures.lat_p99_us)
    return f"≥ {duration(figures.clat_p99_us)}" if figures.clat_p99_us else _MISSING


def _print_results(results: list[FioResult], console: Console) -> None:
    table = _table(("Line", "Job", "I/O"), ("IOPS", "Throughput", "Mean", "p99"))
    for result in results:
        for direction, figures in result.directions.items():
            table.add_row(
                str(result.first_line),
                " on ".join(filter(None, (result.job, result.host))) or _MISSING,
                direction,
                number(figures.iops) if figures.iops else _MISSING,
                f"{format_size(figures.bw_bytes_per_s)}/s" if figures.bw_bytes_per_s else _MISSING,
                duration(figures.lat_mean_us) if figures.lat_mean_us else _MISSING,
                _p99_cell(figures),
            )
        mean_us, percentiles_us = sync_times(result)
        if mean_us:
            p99 = duration(percentiles_us[99]) if 99 in percentiles_us else _MISSING
            table.add_row("", "", "sync", "", "", duration(mean_us), p99)
    if table.row_count:
        console.print(table)
    parts = (figures for result in results for figures in result.directions.values())
    if any(figures.clat_p99_us and not figures.lat_p99_us for figures in parts):
        console.print("A p99 with ≥ leaves out submission. fio's lat_percentiles=1 measures the whole wait.")
    for result in results:
        for check in checks_of(result):
            style = "red" if check.invalidates else "yellow"
            console.print(f"Line {result.first_line}: {check.title}. {check.evidence}", style=style)
    console.print()


def _print_stretch(reports: list[IostatReport], console: Console) -> None:
    first, intervals = reports[0], sum(not report.since_boot for report in reports)
    if intervals:
        devices = [(averaged.name, averaged.values) for averaged in average_devices(reports)]
        scope = f"mean of {counted(intervals, 'table')}" + (", without the one since boot" if first.since_boot else "")
    else:
        devices, scope = [(row.name, row.values()) for row in first.devices], "since boot"
    if times := times_of([report for report in reports if not report.since_boot]):
        scope += f", from {times.clock.between(0, times.ends_s[-1], dated=True)}"
    source = ("sysstat" if first.is_sysstats else "iostat") + (f" on {first.host}" if first.host else "")
    console.print(f"Line {first.first_line}: {source}, {scope}", style="bold", soft_wrap=True)
    table = _table(("Device",), ("IOPS", "Throughput", "Request", "Wait", "Queue", "Busy"))
    for name, values in devices:
        table.add_row(
            name,
            number(values["tps"]) if "tps" in values else _MISSING,
            f"{format_size(KIB * values['kB/s'])}/s" if "kB/s" in values else _MISSING,
            format_size(KIB * values["areq-sz"]) if "areq-sz" in values else _MISSING,
            duration(1000 * values["await"]) if "await" in values else _MISSING,
            number(values["aqu-sz"]) if "aqu-sz" in values else _MISSING,
            f"{number(values['%util'])}%" if "%util" in values else _MISSING,
        )
    console.print(table, "")


def _print_workload(pasted: PastedWorkload, console: Console) -> None:
    workload = pasted.workload
    extent = f"{workload.runtime_s} s" if workload.stop == "time" else format_size(workload.total_io_bytes)
    console.print(f"Line {pasted.first_line}: workload {workload.name}", style="bold")
    sizes = workload.block_sizes or format_size(workload.block_size_bytes)
    console.print(
        f"  {sizes} {workload.pattern}, {workload.read_percent}% reads, "
        f"{counted(workload.jobs, 'job')} at depth {workload.depth}, {workload.engine}, "
        f"{'direct' if workload.direct else 'buffered'}, for {extent}"
    )
    if others := changed_options(workload):
        console.print(f"  {', '.join(f'{name}: {value}' for name, value in others.items())}")
    for note in pasted.notes:
        console.print(f"  Line {note.line}: {note.message}")
    console.print()
