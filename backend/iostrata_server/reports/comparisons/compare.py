"""Sets runs against a base run. Their trials are not in pairs, so intervals are Welch's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from iostrata_server.analysis.comparison import Contrast, judge, unpaired
from iostrata_server.analysis.findings.changes import (
    change_figures,
    may_be_noise,
    too_little_evidence,
    without_interval,
)
from iostrata_server.analysis.findings.unlike import ACROSS_FIO_VERSIONS, differ_in_fsync, lacks_figure, withdraw
from iostrata_server.analysis.pacing import paced_metric, withdraw_equal_rates
from iostrata_server.analysis.result import Change, Row
from iostrata_server.analysis.statistics.estimates import Standard
from iostrata_server.analysis.trials.figures import Metric, longer_wait, metrics_in
from iostrata_server.analysis.wording import METRIC_NAMES, between, excludes_zero, more_or_less, percent, signed, span
from iostrata_server.reports.comparisons.pairing import pair_layers, pair_workloads
from iostrata_server.reports.comparisons.setup import Difference, differences, in_common_terms, workload_section
from iostrata_server.reports.comparisons.subjects import Subject
from iostrata_server.results.listing import RunRow
from iostrata_server.schema import View
from iostrata_spec.diagnosis.report import LayerFigures
from iostrata_spec.findings import Finding
from iostrata_spec.tails import Direction
from iostrata_spec.wording import counted


class RunChange(Change):
    """`layer` is the run's, and `against` the base's."""

    run: int


class Cell(View):
    run: int
    row: Row
    # From the base's row.
    changes: list[RunChange] = []
    # Within its own run, from the layer beneath.
    costs: list[Change]
    # The title of that layer.
    reference: str | None = None
    # Its last valid trial, from first to last millisecond. Imports have none.
    window_ms: tuple[int, int] | None


class Line(View):
    """One workload at one layer, in each run that has it."""

    workload: str
    title: str
    cells: list[Cell]
    # Why some or all of it is not compared.
    reasons: list[str] = []
    # The runs' costs at this layer are against layers that are not paired.
    references_differ: bool = False


class WorkloadLines(View):
    name: str
    primary_metric: Metric
    lines: list[Line]


class LayerPair(View):
    run: int
    layer: str
    title: str
    # None while it is unpaired.
    base_layer: str | None


class WatchedLine(View):
    device: str
    title: str
    # For each run: its figures, and its IOPS, await and own time in words.
    figures: list[LayerFigures | None]
    cells: list[list[str]]


class WatchedTable(View):
    direction: Direction
    lines: list[WatchedLine]


class Comparison(View):
    runs: list[RunRow]
    base: int
    threshold_percent: float
    # Their values are in the order of `runs`.
    differences: list[Difference]
    findings: list[Finding]
    workloads: list[WorkloadLines]
    # Every run's layers, the base's too.
    layers: list[LayerPair]
    changes: list[RunChange]
    # A primary metric is worse.
    regression: bool
    # Until the user picks one: the first workload's highest layer that several runs have.
    opening_line: int = 0
    # Diagnoses have these, and no workloads.
    watched: list[WatchedTable] = []

    @property
    def lines(self) -> list[Line]:
        return [line for workload in self.workloads for line in workload.lines]


@dataclass(frozen=True)
class _Pending:
    """One of a cell's changes, until all are known and can be judged together."""

    cell: Cell
    contrast: Contrast
    comparable: bool


