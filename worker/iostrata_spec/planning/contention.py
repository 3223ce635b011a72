"""Plans a run whose loads run together. It has one stack, and its measuring points are scenarios."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from iostrata_spec.inventory import Inventory
from iostrata_spec.model import Problem, Refusal, refuse_any
from iostrata_spec.planning.binding import Bound, bind
from iostrata_spec.planning.definition_problems import choice_problems, directory_problems
from iostrata_spec.planning.host_limits import beyond_the_hosts_means, facts_of, layer_problems, workload_problems
from iostrata_spec.planning.loads import NamedLoad, load_problems, named_loads, without_unbound_apart
from iostrata_spec.planning.plan import Build, Plan, Variant
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.scenarios import NeighbourScenarios, client_scenarios
from iostrata_spec.planning.sizing import Need, check_fit, size_layers
from iostrata_spec.planning.topology import checked_stack
from iostrata_spec.stack.graph import Stack
from iostrata_spec.units import KIB, MIB
from iostrata_spec.workloads.fio_job import group_member_bytes
from iostrata_spec.workloads.groups import JobGroup


def plan_contention(whole: RunDefinition, inventories: Mapping[str, Inventory], token: str) -> Plan:
    try:
        checked_stack(whole.topology.layers)
    except Refusal as refusal:
        raise refusal.under("topology") from None
    definition = without_unbound_apart(whole)
    contention, stack = definition.contention, Stack(definition.topology.layers)
    assert contention
    problems = [
        *choice_problems(definition, definition.workloads, stack),
        *load_problems(definition, contention, stack),
    ]
    try:
        bound = bind(definition, stack, inventories)
    except Refusal as refusal:
        raise Refusal([*refusal.problems, *problems]) from None
    refuse_any(problems)

    stack.bindings = {layer_id: allowed.value for layer_id, allowed in bound.allowed.items()}
    stack.sizes = {layer_id: allowed.size_bytes for layer_id, allowed in bound.allowed.items()}
    stack.facts = facts_of(stack, bound, inventories)
    check_fit(stack, {}, ("topology",))
    loads = named_loads(contention, definition.workloads, stack)
    groups = {load.placed.layer: load.group for load in loads}
    if contention.apart:
        groups[contention.apart] = loads[-1].group
    refuse_any(_host_problems(definition, loads, list(groups), stack, bound, inventories))
    largest = max(range(len(definition.workloads)), key=lambda index: definition.workloads[index].region_bytes)
    cause = ("workloads", largest, "region_bytes")
    range_starts, room = _ranges(groups, stack)
    size_layers(stack, {layer_id: Need(size, cause) for layer_id, size in room.items()}, ("topology",))
    refuse_any(directory_problems(stack, bound, cause))

    remedies = NeighbourScenarios(contention, loads, stack, bound, inventories)
    points = list(remedies.points()) if remedies.neighbours else client_scenarios(loads)
    build = Build(
        layers=definition.topology.layers,
        scratch=[],
        sizes=stack.sizes,
        bindings=dict(stack.bindings),
        identities={layer_id: entry.identity for layer_id, entry in bound.allowed.items() if entry.identity},
        hosts=bound.hosts | {control.id: bound.hosts[control.on[0]] for control in remedies.controls},
        points=points,
        facts=stack.facts,
        controls=remedies.controls,
        untried=remedies.untried,
        range_starts=range_starts,
    )
    return Plan(
        token=token,
        builds=[build],
        loads=[[workload for load in loads for workload in load.group.workloads]],
        variants=[Variant()],
        rounds=definition.rounds,
        threshold_percent=definition.threshold_percent,
    )


def _host_problems(
    definition: RunDefinition,
    loads: Sequence[NamedLoad],
    driven: Sequence[str],
    stack: Stack,
    bound: Bound,
    inventories: Mapping[str, Inventory],
) -> Iterator[Problem]:
    hosts = {bound.hosts[layer_id]: inventories[bound.hosts[layer_id]] for layer_id in driven}
    yield from layer_problems(stack, bound, inventories)
    layers = [stack[layer_id] for layer_id in driven]
    yield from workload_problems(definition.workloads, len(definition.workloads), layers, stack, hosts)
    for host, inventory in hosts.items():
        there = [own for load in loads if bound.hosts[load.placed.layer] == host for own in load.group.workloads]
        for message in beyond_the_hosts_means(there, ", over all loads,", host, inventory):
            yield Problem(path=("contention", "loads"), message=message)


def _ranges(groups: Mapping[str, JobGroup], stack: Stack) -> tuple[dict[str, int], dict[str, int]]:
    """By layer, where its load's range begins, and the room to ask for.

    Loads on one LUN have a range each, unless they all only read.
    """
    sharing: dict[str, list[str]] = defaultdict(list)
    for layer_id in groups:
        sharing[stack[layer_id].same_blocks_as(stack)].append(layer_id)
    starts: dict[str, int] = {}
    # A top layer with no load still needs a size.
    room = {layer.id: MIB for layer in stack.layers if not stack.above(layer)}
    for layer_ids in sharing.values():
        sizes = {layer_id: _region_bytes(groups[layer_id], layer_id, stack) for layer_id in layer_ids}
        if any(groups[layer_id].destroys_data for layer_id in layer_ids):
            for position, layer_id in enumerate(layer_ids[1:], 1):
                starts[layer_id] = sum(sizes[earlier] for earlier in layer_ids[:position])
            room |= sizes
        else:  # what layers ask of the one beneath is added up
            room |= dict.fromkeys(layer_ids, 0) | {layer_ids[0]: max(sizes.values())}
    return starts, room


def _region_bytes(group: JobGroup, layer_id: str, stack: Stack) -> int:
    traits = stack[layer_id].traits
    if traits.provides == "directory":
        files = sum(owner.file_count * owner.files_each for owner in group.region_owners)
        return group_member_bytes(group, 1) + 64 * KIB * files
    return group_member_bytes(group, 1) + traits.region_offset_bytes
