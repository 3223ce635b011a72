"""Everything about a run that could explain a number, in a form that can be set beside another's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from iostrata_server.analysis.trials.shape import FIO_OPTIONS, Shape, listed
from iostrata_server.schema import View
from iostrata_server.store.uploads.arrangement import UNGROUPED, Arrangement, Placement
from iostrata_server.store.uploads.contents import Item, busiest
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.inventory import Inventory
from iostrata_spec.layers.base import Layer
from iostrata_spec.planning.plan import Plan, PlannedVariant
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.units import exact_size, format_size
from iostrata_spec.workloads.workload import ADVANCED_OPTIONS, Workload, changed_options

# By section, then by name.
Setup = dict[str, dict[str, str]]

# What an import has in place of a stack.
_AS_IMPORTED = "Measured"
# Of what the kernel reports, these change from run to run and explain nothing.
_INCIDENTAL = {"device", "host disk device", "path", "lies on", "free", "sync", "mounted at"}
_PLACING = {"kind", "id", "label", "on"}
_METHOD = {"through", "fill", "precondition", "steady_state", "tail"}
# These mostly follow from another difference, and are listed last.
_CONSEQUENT = {
    "size",
    "segments",
    "devices",
    "identity",
    "read_ahead_kb",
    "max_sectors_kb",
    "write_cache",
    "nr_requests",
}


class Difference(View):
    section: str
    name: str
    # One for each run. None where it has no such thing, or does not tell.
    values: list[str | None]


def _shown(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int) and name.endswith(("_bytes", "_bytes_per_s")):
        return exact_size(value) + ("/s" if name.endswith("_per_s") else "")
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _settings(model: BaseModel, without: set[str]) -> dict[str, str]:
    """By the titles that forms give them, less those that do not apply."""
    values, settings = dict(model), {}
    for name, field in type(model).model_fields.items():
        hints = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
        when = hints.get("x-when")
        applies = not isinstance(when, dict) or all(values[k] in v for k, v in when.items() if isinstance(v, list))
        if applies and name not in without and values[name] not in (None, []):
            title = field.title or name
            settings[title if title[1:2].isupper() else title[0].lower() + title[1:]] = _shown(name, values[name])
    return settings


def changed_settings(layer: Layer) -> dict[str, str]:
    changed = layer.model_dump(exclude_defaults=True).keys() - _PLACING
    return _settings(layer, type(layer).model_fields.keys() - changed)


def workload_section(name: str) -> str:
    return f"Workload {name}"


def workload_settings(workload: Workload) -> dict[str, str]:
    unused = {"name", *ADVANCED_OPTIONS} - changed_options(workload).keys()
    return _settings(workload, unused | ({"block_size_bytes"} if workload.block_sizes else set()))


def setup_of_launch(
    definition: RunDefinition,
    variant: PlannedVariant,
    hosts: Mapping[str, Inventory],
    read_back: Mapping[str, Mapping[str, str]],
) -> Setup:
    """Of a sweep, its first variant. Layers go by their kind, since two runs need not share ids or labels."""
    layers: Setup = {}
    seen: Counter[str] = Counter()
    for layer in sorted(variant.build.layers, key=lambda candidate: -len(variant.stack.all_beneath(candidate))):
        seen[title := layer.traits.title] += 1
        reported = read_back.get(layer.id, {}).items()
        layers[title if seen[title] == 1 else f"{title} {seen[title]}"] = (
            _settings(layer, _PLACING)
            | ({"bound to": variant.build.bindings[layer.id]} if layer.id in variant.build.bindings else {})
            | {name: value for name, value in reported if name not in _INCIDENTAL and variant.plan.token not in value}
        )
    method = _settings(definition, set(RunDefinition.model_fields) - _METHOD)
    return (
        layers
        | {"Sweep": _swept(variant.plan), "Loads": _loads(variant)}
        | {workload_section(workload.name): workload_settings(workload) for workload in variant.workloads}
        | {
            "Host" if n == 1 else f"Host {n}": _host(name, hosts[name])
            for n, name in enumerate(variant.plan.host_names, 1)
        }
        | {"Method": {name.replace("_", " "): value for name, value in method.items()}}
    )


def setup_of_diagnosis(diagnoses: Sequence[Diagnosis], hosts: Mapping[str, Inventory]) -> Setup:
    layers = {
        layer.device: {"kind": layer.title}
        | {name: value for name, value in layer.settings.items() if name not in _INCIDENTAL}
        for diagnosis in diagnoses
        for layer in diagnosis.layers
    }
    return layers | {"Host" if n == 1 else f"Host {n}": _host(*host) for n, host in enumerate(hosts.items(), 1)}


def _host(name: str, inventory: Inventory) -> dict[str, str]:
    facts = {
        "name": name,
        "kernel": inventory.kernel,
        "fio": inventory.tools.get("fio"),
        "system": inventory.os,
        "CPU": f"{inventory.cpu_count} × {inventory.cpu_model}",
        "governor": inventory.cpu_governor,
        "memory": format_size(inventory.memory_bytes),
        "emulated": "yes" if inventory.emulated else "no",
    }
    return {name: value for name, value in facts.items() if value}


def setup_of_import(arrangement: Arrangement, placed: Sequence[tuple[Placement, Item]]) -> Setup:
    """From each item that counts."""
    found: dict[str, dict[str, dict[str, None]]] = {}
    for placement, item in placed:
        shape = item.measured.shape.described() if item.measured else {}
        group = arrangement.groups[placement.group or 0]
        sections: dict[str, Mapping[str, str | None]] = {
            _AS_IMPORTED: {
                arrangement.groups_are: item.heading if group == UNGROUPED else group,
                "fio's target": item.target,
                "devices": _devices(placement, item),
            },
            workload_section(placement.workload): shape | {"engine": item.engine},
            "Host": {"name": ", ".join(item.hosts), "fio": (item.fio_version or "").removeprefix("fio-")},
        }
        for section, facts in sections.items():
            for name, value in facts.items():
                if value:
                    found.setdefault(section, {}).setdefault(name, {})[value] = None
    setup = {section: {name: ", ".join(values) for name, values in facts.items()} for section, facts in found.items()}
    return setup | {"Method": {"source": "imported text"}}


def in_common_terms(setup: Setup, shapes: Mapping[str, Shape], is_imported: bool) -> Setup:
    """For a launched run beside an import: each has its own names for a workload's settings."""
    common = dict(setup)
    for name, shape in shapes.items():
        facts = dict(setup.get(workload_section(name), {})) if is_imported else shape.described()
        facts.pop(FIO_OPTIONS, None)
        # iostrata chooses fio's habits itself, and does not list them.
        options = listed(shape.options_without_habits)
        common[workload_section(name)] = facts | ({FIO_OPTIONS: options} if options else {})
    return common


