"""Loads a run's evidence for the analysis, and keeps the result of a run that has ended."""

import logging
from collections.abc import Iterator
from itertools import groupby

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.analyse import ANALYSIS_VERSION, Observations, analyse_variant
from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.imported import analyse_import
from iostrata_server.analysis.result import Result
from iostrata_server.analysis.sweep import analyse_sweep
from iostrata_server.analysis.sync import MOST_SPANS, SHORTEST_SPAN_MS, SyncEvidence
from iostrata_server.formats.fio_json import FioReport
from iostrata_server.imports.arrangement import Arrangement, assign
from iostrata_server.imports.contents import Item
from iostrata_server.imports.uploads import files_of
from iostrata_server.runs.listing import Summary, list_run, series_of
from iostrata_server.runs.models import Run, StepRecord, SyncMark, Trial
from iostrata_server.runs.plans import plan_of
from iostrata_server.samples.reading import device_rows
from iostrata_spec.protocol import SyncMarked
from iostrata_spec.run_definition import RunDefinition

logger = logging.getLogger(__name__)

_DERIVED_AT_ONCE = 10


def evidence_of(session: Session, run: Run, trials: list[Trial]) -> list[Evidence]:
    if not trials:
        return []
    first_ms, last_ms = min(each.started_ms for each in trials), max(each.ended_ms for each in trials)
    samples = device_rows(session, run, first_ms, last_ms + 2000)
    return [
        Evidence(
            plan=plan_of(run).at(plan_of(run).steps[trial.step]),
            index=trial.step,
            started_ms=trial.started_ms,
            ended_ms=trial.ended_ms,
            report=FioReport.model_validate(trial.report) if trial.report else None,
            samples=samples,
            **trial.evidence,
        )
        for trial in trials
    ]


def observations_of(session: Session, run: Run) -> Observations:
    plan = plan_of(run)
    trials = session.scalars(select(Trial).where(Trial.run_id == run.id).order_by(Trial.step)).all()
    records = session.scalars(select(StepRecord).where(StepRecord.run_id == run.id).order_by(StepRecord.index)).all()
    return Observations(
        trials=evidence_of(session, run, list(trials)),
        settings={each.index: each.settings for each in records if each.settings},
        passes={each.index: each.values for each in records if each.values},
        syncs=list(_syncs(session, run)) if plan.sync else [],
    )


def _syncs(session: Session, run: Run) -> Iterator[SyncEvidence]:
    steps = plan_of(run).steps
    stored = session.scalars(select(SyncMark).where(SyncMark.run_id == run.id).order_by(SyncMark.step, SyncMark.at_ms))
    marks = (SyncMarked.model_validate(each, from_attributes=True) for each in stored)
    builds = [variant.build for variant in plan_of(run).variants]
    for _, group in groupby(marks, key=lambda mark: (steps[mark.step].round, builds[steps[mark.step].variant])):
        own = list(group)
        alone = [mark.at_ms for mark in own if steps[mark.step].kind == "sync"] or [0]
        spans = max(1, min(MOST_SPANS, (alone[-1] - alone[0]) // SHORTEST_SPAN_MS))
        samples = device_rows(session, run, alone[0] + 1000, alone[-1], spans)
        yield SyncEvidence(plan_of(run).at(steps[own[0].step]), own, samples)


def imported_items(session: Session, run: Run) -> list[Item]:
    return [item for _, contents in files_of(session, run.id) for item in contents.items]


def result_of(session: Session, run: Run) -> Result:
    if run.result_version == ANALYSIS_VERSION:
        return Result.model_validate(run.result)
    if run.imported:
        arrangement, items = Arrangement.model_validate(run.arrangement), imported_items(session, run)
        result = analyse_import(assign(items, arrangement), arrangement.groups, arrangement.groups_are == "layers")
        summary = Summary.of_import(arrangement, items)
    else:
        plan = plan_of(run)
        result = (analyse_sweep if plan.dimensions else analyse_variant)(plan, observations_of(session, run))
        if not run.ended_at:
            return result
        definition = RunDefinition.model_validate(run.definition)
        summary, run.series = Summary.of_plan(plan, definition.topology.name), series_of(definition, plan.host_names)
    summary.add_result(result)
    list_run(run, summary)
    run.result, run.result_version = result.model_dump(mode="json"), ANALYSIS_VERSION
    return result


def shown_result(session: Session, run: Run, variant: int | None) -> Result:
    """A sweep's rows are its variants. `variant` gives the layers of one."""
    if variant is None:
        return result_of(session, run)
    if variant >= len(plan_of(run).variants):
        raise HTTPException(404, f"Run {run.id} has no variant {variant}.")
    return analyse_variant(plan_of(run).of_variant(variant), observations_of(session, run))


def derive_safely(session: Session, run: Run) -> None:
    try:
        result_of(session, run)
    except (ArithmeticError, LookupError, ValueError):
        logger.exception("Run %s has ended, but its result could not be derived", run.id)


def derive_stale(session: Session, below: int) -> int:
    """The next few runs whose results an older analysis made. Returns where to go on from, or 0 at the end."""
    stale = select(Run).where(
        Run.id < below, Run.ended_at.is_not(None), Run.result_version.is_distinct_from(ANALYSIS_VERSION)
    )
    runs = session.scalars(stale.order_by(Run.id.desc()).limit(_DERIVED_AT_ONCE)).all()
    for run in runs:
        derive_safely(session, run)
    return runs[-1].id if runs else 0
