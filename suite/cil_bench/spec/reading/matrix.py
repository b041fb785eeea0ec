"""Turns a spec with a `matrix` into one spec for each setting."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from cil_bench.base.errors import suggestion
from cil_bench.spec.reading.document import Document, parse_key

MAX_SETTINGS = 1_000
_SECTIONS = ("dataset", "scenario", "backbone", "train", "options", "memory", "per_recipe", "methods", "search")


def matrix_variants(document: Document) -> Iterator[tuple[list[str], Document]]:
    """The document once for each data set and combination of its matrix, with labels such as `scenario.tasks=4`."""
    for named, of_dataset in _by_dataset(document):
        for labels, variant in _by_matrix(of_dataset):
            yield named + labels, variant


def _by_dataset(document: Document) -> Iterator[tuple[list[str], Document]]:
    """Each listed data set's keys go on top of those under `dataset`."""
    values = dict(document.values)
    if (listed := values.pop("datasets", None)) is None:
        yield [], document
        return
    shared = values.get("dataset", {})
    if not isinstance(listed, list) or not listed or not all(isinstance(entry, dict) for entry in [*listed, shared]):
        raise document.error(
            ("datasets",), "must be a list of data sets, as in [cifar100, {name: folder, root: birds}]."
        )
    entries = [shared | entry for entry in listed]
    names = dataset_labels(entries)
    if len(set(names)) < len(names) or len(names) > MAX_SETTINGS:
        raise document.error(
            ("datasets",), f"must be up to {MAX_SETTINGS:,} data sets, with different names or folders."
        )
    for position, (name, entry) in enumerate(zip(names, entries, strict=True)):
        own = {("dataset", *key[2:]): at for key, at in document.origins.items() if key[:2] == ("datasets", position)}
        fallback = {("dataset", key): document.origin(("datasets", position)) for key in listed[position]}
        yield [f"dataset={name}"], Document(values | {"dataset": entry}, document.origins | fallback | own)


def dataset_labels(entries: Sequence[Mapping[str, Any]]) -> list[str]:
    """A published data set goes by its name, and the user's own by its folder."""
    return [
        PurePath(str(entry["root"])).name
        if entry.get("name") in ("folder", "list") and "root" in entry
        else str(entry.get("name"))
        for entry in entries
    ]


def _by_matrix(document: Document) -> Iterator[tuple[list[str], Document]]:
    matrix = document.values.get("matrix", {})
    if not isinstance(matrix, dict):
        raise document.error(("matrix",), "must be a mapping, as in {scenario.tasks: [4, 10]}.")
    for axis, values in matrix.items():
        if (section := parse_key(axis)[0]) not in _SECTIONS:
            raise document.error(("matrix", axis), f"a matrix cannot vary this. {suggestion(section, _SECTIONS)}")
        if not isinstance(values, list) or len({_shown(value) for value in values}) < max(len(values), 1):
            raise document.error(("matrix", axis), "must be a list of different values, as in [4, 10].")
    if math.prod(map(len, matrix.values())) > MAX_SETTINGS:
        raise document.error(("matrix",), f"has over {MAX_SETTINGS:,} combinations. Split it into several specs.")
    for values in itertools.product(*matrix.values()):
        variant = document.without_superseded(
            {parse_key(axis): value for axis, value in zip(matrix, values, strict=True)}
        )
        for axis, value in zip(matrix, values, strict=True):
            variant = variant.assign(parse_key(axis), value, document.origin(("matrix", axis)))
        labels = [f"{axis}={_shown(value)}" for axis, value in zip(matrix, values, strict=True)]
        yield labels, variant.expanded()


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
