"""A method's search space: which options vary, and over what."""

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
    values: list[Any]


@dataclass(frozen=True)
class Range:
    """Both ends are included."""

    low: float
    high: float
    log: bool = False
    whole: bool = False


Space = dict[str, Choice | Range]


def search_space(resolver: MethodResolver, index: int, method: Method) -> Space:
    """The entry's own space, or its recipes' default one. Every listed value and range end is checked."""
    at = ("methods", index, "search")
    sections = [*method.parts, method.head.name, "train", "backbone"]
    space: Space = {}
    for typed, domain in _written_space(resolver, index, method, sections).items():
        section, _, option = typed.partition(".")
        section = method.head.name if section == "head" else section
        if section not in sections or not option:
            problem = f"must be PART.OPTION for one of this method's parts. {suggestion(section, sections)}"
            raise resolver.document.error((*at, typed), problem)
        try:
            parsed = space[f"{section}.{option}"] = _parse(domain)
        except InputError as error:
            raise resolver.document.error((*at, typed), str(error)) from None
        for value in parsed.values if isinstance(parsed, Choice) else [parsed.low, parsed.high]:
            resolver.resolve(index, {f"{section}.{option}": value})
    if not space:
        raise resolver.document.error(at, "nothing is left to search. Name an option, or set `search: false`.")
    return space


def _written_space(resolver: MethodResolver, index: int, method: Method, sections: list[str]) -> Values:
    entry = resolver.spec.methods[index]
    if isinstance(entry.search, dict) and entry.search:
        return entry.search
    default: Values = {}
    for recipe in method.recipes:
        default |= recipe.search
        if "train.lr" in recipe.search:
            default["train.lr"] = _rates_for(method, recipe)
    return {key: domain for key, domain in default.items() if key.partition(".")[0] in sections}


def _rates_for(method: Method, recipe: Recipe) -> Any:
    """The recipe's rates are for its own optimiser. Under another, they move as the usual rate does."""
    pretrained = method.backbone.pretrained
    made_for = usual_rate(family_of(recipe.train.get("optimizer")), pretrained)
    factor = usual_rate(family_of(method.train.optimizer), pretrained) / made_for
    return _scaled(recipe.search["train.lr"], factor)


def _scaled(domain: Any, factor: float) -> Any:
    if isinstance(domain, dict):
        return {kind: _scaled(values, factor) for kind, values in domain.items()}
    if isinstance(domain, list):
        return [_scaled(value, factor) for value in domain]
    return float(f"{domain * factor:.12g}") if isinstance(domain, int | float) else domain


def _parse(domain: Any) -> Choice | Range:
    if isinstance(domain, list):
        domain = {"choice": domain}
    if not isinstance(domain, dict) or len(domain) != 1:
        raise InputError("must be a list of values, or a range such as {loguniform: [0.01, 10]}.")
    ((kind, values),) = domain.items()
    if kind not in _LISTS + _RANGES:
        raise InputError(f"unknown kind of range '{kind}'. {suggestion(kind, _LISTS + _RANGES)}")
    if not isinstance(values, list) or not values:
        raise InputError(f"{kind} takes a list.")
    if kind in _LISTS:
        return Choice([value for index, value in enumerate(values) if value not in values[:index]])
    types = (int,) if kind == "randint" else (int, float)
    if len(values) != 2 or any(type(end) not in types for end in values) or values[0] >= values[1]:
        raise InputError(f"{kind} takes two {'whole ' * (kind == 'randint')}numbers, the lower first.")
    low, high = values
    if kind == "randint":
        # As in Ray Tune, the upper end is left out.
        return Range(low, high - 1, whole=True)
    if kind == "loguniform" and low <= 0:
        raise InputError("loguniform takes numbers above 0.")
    return Range(float(low), float(high), log=kind == "loguniform")
