"""A run as the API shows it."""

from datetime import datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.runs.listing import Summary
from iostrata_server.runs.models import Run, RunState, StepState
from iostrata_server.runs.plans import plan_of
from iostrata_server.runs.progress import Progress, planned_steps, progress_of, step_records
from iostrata_server.runs.resuming import Remainder, remainder_of
from iostrata_server.schema import View
from iostrata_server.topologies.outline import LayerOutline, outline
from iostrata_spec.inventory import Inventory
from iostrata_spec.plan import StepKind
from iostrata_spec.protocol import Failure, Outcome
from iostrata_spec.run_definition import RunDefinition
from iostrata_spec.workload import Workload


class RunRow(View):
    id: int
    name: str
    state: RunState
    author: str
    emulated: bool
    imported: bool
    tags: list[str]
    note: str
    baseline: bool
    archived: bool
    summary: Summary
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    # Of a resumed run, how long it stood still between the two.
    paused_s: float = 0


class StepView(View):
    index: int
    kind: StepKind
    title: str
    host: str
    round: int
    variant: int
    confirming: bool
    layers: list[str]
    state: StepState | Literal["pending"]
    started_ms: int | None = None
    ended_ms: int | None = None
    fraction: float | None = None
    seconds_left: float | None = None
    # As read back from the kernel.
    settings: dict[str, str] = {}


class RunHost(View):
    id: int
    name: str
    inventory: Inventory
    outcome: Outcome | None
    failure: Failure | None
    leftovers: list[str]


class VariantView(View):
    label: str
    build: int
    workloads: list[Workload]


class RunView(RunRow):
    url: str
    progress: Progress
    # A run imported from text has none of the rest.
    definition: RunDefinition | None = None
    # Of the first variant.
    layers: list[LayerOutline] = []
    variants: list[VariantView] = []
    # The layers of each stack that the run builds.
    builds: list[list[LayerOutline]] = []
    hosts: list[RunHost] = []
    steps: list[StepView] = []
    # The run of the same definition that is pinned as the baseline, if that is another.
    baseline_id: int | None = None
    # Of a run that ended early and can be resumed.
    remainder: Remainder | None = None


def run_view(session: Session, run: Run, base_url: str) -> RunView:
    records = step_records(session, run)
    own = dict(RunRow.model_validate(run)) | {"url": f"{base_url}/runs/{run.id}"}
    own["progress"] = progress_of(session, run, records)
    if run.imported:
        return RunView(**own)
    plan = plan_of(run)
    builds = [outline(build.topology, build.hosts) for build in plan.builds]
    observed = ("state", "started_ms", "ended_ms", "fraction", "seconds_left", "settings")
    return RunView(
        **own,
        remainder=remainder_of(run, records),
        definition=RunDefinition.model_validate(run.definition),
        layers=builds[0],
        variants=[
            VariantView(label=each.label, build=each.build, workloads=plan.loads[each.load]) for each in plan.variants
        ],
        builds=builds,
        hosts=[
            RunHost(
                id=each.host_id,
                name=each.host.name,
                inventory=run.inventories[each.host.name],
                outcome=each.outcome,
                failure=Failure.model_validate(each.failure) if each.failure else None,
                leftovers=each.leftovers,
            )
            for each in run.assignments
        ],
        steps=[
            StepView.model_validate(
                {"index": index, "title": plan.step_title(step), "state": "pending", **dict(step)}
                | ({name: getattr(records[index], name) for name in observed} if index in records else {})
            )
            for index, step in planned_steps(run, records, run.finalists).items()
        ],
        baseline_id=session.scalar(select(Run.id).where(Run.series == run.series, Run.baseline, Run.id != run.id)),
    )
