"""Refuses to merge output folders whose rows would share a table and cannot be compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from cil_bench.base.errors import InputError, listed
from cil_bench.report.csv_tables import METHOD_COLUMNS, SEED_COLUMNS
from cil_bench.store.folder import OutputFolder


class _Rule(NamedTuple):
    """Rows that agree in the columns `among` must agree in `column` too. If they do not, that is the `problem`."""

    among: list[str]
    column: str
    problem: str


class _Conflict(NamedTuple):
    """A `problem` between `folders`, given by number. Its `subject` is a setting, or a method or seed in it."""

    subject: tuple[str, ...]
    problem: str
    folders: Iterable[int]


_DATA_RULES = [
    _Rule(["setting"], "protocol", "different data or splits, or different kinds of stream"),
    _Rule(["setting", "seed", "validation"], "data_id", "different images or class orders"),
    _Rule(["setting"], "split", "different sizes of tasks"),
    _Rule(["setting"], "held_out", "different shares of validation images"),
]
_METHOD_RULES = [
    _Rule(["setting", "backbone"], "weights", "different pretrained weights"),
    _Rule(METHOD_COLUMNS, "engine", "results of cil-bench releases that train differently"),
    _Rule(SEED_COLUMNS, "identity", "different settings"),
    _Rule(METHOD_COLUMNS, "method_id", "different settings"),
    # The table for a paper has one row for a label, whatever the setting.
    _Rule(["method"], "is_variation", "two meanings, our variation and its authors' method,"),
]


def refuse_conflicts(results: pd.DataFrame, folders: Sequence[OutputFolder]) -> None:
    """Raises an error that lists the conflicts, if there are any. `results.folder` is each row's index in `folders`."""
    results = results.assign(
        # A method that has no use for validation images holds none out, and can join any other.
        held_out=results.validation.where(results.validation > 0),
        identity=[_identity(folders[number], key) for number, key in zip(results.folder, results.key, strict=True)],
        is_variation=_is_variation(results, folders),
    )
    conflicts = [
        *_broken_rules(results, _DATA_RULES),
        *_conflicts_of_images(folders),
        *_broken_rules(results, _METHOD_RULES),
    ]
    reported: list[set[str]] = []
    messages = []
    for conflict in conflicts:
        subject = set(conflict.subject)
        # One cause breaks several rules, so only the first conflict of a subject and its parts is reported.
        if any(subject <= earlier or earlier <= subject for earlier in reported):
            continue
        reported.append(subject)
        paths = " and ".join(str(folders[number].path) for number in conflict.folders)
        messages.append(f"{', '.join(conflict.subject)} has {conflict.problem} in {paths}")
    if messages:
        fix = "Relabel the methods, or give the specs their own names."
        raise InputError(f"these folders conflict. {fix}\n{listed(messages)}")
    _refuse_other_versions_of_metrics(folders)


def _refuse_other_versions_of_metrics(folders: Sequence[OutputFolder]) -> None:
    """Refuses folders in which one column was measured by different code."""
    first_seen: dict[str, tuple[str, OutputFolder]] = {}
    for folder in folders:
        for metric in folder.manifest().metrics:
            version, first = first_seen.setdefault(metric.name, (metric.version, folder))
            if version != metric.version:
                problem = f"{first} and {folder} have different versions of the metric {metric.name}."
                raise InputError(f"{problem} Run both specs again with the same one, which trains nothing.")


def _is_variation(results: pd.DataFrame, folders: Sequence[OutputFolder]) -> pd.Series:
    """Tells for each row whose label has a recipe that was renamed whether it means our variation. Others are NaN."""
    renamed = [folder.manifest().renamed_recipes for folder in folders]
    names = set().union(*renamed)
    is_ambiguous = results.method.map(lambda label: not names.isdisjoint(label.split("+")))
    is_of_old_folder = results.folder.map(lambda number: bool(renamed[number]))
    return (results.ours.eq(True) | is_of_old_folder).where(is_ambiguous)


def _identity(folder: OutputFolder, key: object) -> str | None:
    """Returns a stored trial's identity. Keys cannot be compared, as two folders may keep one trial under two keys."""
    record = folder.record(key) if isinstance(key, str) else None
    return record.trial.identity if record else None


def _broken_rules(results: pd.DataFrame, rules: list[_Rule]) -> Iterator[_Conflict]:
    """Yields a conflict for each group of rows from several folders that breaks a rule."""
    for rule in rules:
        value_counts = results.groupby(rule.among)[rule.column].transform("nunique")
        for values, rows in results[value_counts > 1].groupby(rule.among, sort=False):
            if rows.folder.nunique() < 2:
                continue
            subject = []
            for column, value in zip(rule.among, values, strict=True):
                if column == "seed":
                    subject.append(f"seed {value}")
                elif column != "validation":
                    subject.append(value)
            yield _Conflict(tuple(subject), rule.problem, rows.folder.unique())


@dataclass
class _Images:
    """What one folder knows of the images of one setting.

    Attributes:
        whole_digest: A digest of all the images from which the seeds draw, or empty text if the folder has none.
        of_class: The digests of each class's training and test images. The first is None if each seed samples its own.
        classes_by_seed: The names of each seed's classes.
    """

    whole_digest: str = ""
    of_class: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    classes_by_seed: dict[int, frozenset[str]] = field(default_factory=dict)

    @property
    def draws_classes(self) -> bool:
        """Whether its own seeds differ in their classes."""
        return len(set(self.classes_by_seed.values())) > 1

    def difference(self, other: "_Images") -> str | None:
        """Returns how the other folder's images differ from these, or None if they may be the same data."""
        shared_classes = self.of_class.keys() & other.of_class.keys()
        if any(self.of_class[name] != other.of_class[name] for name in shared_classes):
            return "different images"
        if self.whole_digest and other.whole_digest:
            return "different images or classes" if self.whole_digest != other.whole_digest else None
        if self.of_class.keys() == other.of_class.keys():
            return None
        # Without those digests, only a folder's own seeds can show that they draw their classes.
        if shared_classes and (self.draws_classes or other.draws_classes):
            return None
        return "different classes (if the seeds drew them, run each spec into its folder again)"


def _conflicts_of_images(folders: Sequence[OutputFolder]) -> Iterator[_Conflict]:
    """Compares the images of each setting that two folders share, class by class, as seeds order them differently."""
    if len(folders) < 2:
        return
    by_setting: dict[str, dict[int, _Images]] = defaultdict(dict)
    for number, folder in enumerate(folders):
        for setting, images in _images_by_setting(folder).items():
            by_setting[setting][number] = images
    for setting, by_folder in by_setting.items():
        for first, second in combinations(by_folder, 2):
            if problem := by_folder[first].difference(by_folder[second]):
                yield _Conflict((setting,), problem, (first, second))


def _images_by_setting(folder: OutputFolder) -> dict[str, _Images]:
    """Reads one record of each seed of each setting, because all methods of a seed have the same images."""
    by_setting: dict[str, _Images] = {}
    for row in folder.manifest().rows:
        if row.setting in by_setting and row.seed in by_setting[row.setting].classes_by_seed:
            continue
        record = folder.record(row.key)
        if record is None:
            continue
        images = by_setting.setdefault(row.setting, _Images(row.pool))
        images.classes_by_seed[row.seed] = frozenset(entry.name for entry in record.trial.classes)
        for task in record.trial.tasks:
            for entry in task:
                train = None if row.is_sampled else entry.train
                images.of_class[entry.name] = (train, entry.test)
    return by_setting