def compare(subjects: Sequence[Subject], base: Subject, by_hand: Mapping[int, Mapping[str, str | None]]) -> Comparison:
    threshold = base.result.threshold_percent
    tables: dict[tuple[int | None, str], WorkloadLines] = {}
    lines: dict[tuple[str, str], Line] = {}
    layers: list[LayerPair] = []
    setups, is_mixed = {}, len({subject.run.imported for subject in subjects}) > 1
    pending: list[_Pending] = []
    for subject in [base, *(other for other in subjects if other is not base)]:
        run = subject.run.id
        titles = {row.layer: row.title for row in subject.result.rows}
        metrics = {workload.name: workload.primary_metric for workload in subject.result.workloads}
        if subject is base:
            names, partners = {name: name for name in metrics}, {layer: layer for layer in titles}
        else:
            names, partners = pair_workloads(subject, base), pair_layers(subject, base, by_hand.get(run, {}))
        layers += [LayerPair(run=run, layer=key, title=titles[key], base_layer=partners.get(key)) for key in titles]
        sections = {workload_section(name): workload_section(other) for name, other in names.items()}
        setup = in_common_terms(subject.setup, subject.shapes, subject.run.imported) if is_mixed else subject.setup
        setups[run] = {sections.get(section, section): facts for section, facts in setup.items()}
        for row in subject.result.rows:
            name = names.get(row.workload, row.workload)
            fresh = WorkloadLines(name=name, primary_metric=metrics[row.workload], lines=[])
            table = tables.setdefault((None if row.workload in names else run, name), fresh)
            cell = _cell(subject, row)
            line = lines.get((name, partners[row.layer])) if row.workload in names and row.layer in partners else None
            if line is None:
                table.lines.append(line := Line(workload=name, title=row.title, cells=[]))
                if subject is base:
                    lines[name, row.layer] = line
                else:
                    lacks = "no layer paired with it" if row.workload in names else "no such workload"
                    line.reasons.append(f"Only run {run} has this: the base has {lacks}.")
            else:
                pending += _set_against(cell, subject, line, base, partners)
            line.cells.append(cell)
    for entry, change in zip(pending, judge([entry.contrast for entry in pending], Standard(threshold)), strict=True):
        if not entry.comparable:
            withdraw(change)
        entry.cell.changes.append(RunChange(run=entry.cell.run, **vars(change)))
    for line in lines.values():
        if absent := [str(other.run.id) for other in subjects if all(cell.run != other.run.id for cell in line.cells)]:
            line.reasons.append(f"Nothing is paired with this in run {' or '.join(absent)}.")
    changes = [change for line in lines.values() for cell in line.cells for change in cell.changes]
    paced = [workload.name for workload in base.result.workloads if workload.rate_metric]
    untold = list(withdraw_equal_rates(changes, paced))
    return Comparison(
        runs=[subject.run for subject in subjects],
        base=base.run.id,
        threshold_percent=threshold,
        differences=differences(
            [setups[subject.run.id] for subject in subjects], [subject.run.imported for subject in subjects]
        ),
        findings=[
            *(
                answer
                for answer in _answers(list(lines.values()), base.run.id)
                if not (untold and answer.code == "not-comparable")
            ),
            *untold,
            *_other_references(list(lines.values())),
            *_caveats(subjects),
        ],
        workloads=list(tables.values()),
        layers=layers,
        changes=changes,
        regression=any(change.confirmed and change.verdict == "worse" for change in changes),
        opening_line=_opening_line([line for table in tables.values() for line in table.lines]),
    )


def _opening_line(lines: Sequence[Line]) -> int:
    shared = [index for index, line in enumerate(lines) if len(line.cells) > 1]
    return max((index for index in shared if lines[index].workload == lines[shared[0]].workload), default=0)


def _cell(subject: Subject, row: Row) -> Cell:
    last = next((trial for trial in reversed(subject.trials(row)) if trial.valid and trial.ended_ms), None)
    reference = subject.result.row(row.against, row.workload)
    return Cell(
        run=subject.run.id,
        row=row,
        costs=[
            change for change in subject.result.changes if change.layer == row.layer and change.workload == row.workload
        ],
        reference=reference and reference.title,
        window_ms=last and (last.started_ms, last.ended_ms),
    )


def _set_against(
    cell: Cell, own: Subject, line: Line, base: Subject, partners: Mapping[str, str]
) -> Iterator[_Pending]:
    """Also notes on the line what keeps the two apart. `partners` gives the base's layer for each of the run's."""
    first = line.cells[0]
    row, reference = cell.row, first.row
    shapes = product(own.shapes_of(row), base.shapes_of(reference))
    unlike = list(dict.fromkeys(difference for mine, theirs in shapes for difference in mine.differences(theirs)))
    if differ_in_fsync(row, reference):
        unlike.append(ACROSS_FIO_VERSIONS)
    if unlike:
        line.reasons.append(f"Run {cell.run}'s workload differs from the base's: {', '.join(unlike)}.")
    if row.against and reference.against and partners.get(row.against) != reference.against:
        line.references_differ = True
    workload = next(workload for workload in base.result.workloads if workload.name == reference.workload)
    primary = paced_metric(workload.rate_metric, (row, reference)) if workload.rate_metric else workload.primary_metric
    primary = longer_wait(primary, row.figures, reference.figures)
    for metric in metrics_in([row.figures, reference.figures]):
        comparable = not unlike and not lacks_figure(row, reference, metric)
        estimate = unpaired(base.trials(reference), own.trials(row), metric) if comparable else None
        estimate = estimate and estimate.between(reference.figures.get(metric), row.figures.get(metric))
        contrast = Contrast(row.layer, reference.layer, line.workload, metric, metric == primary, estimate)
        yield _Pending(cell, contrast, comparable)


