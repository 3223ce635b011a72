"""Sets runs against a base run. Their trials are not in pairs, so intervals are Welch's."""

from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.analysis.comparison import change_of, confirm, unpaired
from iostrata_server.analysis.figures import METRICS, Metric
from iostrata_server.analysis.result import Change, Finding, Row
from iostrata_server.analysis.shape import Shape
from iostrata_server.analysis.unlike import ACROSS_FIO_VERSIONS, differ_in_fsync
from iostrata_server.analysis.wording import METRIC_NAMES, counted, percent, signed, span
from iostrata_server.comparisons.pairing import pair_layers, pair_workloads
from iostrata_server.comparisons.setup import Difference, differences, workload_section
from iostrata_server.comparisons.subjects import Subject
from iostrata_server.runs.views import RunRow
from iostrata_server.schema import View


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
    # Its last valid trial, from first to last millisecond. Imports have none.
    window_ms: tuple[int, int] | None


class Line(View):
    """One workload at one layer, in each run that has it."""

    workload: str
    title: str
    cells: list[Cell]
    # Why some or all of it is not compared.
    reasons: list[str] = []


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
    # A primary metric is worse, and still is after Holm's correction.
    regression: bool
    # Until the user picks one: the first workload's highest layer that several runs have.
    opening_line: int = 0

    @property
    def lines(self) -> list[Line]:
        return [line for workload in self.workloads for line in workload.lines]


def compare(subjects: Sequence[Subject], base: Subject, by_hand: Mapping[int, Mapping[str, str | None]]) -> Comparison:
    threshold = base.result.threshold_percent
    tables: dict[tuple[int | None, str], WorkloadLines] = {}
    lines: dict[tuple[str, str], Line] = {}
    layers: list[LayerPair] = []
    setups, candidates = {}, []
    for subject in [base, *(each for each in subjects if each is not base)]:
        run = subject.run.id
        titles = {row.layer: row.title for row in subject.result.rows}
        metrics = {each.name: each.primary_metric for each in subject.result.workloads}
        if subject is base:
            names, partners = {name: name for name in metrics}, {layer: layer for layer in titles}
        else:
            names, partners = pair_workloads(subject, base), pair_layers(subject, base, by_hand.get(run, {}))
        layers += [LayerPair(run=run, layer=key, title=titles[key], base_layer=partners.get(key)) for key in titles]
        sections = {workload_section(name): workload_section(other) for name, other in names.items()}
        setups[run] = {sections.get(section, section): facts for section, facts in subject.setup.items()}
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
                candidates += _set_against(cell, subject, line, base, table.primary_metric)
            line.cells.append(cell)
    confirm(candidates)
    for line in lines.values():
        if absent := [str(each.run.id) for each in subjects if all(cell.run != each.run.id for cell in line.cells)]:
            line.reasons.append(f"Nothing is paired with this in run {' or '.join(absent)}.")
    changes = [change for line in lines.values() for cell in line.cells for change in cell.changes]
    return Comparison(
        runs=[each.run for each in subjects],
        base=base.run.id,
        threshold_percent=threshold,
        differences=differences([setups[each.run.id] for each in subjects], [each.run.imported for each in subjects]),
        findings=[*_answers(list(lines.values()), base.run.id), *_caveats(subjects)],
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
    last = next((each for each in reversed(subject.trials(row)) if each.valid and each.ended_ms), None)
    return Cell(
        run=subject.run.id,
        row=row,
        costs=[each for each in subject.result.changes if each.layer == row.layer and each.workload == row.workload],
        window_ms=last and (last.started_ms, last.ended_ms),
    )


def _set_against(cell: Cell, own: Subject, line: Line, base: Subject, primary: Metric) -> list[tuple[Change, float]]:
    """Fills in the cell's changes. Returns the primary one with its p-value, if there is one."""
    row, reference = cell.row, line.cells[0].row
    unlike = own.shapes.get(row.workload, Shape()).differences(base.shapes.get(reference.workload, Shape()))
    if differ_in_fsync(row, reference):
        unlike.append(ACROSS_FIO_VERSIONS)
    if unlike:
        line.reasons.append(f"Run {cell.run}'s workload differs from the base's: {', '.join(unlike)}.")
    candidates: list[tuple[Change, float]] = []
    for metric in METRICS:
        estimate = None if unlike else unpaired(base.trials(reference), own.trials(row), metric)
        names = (row.layer, reference.layer, line.workload)
        change = RunChange(
            run=cell.run, **vars(change_of(estimate, names, metric, primary, base.result.threshold_percent))
        )
        if unlike:
            change.verdict = "not-comparable"
        cell.changes.append(change)
        if estimate and change.primary:
            candidates.append((change, estimate.p_value))
    return candidates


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
        yield Finding(code="not-comparable", tone="neutral", text=text)
    unchanged = [change for change, _ in found if change.verdict == "no-difference"]
    # Of equal changes, the higher layer's is the one that an application sees.
    found.reverse()
    found.sort(
        key=lambda each: (
            not each[0].confirmed,
            each[0].verdict != "worse",
            -round(abs(each[0].change_percent or 0), -1),
        )
    )
    for change, title in found:
        if change.verdict != "no-difference":
            yield _answer(change, title, base)
    if unchanged:
        bound = percent(max(abs(end) for change in unchanged for end in change.interval_percent or ()))
        which = "the other " * (len(unchanged) < len(found)) + counted(len(unchanged), "comparison")
        text = f"No difference found from run {base} in {which}, within ±{bound}%."
        yield Finding(code="no-difference", tone="neutral", text=text)


def _answer(change: RunChange, title: str, base: int) -> Finding:
    value, what = change.change_percent or 0, f"{METRIC_NAMES[change.metric]} on {change.workload}"
    finding = Finding(code=change.verdict, tone="neutral", text="", workload=change.workload, layer=change.layer)
    if change.confirmed and change.interval_percent:
        finding.tone = "worse" if value < 0 else "better"
        amount = f"{percent(abs(value))}% {'less' if value < 0 else 'more'} {what} ({span(change.interval_percent)})"
        finding.text = f"Run {change.run} is {finding.tone} than run {base} at {title}: {amount}."
        return finding
    doubt = f"With {counted(change.trials, 'trial')}, that may be noise."
    if change.interval_percent:
        finding.code, doubt = "inconclusive", "Among this many comparisons, that may be chance."
    finding.text = f"At {title}, run {change.run} shows {signed(value)} {what} against run {base}. {doubt}"
    return finding


def _caveats(subjects: Sequence[Subject]) -> Iterator[Finding]:
    for run in (each.run for each in subjects):
        checks = "; ".join(f"{each.title} ({counted(each.trials, 'trial')})" for each in run.summary.failed_checks)
        invalid = run.summary.invalid_trials
        caveats = {
            "unfinished": run.state != "succeeded" and f"is {run.state}, so only its finished trials count.",
            "imported": run.imported and "was imported, and has had only the checks that its text allows.",
            "failed-checks": checks and f"failed checks: {checks}." + f" Not counted: {invalid}." * bool(invalid),
        }
        for code, text in caveats.items():
            if text:
                yield Finding(code=code, tone="warning", text=f"Run {run.id} {text}")
