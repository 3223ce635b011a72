"""A report's figures as Markdown, for a review, and as CSV, for a spreadsheet."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence

from iostrata_server.analysis.columns import HEADINGS, cells_of, columns_for, direction_cells
from iostrata_server.analysis.result import Change, Row, Scenario
from iostrata_server.analysis.trials.figures import Metric, metrics_in
from iostrata_server.analysis.wording import METRIC_NAMES, percent
from iostrata_server.sharing import configuration, diagnoses, groups, write_up
from iostrata_server.sharing.markdown import bullets, markdown_table, plain
from iostrata_server.sharing.report import Report

# A row, with its run and its changes.
Entry = tuple[int, Row, Sequence[Change]]

_COLUMNS = (
    *("run", "run_name", "emulated", "workload", "layer", "title", "metric", "value", "low", "high", "trials"),
    *("valid_trials", "against", "change_percent", "change_low_percent", "change_high_percent", "verdict"),
)


def _tables(report: Report) -> Iterator[tuple[str, Metric, list[Entry]]]:
    if report.comparison:
        for table in report.comparison.workloads:
            cells = [cell for line in table.lines for cell in line.cells]
            yield table.name, table.primary_metric, [(cell.run, cell.row, cell.changes) for cell in cells]
    elif report.run:
        result, changes = report.run.result, defaultdict(list)
        for change in result.changes:
            changes[change.layer, change.workload].append(change)
        for workload in result.workloads:
            rows = [row for row in result.rows if row.workload == workload.name]
            yield (
                workload.name,
                workload.primary_metric,
                [(report.run.run.id, r, changes[r.layer, r.workload]) for r in rows],
            )


def _signed(value: float) -> str:
    return f"{value:+,.1f}".replace("-", "−")


def _lines(entry: Entry, columns: list[Metric], metric: Metric, compared: bool) -> Iterator[list[str]]:
    run, row, changes = entry
    change = next((candidate for candidate in changes if candidate.metric == metric), None)
    interval = change and change.interval_percent
    verdict = change.verdict.replace("-", " ") if change else "" if row.valid_trials else "no valid trials"
    if interval and verdict == "no difference":
        verdict = f"no difference found, within ±{percent(max(map(abs, interval)))}%"
    elif change and change.trials_needed:
        verdict += f": needs about {change.trials_needed} trials"
    yield [
        plain(row.title) + f", run {run}" * compared,
        *cells_of(row.figures, columns),
        "" if change is None or change.change_percent is None else f"{_signed(change.change_percent)}%",
        f"{_signed(interval[0])} to {_signed(interval[1])}%" if interval else "",
        str(row.trials) if row.valid_trials == row.trials else f"{row.valid_trials} of {row.trials}",
        verdict,
    ]
    for direction, cells in direction_cells(row.figures, columns).items():
        yield [f"↳ {direction}", *cells, "", "", "", ""]


def _clients(scenario: Scenario) -> list[str]:
    columns = columns_for(load.figures for load in scenario.loads)
    rows = [
        [
            plain(load.name),
            plain(load.host),
            *cells_of(load.figures, columns),
            "–" if load.share_percent is None else f"{load.share_percent:.1f}%",
        ]
        for load in scenario.loads
    ]
    heads = ["Client", "Host", *(HEADINGS[column] for column in columns), "Share"]
    return [f"**With {scenario.title}**", markdown_table(heads, rows, range(2, len(heads)))]


def to_markdown(report: Report, url: str) -> str:
    comparison = report.comparison
    answers = [finding.text for finding in report.findings if finding.tone != "warning"]
    caveats = [finding.text for finding in report.findings if finding.tone == "warning"]
    emulated = [f"Run {run.id} was measured on an emulated host." for run in report.runs if run.emulated]
    caveats += ["Some or all of these hosts are emulated."] if report.group_result and emulated else emulated
    if comparison:
        caveats += [f"{line.title}, {line.workload}: {reason}" for line in comparison.lines for reason in line.reasons]
    else:
        caveats += [
            f"The run is {run.state}: only "
            + ("what it had recorded counts." if run.diagnosis else "its finished trials count.")
            for run in report.runs
            if run.state != "succeeded"
        ]
    blocks = [f"### {plain(report.title)}", *(write_up.note_blocks(report.run) if report.run else ())]
    blocks.append(bullets(answers))
    if comparison and comparison.differences:
        heads = ["Differs", *(f"Run {run.id}" + " (base)" * (run.id == comparison.base) for run in comparison.runs)]
        rows = [
            [plain(text or "–") for text in (f"{difference.section} {difference.name}", *difference.values)]
            for difference in comparison.differences
        ]
        blocks.append(markdown_table(heads, rows))
    contention = report.run.result.contention if report.run else None
    for name, primary, entries in _tables(report):
        if contention and contention.total not in (None, name):
            continue
        measured = [row.figures for _, row, _ in entries]
        metric = next((candidate for candidate in metrics_in(measured) if candidate == report.view.metric), primary)
        columns = columns_for(measured)
        figures = [
            *(HEADINGS[column] for column in columns),
            f"Change in {METRIC_NAMES[metric]}",
            "95% interval",
            "Trials",
        ]
        rows = [line for entry in entries for line in _lines(entry, columns, metric, comparison is not None)]
        if rows:
            blocks += [
                f"**{plain(name)}**",
                markdown_table(["Measured", *figures, "Verdict"], rows, range(1, len(figures) + 1)),
            ]
    if contention and contention.total and contention.scenarios:
        blocks += _clients(contention.scenarios[-1])
    blocks += configuration.markdown_blocks(report.run.result) if report.run else []
    blocks += groups.markdown_blocks(report.group_result) if report.group_result else diagnoses.markdown_blocks(report)
    if caveats:
        blocks += ["**Caveats**", bullets(caveats)]
    blocks += write_up.closing_blocks(report.run) if report.run else []
    blocks.append(f"[Open in iostrata](<{url}>)" if url else "")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(report: Report) -> str:
    """A line for each row and metric."""
    text = io.StringIO()
    # With every text quoted, a spreadsheet that splits at semicolons cannot start a cell within one.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    if report.group_result:
        writer.writerows(map(_inert, row) for row in groups.csv_rows(report.group_result))
        return text.getvalue()
    writer.writerow(_COLUMNS)
    runs = {run.id: run for run in report.runs}
    for workload, _, entries in _tables(report):
        metrics = metrics_in(row.figures for _, row, _ in entries)
        for run, row, changes in entries:
            for metric in metrics:
                change = next((candidate for candidate in changes if candidate.metric == metric), None)
                cells: list[object] = [
                    run,
                    runs[run].name,
                    int(runs[run].emulated),
                    workload,
                    row.layer,
                    row.title,
                    metric,
                ]
                cells += [
                    row.figures.get(metric),
                    *row.intervals.get(metric, (None, None)),
                    row.trials,
                    row.valid_trials,
                ]
                if change:
                    cells += [
                        change.against,
                        change.change_percent,
                        *(change.interval_percent or (None, None)),
                        change.verdict,
                    ]
                writer.writerow(map(_inert, cells + [None] * (0 if change else 5)))
    for run, *measured in diagnoses.csv_rows(report):
        known = [run, runs[run].name, int(runs[run].emulated), *measured]
        writer.writerow(map(_inert, known + [None] * (len(_COLUMNS) - len(known))))
    return text.getvalue()
