"""Finds again the spec of each setting in an output folder, without the data and without running any plug-in."""

import re
from contextlib import suppress
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.spec.reading.document import Document
from cil_bench.spec.reading.matrix import matrix_variants
from cil_bench.spec.reading.shipped_specs import shipped_specs
from cil_bench.spec.values import Values
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_bench.store.spec_files import read_spec

_AXIS = re.compile(r" ((?:dataset|scenario|backbone|train|options|memory|per_recipe|methods|search)(?:\.[^\s=]+)?)=")


def swept_values(study: str, setting: str) -> dict[str, str]:
    """A setting is named by its study, and then by each axis of the matrix with its value."""
    before, *parts = _AXIS.split(setting.removeprefix(study))
    return {} if before else dict(zip(parts[::2], parts[1::2], strict=True))


def setting_specs(folder: OutputFolder, manifest: Manifest) -> list[dict[str, Values]]:
    """By setting, for each file that may be the study's spec: the folder's own, or else shipped ones of its name."""
    if (own := folder.path / "resolved-spec.yaml").exists():
        variants = _variants(own)
        names = list(dict.fromkeys(row.setting for row in manifest.rows))
        # Its paths are absolute, so a matrix of paths would name its settings otherwise.
        return [dict(zip(names, variants.values(), strict=True)) if len(names) == len(variants) else variants]
    paths = (path for path in shipped_specs().values() if f"{path.stem}-".startswith(f"{manifest.name}-"))
    return [_variants(path) for path in paths]


def _variants(path: Path) -> dict[str, Values]:
    with suppress(InputError):
        written: Document = read_spec(path)
        written.values.setdefault("name", path.stem)
        # `${CIL_DATA}` is left for the machine that runs the spec.
        root = written.values.get("dataset", {}).pop("root", None)
        variants = {}
        for labels, variant in matrix_variants(written.expanded()):
            dataset = variant.values["dataset"]
            rooted = {"name": dataset["name"]} | ({"root": root} if root else {}) | dataset
            variants[" ".join([variant.values["name"], *labels])] = variant.values | {"dataset": rooted}
        return variants
    return {}
