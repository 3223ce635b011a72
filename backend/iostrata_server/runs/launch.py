"""The preview that a user approves, and the launch that follows from it."""

import secrets

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.strategies.choosing import expected_seconds_in_all, likely_steps, strategy_for
from iostrata_server.database import DISPATCHING, Json, hold_lock
from iostrata_server.library.topologies.outline import LayerOutline, outline
from iostrata_server.results.listing import Summary, list_run, trend_key_of
from iostrata_server.runs.pace import pace_of
from iostrata_server.schema import View
from iostrata_server.store.enrolment import active_hosts, inventories, require_upgraded
from iostrata_server.store.hosts import Host
from iostrata_server.store.passes import append_passes
from iostrata_server.store.runs import Assignment, Execution, LaunchRecord, Run
from iostrata_spec.inventory import Inventory
from iostrata_spec.layers.tunables import SIGNALS
from iostrata_spec.model import Problem, Refusal, Spec, Token
from iostrata_spec.planning.estimate import Writes, expected_run_seconds, expected_writes
from iostrata_spec.planning.launch_warnings import plan_warnings
from iostrata_spec.planning.loads import as_planned
from iostrata_spec.planning.plan import FIO_STEPS, Plan, Step, StepKind
from iostrata_spec.planning.planner import plan_run
from iostrata_spec.planning.run_definition import BUDGET_IN_FIRST_ROUNDS, RunDefinition
from iostrata_spec.planning.shell_script import shell_script
from iostrata_spec.planning.step_commands import job_file, shell_naming, step_commands
from iostrata_spec.planning.step_titles import step_title
from iostrata_spec.planning.sweep import Dimension
from iostrata_spec.planning.tuning import goal_of, is_chosen, offered_knobs
from iostrata_spec.validation import validated

_MOST_STEPS_SHOWN = 400


class Overwrite(View):
    host: str
    path: str
    identity: str
    size_bytes: int | None


class PlannedStep(View):
    kind: StepKind
    title: str
    host: str
    commands: list[str]
    job_file: str | None


class PlanPreview(View):
    # Launch with this token, and the names in the commands stay as shown.
    token: str
    layers: list[LayerOutline]
    overwrites: list[Overwrite]
    writes: Writes
    expected_seconds: float
    trial_count: int
    rounds: int
    warnings: list[str]
    # The first round. The others repeat it with other seeds.
    steps: list[PlannedStep]
    steps_not_shown: int
    dimensions: list[Dimension]
    variant_count: int
    build_count: int
    # After the rounds, these measure a sweep's leaders again.
    confirming_rounds: int
    script: str
    emulated: bool
    is_tuning: bool = False
    # Of a run until settled, about the longest that it may take. Its trials and its time are then the likely ones.
    budget_seconds: float | None = None
    # After the first round, some layers take turns while the stack stands.
    takes_turns: bool = False


class OfferedKnob(View):
    key: str
    title: str
    # The first is the stack's own.
    labels: list[str]
    # What in the counters points to it.
    evidence: str | None
    gives_up: str | None
    chosen: bool


class Preview(View):
    problems: list[Problem] = []
    definition: RunDefinition | None = None
    plan: PlanPreview | None = None
    # Of a search for better settings.
    knobs: list[OfferedKnob] = []


class Launch(Spec):
    definition: RunDefinition
    # From the preview. A launch that is sent twice with one token makes one run.
    token: Token | None = None
    # The identity of every device that the run overwrites, as the preview gave them.
    overwrite: list[str] = []


def overwrites_of(plan: Plan) -> list[Overwrite]:
    found = (
        Overwrite(
            host=build.hosts[layer.id],
            path=build.bindings[layer.id],
            identity=build.identities[layer.id],
            size_bytes=build.sizes[layer.id],
        )
        for build in plan.builds
        for layer in build.layers
        if layer.overwrites
    )
    return list({(overwrite.host, overwrite.identity): overwrite for overwrite in found}.values())


def _planned(step: Step, plan: Plan) -> PlannedStep:
    variant = plan.variant_of(step)
    naming = shell_naming(variant.stack, plan.token)
    return PlannedStep(
        kind=step.kind,
        title=step_title(step, plan),
        host=step.host,
        commands=step_commands(step, variant, naming),
        job_file=job_file(step, variant, naming) if step.kind in FIO_STEPS else None,
    )


def _is_emulated(plan: Plan, hosts: dict[str, Inventory]) -> bool:
    return any(hosts[name].emulated for name in plan.host_names)


def _inventories_for(session: Session, definition: RunDefinition) -> dict[str, Inventory]:
    """Of the hosts that it names. If one is not there, of all, so that the refusal can list them."""
    layers = [definition.topology, *(definition.sweep.alternatives if definition.sweep else [])]
    remote = (definition.bindings.get(layer.id) for own in layers for layer in own.layers if layer.binds == "host")
    names = {definition.host, *filter(None, remote)}
    is_named = Host.name.in_(filter(None, names))
    require_upgraded(active_hosts(session, is_named))
    named = inventories(session, is_named)
    return named if named.keys() == names else inventories(session)


