"""Turns a spec with a `matrix`, or with a list of data sets, into one spec for each setting."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from cil_bench.base.errors import suggestion
from cil_bench.spec.reading.document import Document, parse_key, starts_with

MAX_SETTINGS = 1_000
_SECTIONS = ("dataset", "scenario", "backbone", "train", "options", "memory", "per_recipe", "methods", "search")


def matrix_variants(document: Document) -> Iterator[tuple[list[str], Document]]:
    """Yields a document for each data set and combination of the matrix, with labels such as `scenario.tasks=4`."""
    for dataset_label, of_dataset in _by_dataset(document):
        for matrix_labels, variant in _by_matrix(of_dataset):
            yield dataset_label + matrix_labels, variant


def _by_dataset(document: Document) -> Iterator[tuple[list[str], Document]]:
    """Yields a labelled document for each listed data set, whose keys go on top of those under `dataset`."""
    values = dict(document.values)
    listed = values.pop("datasets", None)
    if listed is None:
        yield [], document
        return
    shared = values.get("dataset", {})
    is_list_of_mappings = isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)
    if not listed or not is_list_of_mappings or not isinstance(shared, dict):
        problem = "must be a list of data sets, as in [cifar100, {name: folder, root: birds}]."
        raise document.error(("datasets",), problem)
    entries = [shared | entry for entry in listed]
    names = dataset_labels(entries)
    if len(set(names)) < len(names) or len(names) > MAX_SETTINGS:
        problem = f"must be up to {MAX_SETTINGS:,} data sets, with different names or folders."
        raise document.error(("datasets",), problem)

    for position, entry in enumerate(entries):
        at = ("datasets", position)
        # The entry's keys move under `dataset`, and so do their origins. A key that the short form implies has no
        # line of its own, and keeps the entry's.
        origins = dict(document.origins)
        for name in listed[position]:
            origins["dataset", name] = document.origin(at)
        for key, origin in document.origins.items():
            if starts_with(key, at):
                origins["dataset", *key[2:]] = origin
        yield [f"dataset={names[position]}"], Document(values | {"dataset": entry}, origins)


def dataset_labels(entries: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns a label for each data set: the name of a published one, and the folder of the user's own."""
    labels = []
    for entry in entries:
        if entry.get("name") in ("folder", "list") and "root" in entry:
            labels.append(PurePath(str(entry["root"])).name)
        else:
            labels.append(str(entry.get("name")))
    return labels


def _by_matrix(document: Document) -> Iterator[tuple[list[str], Document]]:
    """Yields a labelled document for each combination of the matrix's values."""
    matrix = _checked_matrix(document)
    for values in itertools.product(*matrix.values()):
        combination = dict(zip(matrix, values, strict=True))
        variant = document.without_superseded({parse_key(axis): value for axis, value in combination.items()})
        for axis, value in combination.items():
            variant = variant.assign(parse_key(axis), value, document.origin(("matrix", axis)))
        labels = [f"{axis}={_shown(value)}" for axis, value in combination.items()]
        yield labels, variant.expanded()


def _checked_matrix(document: Document) -> dict[str, list[Any]]:
    """Returns the values of each axis of the matrix, by its dotted key."""
    matrix = document.values.get("matrix", {})
    if not isinstance(matrix, dict):
        raise document.error(("matrix",), "must be a mapping, as in {scenario.tasks: [4, 10]}.")
    for axis, values in matrix.items():
        section = parse_key(axis)[0]
        if section not in _SECTIONS:
            raise document.error(("matrix", axis), f"a matrix cannot vary this. {suggestion(section, _SECTIONS)}")
        labels = [_shown(value) for value in values] if isinstance(values, list) else []
        if not labels or len(set(labels)) < len(labels):
            raise document.error(("matrix", axis), "must be a list of different values, as in [4, 10].")
    combinations = math.prod(len(values) for values in matrix.values())
    if combinations > MAX_SETTINGS:
        raise document.error(("matrix",), f"has over {MAX_SETTINGS:,} combinations. Split it into several specs.")
    return matrix


def _shown(value: Any) -> str:
    """Returns a value as it appears in a setting's name."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
