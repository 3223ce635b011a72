"""Which layer or variant, and which workload, each imported measurement belongs to."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from pydantic import Field

from iostrata_server.analysis.imported import Assigned
from iostrata_server.analysis.trials.shape import listed
from iostrata_server.store.uploads.contents import Item, measured_on
from iostrata_server.store.uploads.repeats import without_running_numbers
from iostrata_server.store.uploads.sweeps import sweep_of
from iostrata_spec.model import Name, Problem, Spec, refuse_any

MOST_ITEMS = 5000
MOST_GROUPS = 256
# The one group of results that nothing tells apart.
UNGROUPED = "Imported"

# An item, with the name of its file.
Found = tuple[str, Item]


class Placement(Spec):
    group: int | None = Field(ge=0, description="An index into the groups. None leaves the item out.")
    workload: Name
    device: str | None = Field(None, max_length=200, description="Of an iostat stretch. By default, the busiest.")


class Arrangement(Spec):
    groups_are: Literal["layers", "variants"]
    groups: list[Name] = Field(max_length=MOST_GROUPS, description="Layers from the bottom up, or the baseline first.")
    placements: list[Placement] = Field(max_length=MOST_ITEMS, description="One for each item, file after file.")


def _as_name(text: str | None) -> str | None:
    return " ".join("".join(c if c.isprintable() else " " for c in text or "").split())[:120].strip() or None


# People number their repeats in these, and the Import page numbers pastes.
_TITLES: tuple[Callable[[str, Item], str | None], ...] = (lambda file, item: file, lambda file, item: item.heading)
_GROUPINGS: tuple[Callable[[str, Item], str | None], ...] = (
    lambda file, item: item.target,
    lambda file, item: ", ".join(item.hosts),
    lambda file, item: item.job,
    # Prose says what a table is. Above a fio command it is as often a prompt, which may differ between repeats.
    lambda file, item: item.label if item.stretch else None,
)


def _groupings(used: Mapping[int, Found]) -> Iterator[dict[int, str]]:
    """The likeliest first. Titles that differ only in a running number say least."""

    def names_by(grouping: Callable[[str, Item], str | None]) -> dict[int, str]:
        return {index: _as_name(grouping(*found)) or "Other" for index, found in used.items()}

    titles = list(map(names_by, _TITLES))
    yield from (without_running_numbers(own, {index: item for index, (_, item) in used.items()}) for own in titles)
    yield from map(names_by, _GROUPINGS)
    yield from titles


def _comparisons(names: Mapping[int, str], workloads: Mapping[int, str]) -> int:
    """How many these groups would give."""
    cells = {(workloads[index], name) for index, name in names.items()}
    return len(cells) - len({workload for workload, _ in cells}) if len(set(names.values())) <= MOST_GROUPS else 0


def _says_more(setups: Mapping[int, str], names: Mapping[int, str], workloads: Mapping[int, str]) -> bool:
    """Headings often name each test, and so hide that several tests were run on each set-up."""
    gain = _comparisons(setups, workloads)
    name_each_test = _spread(names, workloads) == 0 < _spread(setups, workloads)
    return gain > 0 and (gain > _comparisons(names, workloads) or name_each_test)


def _spread(names: Mapping[int, str], workloads: Mapping[int, str]) -> int:
    """How many workloads the groups hold beyond one each."""
    return len({(workloads[index], name) for index, name in names.items()}) - len(set(names.values()))


def _named_apart(found: Sequence[Found]) -> list[Found]:
    """Results of one name that ran other loads, such as at other rates, are other workloads."""
    options = [item.measured.shape.load_options if item.measured else {} for _, item in found]
    shared: dict[str, set[tuple[str, str]]] = {}
    for (_, item), own in zip(found, options, strict=True):
        shared[item.workload] = shared.get(item.workload, set(own.items())) & own.items()
    renamed = []
    for (file, item), own in zip(found, options, strict=True):
        special = listed({name: value for name, value in own.items() if (name, value) not in shared[item.workload]})
        renamed.append((file, item.model_copy(update={"workload": f"{item.workload}, {special}"}) if special else item))
    return renamed


def suggest(found: Sequence[Found]) -> Arrangement:
    """Groups by the first thing that tells results of one workload apart. Beside fio's, iostat's are only evidence."""
    found = _named_apart(found)
    has_fio = any(item.stretch is None for _, item in found)
    used = {
        index: (file, item)
        for index, (file, item) in enumerate(found)
        if item.measured and (item.stretch is None) == has_fio
    }
    workloads = {index: item.workload for index, (_, item) in enumerate(found)}
    names = next((own for own in _groupings(used) if _comparisons(own, workloads)), dict.fromkeys(used, UNGROUPED))
    are_layers = has_fio
    setups = {index: _as_name(item.setup) or "Other" for index, (_, item) in used.items()}
    if _says_more(setups, names, workloads):
        names, are_layers = setups, False
    elif not _comparisons(names, workloads) and (sweep := sweep_of(used)):
        variants = {index: variant for index, (variant, _) in sweep.items()}
        if len(set(variants.values())) <= MOST_GROUPS:
            names, are_layers = variants, False
            workloads |= {index: workload for index, (_, workload) in sweep.items()}
    unnumbered = {index: re.sub(r"^\d{1,2}[.)] ", "", name) for index, name in names.items()}
    if len(set(unnumbered.values())) == len(set(names.values())):
        names = unnumbered
    groups = list(dict.fromkeys(names.values()))
    return Arrangement(
        groups_are="layers" if are_layers else "variants",
        groups=groups,
        placements=[
            Placement(group=groups.index(names[index]) if index in used else None, workload=_as_name(workload) or "I/O")
            for index, workload in workloads.items()
        ],
    )


def assign(items: Sequence[Item], arrangement: Arrangement) -> list[Assigned]:
    refuse_any(_problems(items, arrangement))
    assigned = []
    for step, (item, placement) in enumerate(zip(items, arrangement.placements, strict=True)):
        if placement.group is not None and item.measured:
            chosen = (
                [device for device in item.stretch.devices if device.name == placement.device] if item.stretch else []
            )
            measured = measured_on(chosen[0]) if chosen else item.measured
            assigned.append(Assigned(step, arrangement.groups[placement.group], placement.workload, measured))
    return assigned


def _problems(items: Sequence[Item], arrangement: Arrangement) -> Iterator[Problem]:
    counts = Counter(arrangement.groups)
    for index, name in enumerate(arrangement.groups):
        if counts[name] > 1:
            yield Problem(path=("arrangement", "groups", index), message=f"Two are called “{name}”. Rename one.")
    if len(items) != len(arrangement.placements):
        message = f"The files hold {len(items)} items, and {len(arrangement.placements)} are placed."
        yield Problem(path=("arrangement", "placements"), message=message)
        return
    for index, (item, placement) in enumerate(zip(items, arrangement.placements, strict=True)):
        path = ("arrangement", "placements", index)
        if placement.group is None:
            continue
        if placement.group >= len(arrangement.groups):
            yield Problem(path=(*path, "group"), message=f"There is no group {placement.group}.")
        elif item.measured is None:
            yield Problem(path=(*path, "group"), message="A table since boot is no measurement. Leave it out.")
        elif placement.device and placement.device not in [
            device.name for device in getattr(item.stretch, "devices", [])
        ]:
            yield Problem(path=(*path, "device"), message=f"Line {item.first_line} has no device {placement.device}.")
