"""A report as Markdown, for a review."""

from collections import defaultdict
from collections.abc import Iterator

from iostrata_server.analysis.columns import HEADINGS, cells_of, columns_for, direction_cells
from iostrata_server.analysis.cost_tables import cost_tables
from iostrata_server.analysis.layouts.cells import RANKING_HEADINGS, RANKING_NOTE, ranking_cells
from iostrata_server.analysis.result import Scenario
from iostrata_server.analysis.trials.figures import Metric, metrics_in
from iostrata_server.analysis.wording import METRIC_NAMES
from iostrata_server.reports.sharing import conditions, configuration, diagnoses, groups
from iostrata_server.reports.sharing.markdown import bullets, markdown_table, plain, quotation
from iostrata_server.reports.sharing.report import Report
from iostrata_server.reports.sharing.tables import Entry, tables_of
from iostrata_spec.findings import Finding


def _signed(value: float) -> str:
    return f"{value:+z,.1f}".replace("-", "−")


def _lines(entry: Entry, columns: list[Metric], metric: Metric, compared: bool) -> Iterator[list[str]]:
    run, row, changes = entry
    change = next((candidate for candidate in changes if candidate.metric == metric), None)
    interval = change.interval_percent if change else None
    verdict = change.verdict_text if change else "" if row.valid_trials else "no valid trials"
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


def _costs(entries: list[Entry], is_sweep: bool) -> Iterator[str]:
    for table in cost_tables([(row.title, row.cost) for _, row, _ in entries if row.cost], is_sweep):
        lines = [list(map(plain, line)) for line in table.lines]
        yield markdown_table(list(map(plain, table.heads)), lines, range(1, len(table.heads)))
        yield plain(" ".join(table.notes))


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


def _answers(report: Report) -> Iterator[str]:
    answers = [finding for finding in report.findings if finding.tone != "warning"]
    yield f"**{plain(report.question)}**" if report.question else ""
    yield from (plain(_with_advice(finding)) for finding in answers[:1])
    by_workload = defaultdict(list)
    for finding in answers:
        by_workload[finding.workload].append(finding)
    yield bullets(_with_advice(own) for findings in by_workload.values() for own in findings if own is not answers[0])


def _with_advice(finding: Finding) -> str:
    return f"{finding.text} {finding.advice}" if finding.advice else finding.text


def _caveats(report: Report) -> list[str]:
    caveats = [finding.text for finding in report.findings if finding.tone == "warning"]
    emulated = [f"Run {run.id} was measured on an emulated host." for run in report.runs if run.emulated]
    caveats += ["Some or all of these hosts are emulated."] if report.group_result and emulated else emulated
    if comparison := report.comparison:
        return caveats + [
            f"{own.title}, {own.workload}: {reason}" for own in comparison.lines for reason in own.reasons
        ]
    return caveats + [
        f"The run is {run.state}: only "
        + ("what it had recorded counts." if run.diagnosis else "its finished trials count.")
        for run in report.runs
        if run.state != "succeeded"
    ]


def to_markdown(report: Report, url: str) -> str:
    if report.parts:
        blocks = [f"## {plain(report.title)}", quotation(report.conclusion)]
        blocks += [block for part in report.parts for block in _blocks(part)]
    else:
        blocks = _blocks(report)
    blocks.append(f"[Open in iostrata](<{url}>)" if url else "")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(report: Report) -> list[str]:
    comparison = report.comparison
    blocks = [f"### {plain(report.title)}", *_answers(report)]
    if report.run:
        blocks += [quotation(report.run.run.note), *conditions.stack_blocks(report.run)]
    if comparison and comparison.differences:
        heads = ["Differs", *(f"Run {run.id}" + " (base)" * (run.id == comparison.base) for run in comparison.runs)]
        rows = [
            [plain(text or "–") for text in (f"{difference.section} {difference.name}", *difference.values)]
            for difference in comparison.differences
        ]
        blocks.append(markdown_table(heads, rows))
    contention = report.run.result.contention if report.run else None
    if ranking := report.run.result.ranking if report.run else []:
        lines = [list(map(plain, cells)) for cells in ranking_cells(ranking)]
        blocks += [markdown_table(RANKING_HEADINGS, lines, range(5, len(RANKING_HEADINGS))), RANKING_NOTE]
    for name, primary, entries in () if ranking else tables_of(report):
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
        if report.run and not comparison:
            blocks += _costs(entries, is_sweep=report.run.result.sweep is not None)
    if contention and contention.total and contention.scenarios:
        blocks += _clients(contention.scenarios[-1])
    blocks += configuration.markdown_blocks(report.run.result) if report.run else []
    blocks += groups.markdown_blocks(report.group_result) if report.group_result else diagnoses.markdown_blocks(report)
    if caveats := _caveats(report):
        blocks += ["**Caveats**", bullets(caveats)]
    return blocks + (conditions.closing_blocks(report.run) if report.run else [])
