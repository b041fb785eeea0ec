"""Writes a setting as a spec of its own, with the winners of its searches in place of the searches."""

from collections.abc import Sequence
from pathlib import Path

from cil_bench.base.files import write_text
from cil_bench.base.wording import counted
from cil_bench.plan.settings import Plan, Setting
from cil_bench.spec.methods.resolver import nested
from cil_bench.spec.reading.checking import plain_name
from cil_bench.spec.reading.document import merge
from cil_bench.spec.reading.matrix import dataset_labels
from cil_bench.spec.reading.yaml_reader import yaml_text
from cil_bench.spec.schema import MAX_NAME
from cil_bench.spec.search.grid import candidate_count
from cil_bench.spec.values import Values
from cil_bench.store.records import Candidate


def write_tuned_specs(plan: Plan, candidates: Sequence[Candidate], folder: Path) -> list[Path]:
    """For each setting whose searches have all chosen."""
    chosen = {(candidate.setting, candidate.method): candidate.params for candidate in candidates if candidate.chosen}
    written = []
    for number, setting in enumerate(plan.settings, 1):
        names = {index: (setting.name, setting.methods[index].label) for index in setting.spaces}
        if names and all(name in chosen for name in names.values()):
            written.append(folder / ("tuned.yaml" if len(plan.settings) == 1 else f"tuned-{number}.yaml"))
            winners = {index: chosen[name] for index, name in names.items()}
            _write(plan, setting, winners, written[-1])
    return written


def _write(plan: Plan, setting: Setting, winners: dict[int, Values], path: Path) -> None:
    spec = setting.resolver.spec
    values = spec.model_dump(exclude_unset=True, exclude={"matrix", "search", "published"})
    # A name of its own gives it another folder and experiment than the search's.
    values["name"] = f"{spec.name[: MAX_NAME - len(path.stem) - 1]}-{path.stem}"
    values["dataset"] = setting.streams[0].dataset.model_dump(exclude_unset=True)
    values.get("backbone", {}).pop("weights", None)
    if plan.plugins:
        values["plugins"] = [str(plugin) for plugin in plan.plugins]
    for index, entry in enumerate(values["methods"]):
        entry.pop("search", None)
        method = setting.methods[index]
        if index in winners:
            entry["tuned"] = _how_tuned(setting, index)
        if method.backbone.weights:
            entry["backbone"] = entry.get("backbone", {}) | {"weights": method.backbone.weights}
        for section, options in nested(winners.get(index, {})).items():
            if section in method.parts:
                entry["parts"] = merge(entry.get("parts", {}), {section: options})
            else:
                key = "head" if section == method.head.name else section
                entry[key] = merge(entry.get(key, {}), options)
        if "train.lr" in winners.get(index, {}):
            # A rate on its own would not go to the optimiser of the paper's schedule, with which it was found.
            entry["train"].setdefault("optimizer", method.train.optimizer)
    if setting.tuning and setting.tuning.settings.refit is not None:
        values["dataset"]["hold_out"] = not setting.tuning.settings.refit
    if "options" in values:
        used = {name for method in setting.methods for name in method.components}
        values["options"] = {typed: own for typed, own in values["options"].items() if plain_name(typed) in used}
    write_text(path, yaml_text(values))


def _how_tuned(setting: Setting, index: int) -> str:
    assert setting.tuning
    tuning = setting.tuning
    dataset = setting.tuning.stream.dataset
    data = " and ".join(dataset_labels(dataset.of or [dataset.model_dump()]))[:MAX_NAME]
    where = data if tuning.tuned_on == "another data set" else f"{tuning.tuned_on} of {data}"
    trials = counted(candidate_count(setting.spaces[index], tuning.settings), "trial")
    return f"{trials} on {where}, in the study {setting.name[:MAX_NAME]}"
