"""A report's diagnoses, for its Markdown and its CSV."""

from collections.abc import Iterator

from iostrata_server.reports.sharing.markdown import bullets, code_block, markdown_table, plain
from iostrata_server.reports.sharing.report import Report
from iostrata_spec.diagnosis.printing import HEADINGS, WAIT_HEADINGS, rows_of, wait_rows_of
from iostrata_spec.diagnosis.report import Diagnosis, LayerFigures
from iostrata_spec.tails import DIRECTIONS

_METRICS = ("iops", "bytes_per_s", "await_us", "own_us", "own_within_us", "own_at_least_us", "p99_us")

# The run, the direction, the layer's id and device, and a metric with its value.
CsvRow = tuple[int, str, str, str, str, float | None]


def markdown_blocks(report: Report) -> Iterator[str]:
    for diagnosis in report.run.result.diagnoses if report.run else ():
        yield from _blocks(diagnosis)
    for table in report.comparison.watched if report.comparison else ():
        heads = [f"{name}, run {run.id}" for run in report.runs for name in ("IOPS", "await", "own")]
        rows = [[plain(line.device), *(plain(cell) for own in line.cells for cell in own)] for line in table.lines]
        yield f"**{table.direction.capitalize()}s**"
        yield markdown_table(["Layer", *heads], rows, range(1, len(heads) + 1))


def _blocks(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.caption:
        yield f"**{plain(diagnosis.caption)}**"
    if diagnosis.period:
        yield plain(f"From {diagnosis.period}")
    if waits := [[plain(cell) for cell in row] for row in wait_rows_of(diagnosis)]:
        yield markdown_table(WAIT_HEADINGS, waits, range(len(WAIT_HEADINGS) - 1, len(WAIT_HEADINGS)))
    heads, *rows = ([plain(cell) for cell in row] for row in rows_of(diagnosis, with_tree=False))
    for row, shown in zip(rows, diagnosis.table.rows, strict=True):
        row[0] = shown.branch.replace(" ", "\u2007") + row[0]  # plain spaces would collapse
    yield markdown_table(heads, rows, range(2, len(heads)))
    yield plain(diagnosis.table.legend)
    yield bullets(diagnosis.table.unknowns)
    for remedy in (finding.remedy for finding in diagnosis.findings if finding.remedy):
        where = f" on {plain(remedy.host)}" if remedy.host else ""
        yield f"**To change {plain(remedy.setting)}{where}. Not tested here.**"
        if remedy.risk:
            yield f"**Caution:** {plain(remedy.risk)}"
        # Apart, since one block would be copied and pasted whole.
        yield from (code_block(remedy.command), "To undo:", code_block(remedy.undo))
    for group in ("context", "setting"):
        if texts := [finding.text for finding in diagnosis.findings if finding.group == group]:
            yield f"**{HEADINGS[group]}**"
            yield bullets(texts)


def csv_rows(report: Report) -> Iterator[CsvRow]:
    for diagnosis in report.run.result.diagnoses if report.run else ():
        for layer in diagnosis.layers:
            for direction in DIRECTIONS:
                workload = f"{diagnosis.caption}, {direction}" if diagnosis.caption else direction
                yield from _rows(report.runs[0].id, workload, layer.id, layer.device, layer.figures(direction))
            if layer.probe and layer.probe.reads:
                yield report.runs[0].id, "probe", layer.id, layer.device, "median_us", layer.probe.median_us
    for table in report.comparison.watched if report.comparison else ():
        for line in table.lines:
            for run, figures in zip(report.runs, line.figures, strict=True):
                yield from _rows(run.id, table.direction, line.device, line.device, figures or LayerFigures())


def _rows(run: int, workload: str, layer: str, device: str, figures: LayerFigures) -> Iterator[CsvRow]:
    for metric in _METRICS if figures.iops is not None else ():
        yield run, workload, layer, device, metric, getattr(figures, metric)
