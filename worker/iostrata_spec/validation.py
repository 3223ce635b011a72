"""Pydantic's errors, as problems that a user can act on."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from iostrata_spec.layers import KINDS
from iostrata_spec.model import FieldPath, Problem, Refusal

Model = TypeVar("Model", bound=BaseModel)

_MOST_PROBLEMS = 100
_MESSAGES = {
    "missing": "This is required.",
    "string_too_short": "This is required.",
    "string_too_long": "Use at most {max_length} characters.",
    "too_long": "Use at most {max_length} entries.",
    "extra_forbidden": "There is no such setting.",
    "int_parsing": "Give a whole number.",
    "int_type": "Give a whole number.",
    "int_from_float": "Give a whole number.",
    "greater_than_equal": "Use {ge:,.10g} or more.",
    "less_than_equal": "Use {le:,.10g} or less.",
    "greater_than": "Use more than {gt:,.10g}.",
    "float_parsing": "Give a number.",
    "literal_error": "Use {expected}.",
    "value_error": "{error}",
    "union_tag_not_found": "Say which kind of layer this is.",
    "union_tag_invalid": "There is no such layer kind. The kinds are {expected_tags}.",
    "json_invalid": "The request is not valid JSON.",
}


def _path(location: Iterable[str | int]) -> FieldPath:
    """Drops the layer kind that Pydantic puts after a layer's index."""
    path: list[str | int] = []
    for part in location:
        if part != "[key]" and not (part in KINDS and path and isinstance(path[-1], int)):
            path.append(part if isinstance(part, int) else part[:100].encode(errors="replace").decode())
    return tuple(path)


def _message(error: Mapping[str, Any]) -> str:
    if error["type"] == "string_pattern_mismatch" and error["ctx"]["pattern"].startswith("^[a-z][a-z0-9-]"):
        return "Use up to 24 lower-case letters, digits and hyphens, starting with a letter."
    template = _MESSAGES.get(error["type"])
    message = template.format(**error.get("ctx", {})) if template else error["msg"].rstrip(".") + "."
    return str(message.encode(errors="replace").decode())


def problems_of(errors: Iterable[Mapping[str, Any]]) -> list[Problem]:
    return [Problem(path=_path(error["loc"]), message=_message(error)) for error in errors][:_MOST_PROBLEMS]


def validated(model: type[Model], data: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Refusal(problems_of(error.errors())) from None


def describe(problem: Problem) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.path).lstrip(".")
    return f"{where}: {problem.message}" if where else problem.message
