"""Expands a sweep into the topologies and workloads that it stands for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from pydantic import ValidationError

from iostrata_spec.layers import KINDS
from iostrata_spec.model import FieldPath, Model, Problem, Refusal, Spec, refuse_any
from iostrata_spec.planning.load_ladder import LOAD_SETTING, ladder, offered_by, scaled_workloads, search_problems
from iostrata_spec.planning.loads import subject_workloads
from iostrata_spec.planning.run_definition import MOST_VARIANTS, Axis, RunDefinition, Value
from iostrata_spec.planning.topology import Topology
from iostrata_spec.units import exact_size, format_size
from iostrata_spec.validation import problems_of
from iostrata_spec.workloads.workload import Workload

_FIXED = ("kind", "id", "label", "on", "name", "pvs", "together", "data_set")


class Dimension(Spec):
    """An axis as it was parsed. The alternatives of a sweep are one too."""

    title: str
    # Empty for the alternatives.
    setting: str
    of_workloads: bool
    labels: list[str]
    # None unless every value is a number.
    numbers: list[float] | None
    # Such as "healthy" and "degraded", which need no title before them.
    labels_stand_alone: bool = False


@dataclass(frozen=True)
class Choice:
    """One value of each of some dimensions, by the dimension's index."""

    picks: dict[int, int]
    topology: Topology
    workloads: list[Workload]
    # Where the topology stands in the definition.
    path: FieldPath = ("topology",)


@dataclass(frozen=True)
class Expansion:
    dimensions: list[Dimension]
    builds: list[Choice]
    loads: list[Choice]

    def label(self, picks: dict[int, int]) -> str:
        return label_of(self.dimensions, picks)


def label_of(dimensions: Sequence[Dimension], picks: dict[int, int]) -> str:
    chosen = ((dimensions[index], pick) for index, pick in sorted(picks.items()))
    return ", ".join(
        f"{dimension.title} " * (bool(dimension.setting) and not dimension.labels_stand_alone) + dimension.labels[pick]
        for dimension, pick in chosen
    )


def expand(definition: RunDefinition) -> Expansion:
    plain = Choice({}, definition.topology, definition.workloads)
    sweep = definition.sweep
    if definition.search_load:
        return _of_loads(definition, plain)
    if sweep is None:
        return Expansion([], [plain], [plain])
    topologies = [definition.topology, *sweep.alternatives]
    refuse_any(_shape_problems(definition, sweep.axes, topologies))

    dimensions, builds, loads = [], [plain], [plain]
    if sweep.alternatives:
        names = [topology.name for topology in topologies]
        dimensions.append(Dimension(title="Topology", setting="", of_workloads=False, labels=names, numbers=None))
        builds = [
            Choice({0: index}, topology, [], ("sweep", "alternatives", index - 1) if index else ("topology",))
            for index, topology in enumerate(topologies)
        ]
    first = len(dimensions)
    parsed = [_parsed_values(definition, axis, ("sweep", "axes", index)) for index, axis in enumerate(sweep.axes)]
    dimensions += _dimensions(definition, sweep.axes, parsed)

    def combinations(of_layers: bool) -> Iterator[tuple[dict[int, int], list[tuple[Axis, Any]]]]:
        indexes = [index for index, axis in enumerate(sweep.axes) if bool(axis.layers) == of_layers]
        for picks in product(*(range(len(parsed[index])) for index in indexes)):
            pairs = list(zip(indexes, picks, strict=True))
            yield {first + i: pick for i, pick in pairs}, [(sweep.axes[i], parsed[i][pick]) for i, pick in pairs]

    expansion = Expansion(dimensions, [], [])
    for build, (picks, values) in product(builds, combinations(of_layers=True)):
        layers = [
            _changed(layer, {axis.setting: value for axis, value in values if layer.id in axis.layers}, ("sweep",))
            for layer in build.topology.layers
        ]
        topology = build.topology.model_copy(update={"layers": layers})
        expansion.builds.append(Choice(build.picks | picks, topology, [], build.path))
    for load, (picks, values) in product(loads, combinations(of_layers=False)):
        changes, context = {axis.setting: value for axis, value in values}, f"With {expansion.label(picks)}: "
        workloads = [_changed(workload, changes, ("sweep",), context) for workload in load.workloads]
        expansion.loads.append(Choice(picks, load.topology, workloads))
    return expansion


def _of_loads(definition: RunDefinition, plain: Choice) -> Expansion:
    refuse_any(search_problems(definition))
    rungs = ({own.name: own for own in load} for load in ladder(scaled_workloads(definition)))
    loads = [[rung.get(own.name, own) for own in definition.workloads] for rung in rungs]
    offered = [offered_by(subject_workloads(definition.model_copy(update={"workloads": load}))) for load in loads]
    dimension = Dimension(
        title="Offered load",
        setting=LOAD_SETTING,
        of_workloads=True,
        labels=[own.label for own in offered],
        numbers=[own.value for own in offered],
    )
    return Expansion([dimension], [plain], [Choice({0: pick}, plain.topology, load) for pick, load in enumerate(loads)])


