"""Removes the values of an extended spec that the extending one supersedes without naming them.

Mappings merge key by key. But some keys only make sense together, such as an optimiser and its rate, and a value that
is stated later must not lose to a more specific, earlier one. `--set` and a matrix follow the same rules.
"""

import copy
from collections.abc import Mapping
from typing import Any

from cil_bench.spec.built_in_backbones import MLP
from cil_bench.spec.optimizers import without_outdated_keys
from cil_bench.spec.values import BUDGET_KEYS, Values

VARIANT = "variant"
"""This axis of a matrix has named sets of changes, where the others have values for one key."""


def drop_superseded(base: Values, later: Mapping[str, Any]) -> Values:
    """Returns a copy of `base` without the values that those in `later` supersede. Neither is checked yet."""
    base = copy.deepcopy(base)
    if "name" in _section(later, "dataset"):
        base.pop("datasets", None)
    if "memory" in later:
        _drop_budgets(base)
    earlier_name = str(_section(base, "backbone").get("name"))
    if asks_for_weights(_section(base, "backbone"), _section(later, "backbone")):
        _section(base, "backbone").pop("pretrained", None)
    if earlier_name == MLP and _section(later, "backbone").get("name", MLP) != MLP:
        base["backbone"] = without_shape_of_mlp(base["backbone"])
    if _section(later, "scenario").get("domains"):
        _section(base, "scenario").pop("tasks", None)
    later_train = _section(later, "train")
    if _section(base, "train"):
        base["train"] = without_outdated_keys(base["train"], later_train)
    for of_recipe in _section(base, "per_recipe").values():
        train = _section(of_recipe, "train")
        if train:
            of_recipe["train"] = without_outdated_keys(train, later_train)
        for name in ("train", "options"):
            _drop_stated(_section(of_recipe, name), _section(later, name))
    variants = _section(_section(base, "matrix"), VARIANT)
    for name, changes in variants.items():
        if isinstance(changes, dict):
            variants[name] = drop_superseded(changes, later)
            _drop_stated(variants[name], dict(later))
    return base


def without_shape_of_mlp(backbone: Mapping[str, Any]) -> Values:
    """Returns the keys of a `backbone`. If they name a perceptron, those that shape it are left out."""
    left_out = ("hidden", "batch_norm", "grey") if backbone.get("name") == MLP else ()
    return {key: value for key, value in backbone.items() if key not in left_out}


def _section(values: Any, name: str) -> Values:
    """Returns the mapping under `name`. Anything else counts as empty here, and is refused when it is checked."""
    section = values.get(name) if isinstance(values, Mapping) else None
    return section if isinstance(section, dict) else {}


def _drop_budgets(base: Values) -> None:
    """Removes every budget of stored images: `memory`, and those among the options of parts."""
    base.pop("memory", None)
    options = _section(base, "options")
    for part in options:
        for key in BUDGET_KEYS:
            _section(options, part).pop(key, None)


def _drop_stated(values: Values, later: Values) -> None:
    """Removes from `values` every key that `later` states, at any depth."""
    for key, value in later.items():
        if isinstance(value, dict):
            _drop_stated(_section(values, key), value)
        else:
            values.pop(key, None)


def asks_for_weights(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> bool:
    """Tells whether the later backbone's tag supersedes a `pretrained: false` that was said of a name without one."""
    return "." in str(later.get("name")) and "." not in str(earlier.get("name"))
