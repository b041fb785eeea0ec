"""A `resolved-spec.yaml` of format 3, with the defaults that it relied on written out."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.spec.optimizers import family_of
from cil_bench.spec.reading.checking import plain_name
from cil_bench.spec.reading.document import Document, Key, merge
from cil_bench.spec.reading.matrix import matrix_variants
from cil_bench.spec.values import Values
from cil_bench.store.migrations.format_3 import FORMER_DEFAULTS, RENAMED_RECIPES, shipped

_IMAGE_SIZES = {"cifar10": 32, "cifar100": 32, "digits": 16, "scattered_digits": 16, "tiny_imagenet": 64}
_OTHER_IMAGE_SIZE = 224
_VARIES = object()


def migrated(document: Document, first_line: str) -> Document:
    """Returns the spec with its old defaults stated. `first_line` tells the old file's values from later ones."""
    written_out = replace(document, values=copy.deepcopy(document.values))
    try:
        _write_out_defaults(written_out)
        _rename_recipes(written_out, first_line)
    except (AttributeError, KeyError, TypeError, IndexError, InputError):
        # The file has been edited, or cannot be read here. Checking it will name the fault.
        return document
    # Options for a part that no method had were ignored. As inherited ones they still are.
    origins = dict(document.origins)
    for key, origin in document.origins.items():
        if key[:1] == ("options",) and origin.first_line == first_line:
            origins[key] = replace(origin, depth=origin.depth + 1)
    protocol = document.protocol and migrated(document.protocol, first_line)
    return Document(written_out.values, origins, protocol)


def _write_out_defaults(document: Document) -> None:
    """Adds to the document's values whatever format 3 implied, where today's default is another."""
    values = document.values
    _drop_solver(values)
    if "train.optimizer" in values.get("matrix", {}):
        # The matrix replaced the optimiser and kept the rate, as it still does for a rate that stands alone.
        values.get("train", {}).pop("optimizer", None)
    settings = [variant.values for _, variant in matrix_variants(document.expanded())]
    for dataset in _datasets(values):
        dataset.setdefault("hold_out", True)
    _write_out_image_sizes(values)
    resources = values.get("resources", {})
    if isinstance(resources.get("gpus"), int | float):
        # A trial never used more than one.
        resources["gpus"] = min(resources["gpus"], 1)
    for entries, in_settings in _lists_of_methods(values, settings):
        searching = _searching(entries, in_settings)
        implied = [
            # A value that differs between the settings cannot be written once for them all.
            _common([_implied(setting["methods"][index], setting) for setting in in_settings])
            for index in range(len(entries))
        ]
        if entries is values["methods"]:
            _move_shared_values_up(implied, values)
        for index, entry in enumerate(entries):
            # What the entry states itself wins.
            entry.update(merge(implied[index], entry))
            if index in searching and not isinstance(entry.get("search"), dict):
                entry["search"] = _default_space(entry) or True


def _rename_recipes(document: Document, first_line: str) -> None:
    """Gives the old file's entries today's names for their recipes, and keeps the labels that their rows have.

    An entry that the user has written over it since means today's recipe.
    """
    lists: dict[Key, list[Values]] = {("methods",): document.values["methods"]}
    for number, entries in enumerate(document.values.get("matrix", {}).get("methods", [])):
        lists["matrix", "methods", number] = entries
    for key, entries in lists.items():
        for index, entry in enumerate(entries):
            names = _recipe_names(entry)
            is_old = document.origin((*key, index, "use")).first_line == first_line
            if is_old and RENAMED_RECIPES.keys() & set(names):
                entry["label"] = entry.get("label") or "+".join(names)
                _state_parts_of_icicle(entry)
                entry["use"] = [RENAMED_RECIPES.get(name, name) for name in names]


def _state_parts_of_icicle(entry: Values) -> None:
    """Adds the parts that the old `icicle` had and today's variation lacks, and stops dropping those."""
    head, parts = _components(entry, _recipes(entry))
    of_head = shipped()["heads"].get(head, {}).get("parts", [])
    lacking = {"bias_compensation", "prototype_initialisation"} - set(of_head)
    stated = set(map(plain_name, entry.get("parts", {})))
    for name in sorted(lacking.intersection(parts) - stated):
        entry.setdefault("parts", {})[name] = {}
    if "without" in entry:
        entry["without"] = [name for name in entry["without"] if plain_name(name) not in lacking - stated]


def _move_shared_values_up(implied: list[Values], spec: Values) -> None:
    """Moves what is `implied` for every entry alike into the `spec`, where `--set` can still override it later."""
    shared = _common(implied)
    for section in ("backbone", "train"):
        if section in spec.get("matrix", {}):
            # The matrix replaces the whole section.
            continue
        for key, value in shared.get(section, {}).items():
            # An entry that names its optimiser would not get the spec's rate.
            is_bound = key == "lr" and any("optimizer" in entry.get("train", {}) for entry in spec["methods"])
            if not is_bound and not isinstance(value, dict):
                spec.setdefault(section, {})[key] = value
                for of_entry in implied:
                    del of_entry[section][key]
    for of_entry in implied:
        for section in [section for section, values in of_entry.items() if not values]:
            del of_entry[section]