def _shape_problems(definition: RunDefinition, axes: Sequence[Axis], topologies: list[Topology]) -> Iterator[Problem]:
    count = len(topologies) * math.prod(len(axis.values) for axis in axes)
    if count > MOST_VARIANTS:
        message = f"This sweep has {count:,} variants, and the limit is {MOST_VARIANTS}. Use fewer values."
        yield Problem(path=("sweep",), message=message)
    if not axes and len(topologies) == 1:
        yield Problem(path=("sweep",), message="Choose a setting to vary, or a topology to compare with.")
    if len({topology.name for topology in topologies}) < len(topologies):
        yield Problem(path=("sweep", "alternatives"), message="Give each topology a name of its own.")
    varied: set[tuple[str, str]] = set()
    for index, axis in enumerate(axes):
        path, own = ("sweep", "axes", index), {(layer, axis.setting) for layer in axis.layers or [""]}
        if own & varied:
            yield Problem(path=(*path, "setting"), message="This setting is varied twice.")
        varied |= own
        if len(axis.values) < 2:
            yield Problem(path=(*path, "values"), message="Give at least two values.")
        if not axis.layers and not definition.workloads:
            yield Problem(path=(*path, "setting"), message="There is no workload whose option could be varied.")
        models: list[type[Spec]] = [] if axis.layers else [Workload]
        for topology, layer_id in product(topologies, axis.layers):
            kind = next((layer.kind for layer in topology.layers if layer.id == layer_id), None)
            models += [KINDS[kind]] if kind else []
            if kind is None:
                yield Problem(path=(*path, "layers"), message=f"{topology.name} has no layer called “{layer_id}”.")
        if not axis.layers and axis.setting == "region_percent":
            yield Problem(path=(*path, "setting"), message="To vary the region, vary its size.")
        if (
            not axis.layers
            and axis.setting == "block_size_bytes"
            and any(own.block_sizes for own in definition.workloads)
        ):
            yield Problem(path=(*path, "setting"), message="This has no effect on a workload with mixed block sizes.")
        if not axis.layers and axis.setting == "read_percent":
            for name in (workload.name for workload in definition.workloads if workload.read_percent_of_rates):
                message = f"The two rates of “{name}” decide its read share. To vary the share, give it one rate."
                yield Problem(path=(*path, "setting"), message=message)
        for model in dict.fromkeys(models):
            settings = [name for name in model.model_fields if name not in _FIXED]
            if axis.setting not in settings:
                message = f"“{axis.setting}” cannot be varied. Choose from: {', '.join(settings) or 'none'}."
                yield Problem(path=(*path, "setting"), message=message)


def _subject(definition: RunDefinition, axis: Axis) -> Spec:
    layers = (layer for layer in definition.topology.layers if layer.id in axis.layers)
    return next(layers, None) or definition.workloads[0]


def _changed(model: Model, changes: dict[str, Any], path: FieldPath, context: str = "") -> Model:
    try:
        return type(model).model_validate(dict(model) | changes) if changes else model
    except ValidationError as error:
        raise Refusal(
            Problem(path=path, message=context + problem.message) for problem in problems_of(error.errors())
        ) from None


def _parsed_values(definition: RunDefinition, axis: Axis, path: FieldPath) -> list[Any]:
    subject = _subject(definition, axis)
    needs_other = subject.model_json_schema()["properties"][axis.setting].get("x-when", {})
    assert definition.sweep
    for other, wanted in needs_other.items():
        swept = any(
            swept_axis.setting == other and swept_axis.layers == axis.layers for swept_axis in definition.sweep.axes
        )
        if not swept and getattr(subject, other) not in wanted:
            message = f"This has no effect while {other} is {getattr(subject, other)}."
            raise Refusal([Problem(path=(*path, "setting"), message=message)])
    values = [
        getattr(_changed(subject, {axis.setting: as_meant(value)}, (*path, "values"), f"{value}: "), axis.setting)
        for value in axis.values
    ]
    if len(set(values)) < len(values):
        raise Refusal([Problem(path=(*path, "values"), message="Two of these values are the same.")])
    return values


def as_meant(value: Value) -> Value:
    """Typed values arrive as text. Choices are lower case, and some are numbers."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("default", ""):
        return None
    return int(value) if value.isascii() and value.isdigit() else value if value[0].isdigit() else value.lower()


def _dimensions(definition: RunDefinition, axes: Sequence[Axis], parsed: list[list[Any]]) -> Iterator[Dimension]:
    subjects = [_subject(definition, axis) for axis in axes]
    titles = [
        type(subject).model_fields[axis.setting].title or "" for subject, axis in zip(subjects, axes, strict=True)
    ]
    for subject, axis, title, values in zip(subjects, axes, titles, parsed, strict=True):
        states = subject.model_json_schema()["properties"][axis.setting].get("x-states")
        numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
        yield Dimension(
            title=f"{title} of {', '.join(axis.layers) or 'the workloads'}" if titles.count(title) > 1 else title,
            setting=axis.setting,
            labels_stand_alone=bool(states) and titles.count(title) == 1,
            of_workloads=not axis.layers,
            labels=[states[value] if states else value_label(axis.setting, value) for value in values],
            numbers=values if numeric else None,
        )


def value_label(setting: str, value: Value) -> str:
    if value is None or isinstance(value, bool):
        return {None: "default", True: "on", False: "off"}[value]
    if isinstance(value, int) and setting.endswith(("_bytes", "_bytes_per_s")):
        exact = exact_size(value)
        return (exact if len(exact) <= 9 else format_size(value)) + ("/s" if setting.endswith("_per_s") else "")
    return str(value)
