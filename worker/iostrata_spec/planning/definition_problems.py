"""Choices in a run definition that do not go together, or do not fit."""

from collections import Counter
from collections.abc import Iterator

from iostrata_spec.model import FieldPath, Problem, Refusal
from iostrata_spec.planning.binding import Bound
from iostrata_spec.planning.layouts import layout_problems
from iostrata_spec.planning.points import default_measured
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.sync_study import sync_problems
from iostrata_spec.planning.topology import dead_ends
from iostrata_spec.stack.graph import Stack
from iostrata_spec.units import format_size
from iostrata_spec.workloads.groups import groups_of_variants
from iostrata_spec.workloads.rates import arrival_problems
from iostrata_spec.workloads.workload import Workload

_CANNOT_GO_TOGETHER = {
    ("tuning", "sweep"): "Tuning and a sweep would both choose the stack's settings. To tune over values of your own, "
    "give them as ranges.",
    ("tuning", "search_load"): "Tuning compares settings under one load, and this search changes the load. Tune first, "
    "and then search on the tuned stack.",
    ("tuning", "precision"): "Tuning has a time budget of its own, and confirms its winner in fresh trials. For more "
    "trials, raise that budget.",
    ("tuning", "sync"): "A faster sync is paid for by the application, so no setting is best. Sweep the sync's rates "
    "to see both sides.",
    ("sync", "search_load"): "A sync would end, or change its pace, while the search tries one load after another. "
    "Sweep the workload's rate instead.",
    ("sync", "contention"): "A sync is measured on the array itself, and loads that run together each need a volume "
    "of their own on it. Let the array not wait for its sync instead.",
    ("layouts", "sync"): "Layouts are measured while they rebuild, and a first sync is the subject of a run of "
    "its own.",
    ("layouts", "contention"): "Each layout ends in one volume, and loads that run together each need their own. Let "
    "the workloads run together instead.",
    ("layouts", "measure"): "A layout is measured at its top alone.",
    ("rounds", "budget_s"): "A run has either a set number of rounds, or a budget in which to settle.",
    ("search_load", "sweep"): "Each variant has a highest load of its own, and so needs a search of its own. Sweep the "
    "workload's rate instead, with the same objectives.",
    ("search_load", "precision"): "The search repeats each load until it has a verdict, and has no changes to make "
    "precise. For more trials of each load, raise the rounds.",
}


def option_problems(definition: RunDefinition) -> Iterator[Problem]:
    for (first, second), reason in _CANNOT_GO_TOGETHER.items():
        if getattr(definition, first) and getattr(definition, second):
            yield Problem(path=(second,), message=reason)
    if definition.budget_s and not definition.rounds and not definition.settles:
        message = "This is for a run until settled. A search, a sync and a precision each have an end of their own."
        yield Problem(path=("budget_s",), message=message)


def choice_problems(definition: RunDefinition, workloads: list[Workload], stack: Stack) -> Iterator[Problem]:
    if definition.sync:
        yield from sync_problems(definition, stack)
    elif not workloads:
        yield Problem(path=("workloads",), message="Choose at least one workload.")
    if definition.layouts:
        yield from layout_problems(definition, stack)
    names = [workload.name for workload in definition.workloads]
    read_only = any(layer.is_read_only for layer in stack.layers)
    for index, workload in enumerate(definition.workloads):
        if workload.name in names[:index]:
            yield Problem(path=("workloads", index, "name"), message=f"Two workloads are called “{workload.name}”.")
        if read_only and any(variation.destroys_data for variation in workloads if variation.name == workload.name):
            message = f"“{workload.name}” writes or trims, and this topology has a read-only device."
            yield Problem(path=("workloads", index, "read_percent"), message=message)
        for variation in (variation for variation in workloads if variation.name == workload.name):
            yield from (
                Problem(path=("workloads", index, "arrivals"), message=reason) for reason in arrival_problems(variation)
            )
    yield from _group_problems(definition, workloads)
    yield from _objective_problems(definition, workloads)
    measurable = default_measured(stack)
    alternatives = definition.sweep.alternatives if definition.sweep else []
    for layer_id in definition.measure or []:
        # With alternatives, the list serves them all.
        if layer_id not in measurable and not (alternatives and set(measurable) & set(definition.measure or [])):
            message = f"“{layer_id}” is not a layer that can be measured. Choose from: {', '.join(measurable)}."
            yield Problem(path=("measure",), message=message)
    if definition.measure == []:
        yield Problem(path=("measure",), message="Choose at least one layer to measure.")
    yield from Refusal(dead_ends(stack)).under("topology").problems


def _group_problems(definition: RunDefinition, workloads: list[Workload]) -> Iterator[Problem]:
    for index, group in groups_of_variants(workloads, len(definition.workloads)):
        if group.is_several and definition.sync:
            yield Problem(path=("workloads", index, "together"), message="Beside a sync, each workload runs alone.")
        for reason in filter(None, map(group.why_not_share, group.workloads)):
            yield Problem(path=("workloads", index, "data_set"), message=reason)


def _objective_problems(definition: RunDefinition, workloads: list[Workload]) -> Iterator[Problem]:
    names = list(dict.fromkeys(name for own in definition.workloads for name in (own.name, own.together) if name))
    for index, objective in enumerate(definition.objectives):
        unknown = [field for field in ("workload", "job") if getattr(objective, field) not in (None, *names)]
        for field in unknown:
            message = f"There is no {field} called “{getattr(objective, field)}”. Choose from: {', '.join(names)}."
            yield Problem(path=("objectives", index, field), message=message)
        if not unknown and not any(map(objective.applies_to, workloads)):
            message = "No workload that it names has this metric. Sync times need fsync or fdatasync."
            yield Problem(path=("objectives", index, "metric"), message=message)


def directory_problems(stack: Stack, bound: Bound, region_field: FieldPath) -> Iterator[Problem]:
    taken: Counter[tuple[str, str]] = Counter()
    for index, layer in enumerate(stack.layers):
        if layer.traits.provides == "file" and (directory := bound.allowed.get(layer.id)):
            place = (bound.hosts[layer.id], directory.value)
            taken[place] += stack.sizes[layer.id] or 0
            if taken[place] > (room := directory.size_bytes or 0):
                yield Problem(
                    path=("topology", "layers", index, "size_bytes") if layer.chosen_size else region_field,
                    message=f"This does not fit: it takes {format_size(taken[place])} of {directory.value}, "
                    f"which can spare {format_size(room)}.",
                )