def _other_references(lines: Sequence[Line]) -> Iterator[Finding]:
    for title, line in {line.title: line for line in lines if line.references_differ}.items():
        references = ", and ".join(f"{cell.reference} in run {cell.run}" for cell in line.cells if cell.reference)
        text = f"What {title} costs is against {references}. Those costs are not like for like."
        yield Finding(code="other-references", tone="warning", text=text)


def _answers(lines: Sequence[Line], base: int) -> Iterator[Finding]:
    found = [
        (change, cell.row.title)
        for line in lines
        for cell in line.cells
        for change in cell.changes
        if change.primary and change.change_percent is not None
    ]
    if not found:
        text = "Nothing is compared: no layer and workload of the base has a partner with valid trials."
        if unlike := next((line.reasons[0] for line in lines if line.reasons and len(line.cells) > 1), None):
            text = f"Nothing is compared. {unlike}"
        elif any(line.reasons and len(line.cells) == 1 for line in lines):
            text += " Layers whose names differ can be paired by hand."
        yield Finding(code="not-comparable", text=text)
    unchanged = [change for change, _ in found if change.verdict == "no-difference"]
    # Of equal changes, the higher layer's is the one that an application sees.
    found.reverse()
    found.sort(
        key=lambda titled: (
            not titled[0].confirmed,
            titled[0].verdict != "worse",
            -round(abs(titled[0].change_percent or 0), -1),
        )
    )
    unsure = without_interval(change for change, _ in found)
    for change, title in found:
        if change.verdict != "no-difference":
            yield _answer(change, title, base, unsure)
    if unchanged:
        bound = max(abs(end) for change in unchanged for end in change.interval_percent or ())
        which = "the other " * (len(unchanged) < len(found)) + counted(len(unchanged), "comparison")
        text = f"No difference found from run {base} in {which}, within ±{percent(bound)}%."
        if any(excludes_zero(change.interval_percent or (0, 0)) for change in unchanged):
            text = f"In {which}, any difference from run {base} is too small to count as better or worse: "
            text += f"all are within ±{percent(bound)}%."
        yield Finding(code="no-difference", text=text, figures={"within_percent": bound})


def _answer(change: RunChange, title: str, base: int, unsure: Sequence[Change]) -> Finding:
    value, what = change.change_percent or 0, f"{METRIC_NAMES[change.metric]} on {change.workload}"
    finding = Finding(code=change.verdict, text="", workload=change.workload, layer=change.layer)
    finding.figures = change_figures(value, change.interval_percent, run=change.run, trials_needed=change.trials_needed)
    if change.confirmed and change.interval_percent:
        finding.tone = "worse" if change.verdict == "worse" else "better"
        amount = f"{more_or_less(change.metric, value)} on {change.workload} ({span(change.interval_percent)})"
        finding.text = f"Run {change.run} is {finding.tone} than run {base} at {title}: {amount}."
        return finding
    finding.text = f"At {title}, run {change.run} shows {signed(value)} {what} against run {base}"
    if change.interval_percent:
        finding.text += f" ({between(change.interval_percent)}), {too_little_evidence(change)}"
    else:
        finding.text += may_be_noise(change, unsure, "trial")
    return finding


def _caveats(subjects: Sequence[Subject]) -> Iterator[Finding]:
    for subject in subjects:
        run = subject.run
        hides_options = any(shape.is_told and not shape.shows_all_options for shape in subject.shapes.values())
        checks = "; ".join(f"{check.title} ({counted(check.trials, 'trial')})" for check in run.summary.failed_checks)
        invalid = run.summary.invalid_trials
        caveats = {
            "unfinished": run.state != "succeeded" and f"is {run.state}, so only its finished trials count.",
            "imported": run.imported and "was imported, and has had only the checks that its text allows.",
            "options-not-shown": run.imported
            and hides_options
            and "does not show all of fio's options, so another rate or think time would go unseen. "
            "Import fio's JSON, or paste the command above its output.",
            "failed-checks": checks and f"failed checks: {checks}." + f" Not counted: {invalid}." * bool(invalid),
        }
        for code, text in caveats.items():
            if text:
                yield Finding(code=code, tone="warning", text=f"Run {run.id} {text}")