def _drop_solver(values: Values) -> None:
    """Removes the option `solver`, since `feature_translation` now has only the better of its two."""
    for by_part in [values.get("options", {}), *(entry.get("parts", {}) for entry in values["methods"])]:
        by_part.get("feature_translation", {}).pop("solver", None)


def _datasets(values: Values) -> list[Values]:
    """Returns the spec's `dataset` mapping, and any that its matrix puts in its place."""
    of_matrix = values.get("matrix", {}).get("dataset", [])
    of_matrix[:] = [{"name": value} if isinstance(value, str) else value for value in of_matrix]
    return [values.setdefault("dataset", {}), *of_matrix]


def _write_out_image_sizes(values: Values) -> None:
    """States each data set's own image size, which pretrained weights also got in format 3."""
    shared = values["dataset"]
    names_in_matrix = values.get("matrix", {}).get("dataset.name")
    listed = [] if "image_size" in shared else values.get("datasets", [])
    for dataset in [*listed, *_datasets(values)]:
        named = [{"name": name} for name in names_in_matrix] if names_in_matrix else [dataset]
        sizes = {_image_size(one) for one in named if "name" in one}
        if len(sizes) == 1 and not (listed and dataset is shared):
            dataset.setdefault("image_size", sizes.pop())
    searched = (values.get("search") or {}).get("dataset", {})
    if "name" in searched and "image_size" not in searched and shared.get("image_size") == _image_size(shared):
        searched["image_size"] = _image_size(searched)


def _image_size(dataset: Values) -> int:
    """Returns the size that format 3 gave this data set's images by default."""
    if dataset.get("of"):
        return max(map(_image_size, dataset["of"]))
    return _IMAGE_SIZES.get(plain_name(dataset.get("name", "")), _OTHER_IMAGE_SIZE)


def _lists_of_methods(values: Values, settings: list[Values]) -> Iterator[tuple[list[Values], list[Values]]]:
    """Yields each list of methods as it is written, with the values of the settings that use it."""
    if "methods" not in values.get("matrix", {}):
        yield values["methods"], settings
        return
    for entries in values["matrix"]["methods"]:
        entries[:] = [{"use": entry} if isinstance(entry, str) else entry for entry in entries]
        yield entries, [setting for setting in settings if setting["methods"] == entries]


def _searching(entries: list[Values], settings: list[Values]) -> list[int]:
    """Returns the indices of the entries that search: those that ask to, or else all that do not refuse."""
    asking = [index for index, entry in enumerate(entries) if entry.get("search") not in (None, False)]
    if asking or not all("search" in setting for setting in settings):
        return asking
    return [index for index, entry in enumerate(entries) if entry.get("search") is None]


def _implied(entry: Values, setting: Values) -> Values:
    """Returns the keys that the entry must state to get, in this setting, what it got without stating them."""
    if set(RENAMED_RECIPES.values()) & set(_recipe_names(entry)):
        # Format 3 had no such name, so the user has written this entry since.
        return {}
    recipes = _recipes(entry)
    implied = {
        "backbone": _implied_backbone(setting.get("backbone", {}) | entry.get("backbone", {}), entry),
        # A plug-in's recipe may have settings of its own, which only its file knows.
        "train": _implied_training(entry, setting, recipes) if recipes else {},
    }
    head, parts = _components(entry, recipes)
    if shipped()["heads"].get(head, {}).get("has_prototypes"):
        implied = merge(implied, {"train": _implied_backbone_rate(setting, recipes)})
    for name in [head, *parts]:
        options = _implied_options(name, setting, recipes)
        if options and name == head:
            implied["head"] = options
        elif options:
            implied.setdefault("parts", {})[name] = options
    if "icarl" in _recipe_names(entry) and "cross_entropy" in parts:
        # The recipe had FACIL's softmax for the new classes.
        implied = merge(implied, {"parts": {"cross_entropy": {"form": "softmax"}}})
    if {"ldc", "icicle"} & set(_recipe_names(entry)):
        # These recipes now have other heads.
        implied = merge(implied, {"head": {"name": head}})
    return {section: values for section, values in implied.items() if values}


def _implied_backbone(stated: Values, entry: Values) -> Values:
    """Returns the old defaults of the `backbone` keys that are not `stated`."""
    implied: Values = {"name": "resnet32", "pool": "mean"}
    search = entry.get("search")
    searches_weights = isinstance(search, dict) and search.keys() & {"backbone.name", "backbone.weights"}
    if "." not in stated.get("name", "") and "weights" not in stated and not searches_weights:
        implied["pretrained"] = False
    if "weights" in stated or searches_weights:
        implied["normalize"] = True
    return {key: value for key, value in implied.items() if key not in stated}


