"""What a run until settled has still to measure."""

from collections import Counter
from collections.abc import Iterator

from iostrata_server.analysis.checks.turns import TURNS_DIFFER
from iostrata_server.analysis.objectives.verdicts import wants_more_trials
from iostrata_server.analysis.result import Result, Row
from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS, SETTLED
from iostrata_spec.planning.plan import Plan, PlannedVariant
from iostrata_spec.planning.run_definition import USUAL_ROUNDS
from iostrata_spec.planning.turns import Cell

_LARGE_PERCENT = 15


def open_cells(plan: Plan, result: Result) -> frozenset[Cell]:
    discarded = Counter(
        (trial.layer, trial.workload)
        for trial in result.trials
        if not (trial.valid or trial.control or any(check.code == TURNS_DIFFER for check in trial.checks))
    )

    def is_hopeless(row: Row) -> bool:
        return _keeps_failing(discarded[row.layer, row.workload], row.valid_trials)

    rows = [row for together in _open_rows(plan, result) if not any(map(is_hopeless, together)) for row in together]
    if plan.has_scenarios:  # their loads run together, so a round has them all
        rows = result.rows if rows else []
    return frozenset([*(cell for row in rows for cell in _cells_of(row, plan)), *_damaged_cells(plan, result)])


def _is_large(change_percent: float | None) -> bool:
    """It is the layouts' order that must be settled. Their other changes get rounds only if they could sway it."""
    return abs(change_percent or 0) >= _LARGE_PERCENT


def _keeps_failing(discarded: int, valid: int) -> bool:
    """Another trial would most likely be discarded too."""
    return discarded >= max(FEWEST_TRIALS, valid + 1)


def _damaged_cells(plan: Plan, result: Result) -> Iterator[Cell]:
    """Those of layouts that lack trials or a verdict, each with its healthy twin."""
    for layout in result.ranking:
        variant = plan.planned_variants[layout.variant]
        for own in layout.figures:
            is_open = own.valid_trials < FEWEST_TRIALS or (own.verdict not in SETTLED and _is_large(own.change_percent))
            if is_open and not _keeps_failing(own.trials - own.valid_trials, own.valid_trials):
                points = (point for point in variant.build.points if point.damage in (None, own.state))
                yield from (Cell(variant.index, point.key, _group_index(variant, own.workload)) for point in points)


def _group_index(variant: PlannedVariant, workload: str) -> int:
    return next(
        index for index, group in variant.groups.items() if any(own.name == workload for own in group.workloads)
    )


def _open_rows(plan: Plan, result: Result) -> Iterator[list[Row]]:
    """Each list is of rows that must be measured in the same round."""
    rows = {(row.layer, row.workload): row for row in result.rows}
    compared = set()
    for change in (change for change in result.changes if change.primary):
        pair = [rows[name, change.workload] for name in (change.layer, change.against)]
        compared |= {(row.layer, row.workload) for row in pair}
        matters = not plan.layouts or _is_large(change.change_percent)
        if change.verdict not in (*SETTLED, "not-comparable") and matters:
            yield pair
    # With nothing to settle, it gets enough trials to be compared with another run.
    yield from ([row] for key, row in rows.items() if key not in compared and row.valid_trials < USUAL_ROUNDS)
    for objective in result.objectives:
        is_open = objective.verdict == "undecided"
        wanting = (own for own in objective.rows if own.too_few_requests or (is_open and wants_more_trials(own)))
        lacking = (rows.get((own.layer, objective.workload)) for own in wanting)
        yield from ([row] for row in lacking if row)
    for advice in result.sweep.recommendations if result.sweep else ():
        if advice.rounds_to_add:
            yield [
                row for row in result.rows if row.variant in advice.variants and advice.workload in (None, row.workload)
            ]
    unplaced = {layout.variant for layout in result.ranking if layout.is_open}
    yield [row for row in result.rows if row.variant in unplaced]


def _cells_of(row: Row, plan: Plan) -> Iterator[Cell]:
    variant = plan.planned_variants[row.key.variant]
    if plan.has_scenarios:
        yield from (Cell(variant.index, point.key, index) for point in variant.build.points for index in variant.groups)
        return
    point = variant.build.top.key if plan.dimensions else row.layer
    yield Cell(variant.index, point, _group_index(variant, row.workload))
