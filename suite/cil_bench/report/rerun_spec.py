"""Writes the spec that the page offers for training one row again, and checks that it matches the row's record."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.report import dotted_settings
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver, nested
from cil_bench.spec.paper_text import MAX_NAME
from cil_bench.spec.reading.checking import checked, plain_name
from cil_bench.spec.reading.document import Document, Origin, merge
from cil_bench.spec.reading.yaml_reader import yaml_text
from cil_bench.spec.schema import Spec
from cil_bench.spec.trial import ENGINE_VERSION, Trial
from cil_bench.spec.values import Values
from cil_bench.store.folder import default_folder
from cil_bench.store.records import Row
from cil_leaderboard.inputs.details import Rerun

_COPIED_SECTIONS = ("dataset", "scenario", "backbone", "train", "memory", "evaluate_every", "plugins")
_METHOD_LETTERS_IN_A_NAME = 40
_MAX_TUNING_LENGTH = 300
_NEEDS_PLUGINS = (
    "It needs the plug-ins as they were, which the output folder keeps in plugins.zip. They were not checked."
)
_UNCHECKED = "This spec could not be checked here: a recipe, part or weights file that it names is missing."


def rerun(rows: Sequence[Row], trial: Trial, spec: Values, chosen: Values, catalogue: Catalogue) -> Rerun:
    """Returns a spec that trains one method of one setting again.

    Args:
        rows: The method's rows, one for each seed.
        trial: The stored trial of one of those seeds.
        spec: The spec of the setting, with all its methods.
        chosen: The dotted settings that the method's search chose.
        catalogue: The installed heads, parts and recipes.
    """
    values = _spec_of_one_method(rows, trial, spec)
    pinned: Values = {"train.precision": trial.train.precision}
    if "train.lr" in chosen:
        # A rate on its own would not go to the optimiser with which it was found.
        pinned["train.optimizer"] = trial.train.optimizer
    values = _with_settings(values, chosen | pinned, trial)

    # Recipes may have changed since, and a shipped spec may have run with --set.
    if method := resolve_first_method(values, catalogue):
        values = _with_settings(values, _differing_settings(trial, method), trial)
        method = resolve_first_method(values, catalogue)

    if method:
        caution = _about_changes(trial, method, catalogue)
    else:
        caution = _NEEDS_PLUGINS if spec.get("plugins") else _UNCHECKED
    file = f"{values['name']}.yaml"
    text = yaml_text(values, default_flow_style=None, width=88)
    return Rerun(values["seeds"], file, text, f"cil-bench run {shlex.quote(file)}", caution)


def method_entry(label: str, spec: Values) -> Values | None:
    """Returns the entry of the spec's `methods` that has this label."""
    for entry in spec["methods"]:
        own_label = entry.get("label")
        if not own_label:
            own_label = "+".join(plain_name(name) for name in recipe_names(entry))
        if own_label == label:
            return entry
    return None


def recipe_names(entry: Values) -> list[str]:
    """Returns the recipes that an entry of `methods` uses."""
    return [entry["use"]] if isinstance(entry["use"], str) else entry["use"]


def resolve_first_method(values: Values, catalogue: Catalogue) -> Method | None:
    """Resolves a spec's first method, or returns None if the installed packages alone do not offer it."""
    # The data need not be on this machine, and resolving a method does not read it.
    without_data = values | {"dataset": {"name": "folder"}}
    try:
        document = Document(without_data, {(): Origin("", Path())}).expanded()
        spec = checked(Spec, [((), document.values)], document)
        return MethodResolver(spec, document, catalogue, {}).resolve(0)
    except InputError:
        return None


def _spec_of_one_method(rows: Sequence[Row], trial: Trial, spec: Values) -> Values:
    """Returns the setting's spec, cut down to the rows' method and seeds, and without a search."""
    row = rows[0]
    entry = dict(method_entry(row.method, spec) or {})
    entry.pop("search", None)
    if row.tuning != "not tuned":
        entry["tuned"] = row.tuning[:_MAX_TUNING_LENGTH]

    setting_letters = MAX_NAME - _METHOD_LETTERS_IN_A_NAME - 1
    name = f"{row.setting[:setting_letters]}-{row.method[:_METHOD_LETTERS_IN_A_NAME]}"
    # A folder's name is safe as the name of the spec's file too.
    values: Values = {"name": default_folder(name).name}
    values |= {section: spec[section] for section in _COPIED_SECTIONS if section in spec}
    values |= _options_of_one_method(spec, entry, trial)
    values["dataset"] = values["dataset"] | {"image_size": trial.image_size}
    # The share stays as it was even if nothing is held out, because it also decides which shots are drawn.
    values["dataset"]["hold_out"] = trial.validation > 0
    if trial.validation:
        values["dataset"]["validation"] = trial.validation
    values["methods"] = [entry]
    values["seeds"] = [row.seed for row in rows]
    values["resources"] = {"cpus": trial.threads}
    return values


def _options_of_one_method(spec: Values, entry: Values, trial: Trial) -> Values:
    """Returns the spec's `options` and `per_recipe`, without what concerns only its other methods."""
    names_by_section = {
        "options": [component.name for component in (trial.head, *trial.parts)],
        "per_recipe": [plain_name(name) for name in recipe_names(entry)],
    }
    sections = {}
    for section, names in names_by_section.items():
        kept = {typed: values for typed, values in spec.get(section, {}).items() if plain_name(typed) in names}
        if kept:
            sections[section] = kept
    return sections


def _with_settings(values: Values, settings: Values, trial: Trial) -> Values:
    """Returns the spec with the dotted settings written into its one method."""
    part_names = [part.name for part in trial.parts]
    # `head` and `parts` have no dot. They name components, and are no options.
    options_only = {name: value for name, value in settings.items() if "." in name}
    entry = values["methods"][0]
    if "head" in settings:
        # The installed recipe has another head than the trial had.
        entry = entry | {"head": {"name": trial.head.name}}
    for section, options in nested(options_only).items():
        if section in part_names:
            entry = merge(entry, {"parts": {section: options}})
        elif section == trial.head.name:
            entry = merge(entry, {"head": options})
        elif section in ("train", "backbone", "memory"):
            entry = merge(entry, {section: options})
    return values | {"methods": [entry]}


def _differing_settings(trial: Trial, method: Method) -> Values:
    """Returns the trial's value of each dotted setting in which the method differs from it."""
    recorded = dotted_settings.of_trial(trial)
    resolved = dotted_settings.of_method(method)
    return {name: recorded.get(name) for name in recorded | resolved if recorded.get(name) != resolved.get(name)}


def _about_changes(trial: Trial, method: Method, catalogue: Catalogue) -> str:
    """Returns a warning if the method, as installed, would not train as the trial did, and otherwise empty text."""
    changed = list(_differing_settings(trial, method))
    if trial.engine != ENGINE_VERSION:
        changed.append("the training loop")
    installed_versions = {name: catalogue.version(options) for name, options in method.components.items()}
    for component in (trial.head, *trial.parts):
        if component.name in installed_versions and installed_versions[component.name] != component.version:
            changed.append(component.name)
    if not changed:
        return ""
    problem = "With the installed cil-bench, this spec gives other keys and may give other numbers"
    return f"{problem}: {', '.join(changed)} would differ."
