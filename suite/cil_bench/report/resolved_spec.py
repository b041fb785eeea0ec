"""Writes resolved-spec.yaml and plugins.zip, with which the output folder's study can be repeated."""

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

# A value is a path if its dotted name ends with one of these.
_PATHS = ("dataset.root", "datasets.root", "of.root", "backbone.weights", "plugins")
# A search lists a setting's values under these keys.
_LISTS_OF_A_SEARCH = ("choice", "grid")


def write_resolved_spec(prepared: PreparedPlan, precision: Precision, folder: Path) -> None:
    """Writes the spec with absolute paths and with the precision that `auto` chose, and the plug-ins' archive."""
    plan = prepared.plan
    values = _with_absolute_paths(plan.document.values, (), plan.document)
    if plan.spec.train.get("precision", "auto") == "auto":
        values["train"] = values.get("train", {}) | {"precision": precision}
    # The checkpoints' storage changes no number, and its address may hold a secret.
    values.get("checkpoints", {}).pop("storage", None)
    if any(published.departure for setting in plan.settings for published in setting.published_figures):
        # A run of this file would pass for the paper's protocol, and the departure would go unseen.
        del values["published"]
    if "quoted" in values:
        # A figure whose setting `--set` has taken out of the matrix would now be refused.
        in_use = [figure for figures in plan.quoted.values() for figure in figures]
        values["quoted"] = [figure.model_dump(exclude_unset=True) for figure in plan.spec.quoted if figure in in_use]
    write_spec(folder / "resolved-spec.yaml", values)
    if prepared.plugin_archive:
        # The archive that is about to be replaced may be the only proof of what older trials were trained with.
        versions = PluginVersions(folder)
        versions.recognise(plan.catalogue.user_plugins)
        versions.save()
        archive = cache_folder() / prepared.plugin_archive
        write_bytes(folder / "plugins.zip", archive.read_bytes())


def write_spec(path: Path, values: dict[str, Any]) -> None:
    """Writes a spec under a line with its format, from which a later release knows the defaults that it relies on."""
    header = f"# Written by cil-bench {code_version()} in format {FORMAT}, with {library_versions()}.\n"
    write_text(path, header + yaml_text(values))


def _with_absolute_paths(value: Any, key: Key, document: Document) -> Any:
    """Returns a copy of the value that stands at `key` in the document, with every path in it made absolute."""
    if isinstance(value, dict):
        return {name: _with_absolute_paths(item, (*key, name), document) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_absolute_paths(item, (*key, index), document) for index, item in enumerate(value)]
    if isinstance(value, str) and _holds_a_path(key):
        return str(document.path(key, value))
    return value


def _holds_a_path(key: Key) -> bool:
    # Positions in lists are left out of the name.
    name = dotted(tuple(part for part in key if isinstance(part, str) and part not in _LISTS_OF_A_SEARCH))
    return any(name == path or name.endswith(f".{path}") for path in _PATHS)
