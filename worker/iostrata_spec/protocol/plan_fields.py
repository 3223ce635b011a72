"""Which fields of a plan a worker knows.

A worker refuses a plan with a field that it does not know, since ignoring a setting would measure something else. So a
field that is newer than the worker is left out while it has its default, and otherwise the run is refused at launch.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel

from iostrata_spec.layers.base import Layer
from iostrata_spec.model import FieldPath
from iostrata_spec.planning.plan import Pass, Plan


@dataclass(frozen=True)
class UnknownField:
    # Where it is in the model's JSON.
    path: FieldPath
    title: str
    is_default: bool


def _owner_name(model: type[BaseModel], holder: str) -> str:
    """A layer goes by its kind, and any other model by the field that holds it. Classes may be renamed."""
    return str(get_args(model.model_fields["kind"].annotation)[0]) if issubclass(model, Layer) else holder


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def fields_of(model: type[BaseModel], holder: str) -> set[str]:
    """Such as `loads.depth` and `disk.scheduler`, for all the models that this one can hold."""
    owner = _owner_name(model, holder)
    names = set()
    for name, info in model.model_fields.items():
        names.add(f"{owner}.{name}")
        for inner in _models_in(info.annotation):
            names |= fields_of(inner, name)
    return names


def todays_fields() -> list[str]:
    return sorted(fields_of(Plan, "plan") | fields_of(Pass, "passes"))


def unknown_fields(value: object, holder: str, known: Container[str], path: FieldPath = ()) -> Iterator[UnknownField]:
    if isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from unknown_fields(item, holder, known, (*path, key))
    elif isinstance(value, BaseModel):
        owner = _owner_name(type(value), holder)
        for name, info in type(value).model_fields.items():
            if f"{owner}.{name}" in known:
                yield from unknown_fields(getattr(value, name), name, known, (*path, name))
            else:
                yield UnknownField((*path, name), info.title or name, getattr(value, name) == info.default)


def dump_known(model: BaseModel, holder: str, known: Container[str]) -> dict[str, Any]:
    """Its JSON, less the fields that the worker does not know and that change nothing."""
    excluded: dict[Any, Any] = {}
    for unknown in unknown_fields(model, holder, known):
        if unknown.is_default:
            *parents, name = unknown.path
            inner = excluded
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner[name] = True
    return model.model_dump(mode="json", exclude=excluded)
