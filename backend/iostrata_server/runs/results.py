"""Loads a run's evidence for the analysis, and keeps the result of a run that has ended."""

from collections.abc import Iterator
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.analyse import ANALYSIS_VERSION, Observations, analyse_variant
from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.result import Finding, Result
from iostrata_server.analysis.sweep import analyse_sweep
from iostrata_server.analysis.sync import MOST_SPANS, SHORTEST_SPAN_MS, SyncEvidence
from iostrata_server.formats.fio_json import FioReport
from iostrata_server.runs.models import Run, StepRecord, SyncMark, Trial
from iostrata_server.runs.plans import plan_of
from iostrata_server.samples.reading import device_rows
from iostrata_server.schema import View
from iostrata_spec.plan import Plan
from iostrata_spec.protocol import SyncMarked


class Summary(View):
    hosts: list[str]
    # From the bottom up, with twins counted: "Disk × 6".
    stack: list[str]
    workloads: list[str]
    # What a sweep varies.
    dimensions: list[str] = []
    headline: Finding | None = None
    invalid_trials: int = 0

    @classmethod
    def of_plan(cls, plan: Plan) -> "Summary":
        tiers: dict[tuple[int, str], int] = {}
        for layer in plan.build.layers:
            tier = (len(plan.stack.all_beneath(layer)), layer.caption)
            tiers[tier] = tiers.get(tier, 0) + 1
        stack = [caption if count == 1 else f"{caption} × {count}" for (_, caption), count in sorted(tiers.items())]
        return cls(
            hosts=plan.host_names,
            stack=stack,
            workloads=[workload.name for workload in plan.workloads],
            dimensions=[each.title for each in plan.dimensions],
        )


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


def result_of(session: Session, run: Run) -> Result:
    if run.result_version == ANALYSIS_VERSION:
        return Result.model_validate(run.result)
    plan = plan_of(run)
    result = (analyse_sweep if plan.dimensions else analyse_variant)(plan, observations_of(session, run))
    if run.ended_at:
        summary = Summary.of_plan(plan)
        summary.headline = next((each for each in result.findings if each.tone != "invalid"), None)
        summary.invalid_trials = sum(not trial.valid for trial in result.trials)
        run.summary = summary.model_dump(mode="json")
        run.result, run.result_version = result.model_dump(mode="json"), ANALYSIS_VERSION
    return result
