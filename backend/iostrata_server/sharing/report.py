"""A run or comparison with all that its page shows: what a link freezes, and what exports are made from."""

from datetime import datetime
from typing import Annotated

from fastapi import HTTPException
from pydantic import Field
from sqlalchemy.orm import Session

from iostrata_server.analysis.result import Finding, Result
from iostrata_server.analysis.version import ANALYSIS_VERSION
from iostrata_server.comparisons.compare import Comparison
from iostrata_server.comparisons.overlay import Trace, overlay_of
from iostrata_server.comparisons.service import ComparisonRequest, RunId, comparison_of
from iostrata_server.comparisons.setup import Setup
from iostrata_server.comparisons.subjects import subject_of
from iostrata_server.database import get_or_404, now
from iostrata_server.execution.views import StepView, run_view
from iostrata_server.formats.documents import to_yaml
from iostrata_server.groups.result import GroupResult, group_result, members_of
from iostrata_server.results.deriving import imported_items, shown_result
from iostrata_server.results.listing import RunRow
from iostrata_server.runs.models import Run
from iostrata_server.runs.origins import GroupRun
from iostrata_server.runs.plans import definition_of, plan_of
from iostrata_server.samples.chunks import Reduction
from iostrata_server.samples.views import Samples, samples_between
from iostrata_server.schema import View
from iostrata_server.uploads.contents import Item
from iostrata_spec.model import Label, Spec
from iostrata_spec.planning.run_definition import SyncStudy
from iostrata_spec.workloads.workload import Workload

_SAMPLE_POINTS = 600

Index = Annotated[int, Field(ge=0, lt=2**31)]
Moment = Annotated[int, Field(ge=0, lt=2**53)]


class PageView(Spec):
    """What the page's URL says."""

    tab: Label | None = None
    metric: Label | None = None
    trial: Index | None = None
    variant: Index | None = None
    x: Index | None = None
    by: Index | None = None
    at: Label | None = None
    p99: Label | None = None
    sync: Index | None = None
    from_ms: Moment | None = None
    to_ms: Moment | None = None
    direction: Label | None = None
    reduce: Reduction | None = None
    line: Index | None = None


class ReportRequest(ComparisonRequest):
    """One run, several to compare, or a run on a group."""

    runs: list[RunId] = Field([], max_length=100)
    group_run: Index | None = Field(None, description="In place of `runs`.")
    view: PageView = PageView()


class RunReport(View):
    run: RunRow
    result: Result
    setup: Setup
    workloads: list[Workload] = []
    variant_labels: list[str] = []
    sync: SyncStudy | None = None
    # As YAML, of a launched run.
    run_file: str = ""
    # Of an import.
    stretches: list[Item] = []
    # If they were in view.
    samples: Samples | None = None
    steps: list[StepView] = []


class Report(View):
    title: str
    made_at: datetime
    analysis_version: int
    view: PageView
    # One of the three.
    run: RunReport | None = None
    comparison: Comparison | None = None
    group_result: GroupResult | None = None
    runs_of_the_group: list[RunRow] = []
    # For the comparison's line in view.
    overlay: list[Trace] = []

    @property
    def runs(self) -> list[RunRow]:
        return self.comparison.runs if self.comparison else [self.run.run] if self.run else self.runs_of_the_group

    @property
    def findings(self) -> list[Finding]:
        subject = self.comparison or self.group_result or (self.run.result if self.run else None)
        return subject.findings if subject else []

    @property
    def main_finding(self) -> str:
        return next((finding.text for finding in self.findings if finding.tone != "invalid"), "")


def report_of(session: Session, request: ReportRequest) -> Report:
    report = Report(title="", made_at=now(), analysis_version=ANALYSIS_VERSION, view=request.view)
    if request.group_run is not None:
        group = get_or_404(session, GroupRun, request.group_run)
        if group.ended_at is None:
            raise HTTPException(409, f"Group run {group.id} has not ended, so its figures may still change.")
        report.title, report.group_result = f"{group.name} on {group.label}", group_result(session, group)
        report.runs_of_the_group = [RunRow.model_validate(origin.run) for origin in members_of(session, group)]
        return report
    if len(request.runs) == 1:
        report.run = _run_report(session, get_or_404(session, Run, request.runs[0]), request.view)
        variant = request.view.variant
        report.title = report.run.run.name + ("" if variant is None else f": {report.run.variant_labels[variant]}")
    else:
        report.comparison = comparison = comparison_of(session, request)
        names = [run.name for run in sorted(comparison.runs, key=lambda run: run.id == comparison.base)]
        report.title = f"{', '.join(names[:-1])} against {names[-1]}"
        if len(set(names)) == 1:
            report.title = f"{names[0]}: {len(names)} runs compared"
        if request.view.line is not None and request.view.line < len(comparison.lines):
            report.overlay = overlay_of(session, comparison.lines[request.view.line])
    if active := next((run for run in report.runs if run.ended_at is None), None):
        raise HTTPException(409, f"Run {active.id} has not ended, so its figures may still change.")
    return report


def _run_report(session: Session, run: Run, view: PageView) -> RunReport:
    subject = subject_of(session, run)
    report = RunReport(run=subject.run, result=shown_result(session, run, view.variant), setup=subject.setup)
    if run.imported:
        report.stretches = [item for item in imported_items(session, run) if item.stretch]
    if not run.launched:
        return report
    plan = plan_of(run)
    report.run_file = to_yaml(definition_of(run))
    report.workloads = (
        [] if report.result.sweep or report.result.capacity else plan.planned_variants[view.variant or 0].workloads
    )
    report.variant_labels, report.sync = [variant.label for variant in plan.variants], plan.sync
    if view.tab == "samples":
        report.samples = samples_between(session, run, view.from_ms, view.to_ms, _SAMPLE_POINTS, view.reduce or "mean")
        report.steps = [step.model_copy(update={"settings": {}}) for step in run_view(session, run, "").steps]
    return report
