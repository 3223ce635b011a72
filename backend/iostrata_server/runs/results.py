"""Loads a run's evidence for the analysis, and keeps the result of a run that has ended."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.analyse import ANALYSIS_VERSION, analyse
from iostrata_server.analysis.evidence import Evidence
from iostrata_server.analysis.result import Finding, Result
from iostrata_server.formats.fio_json import FioReport
from iostrata_server.runs.models import Run, StepRecord, Trial
from iostrata_server.runs.plans import plan_of
from iostrata_server.samples.reading import device_rows
from iostrata_server.schema import View
from iostrata_spec.plan import Plan


class Summary(View):
    hosts: list[str]
    # From the bottom up, with twins counted: "Disk × 6".
    stack: list[str]
    workloads: list[str]
    headline: Finding | None = None
    invalid_trials: int = 0

    @classmethod
    def of_plan(cls, plan: Plan) -> "Summary":
        tiers: dict[tuple[int, str], int] = {}
        for layer in plan.layers:
            tier = (len(plan.stack.all_beneath(layer)), layer.caption)
            tiers[tier] = tiers.get(tier, 0) + 1
        stack = [caption if count == 1 else f"{caption} × {count}" for (_, caption), count in sorted(tiers.items())]
        return cls(hosts=plan.host_names, stack=stack, workloads=[workload.name for workload in plan.workloads])


def evidence_of(session: Session, run: Run, trials: list[Trial]) -> list[Evidence]:
    if not trials:
        return []
    first_ms, last_ms = min(each.started_ms for each in trials), max(each.ended_ms for each in trials)
    samples = device_rows(session, run, first_ms, last_ms + 2000)
    return [
        Evidence(
            plan=plan_of(run),
            index=trial.step,
            started_ms=trial.started_ms,
            ended_ms=trial.ended_ms,
            report=FioReport.model_validate(trial.report) if trial.report else None,
            samples=samples,
            **trial.evidence,
        )
        for trial in trials
    ]


def result_of(session: Session, run: Run) -> Result:
    if run.result_version == ANALYSIS_VERSION:
        return Result.model_validate(run.result)
    plan = plan_of(run)
    trials = session.scalars(select(Trial).where(Trial.run_id == run.id).order_by(Trial.step)).all()
    records = session.scalars(select(StepRecord).where(StepRecord.run_id == run.id).order_by(StepRecord.index)).all()
    result = analyse(
        plan,
        evidence_of(session, run, list(trials)),
        settings={plan.steps[each.index].layers[0]: each.settings for each in records if each.settings},
        passes={each.index: each.values for each in records if each.values},
    )
    if run.ended_at:
        summary = Summary.of_plan(plan)
        summary.headline = next((each for each in result.findings if each.tone != "invalid"), None)
        summary.invalid_trials = sum(not trial.valid for trial in result.trials)
        run.summary = summary.model_dump(mode="json")
        run.result, run.result_version = result.model_dump(mode="json"), ANALYSIS_VERSION
    return result
