"""Reads a method's search space, which says which options vary, and over what."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cil_bench.base.errors import InputError, suggestion
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.optimizers import family_of, usual_rate
from cil_bench.spec.schema import Recipe
from cil_bench.spec.values import Values

_LISTS = ("choice", "grid")
_RANGES = ("uniform", "loguniform", "randint")


@dataclass(frozen=True)
class Choice:
    """Lists the values that an option may take."""

    values: list[Any]


@dataclass(frozen=True)
class Range:
    """Holds the numbers from `low` to `high`, both included: on a `log` scale or not, and all or only `whole` ones."""

    low: float
    high: float
    log: bool = False
    whole: bool = False


Space = dict[str, Choice | Range]
"""A space gives the domain of each searched option, by a dotted key such as `train.lr`."""


def search_space(resolver: MethodResolver, index: int, method: Method) -> Space:
    """Returns the entry's own space, or else its recipes' default one. Every listed value and range end is checked."""
    at = ("methods", index, "search")
    sections = [*method.parts, method.head.name, "train", "backbone"]
    written = resolver.spec.methods[index].search
    if not written or not isinstance(written, dict):
        written = _default_space(method, sections)

    space: Space = {}
    for typed, written_domain in written.items():
        section, _, option = typed.partition(".")
        if section == "head":
            section = method.head.name
        if section not in sections or not option:
            problem = f"must be PART.OPTION for one of this method's parts. {suggestion(section, sections)}"
            raise resolver.document.error((*at, typed), problem)
        try:
            domain = _parse_domain(written_domain)
        except InputError as error:
            raise resolver.document.error((*at, typed), str(error)) from None
        key = f"{section}.{option}"
        values_to_check = domain.values if isinstance(domain, Choice) else [domain.low, domain.high]
        for value in values_to_check:
            resolver.resolve(index, {key: value})
        space[key] = domain
    if not space:
        raise resolver.document.error(at, "nothing is left to search. Name an option, or set `search: false`.")
    return space


def listed_values(space: Space) -> Iterator[tuple[str, Any]]:
    """Yields the key and the value of every choice that the space lists. Ranges are left out."""
    for key, domain in space.items():
        if isinstance(domain, Choice):
            for value in domain.values:
                yield key, value


def _default_space(method: Method, sections: list[str]) -> Values:
    """Joins the recipes' spaces, without the options of parts that the method has dropped."""
    default: Values = {}
    for recipe in method.recipes:
        default |= recipe.search
        if "train.lr" in recipe.search:
            default["train.lr"] = _rates_for(method, recipe)
    return {key: domain for key, domain in default.items() if key.partition(".")[0] in sections}


def _rates_for(method: Method, recipe: Recipe) -> Any:
    """Returns the rates that a recipe searches, scaled from its own optimiser's usual rate to the method's."""
    pretrained = method.backbone.pretrained
    usual_in_recipe = usual_rate(family_of(recipe.train.get("optimizer")), pretrained)
    usual_in_method = usual_rate(family_of(method.train.optimizer), pretrained)
    return _scaled(recipe.search["train.lr"], usual_in_method / usual_in_recipe)


def _scaled(written: Any, factor: float) -> Any:
    """Multiplies every number within a written domain by `factor`."""
    if isinstance(written, dict):
        return {kind: _scaled(values, factor) for kind, values in written.items()}
    if isinstance(written, list):
        return [_scaled(value, factor) for value in written]
    if isinstance(written, int | float):
        # Twelve digits drop the product's rounding error, as in 0.30000000000000004.
        return float(f"{written * factor:.12g}")
    return written


def _parse_domain(written: Any) -> Choice | Range:
    """Reads a list of values, or a mapping with one key such as `{loguniform: [0.01, 10]}`."""
    if isinstance(written, list):
        written = {"choice": written}
    if not isinstance(written, dict) or len(written) != 1:
        raise InputError("must be a list of values, or a range such as {loguniform: [0.01, 10]}.")
    kind = next(iter(written))
    values = written[kind]
    if kind not in _LISTS + _RANGES:
        raise InputError(f"unknown kind of range '{kind}'. {suggestion(kind, _LISTS + _RANGES)}")
    if not isinstance(values, list) or not values:
        raise InputError(f"{kind} takes a list.")
    if kind in _RANGES:
        return _parse_range(kind, values)
    # A value may be a list or a mapping, so a set cannot remove the repeated ones.
    distinct = [value for index, value in enumerate(values) if value not in values[:index]]
    return Choice(distinct)


def _parse_range(kind: str, ends: list[Any]) -> Range:
    is_whole = kind == "randint"
    types = (int,) if is_whole else (int, float)
    are_two_numbers = len(ends) == 2 and all(type(end) in types for end in ends)
    if not are_two_numbers or ends[0] >= ends[1]:
        numbers = "whole numbers" if is_whole else "numbers"
        raise InputError(f"{kind} takes two {numbers}, the lower first.")
    low, high = ends
    if is_whole:
        # As in Ray Tune, the upper end is left out.
        return Range(low, high - 1, whole=True)
    if kind == "loguniform" and low <= 0:
        raise InputError("loguniform takes numbers above 0.")
    return Range(float(low), float(high), log=kind == "loguniform")
