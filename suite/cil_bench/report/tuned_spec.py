"""Writes tuned.yaml: a setting as a spec of its own, with the winners of its searches in place of the searches."""

from collections.abc import Sequence
from pathlib import Path

from cil_bench.base.wording import counted
from cil_bench.plan.settings import Plan, Setting
from cil_bench.report.resolved_spec import write_spec
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import nested
from cil_bench.spec.paper_text import MAX_NAME
from cil_bench.spec.reading.checking import plain_name
from cil_bench.spec.reading.document import merge
from cil_bench.spec.reading.matrix import dataset_labels
from cil_bench.spec.search.grid import candidate_count
from cil_bench.spec.values import Values
from cil_bench.store.records import Candidate


def write_tuned_specs(plan: Plan, candidates: Sequence[Candidate], folder: Path) -> list[Path]:
    """Writes a spec for each setting whose searches have all chosen a winner, and returns the paths."""
    chosen = {(candidate.setting, candidate.method): candidate.params for candidate in candidates if candidate.chosen}
    written = []
    for number, setting in enumerate(plan.settings, 1):
        searching = {index: (setting.name, setting.methods[index].label) for index in setting.spaces}
        if not searching or any(name not in chosen for name in searching.values()):
            continue
        winners = {index: chosen[name] for index, name in searching.items()}
        stem = "tuned" if len(plan.settings) == 1 else f"tuned-{number}"
        path = folder / f"{stem}.yaml"
        write_spec(path, _tuned_spec(plan, setting, winners, stem))
        written.append(path)
    return written


def _tuned_spec(plan: Plan, setting: Setting, winners: dict[int, Values], suffix: str) -> Values:
    """Returns the setting's spec without searches. `winners` holds the chosen settings by each method's index."""
    spec = setting.resolver.spec
    values = spec.model_dump(exclude_unset=True, exclude={"matrix", "search", "published", "quoted"})
    if quoted := plan.quoted.get(setting.name):
        values["quoted"] = [figure.model_dump(exclude_unset=True, exclude={"where"}) for figure in quoted]
    # A name of its own gives it another folder and experiment than the search's.
    values["name"] = f"{spec.name[: MAX_NAME - len(suffix) - 1]}-{suffix}"

    # The file lies in another folder than the spec, so its paths are taken from the plan, where they are absolute.
    values["dataset"] = setting.streams[0].dataset.model_dump(exclude_unset=True)
    values.get("backbone", {}).pop("weights", None)
    if plan.plugins:
        values["plugins"] = [str(plugin) for plugin in plan.plugins]

    for index, entry in enumerate(values["methods"]):
        method = setting.methods[index]
        entry.pop("search", None)
        if index in winners:
            entry["tuned"] = _how_tuned(setting, index)
        if method.backbone.weights:
            entry["backbone"] = entry.get("backbone", {}) | {"weights": method.backbone.weights}
        if index in winners:
            _add_settings(entry, winners[index], method)

    if setting.tuning and setting.tuning.settings.refit is not None:
        values["dataset"]["hold_out"] = not setting.tuning.settings.refit
    if "options" in values:
        used = {name for method in setting.methods for name in method.components}
        values["options"] = {typed: own for typed, own in values["options"].items() if plain_name(typed) in used}
    return values


def _add_settings(entry: Values, settings: Values, method: Method) -> None:
    """Writes dotted settings into the method's entry of `methods`."""
    for section, options in nested(settings).items():
        if section in method.parts:
            entry["parts"] = merge(entry.get("parts", {}), {section: options})
        else:
            key = "head" if section == method.head.name else section
            entry[key] = merge(entry.get(key, {}), options)
    if "train.lr" in settings:
        # A rate on its own would not go to the optimiser of the paper's schedule, with which it was found.
        entry["train"].setdefault("optimizer", method.train.optimizer)


def _how_tuned(setting: Setting, index: int) -> str:
    """Returns the words on a method's search that the tuned spec's leaderboard will show."""
    tuning = setting.tuning
    assert tuning
    dataset = tuning.stream.dataset
    # `of` lists the data sets that a joined one consists of.
    members = dataset.of if dataset.of else [dataset.model_dump()]
    data = " and ".join(dataset_labels(members))[:MAX_NAME]
    where = data if tuning.tuned_on == "another data set" else f"{tuning.tuned_on} of {data}"
    trials = counted(candidate_count(setting.spaces[index], tuning.settings), "trial")
    return f"{trials} on {where}, in the study {setting.name[:MAX_NAME]}"