def _offered(definition: RunDefinition, plan: Plan, hosts: dict[str, Inventory]) -> list[OfferedKnob]:
    definition = as_planned(definition, plan.loads[0])
    if (tuning := definition.tuning) is None:
        return []
    goal = goal_of(tuning, plan.baseline.workloads, definition.objectives)
    return [
        OfferedKnob(**dict(knob), evidence=knob.signal and SIGNALS[knob.signal], chosen=is_chosen(knob, tuning))
        for knob in offered_knobs(tuning, plan, goal, hosts)
    ]


def preview(session: Session, draft: Json) -> Preview:
    answer = Preview()
    try:
        answer.definition = definition = validated(RunDefinition, draft)
        hosts = _inventories_for(session, definition)
        planned = plan_run(definition, hosts, secrets.token_hex(4))
    except Refusal as refusal:
        answer.problems = refusal.problems
        return answer
    plan, steps, build = planned.plan, planned.steps, planned.plan.baseline.build
    strategy = strategy_for(definition, *planned)
    answer.knobs = _offered(definition, plan, hosts)
    if plan.searches_load or plan.knobs or plan.settles:
        steps += likely_steps(definition, *planned, strategy)
    emulated, pace = _is_emulated(plan, hosts), pace_of(session, plan.host_names[0])
    first_round = planned.steps if plan.knobs else [step for step in steps if step.round == 1]
    answer.plan = PlanPreview(
        token=plan.token,
        layers=outline(build.topology, build.hosts),
        overwrites=overwrites_of(plan),
        writes=expected_writes(plan, steps),
        expected_seconds=definition.tuning.budget_s
        if definition.tuning
        else expected_seconds_in_all(definition, planned, emulated, pace),
        trial_count=sum(step.kind == "trial" and not step.confirming for step in steps),
        rounds=plan.rounds,
        warnings=plan_warnings(plan, steps, adds_rounds=definition.precision is not None),
        steps=[_planned(step, plan) for step in first_round[:_MOST_STEPS_SHOWN]],
        steps_not_shown=len(first_round[_MOST_STEPS_SHOWN:]),
        dimensions=plan.dimensions,
        variant_count=len(plan.variants),
        build_count=len(plan.builds),
        confirming_rounds=sum(one.finalists is not None for one in strategy.likely(planned.passes[-1])),
        script=shell_script(build.topology, plan.token, build.hosts),
        emulated=emulated,
        is_tuning=bool(plan.knobs),
        takes_turns=any(step.turn for step in steps),
    )
    if plan.settles:
        usual = BUDGET_IN_FIRST_ROUNDS * expected_run_seconds(plan, first_round, emulated, pace)
        answer.plan.budget_seconds = definition.budget_s or max(usual, answer.plan.expected_seconds)
    return answer


def require_confirmed(plan: Plan, identities: list[str]) -> None:
    if unconfirmed := [overwrite for overwrite in overwrites_of(plan) if overwrite.identity not in identities]:
        devices = ", ".join(f"{overwrite.path} ({overwrite.identity})" for overwrite in unconfirmed)
        raise HTTPException(409, f"This run overwrites {devices}, which was not confirmed. Preview it again.")


def new_secret() -> str:
    """16 characters suit every CHAP peer."""
    return secrets.token_urlsafe(12).replace("-", "x")


def launch(session: Session, request: Launch, author: str) -> Run:
    definition = request.definition.model_dump(mode="json")
    hold_lock(session, DISPATCHING)
    if request.token and (earlier := session.scalar(select(Run).where(Run.token == request.token))):
        if not earlier.launched or earlier.launch.definition != definition:
            raise HTTPException(409, f"Run {earlier.id} has this token. Preview the run again.")
        return earlier
    hosts = _inventories_for(session, request.definition)
    plan, passes = plan_run(request.definition, hosts, request.token or secrets.token_hex(4))
    require_confirmed(plan, request.overwrite)
    more_to_come = strategy_for(request.definition, plan, passes).may_go_on(passes[-1])
    run = Run(
        token=plan.token,
        name=request.definition.name or request.definition.topology.name,
        author=author,
        emulated=_is_emulated(plan, hosts),
        launch=LaunchRecord(
            definition=definition,
            plan=plan.model_dump(mode="json"),
            inventories={name: hosts[name].model_dump(mode="json") for name in plan.host_names},
        ),
        series=trend_key_of(request.definition, plan.host_names),
        execution=Execution(secret=new_secret(), more_to_come=more_to_come),
        assignments=[Assignment(host=host) for host in active_hosts(session, Host.name.in_(plan.host_names))],
    )
    list_run(run, Summary.of_plan(plan, request.definition.topology.name))
    session.add(run)
    session.flush()
    append_passes(session, run, passes)
    return run
