"""A run as the API shows it."""

from heapq import nlargest
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.library.topologies.outline import LayerOutline, outline
from iostrata_server.results.deriving import ensure_analysed
from iostrata_server.results.listing import RunRow
from iostrata_server.runs.adding_rounds import RoomForRounds, room_for_rounds
from iostrata_server.runs.progress import Progress, progress_of
from iostrata_server.runs.resuming import Remainder, remainder_of
from iostrata_server.runs.timeline import Timeline
from iostrata_server.schema import View
from iostrata_server.store.origins import GroupRun, Origin
from iostrata_server.store.passes import schedule_of
from iostrata_server.store.plans import definition_of, inventories_of, plan_of
from iostrata_server.store.runs import Run, StepRecord, StepState
from iostrata_spec.diagnosis.messages import PastOrder
from iostrata_spec.inventory import Inventory
from iostrata_spec.planning.plan import Plan, Step, StepKind
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.step_titles import step_title
from iostrata_spec.protocol.events import Failure, Outcome
from iostrata_spec.workloads.workload import Workload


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
    # The host has since reported that they are gone.
    cleaned_up_since: bool = False


class VariantView(View):
    label: str
    build: int
    workloads: list[Workload]


class WatchView(View):
    host: str
    path: str
    seconds: float
    probe: bool
    tail: bool
    # Of a diagnosis from the host's recording.
    past: PastOrder | None = None
    failure: str | None
    # The diagnosis of the same path on the same host before this one.
    earlier_id: int | None


class GroupOfRun(View):
    id: int
    label: str


class RunView(RunRow):
    url: str
    progress: Progress
    # The run on a group that this is one host's part of.
    group_run: GroupOfRun | None = None
    # Of a diagnosis.
    watch: WatchView | None = None
    # A diagnosis has only a baseline of the rest, and a run imported from text none of it.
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
    # Of an ended run that rounds can be added to.
    room_for_rounds: RoomForRounds | None = None
    # Some layer has a setting that a search could change.
    has_tunables: bool = False


def step_view(index: int, step: Step, plan: Plan, record: StepRecord | None) -> StepView:
    fields = {"index": index, "title": step_title(step, plan), "state": "pending", **dict(step)}
    if record:
        observed = ("state", "started_ms", "ended_ms", "fraction", "seconds_left", "settings")
        fields |= {name: getattr(record, name) for name in observed}
    return StepView.model_validate(fields)


def latest_step_views(session: Session, run: Run, timeline: Timeline, count: int) -> list[StepView]:
    plan, steps = plan_of(run), schedule_of(run).steps
    latest = nlargest(count, timeline.started, key=lambda index: (timeline.started[index].started_ms, index))
    records = session.scalars(select(StepRecord).where(StepRecord.run_id == run.id, StepRecord.index.in_(latest)))
    return [step_view(record.index, steps[record.index], plan, record) for record in records]


def _watch_view(session: Session, run: Run) -> WatchView:
    first = run.watches[0]
    recorded = select(Run.id).where(Run.series == run.series, Run.started_at.is_not(None), Run.ended_at.is_not(None))
    earlier = recorded.where(Run.created_at < run.created_at).order_by(Run.created_at.desc()).limit(1)
    return WatchView(host=first.host_name, failure=first.failure, earlier_id=session.scalar(earlier), **first.order)


def run_view(session: Session, run: Run, base_url: str) -> RunView:
    ensure_analysed(session, run)
    own = dict(RunRow.model_validate(run)) | {"url": f"{base_url}/runs/{run.id}"}
    if run.imported:
        return RunView(**own, progress=progress_of(session, run))
    own["baseline_id"] = session.scalar(select(Run.id).where(Run.series == run.series, Run.baseline, Run.id != run.id))
    if group := session.scalar(select(GroupRun).join(Origin).where(Origin.run_id == run.id)):
        own["group_run"] = GroupOfRun.model_validate(group)
    if run.diagnosis:
        return RunView(**own, progress=progress_of(session, run), watch=_watch_view(session, run))
    plan, timeline, inventories = plan_of(run), Timeline(session, run), inventories_of(run)
    records = {record.index: record for record in session.scalars(select(StepRecord).filter_by(run_id=run.id))}
    builds = [outline(build.topology, build.hosts) for build in plan.builds]
    stack = plan.baseline.build.topology
    return RunView(
        **own,
        progress=progress_of(session, run, timeline),
        remainder=remainder_of(run, timeline.done),
        room_for_rounds=room_for_rounds(run, timeline.expected_seconds),
        has_tunables=any(any(layer.tunables(stack)) for layer in stack.layers),
        definition=definition_of(run),
        layers=builds[0],
        variants=[
            VariantView(label=variant.label, build=variant.build, workloads=plan.loads[variant.load])
            for variant in plan.variants
        ],
        builds=builds,
        hosts=[
            RunHost(
                id=assignment.host_id,
                name=assignment.host.name,
                inventory=inventories[assignment.host.name],
                outcome=assignment.outcome,
                failure=Failure.model_validate(assignment.failure) if assignment.failure else None,
                leftovers=assignment.leftovers,
                cleaned_up_since=bool(assignment.leftovers)
                and assignment.host.online
                and not assignment.host.leftovers,
            )
            for assignment in run.assignments
        ],
        steps=[step_view(index, step, plan, records.get(index)) for index, step in schedule_of(run).steps.items()],
    )