def _devices(placement: Placement, item: Item) -> str:
    if item.stretch:
        return placement.device or busiest(item.stretch.devices)[0].name
    return ", ".join(item.devices)


def differences(setups: Sequence[Setup], partial: Sequence[bool]) -> list[Difference]:
    """A `partial` set-up is an import's: a layer or a setting that it lacks is unknown, and so no difference."""
    return sorted(_differences(setups, partial), key=lambda difference: difference.name in _CONSEQUENT)


def _differences(setups: Sequence[Setup], partial: Sequence[bool]) -> Iterator[Difference]:
    sections: list[str] = []
    for setup in setups:
        at = 0
        for section in filter(setup.get, setup):
            if section not in sections:
                sections.insert(at, section)
            at = sections.index(section) + 1
    for section in sections:
        present = [bool(setup.get(section)) for setup in setups]
        is_workload = section.startswith(workload_section(""))
        lacking = (not has and (is_workload or not unsure) for has, unsure in zip(present, partial, strict=True))
        if section != _AS_IMPORTED and any(lacking):
            yield Difference(section=section, name="", values=["present" if has else None for has in present])
        for name in dict.fromkeys(name for setup in setups for name in setup.get(section, {})):
            values = [setup.get(section, {}).get(name) for setup in setups]
            # Beside an import, a launched run's workload has only what an import could tell too.
            told = zip(values, present, [any(partial)] * len(partial) if is_workload else partial, strict=True)
            if len({value for value, has, unsure in told if has and (value or not unsure or name == FIO_OPTIONS)}) > 1:
                yield Difference(section=section, name=name, values=values)


def _loads(variant: PlannedVariant) -> dict[str, str]:
    first_places = {load.workload: load for point in reversed(variant.build.points) for load in point.loads}
    return {
        variant.groups[index].name: f"{load.role} on {variant.layer_title(variant.stack[load.layer])}, "
        f"on {variant.build.hosts[load.layer]}"
        for index, load in sorted(first_places.items())
    }


def _swept(plan: Plan) -> dict[str, str]:
    return {
        dimension.title: f"searched, from {dimension.labels[0]}" if plan.searches_load else ", ".join(dimension.labels)
        for dimension in plan.dimensions
    }
