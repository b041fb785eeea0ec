"""Refuses to merge output folders whose rows would share a table and cannot be compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd

from cil_bench.base.errors import InputError, listed
from cil_bench.report.csv_tables import NAME
from cil_bench.store.folder import OutputFolder

# Where results must agree, in what, and what it means if they do not.
_OF_DATA = [
    (["setting"], "protocol", "different data or splits"),
    (["setting", "seed", "validation"], "data_id", "different images or class orders"),
    (["setting"], "split", "different sizes of tasks"),
    (["setting"], "held_out", "different shares of validation images"),
]
_OF_METHODS = [
    (["setting", "backbone"], "weights", "different pretrained weights"),
    (NAME[:2], "engine", "results of cil-bench releases that train differently"),
    (NAME, "identity", "different settings"),
    (NAME[:2], "method_id", "different settings"),
]

_Conflict = tuple[tuple[str, ...], str, Iterable[int]]
"""What it concerns, what is wrong, and the folders' numbers."""


def refuse_conflicts(results: pd.DataFrame, folders: Sequence[OutputFolder]) -> None:
    """`results` has each row's `folder` as a number."""
    results = results.assign(
        # A method that has no use for validation images holds none out, and can join any other.
        held_out=results.validation.where(results.validation > 0),
        identity=[_identity(folders[number], key) for number, key in zip(results.folder, results.key, strict=True)],
    )
    conflicts: dict[tuple[str, ...], str] = {}
    found = [*_in_columns(results, _OF_DATA), *_in_images(folders), *_in_columns(results, _OF_METHODS)]
    for names, meaning, numbers in found:
        if not any({*names} >= {*known} or {*names} < {*known} for known in conflicts):
            places = " and ".join(str(folders[number].path) for number in numbers)
            conflicts[names] = f"{', '.join(names)} has {meaning} in {places}"
    if conflicts:
        fix = "Relabel the methods, or give the specs their own names."
        raise InputError(f"these folders conflict. {fix}\n{listed(conflicts.values())}")


def _identity(folder: OutputFolder, key: object) -> str | None:
    """Two folders may keep one trial under different keys."""
    record = folder.record(key) if isinstance(key, str) else None
    return record.trial.identity if record else None


def _in_columns(results: pd.DataFrame, rules: list[tuple[list[str], str, str]]) -> Iterator[_Conflict]:
    for keys, column, meaning in rules:
        disputed = results[results.groupby(keys)[column].transform("nunique") > 1]
        for values, rows in disputed.groupby(keys, sort=False):
            named = {key: value for key, value in zip(keys, values, strict=True) if key != "validation"}
            names = tuple(f"seed {value}" if key == "seed" else value for key, value in named.items())
            if rows.folder.nunique() > 1:
                yield names, meaning, rows.folder.unique()


@dataclass
class _Images:
    """Those of one setting in one folder."""

    pool: str = ""
    of_class: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    classes_by_seed: dict[int, frozenset[str]] = field(default_factory=dict)

    def difference(self, other: "_Images") -> str | None:
        if any(self.of_class[name] != other.of_class[name] for name in self.of_class.keys() & other.of_class.keys()):
            return "different images"
        if self.pool and other.pool:
            return "different images or classes" if self.pool != other.pool else None
        # Without a pool, only a folder's own seeds can show that they draw their classes.
        draws = any(len({*images.classes_by_seed.values()}) > 1 for images in (self, other))
        shared = self.of_class.keys() & other.of_class.keys()
        if self.of_class.keys() != other.of_class.keys() and not (draws and shared):
            return "different classes (if the seeds drew them, run each spec into its folder again)"
        return None


def _in_images(folders: Sequence[OutputFolder]) -> Iterator[_Conflict]:
    """Seeds differ in their class orders, so their images are compared class by class."""
    by_setting: dict[str, dict[int, _Images]] = defaultdict(dict)
    for number, folder in enumerate(folders if len(folders) > 1 else ()):
        for row in folder.manifest().rows:
            images = by_setting[row.setting].get(number) or _Images(row.pool)
            if row.seed not in images.classes_by_seed and (record := folder.record(row.key)):
                by_setting[row.setting][number] = images
                images.classes_by_seed[row.seed] = frozenset(record.trial.class_names)
                for entry in (entry for task in record.trial.tasks for entry in task):
                    images.of_class[entry.name] = (None if row.is_sampled else entry.train), entry.test
    for setting, by_folder in by_setting.items():
        for first, second in combinations(by_folder, 2):
            if meaning := by_folder[first].difference(by_folder[second]):
                yield (setting,), meaning, (first, second)
