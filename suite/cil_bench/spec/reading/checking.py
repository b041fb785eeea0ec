"""Checks raw values against a pydantic model, and words each error with its file, key and likely fix."""

import copy
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cil_bench.base.errors import InputError, suggestion
from cil_bench.spec.reading.document import Document, merge, starts_with
from cil_bench.spec.reading.yaml_reader import Key, scalar

M = TypeVar("M", bound=BaseModel)
Layer = tuple[Key, Mapping[str, Any]]
"""A layer is a key of the spec and the values that were written under it. Later layers override earlier ones."""

_MAX_PROBLEMS = 10
# For each of pydantic's errors, these are the types that quoted text may be turned into.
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
    """Merges the layers, and returns them as a `model`. Raises an InputError that lists what is wrong with them."""
    values: dict[str, Any] = {}
    for _, layer in layers:
        values = merge(values, layer)
    while True:
        try:
            return model.model_validate(values)
        except ValidationError as invalid:
            errors = invalid.errors()
        # Respelling changes the values in place, and they still share their lists and mappings with the layers.
        values = copy.deepcopy(values)
        respelled = [_respell(values, error) for error in errors]
        if not any(respelled):
            break

    lines = []
    for key, errors_at_key in _errors_by_key(values, errors).items():
        full_key = (*_key_of_layer_that_states(key, layers), *key)
        lines.append(document.describe(full_key, _wording(model, key, errors_at_key)))
    raise InputError("\n".join(lines[:_MAX_PROBLEMS]))


def plain_name(name: str) -> str:
    """Returns a name as it is registered, however its case and hyphens were typed."""
    return name.strip().lower().replace("-", "_")


def registered_name(name: str, names: Mapping[str, Any], kind: str, key: Key, document: Document) -> str:
    """Returns the spelling that `names` has for a typed name, or refuses it as an unknown `kind` at `key`."""
    plain = plain_name(name)
    if plain not in names:
        raise document.error(key, f"unknown {kind} '{name}'. {suggestion(name, names)}")
    return plain


def _errors_by_key(values: Any, errors: list[ErrorDetails]) -> dict[Key, list[ErrorDetails]]:
    """Groups pydantic's errors by the key that they concern, and leaves out those that would only mislead."""
    by_key: dict[Key, list[ErrorDetails]] = {}
    for error in errors:
        by_key.setdefault(_written_key(values, error), []).append(error)
    kept = {}
    for key, errors_at_key in by_key.items():
        # A union fails once for each alternative. The one that got furthest is the one that was meant.
        has_deeper_error = any(other != key and starts_with(other, key) for other in by_key)
        if has_deeper_error and all(map(_is_wrong_type, errors_at_key)):
            continue
        kept[key] = errors_at_key
    return kept


def _key_of_layer_that_states(key: Key, layers: Sequence[Layer]) -> Key:
    """Returns the key of the last layer that has the first segment of `key`, or else of the last layer of all."""
    for at, layer in reversed(layers):
        if key and key[0] in layer:
            return at
    last_at, _ = layers[-1]
    return last_at


def _written_key(values: Any, error: ErrorDetails) -> Key:
    """Returns the error's location without the names that pydantic gives to a union's alternatives."""
    key: list[str | int] = []
    for segment in error["loc"]:
        is_in_mapping = isinstance(values, dict) and segment in values
        is_in_list = isinstance(values, list) and isinstance(segment, int)
        if is_in_mapping or is_in_list:
            values = values[segment]
            key.append(segment)
    if error["type"] == "missing":
        key.append(error["loc"][-1])
    return tuple(key)


def _respell(values: Any, error: ErrorDetails) -> bool:
    """Mends, in `values`, text whose meaning is plain, such as `SGD` for `sgd` or "4" for 4. Tells whether it did."""
    key = _written_key(values, error)
    typed = error["input"]
    # pydantic ends the location with "[key]" if a mapping's key is wrong, and not its value.
    if not isinstance(typed, str) or not key or error["loc"][-1] == "[key]":
        return False
    meant = scalar(typed.strip().lower(), ())
    if error["type"] == "literal_error":
        choices = re.split(", | or ", error["ctx"]["expected"])
        would_pass = repr(meant) in choices
    else:
        would_pass = type(meant) in _RESPELLED.get(error["type"], ())
    parent = reduce(getitem, key[:-1], values)
    if not would_pass or parent[key[-1]] == meant:
        return False
    parent[key[-1]] = meant
    return True


def _is_wrong_type(error: ErrorDetails) -> bool:
    return error["type"] in _EXPECTED or error["type"] == "literal_error"


def _wording(model: type[BaseModel], key: Key, errors: list[ErrorDetails]) -> str:
    """Words the errors at one key as one problem. There are several if the key takes one of several types."""
    # If the value has the type of one alternative, that alternative's error says the most.
    specific = [error for error in errors if not _is_wrong_type(error)]
    if not specific:
        return _wrong_type_wording(errors)
    error = specific[0]
    match error["type"]:
        case "extra_forbidden":
            fields = _fields_at(model, key[:-1])
            fix = suggestion(key[-1], fields) if fields else "This takes no options."
            return f"unknown key. {fix}"
        case "missing":
            return "this key is required. Add it."
        case "value_error":
            return str(error["ctx"]["error"])
        case "too_short":
            return "must not be empty."
    requirement = error["msg"].replace("Input should", "must").replace("String should", "must")
    return f"{requirement}, not {_typed(error)}."


def _wrong_type_wording(errors: list[ErrorDetails]) -> str:
    """Lists the types and choices that a key takes, and suggests a choice if the typed value is close to one."""
    alternatives = [_EXPECTED.get(error["type"]) or error["ctx"]["expected"] for error in errors]
    expected = " or ".join(dict.fromkeys(alternatives))
    problem = f"must be {expected}, not {_typed(errors[0])}."
    choices = re.findall(r"'(.*?)'", expected)
    hint = suggestion(errors[0]["input"], choices)
    # The other kind of suggestion would list the choices a second time.
    if hint.startswith("Did you mean"):
        return f"{problem} {hint}"
    return problem


def _typed(error: ErrorDetails) -> str:
    """Returns the value that the user typed, shortened for a message."""
    return repr(error["input"])[:60]


def _fields_at(model: type[BaseModel], key: Key) -> list[str]:
    """Returns the names that the section at `key` within `model` takes."""
    for segment in key:
        if isinstance(segment, str) and segment in model.model_fields:
            inner = _model_in(model.model_fields[segment].annotation)
            if inner is not None:
                model = inner
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    """Returns the first model within a type such as `list[MethodEntry] | None`, if there is one."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    for argument in get_args(annotation):
        model = _model_in(argument)
        if model is not None:
            return model
    return None
