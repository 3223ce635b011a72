"""A report's figures as CSV."""

import csv
import io
from collections.abc import Iterator

from iostrata_server.analysis.result import Row
from iostrata_server.analysis.trials.figures import metrics_in
from iostrata_server.reports.sharing import diagnoses, groups
from iostrata_server.reports.sharing.report import Report
from iostrata_server.reports.sharing.tables import tables_of

_COLUMNS = (
    *("run", "run_name", "emulated", "workload", "layer", "title", "metric", "value", "low", "high", "trials"),
    *("valid_trials", "against", "change_percent", "change_low_percent", "change_high_percent", "verdict"),
)


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(report: Report) -> str:
    """A line for each row and metric."""
    if report.group_result:
        rows = list(groups.csv_rows(report.group_result))
    elif report.parts:
        rows = [[*_COLUMNS, "part", "part_title"]]
        for number, part in enumerate(report.parts, 1):
            rows += [[*row, number, part.title] for row in _padded_rows(part)]
    else:
        rows = [list(_COLUMNS), *_padded_rows(report)]
    text = io.StringIO()
    # With every text quoted, a spreadsheet that splits at semicolons cannot start a cell within one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _padded_rows(report: Report) -> Iterator[list[object]]:
    return (row + [None] * (len(_COLUMNS) - len(row)) for row in _rows(report))


def _costs(row: Row) -> Iterator[tuple[str, float, tuple[float, float] | None]]:
    """What a sweep's row adds is against the layer beneath it, which has no line."""
    if (cost := row.cost) is None:
        return
    if cost.cpu_us is not None:
        yield "host_cpu_us" if cost.is_whole_host else "cpu_us", cost.cpu_us, cost.cpu_interval_us
    if cost.added_cpu_us is not None and row.variant is None:
        yield "added_cpu_us", cost.added_cpu_us, cost.added_cpu_interval_us
    for part in cost.division.parts if cost.division else ():
        figures = {f"{part.part}_us": part.us, f"{part.part}_cpu_us": part.cpu_us}
        yield from ((name, value, None) for name, value in figures.items() if value is not None)


def _rows(report: Report) -> Iterator[list[object]]:
    runs = {run.id: (run.id, run.name, int(run.emulated)) for run in report.runs}
    for workload, _, entries in tables_of(report):
        metrics = metrics_in(row.figures for _, row, _ in entries)
        for run, row, changes in entries:
            for metric in metrics:
                cells: list[object] = [*runs[run], workload, row.layer, row.title, metric, row.figures.get(metric)]
                cells += [*row.intervals.get(metric, (None, None)), row.trials, row.valid_trials]
                if change := next((candidate for candidate in changes if candidate.metric == metric), None):
                    interval = change.interval_percent or (None, None)
                    cells += [change.against, change.change_percent, *interval, change.verdict]
                yield cells
            for name, value, ends in _costs(row):
                cells = [*runs[run], workload, row.layer, row.title, name, value, *(ends or (None, None))]
                yield [*cells, row.trials, row.valid_trials]
    for run, *measured in diagnoses.csv_rows(report):
        yield [*runs[run], *measured]
