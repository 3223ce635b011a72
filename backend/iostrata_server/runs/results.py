"""Derives a run's result, and keeps it once the run has ended."""

import logging

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.analyse import ANALYSIS_VERSION, analyse_variant
from iostrata_server.analysis.imported import analyse_import
from iostrata_server.analysis.result import Result
from iostrata_server.analysis.sweep import analyse_sweep
from iostrata_server.imports.arrangement import Arrangement, assign
from iostrata_server.imports.contents import Item
from iostrata_server.imports.uploads import files_of
from iostrata_server.runs.listing import Summary, list_run, series_of
from iostrata_server.runs.models import Run
from iostrata_server.runs.observations import keep_digests, observations_of
from iostrata_server.runs.plans import plan_of
from iostrata_spec.run_definition import RunDefinition

logger = logging.getLogger(__name__)

_DERIVED_AT_ONCE = 10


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
        if run.ended_at:
            keep_digests(session, run)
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
