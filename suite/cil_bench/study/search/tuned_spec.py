"""Writes a setting as a spec of its own, with the winners of its searches in place of the searches."""

from pathlib import Path

import yaml

from cil_bench.files import write_text
from cil_bench.spec.document import merge
from cil_bench.spec.method import nested
from cil_bench.spec.schema import Values
from cil_bench.study.plan import Plan, Setting


def write_tuned_spec(plan: Plan, setting: Setting, winners: dict[int, Values], path: Path) -> None:
    spec = setting.resolver.spec
    values = spec.model_dump(exclude_unset=True, exclude={"matrix", "search"})
    values["dataset"] = setting.streams[0].dataset.model_dump(exclude_unset=True)
    values.get("backbone", {}).pop("weights", None)
    if plan.plugins:
        values["plugins"] = [str(plugin) for plugin in plan.plugins]
    for index, entry in enumerate(values["methods"]):
        entry.pop("search", None)
        method = setting.methods[index]
        if method.backbone.weights:
            entry["backbone"] = entry.get("backbone", {}) | {"weights": method.backbone.weights}
        for section, options in nested(winners.get(index, {})).items():
            if section in method.parts:
                entry["parts"] = merge(entry.get("parts", {}), {section: options})
            else:
                key = "head" if section == method.head.name else section
                entry[key] = merge(entry.get(key, {}), options)
    if setting.tuning and setting.tuning.settings.refit:
        values["dataset"]["validation"] = 0.0
    write_text(path, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))
