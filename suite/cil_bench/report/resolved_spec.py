"""Leaves in the output folder what is needed to repeat its study."""

from pathlib import Path
from typing import Any

from cil_bench.base.files import cache_folder, write_bytes, write_text
from cil_bench.spec.reading.document import Document, dotted
from cil_bench.spec.reading.yaml_reader import Key, yaml_text
from cil_bench.spec.values import Precision
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.migrations import FORMAT
from cil_bench.store.migrations.format_3_plugins import PluginVersions
from cil_bench.worker.code_version import code_version, library_versions

_PATHS = ("dataset.root", "datasets.root", "of.root", "backbone.weights", "plugins")
_LISTS_OF_A_SEARCH = ("choice", "grid")


def write_resolved_spec(prepared: PreparedPlan, precision: Precision, folder: Path) -> None:
    plan = prepared.plan
    values = _with_absolute_paths(plan.document.values, (), plan.document)
    if plan.spec.train.get("precision", "auto") == "auto":
        values["train"] = values.get("train", {}) | {"precision": precision}
    # It changes no number, and its address may hold a secret.
    values.get("checkpoints", {}).pop("storage", None)
    if any(claim.departure for setting in plan.settings for claim in setting.published_figures):
        # This file would be the protocol, and the departure would go unseen.
        del values["published"]
    # A later release reads the format from this line, and writes out the defaults that have changed since.
    header = f"# Written by cil-bench {code_version()} in format {FORMAT}, with {library_versions()}.\n"
    write_text(folder / "resolved-spec.yaml", header + yaml_text(values))
    if prepared.plugin_archive:
        # The archive that is about to be replaced may be the only proof of what older trials were trained with.
        versions = PluginVersions(folder)
        versions.recognise(plan.catalogue.user_plugins)
        versions.save()
        write_bytes(folder / "plugins.zip", (cache_folder() / prepared.plugin_archive).read_bytes())


def _with_absolute_paths(value: Any, key: Key, document: Document) -> Any:
    if isinstance(value, dict):
        return {name: _with_absolute_paths(item, (*key, name), document) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_absolute_paths(item, (*key, index), document) for index, item in enumerate(value)]
    name = dotted(tuple(step for step in key if isinstance(step, str) and step not in _LISTS_OF_A_SEARCH))
    is_path = isinstance(value, str) and f".{name}".endswith(tuple(f".{path}" for path in _PATHS))
    return str(document.path(key, value)) if is_path else value
