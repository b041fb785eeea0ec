"""Checks raw values against a model, and words what is wrong by file, key and likely fix."""

import copy
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cil_bench.base.errors import InputError, suggestion
from cil_bench.spec.reading.document import Document, merge
from cil_bench.spec.reading.yaml_reader import Key, scalar

M = TypeVar("M", bound=BaseModel)
Layer = tuple[Key, Mapping[str, Any]]
"""Values, and the key under which they were written. Later layers override earlier ones."""

_MAX_PROBLEMS = 10
_RESPELLED = {"int_type": (int,), "float_type": (int, float), "bool_type": (bool,)}
_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text",
    "list_type": "a list, as in [a, b]",
    "dict_type": "a mapping, as in {key: value}",
    "model_type": "a mapping, as in {key: value}",
}


def checked(model: type[M], layers: Sequence[Layer], document: Document) -> M:
    values: dict[str, Any] = reduce(merge, (layer for _, layer in layers), {})
    while True:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            errors = error.errors()
        values = copy.deepcopy(values)
        if not [detail for detail in errors if _respell(values, detail)]:
            break
    problems: dict[Key, list[ErrorDetails]] = {}
    for detail in errors:
        problems.setdefault(_written_key(values, detail), []).append(detail)
    lines = []
    for key, details in problems.items():
        # A union fails once for each alternative; the one that got furthest is the one that was meant.
        if all(_is_wrong_type(detail) for detail in details) and any(k[: len(key)] == key != k for k in problems):
            continue
        under = next((at for at, layer in reversed(layers) if key and key[0] in layer), layers[-1][0])
        lines.append(document.describe((*under, *key), _wording(model, key, details)))
    raise InputError("\n".join(lines[:_MAX_PROBLEMS]))


def plain_name(name: str) -> str:
    """A name as it is registered, however its case and hyphens were typed."""
    return name.strip().lower().replace("-", "_")


def known(name: str, names: Mapping[str, Any], kind: str, key: Key, document: Document) -> str:
    """The registered spelling of `name`, which may differ in case and hyphens."""
    plain = plain_name(name)
    if plain not in names:
        raise document.error(key, f"unknown {kind} '{name}'. {suggestion(name, names)}")
    return plain


def _written_key(values: Any, detail: ErrorDetails) -> Key:
    """The error's location without the names that pydantic gives to a union's alternatives."""
    key: list[str | int] = []
    for step in detail["loc"]:
        if (isinstance(values, dict) and step in values) or (isinstance(values, list) and isinstance(step, int)):
            values = values[step]  # type: ignore[index]
            key.append(step)
    return (*key, detail["loc"][-1]) if detail["type"] == "missing" else tuple(key)


def _respell(values: Any, detail: ErrorDetails) -> bool:
    """Mends text whose meaning is plain, such as `SGD` for `sgd` or "4" for 4. Returns whether it did."""
    key = _written_key(values, detail)
    if not isinstance(detail["input"], str) or not key or detail["loc"][-1] == "[key]":
        return False
    meant = scalar(detail["input"].strip().lower(), ())
    is_choice = detail["type"] == "literal_error" and repr(meant) in re.split(", | or ", detail["ctx"]["expected"])
    parent = reduce(getitem, key[:-1], values)
    if not (is_choice or type(meant) in _RESPELLED.get(detail["type"], ())) or parent[key[-1]] == meant:
        return False
    parent[key[-1]] = meant
    return True


def _is_wrong_type(detail: ErrorDetails) -> bool:
    return detail["type"] in _EXPECTED or detail["type"] == "literal_error"


def _wording(model: type[BaseModel], key: Key, details: list[ErrorDetails]) -> str:
    detail = next((detail for detail in details if not _is_wrong_type(detail)), details[0])
    typed = repr(detail["input"])[:60]
    if detail["type"] == "extra_forbidden":
        fields = _fields_at(model, key[:-1])
        return f"unknown key. {suggestion(key[-1], fields) if fields else 'This takes no options.'}"
    if detail["type"] == "missing":
        return "this key is required. Add it."
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["type"] == "too_short":
        return "must not be empty."
    if not _is_wrong_type(detail):
        return f"{detail['msg'].replace('Input should', 'must').replace('String should', 'must')}, not {typed}."
    expected = " or ".join(dict.fromkeys(_EXPECTED.get(d["type"]) or d["ctx"]["expected"] for d in details))
    hint = suggestion(detail["input"], choices) if (choices := re.findall(r"'(.*?)'", expected)) else ""
    return f"must be {expected}, not {typed}.{f' {hint}' if hint.startswith('Did') else ''}"


def _fields_at(model: type[BaseModel], key: Key) -> list[str]:
    for step in key:
        if isinstance(step, str) and step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
