"""Writes a spec that trains one row of the leaderboard again, and checks that it resolves as the row's record says."""

import shlex
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.report import dotted_settings
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver, nested
from cil_bench.spec.reading.checking import checked, plain_name
from cil_bench.spec.reading.document import Document, Origin, merge
from cil_bench.spec.reading.yaml_reader import yaml_text
from cil_bench.spec.schema import MAX_NAME, Spec
from cil_bench.spec.trial import ENGINE_VERSION, Trial
from cil_bench.spec.values import Values
from cil_bench.store.folder import default_folder
from cil_bench.store.records import Row
from cil_leaderboard.inputs.details import Rerun

_KEPT = ("dataset", "scenario", "backbone", "train", "memory", "plugins")
_PLUGINS = "It needs the plug-ins as they were, which the output folder keeps in plugins.zip. They were not checked."


def entry_of(label: str, spec: Values) -> Values | None:
    """The entry of `methods` that has this label."""

    def label_of(entry: Values) -> str:
        return entry.get("label") or "+".join(plain_name(name) for name in recipe_names(entry))

    return next((entry for entry in spec["methods"] if label_of(entry) == label), None)


def recipe_names(entry: Values) -> list[str]:
    return [entry["use"]] if isinstance(entry["use"], str) else entry["use"]


def resolved(values: Values, catalogue: Catalogue) -> Method | None:
    """A spec's first method. None if installed packages alone do not offer it."""
    document = Document(values | {"dataset": {"name": "folder"}}, {(): Origin("", Path())})
    try:
        document = document.expanded()
        return MethodResolver(checked(Spec, [((), document.values)], document), document, catalogue, {}).resolve(0)
    except InputError:
        return None


def rerun(rows: Sequence[Row], trial: Trial, spec: Values, chosen: Values, catalogue: Catalogue) -> Rerun:
    """For one method's seeds in one setting, whose spec is `spec`. `chosen` is what its search chose."""
    row = rows[0]
    recorded = dotted_settings.of_trial(trial)
    entry = {key: value for key, value in (entry_of(row.method, spec) or {}).items() if key != "search"}
    entry |= {} if row.tuning == "not tuned" else {"tuned": row.tuning[:300]}
    name = default_folder(f"{row.setting[: MAX_NAME - 41]}-{row.method[:40]}").name
    values: Values = {"name": name} | {key: spec[key] for key in _KEPT if key in spec}
    values |= _settings_that_apply(spec, entry, trial)
    values["dataset"] = values["dataset"] | {"image_size": trial.image_size, "validation": trial.validation}
    if trial.validation:
        values["dataset"]["hold_out"] = True
    values |= {"methods": [entry], "seeds": [row.seed for row in rows], "resources": {"cpus": trial.threads}}
    pinned: Values = {"train.precision": trial.train.precision}
    if "train.lr" in chosen:
        pinned["train.optimizer"] = trial.train.optimizer
    values = _with(values, chosen | pinned, trial)
    # Recipes may have changed since, and a shipped spec may have run with --set.
    if method := resolved(values, catalogue):
        values = _with(values, _differences(recorded, method), trial)
        method = resolved(values, catalogue)
    text = yaml_text(values, default_flow_style=None, width=88)
    caution = _caution(trial, recorded, method, catalogue) if method or not spec.get("plugins") else _PLUGINS
    return Rerun(values["seeds"], f"{name}.yaml", text, f"cil-bench run {shlex.quote(name + '.yaml')}", caution)


def _settings_that_apply(spec: Values, entry: Values, trial: Trial) -> Values:
    """The spec's `options` and `per_recipe`, without what concerns only its other methods."""
    wanted = {
        "options": [component.name for component in (trial.head, *trial.parts)],
        "per_recipe": [plain_name(name) for name in recipe_names(entry)],
    }
    kept = {
        section: {typed: values for typed, values in spec.get(section, {}).items() if plain_name(typed) in names}
        for section, names in wanted.items()
    }
    return {section: values for section, values in kept.items() if values}


def _with(values: Values, settings_: Values, trial: Trial) -> Values:
    """With dotted settings written into its one method."""
    additions = []
    for section, options in nested({key: value for key, value in settings_.items() if "." in key}).items():
        if section in (part.name for part in trial.parts):
            additions.append({"parts": {section: options}})
        elif section in (trial.head.name, "train", "backbone", "memory"):
            additions.append({"head" if section == trial.head.name else section: options})
    return values | {"methods": [reduce(merge, additions, values["methods"][0])]}


def _differences(recorded: Values, method: Method) -> Values:
    now = dotted_settings.of_method(method)
    return {key: recorded.get(key) for key in recorded | now if recorded.get(key) != now.get(key)}


def _caution(trial: Trial, recorded: Values, method: Method | None, catalogue: Catalogue) -> str:
    if method is None:
        return "This spec could not be checked here: a recipe, part or weights file that it names is missing."
    versions = {name: catalogue.version(options) for name, options in method.components.items()}
    changed = list(_differences(recorded, method)) + ["the training loop"] * (trial.engine != ENGINE_VERSION)
    changed += [c.name for c in (trial.head, *trial.parts) if versions.get(c.name, c.version) != c.version]
    problem = "With the installed cil-bench, this spec gives other keys and may give other numbers"
    return f"{problem}: {', '.join(changed)} would differ." if changed else ""
