"""Loads what a comparison needs of a run, launched or imported."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.result import Result, Row, TrialResult
from iostrata_server.analysis.shape import Shape
from iostrata_server.comparisons.setup import Setup, setup_of_import, setup_of_launch
from iostrata_server.imports.arrangement import Arrangement
from iostrata_server.runs.models import Run, StepRecord
from iostrata_server.runs.plans import plan_of
from iostrata_server.runs.results import imported_items, result_of
from iostrata_server.runs.views import RunRow
from iostrata_spec.inventory import Inventory
from iostrata_spec.run_definition import RunDefinition


@dataclass
class Subject:
    run: RunRow
    result: Result
    setup: Setup
    # By workload.
    shapes: dict[str, Shape]
    # By a row's layer, what it is whatever its id: its kind, whether several, and which of its measurements.
    roles: dict[str, tuple[str, bool, str]]
    # Of an import, whose rows need not share one shape: by layer and workload.
    row_shapes: dict[tuple[str, str], list[Shape]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._trials: dict[tuple[str, str], list[TrialResult]] = defaultdict(list)
        for trial in self.result.trials:
            if not trial.control and not trial.confirming:
                self._trials[trial.layer, trial.workload].append(trial)

    def trials(self, row: Row) -> list[TrialResult]:
        return self._trials[row.layer, row.workload]

    def shapes_of(self, row: Row) -> list[Shape]:
        return self.row_shapes.get((row.layer, row.workload)) or [self.shapes.get(row.workload, Shape())]


def _imported_subject(session: Session, run: Run, result: Result) -> Subject:
    arrangement = Arrangement.model_validate(run.arrangement)
    placements = zip(arrangement.placements, imported_items(session, run), strict=True)
    placed = [(placement, item) for placement, item in placements if placement.group is not None]
    subject = Subject(RunRow.model_validate(run), result, setup_of_import(arrangement, placed), {}, {})
    for placement, item in placed:
        shape = item.measured.shape if item.measured else Shape()
        subject.shapes.setdefault(placement.workload, shape)
        own = subject.row_shapes.setdefault((arrangement.groups[placement.group or 0], placement.workload), [])
        if shape not in own:
            own.append(shape)
    return subject


def subject_of(session: Session, run: Run) -> Subject:
    result = result_of(session, run)
    if run.imported:
        return _imported_subject(session, run, result)
    row = RunRow.model_validate(run)
    plan = plan_of(run)
    roles = {
        point.key: (plan.stack[point.layers[0]].kind, len(point.layers) > 1, point.key.partition("@")[2])
        for point in ([] if plan.dimensions else plan.build.points)
    }
    return Subject(row, result, _setup(session, run), {each.name: Shape.of(each) for each in plan.workloads}, roles)


def _setup(session: Session, run: Run) -> Setup:
    plan = plan_of(run)
    builds = {
        step.layers[0]: index
        for index, step in reversed(list(enumerate(plan.steps)))
        if step.kind == "build" and plan.variants[step.variant].build == plan.variants[0].build
    }
    stored = select(StepRecord.index, StepRecord.settings).where(
        StepRecord.run_id == run.id, StepRecord.index.in_(builds.values())
    )
    read_back = {plan.steps[index].layers[0]: settings for index, settings in session.execute(stored)}
    hosts = {name: Inventory.model_validate(each) for name, each in run.inventories.items()}
    return setup_of_launch(RunDefinition.model_validate(run.definition), plan, hosts, read_back)