def _implied_training(entry: Values, setting: Values, recipes: list[Values]) -> Values:
    """Returns the epochs, optimiser and rates that the entry had, as far as it would get others today."""
    stated = merge(setting.get("train", {}), entry.get("train", {}))
    had: Values = {"epochs": 10, "optimizer": "adam", "lr": 1e-3}
    for layer in [*(recipe.get("train", {}) for recipe in recipes), stated]:
        had |= {key: layer[key] for key in had if key in layer}
    implied = {key: value for key, value in had.items() if key not in stated}
    if len(recipes) < len(_recipe_names(entry)):
        return {key: value for key, value in implied.items() if key == "epochs"}
    if "optimizer" in stated:
        # The rate stayed when the optimiser changed, whichever of them was stated later.
        implied["lr"] = had["lr"]
    first_task = stated.get("first_task", {})
    if family_of(first_task.get("optimizer", had["optimizer"])) != family_of(had["optimizer"]):
        implied["first_task"] = {"lr": first_task.get("lr", had["lr"])}
    return implied


def _implied_backbone_rate(setting: Values, recipes: list[Values]) -> Values:
    """Returns the tenth of the rate that a prototype head gave the backbone, even one from scratch."""
    is_stated = any("backbone" in layer.get("train", {}).get("lr_scale", {}) for layer in [setting, *recipes])
    return {} if is_stated else {"lr_scale": {"backbone": 0.1}}


def _implied_options(name: str, setting: Values, recipes: list[Values]) -> Values:
    """Returns the old defaults of this head's or part's options, apart from those that the spec states."""
    had = dict(FORMER_DEFAULTS.get(name, {}))
    for recipe in recipes:
        is_its_head = recipe.get("head", {}).get("name") == name
        own = recipe["head"] if is_its_head else recipe.get("parts", {}).get(name, {})
        had |= {key: own[key] for key in had if key in own}
    stated = {plain_name(typed): options for typed, options in setting.get("options", {}).items()}
    return {key: value for key, value in had.items() if key not in stated.get(name, {})}


def _default_space(entry: Values) -> Values:
    """Returns the recipes' search ranges as they were. It is empty if a recipe is a plug-in's."""
    recipes = _recipes(entry)
    if len(recipes) < len(_recipe_names(entry)):
        return {}
    head, parts = _components(entry, recipes)
    sections = {"train", "backbone", head, *parts}
    ranges = {key: domain for recipe in recipes for key, domain in recipe.get("search", {}).items()}
    return {key: domain for key, domain in ranges.items() if key.partition(".")[0] in sections}


def _components(entry: Values, recipes: list[Values]) -> tuple[str, list[str]]:
    """Returns the name of the entry's head, and the names of its parts."""
    of_recipes = [recipe["head"]["name"] for recipe in recipes if recipe.get("head")]
    default_head = of_recipes[0] if of_recipes else "linear"
    head = plain_name(entry.get("head", {}).get("name", default_head))
    of_head = shipped()["heads"].get(head, {"parts": [], "has_prototypes": False})
    parts = [*of_head["parts"], *(name for recipe in recipes for name in recipe.get("parts", {}))]
    dropped = {plain_name(name) for name in entry.get("without", [])}
    for recipe in recipes:
        change = recipe.get("on_prototypes") if of_head["has_prototypes"] else None
        # A recipe took its other form only if the entry kept some of the parts that a prototype head cannot serve.
        if change and (set(change["without"]) & recipe["parts"].keys()) - dropped:
            parts = [name for name in [*parts, *change["parts"]] if name not in change["without"]]
    parts += map(plain_name, entry.get("parts", {}))
    return head, [name for name in dict.fromkeys(parts) if name not in dropped]


def _recipe_names(entry: Values) -> list[str]:
    return [plain_name(name) for name in ([entry["use"]] if isinstance(entry["use"], str) else entry["use"])]


def _recipes(entry: Values) -> list[Values]:
    """Returns the settings that the entry's recipes had in format 3. Plug-ins' recipes are left out."""
    return [shipped()["recipes"][name] for name in _recipe_names(entry) if name in shipped()["recipes"]]


def _common(mappings: list[Any]) -> Values:
    """Returns the values on which all these nested mappings agree."""
    common = {}
    for key, first in mappings[0].items():
        others = [mapping.get(key, _VARIES) for mapping in mappings]
        if all(isinstance(other, dict) for other in others):
            common[key] = _common(others)
        elif all(other == first for other in others):
            common[key] = first
    return {key: value for key, value in common.items() if value != {}}
