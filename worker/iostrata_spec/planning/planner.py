"""Compiles a run definition to a plan, or refuses it with a message on each field at fault."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from iostrata_spec.inventory import Inventory
from iostrata_spec.layers import AnyLayer
from iostrata_spec.layers.base import Layer
from iostrata_spec.model import Problem, Refusal, copy_with, refusal, refuse_any
from iostrata_spec.planning.binding import Bound, HostProblem, bind, lacking
from iostrata_spec.planning.contention import plan_scenarios
from iostrata_spec.planning.definition_problems import choice_problems, directory_problems, option_problems
from iostrata_spec.planning.host_limits import (
    facts_of,
    layer_problems,
    tracing_problems,
    workload_problems,
)
from iostrata_spec.planning.layouts import array_in, at_the_arrays_end, layout_points, room_to_rebuild, usable_bytes
from iostrata_spec.planning.loads import (
    as_planned,
    load_problems,
    named_loads,
    with_scratch_filesystems,
    without_unbound_apart,
)
from iostrata_spec.planning.plan import MOST_STEPS, Build, Pass, Plan, Step, Variant, steps_in
from iostrata_spec.planning.points import (
    MeasuringPoint,
    default_measured,
    find_points,
    scratch_filesystems,
    with_warm_points,
)
from iostrata_spec.planning.regions import with_regions
from iostrata_spec.planning.rounds import Round, consecutive_rounds, first_rounds_to_settle
from iostrata_spec.planning.run_definition import MOST_TRIALS, RunDefinition, Sweep
from iostrata_spec.planning.schedule import schedule
from iostrata_spec.planning.sizing import Need, check_fit, size_layers
from iostrata_spec.planning.sweep import Choice, expand
from iostrata_spec.planning.sync_study import member_workloads, sync_points
from iostrata_spec.planning.topology import checked_stack
from iostrata_spec.planning.tuning import with_knobs
from iostrata_spec.planning.tuning_schedule import Attempt
from iostrata_spec.stack.graph import Stack
from iostrata_spec.units import GIB, KIB
from iostrata_spec.workloads.fio_job import group_member_bytes
from iostrata_spec.workloads.groups import groups_of_variants
from iostrata_spec.workloads.workload import Workload

# In a sweep, these are at fault whatever the variant.
_COMMON_FIELDS = ("host", "bindings", "through", "workloads", "sweep")


class PlannedRun(NamedTuple):
    plan: Plan
    # Those of the rounds that were asked for. They do not depend on any result.
    passes: list[Pass]

    @property
    def steps(self) -> list[Step]:
        return list(steps_in(self.passes).values())


def plan_run(definition: RunDefinition, inventories: Mapping[str, Inventory], token: str) -> PlannedRun:
    return _plan_run(with_regions(definition, lambda sized: _fits(sized, inventories, token)), inventories, token)


def _fits(definition: RunDefinition, inventories: Mapping[str, Inventory], token: str) -> bool:
    try:
        _plan_run(definition.model_copy(update={"rounds": 1, "budget_s": None}), inventories, token)
    except Refusal:
        return False
    return True


def _plan_run(definition: RunDefinition, inventories: Mapping[str, Inventory], token: str) -> PlannedRun:
    refuse_any(option_problems(definition))
    plan = _plan_variants(definition, inventories, token)
    definition = as_planned(definition, plan.loads[0])
    if definition.tuning:
        plan = with_knobs(definition, plan, inventories)
    if plan.settles:
        plan = copy_with(plan, rounds=len(first_rounds_to_settle(definition, plan)))
    refuse_any(tracing_problems(plan.host_names if plan.tail else (), inventories))
    passes = schedule(definition, plan, _first_rounds(definition, plan))
    fewer = "Use fewer rounds, workloads or values." if definition.sweep else "Use fewer rounds or workloads."
    return PlannedRun(plan, passes_within_limits(passes, fewer))


def _first_rounds(definition: RunDefinition, plan: Plan) -> list[Round]:
    """Those that depend on no result."""
    if plan.searches_load:
        return [Round(1, prepares=True, only_variant=0)]
    if plan.settles:
        return first_rounds_to_settle(definition, plan)
    if not plan.knobs:
        return consecutive_rounds(1, plan.rounds)
    bare = [Attempt("bare", reason="The bare devices show how much there is to win.")] * 2
    attempts = [*(bare if plan.baseline.build.points[1:] else ()), Attempt("baseline", reason="The stack as it is.")]
    return [Round(number, attempt=attempt) for number, attempt in enumerate(attempts, 1)]


def _plan_variants(definition: RunDefinition, inventories: Mapping[str, Inventory], token: str) -> Plan:
    expansion = expand(definition)
    loads = [load.workloads for load in expansion.loads]
    bound_ids = {layer.id for choice in expansion.builds for layer in choice.topology.layers if layer.binds}
    builds = []
    for choice in expansion.builds:
        others = bound_ids - {layer.id for layer in choice.topology.layers}
        bindings = {key: value for key, value in definition.bindings.items() if key not in others}
        own = definition.model_copy(update={"topology": choice.topology, "bindings": bindings})
        label = expansion.label(choice.picks)
        try:
            plan_build = _plan_layout if definition.layouts else _plan_build
            builds.append(plan_build(own, loads, inventories).model_copy(update={"label": label}))
        except Refusal as refusal:
            raise Refusal(_in_variant(problem, choice, label) for problem in refusal.problems) from None

    variants = [
        Variant(
            build=build_index,
            load=load_index,
            label=expansion.label(picks := build.picks | load.picks),
            picks=[pick for _, pick in sorted(picks.items())],
        )
        for build_index, build in enumerate(expansion.builds)
        for load_index, load in enumerate(expansion.loads)
    ]
    extra = _member_workloads(builds, inventories) if definition.sync else []
    if contention := definition.contention:
        named = (named_loads(contention, workloads, Stack(definition.topology.layers)) for workloads in loads)
        loads = [[workload for load in own for workload in load.group.workloads] for own in named]
    return Plan(
        token=token,
        builds=builds,
        loads=[[*workloads, *extra] for workloads in loads],
        variants=variants,
        dimensions=expansion.dimensions,
        p99_limit_us=definition.sweep.p99_limit_us if definition.sweep else None,
        sync=definition.sync,
        layouts=definition.layouts,
        rounds=definition.set_rounds,
        settles=definition.settles,
        threshold_percent=definition.threshold_percent,
        tail=definition.tail,
    )


def passes_within_limits(passes: Iterable[Pass], advice: str) -> list[Pass]:
    """Refuses a run as soon as its passes are over a limit."""
    kept: list[Pass] = []
    steps = trials = 0
    for one in passes:
        steps += len(one.steps)
        trials += sum(step.kind == "trial" and not step.confirming for step in one.steps.values())
        if trials > MOST_TRIALS:
            raise refusal(f"This run is over the limit of {MOST_TRIALS:,} trials. {advice}", "rounds")
        if steps > MOST_STEPS:
            raise refusal(f"This run is over the limit of {MOST_STEPS:,} steps. {advice}", "rounds")
        kept.append(one)
    return kept


def _in_variant(problem: Problem, choice: Choice, label: str) -> Problem:
    if not label or problem.path[0] in _COMMON_FIELDS or isinstance(problem, HostProblem):
        message = problem.message
    else:
        message = f"With {label}: {problem.message}"
    path = choice.path + problem.path[1:] if problem.path[0] == "topology" else problem.path
    return Problem(path=path, message=message)


def _member_workloads(builds: list[Build], inventories: Mapping[str, Inventory]) -> list[Workload]:
    members = [(build, build.points[0].layers[0]) for build in builds]
    emulated = any(inventories[build.hosts[member]].emulated for build, member in members)
    return member_workloads(min(build.sizes[member] or 0 for build, member in members), emulated)


def _plan_layout(definition: RunDefinition, loads: list[list[Workload]], inventories: Mapping[str, Inventory]) -> Build:
    build = _plan_build(definition, loads, inventories)
    usable = usable_bytes(build.topology)
    if not (array := array_in(build.topology)):
        return copy_with(build, usable_bytes=usable)
    room = room_to_rebuild(build.topology, loads[0], usable)
    moved = definition.model_copy(update={"topology": at_the_arrays_end(definition.topology, room)})
    return copy_with(
        _plan_build(moved, loads, inventories), usable_bytes=usable, array=array.id, rebuild_room_bytes=room
    )


def _plan_build(definition: RunDefinition, loads: list[list[Workload]], inventories: Mapping[str, Inventory]) -> Build:
    """`loads` are the workloads of each of its variants."""
    try:
        checked_stack(definition.topology.layers)
    except Refusal as refusal:
        raise refusal.under("topology") from None
    definition = with_scratch_filesystems(without_unbound_apart(definition))
    layers, workloads = definition.topology.layers, [workload for own in loads for workload in own]
    if definition.sync:  # the run follows the top layer's sync itself
        tops = {layer.id for layer in layers} - {lower for layer in layers for lower in layer.on}
        layers = [
            part.model_copy(update={"wait_for_sync": False}) if part.id in tops and part.waits_for_sync else part
            for part in layers
        ]
    stack = Stack(layers)
    problems = list(choice_problems(definition, workloads, stack))
    problems += load_problems(definition, definition.contention, stack) if definition.contention else ()
    try:
        bound = bind(definition, stack, inventories)
    except Refusal as refusal:
        raise Refusal([*refusal.problems, *problems]) from None
    refuse_any(problems)

    stack.bindings = {layer_id: allowed.value for layer_id, allowed in bound.allowed.items()}
    stack.sizes = {layer_id: allowed.size_bytes for layer_id, allowed in bound.allowed.items()}
    stack.facts = facts_of(stack, bound, inventories)
    check_fit(stack, {}, ("topology",))  # which devices a volume lies on follows from their sizes
    points = _points(definition, workloads, stack)
    scenarios = plan_scenarios(definition, loads, stack, bound, inventories)
    if definition.sweep and not (definition.sync or definition.layouts or scenarios.points):
        points = _with_subject_last(points, definition.sweep, stack)
    is_of_layers = not (definition.sync or definition.search_load or definition.tuning or definition.layouts)
    if is_of_layers and any(own.reads for own in workloads):
        points = with_warm_points(points, stack)
    on_scratch = (layer_id for point in points if point.through_scratch for layer_id in point.layers)
    scratch = scratch_filesystems(definition.through, on_scratch, stack)
    measured = [stack[layer_id] for point in (*points, *scenarios.points) for layer_id in point.layers]
    measuring = {host: inventories[host] for host in (bound.hosts[layer.id] for layer in measured)}
    refuse_any(
        [
            *_scratch_problems(scratch, bound, inventories),
            *layer_problems(stack, bound, inventories),
            *workload_problems(workloads, len(definition.workloads), measured, stack, measuring),
            *_trims_through_scratch(workloads if scratch else ()),
        ]
    )
    # The first point of a sync study is a member, which has workloads of its own that fit it.
    loaded_points = points[1:] if definition.sync else points
    regions = _regions(workloads, len(definition.workloads), stack, loaded_points, scratch, scenarios.room)
    if definition.sync:  # sized to a workload's region, it would be in sync at once
        top = stack.bottom_up[-1].id
        whole = Need(stack.sizes[top] or GIB, ("sync",))
        regions[top] = max(whole, regions.get(top, whole), key=lambda need: need.size_bytes)
    size_layers(stack, regions, ("topology",))
    refuse_any(directory_problems(stack, bound, next(iter(regions.values())).cause))
    if definition.sweep and not definition.layouts:
        references = points[:1] if definition.sync else points if scenarios.points else points[:-1]
        points = [_signed(point, stack) if point in references else point for point in points]
    return Build(
        layers=layers,
        scratch=list(scratch.values()),
        sizes=stack.sizes,
        bindings=dict(stack.bindings),
        identities={layer_id: entry.identity for layer_id, entry in bound.allowed.items() if entry.identity},
        hosts=bound.hosts | {own.id: bound.hosts[own.on[0]] for own in (*scratch.values(), *scenarios.controls)},
        points=[*points, *scenarios.points],
        facts=stack.facts,
        controls=scenarios.controls,
        untried=scenarios.untried,
        range_starts=scenarios.range_starts,
    )


def _points(definition: RunDefinition, workloads: list[Workload], stack: Stack) -> list[MeasuringPoint]:
    if definition.sync:
        return sync_points(stack, bool(workloads), definition.through != "raw")
    if definition.layouts:
        return layout_points(stack, definition.through != "raw")
    if definition.contention and (not definition.measure or definition.tuning or definition.search_load):
        return []
    measured = [layer_id for layer_id in default_measured(stack) if layer_id in (definition.measure or [layer_id])]
    points = find_points(stack, measured, definition.through != "raw", any(workload.writes for workload in workloads))
    if definition.search_load:
        return [points[-1].model_copy(update={"against": None, "against_one": None})]
    return points


def _with_subject_last(points: list[MeasuringPoint], sweep: Sweep, stack: Stack) -> list[MeasuringPoint]:
    """A sweep ranks its last point, which must be the highest one that every varied setting reaches."""
    candidates = points
    for index, axis in enumerate(sweep.axes):
        reached = [point for point in points if not axis.layers or _layers_under(point, stack).keys() & axis.layers]
        candidates = [point for point in candidates if point in reached]
        if not candidates:
            varied = " or ".join(stack.title(stack[layer_id]) for layer_id in axis.layers)
            message = f"Nothing that is measured lies on {varied}. Measure it, or a layer above it."
            if reached:
                message = (
                    f"No measured layer lies on both {varied} and the other varied layers. Sweep them in separate runs."
                )
            raise Refusal([Problem(path=("sweep", "axes", index, "layers"), message=message)])
    return [*(point for point in points if point is not candidates[-1]), candidates[-1]]


def _layers_under(point: MeasuringPoint, stack: Stack) -> dict[str, Layer]:
    """By id, its own and all beneath."""
    own = [stack[layer_id] for layer_id in point.layers]
    return {lower.id: lower for layer in own for lower in [layer, *stack.all_beneath(layer)]}


def _signed(point: MeasuringPoint, stack: Stack) -> MeasuringPoint:
    """Its signature stands for all that its trials depend on."""
    beneath = _layers_under(point, stack)
    facts = [(lower.model_dump(exclude={"label"}), stack.sizes[lower.id]) for lower in beneath.values()]
    signature = hashlib.sha256(repr((point.key, point.through_scratch, facts)).encode()).hexdigest()[:16]
    return point.model_copy(update={"signature": signature})


def _trims_through_scratch(workloads: Iterable[Workload]) -> Iterator[Problem]:
    for workload in workloads:
        if workload.trim != "none":
            yield Problem(path=("through",), message=f"“{workload.name}” trims, which fio does only on raw devices.")


def _scratch_problems(
    scratch: dict[str, AnyLayer], bound: Bound, inventories: Mapping[str, Inventory]
) -> Iterator[Problem]:
    for lower, filesystem in scratch.items():
        host = bound.hosts[lower]
        if reasons := lacking(filesystem.kind, inventories[host]):
            message = f"{host} cannot make {filesystem.traits.title}. {' '.join(reasons)}"
            yield Problem(path=("through",), message=message)


def _regions(
    workloads: list[Workload],
    per_variant: int,
    stack: Stack,
    points: list[MeasuringPoint],
    scratch: dict[str, AnyLayer],
    of_loads: Mapping[str, int],
) -> dict[str, Need]:
    """The room that trials need on each layer. `of_loads` is what loads that run together need."""
    if not workloads:
        return {}
    groups = list(groups_of_variants(workloads, per_variant))
    index, largest = max(groups, key=lambda numbered: group_member_bytes(numbered[1], 1))
    cause = ("workloads", index, "region_bytes")
    most_files = max(sum(own.file_count * own.files_each for own in group.region_owners) for _, group in groups)
    # An unmeasured top layer still needs a size.
    sizes = dict(of_loads) or {
        layer.id: group_member_bytes(largest, 1) for layer in stack.layers if not stack.above(layer)
    }
    for point in points:
        layers = [stack[layer_id] for layer_id in point.layers]
        size = max(group_member_bytes(group, len(layers)) for _, group in groups)
        padding = 64 * KIB * most_files
        for layer in layers:
            if point.through_scratch:
                needed = scratch[layer.id].needs(size + padding, stack)[layer.id]
            elif layer.traits.provides == "directory":
                needed = size + padding
            else:
                needed = size + max(member.traits.region_offset_bytes for member in layers)
            sizes[layer.id] = max(sizes.get(layer.id, 0), needed)
    return {layer_id: Need(size, cause) for layer_id, size in sizes.items()}
