"""Few-shot and long-tailed versions of a data set. No trial can reach the images that they leave out."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import derive_seed, digest
from cil_bench.data.holding_out import hold_out, validation_count
from cil_bench.data.sources.base import ImageFile, Source, Split, ValueRange
from cil_bench.spec.schema import Dataset

if TYPE_CHECKING:
    from PIL.Image import Image


class Sampled(Source):
    """Keeps `counts[name]` of a class's training images, drawn by the seed. Other classes and test images stay."""

    def __init__(self, source: Source, counts: Mapping[str, int], seed: int) -> None:
        self._source = source
        self.classes = source.classes
        self.default_size = source.default_size
        self.warnings = source.warnings
        self._rows: dict[str, list[int]] = {}
        for name, count in counts.items():
            available = source.count(name, "train")
            if count < available:
                self._rows[name] = sorted(_shuffled(available, seed, "sample", name)[:count])

    def members(self) -> Sequence[Source]:
        return self._source.members()

    def whole(self) -> Source:
        return self._source

    def skipped(self, name: str) -> Sequence[str]:
        return self._source.skipped(name)

    def describe(self, name: str, split: Split, row: int) -> str:
        rows = self._kept(name, split)
        return self._source.describe(name, split, rows[row] if rows else row)

    def plain_files(self, name: str, split: Split) -> list[ImageFile] | None:
        files = self._source.plain_files(name, split)
        rows = self._kept(name, split)
        return [files[row] for row in rows] if files and rows else files

    def count(self, name: str, split: Split) -> int:
        rows = self._kept(name, split)
        return len(rows) if rows else self._source.count(name, split)

    def fingerprint(self, name: str, split: Split) -> str:
        whole = self._source.fingerprint(name, split)
        rows = self._kept(name, split)
        return digest(whole, rows) if rows else whole

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        images = self._source.load(name, split, value_range)
        rows = set(self._kept(name, split))
        return (image for row, image in enumerate(images) if not rows or row in rows)

    def narrow(self, name: str, rows: Sequence[int]) -> None:
        """Keeps only these of the training images that the class has now."""
        kept = self._kept(name, "train") or range(self._source.count(name, "train"))
        if len(rows) < len(kept):
            self._rows[name] = [kept[row] for row in rows]

    def _kept(self, name: str, split: Split) -> list[int]:
        """Returns the rows that are kept of the class's images, or an empty list if all of them are."""
        return self._rows.get(name, []) if split == "train" else []


def sampled(source: Source, dataset: Dataset, tasks: Sequence[Sequence[str]], seed: int) -> Source:
    """Returns the few-shot or long-tailed sample that `dataset` asks for, or else the source itself."""
    if dataset.shots:
        with_validation = {
            name: _with_validation(source, name, dataset.shots, dataset.validation)
            for name in _few_shot_classes(dataset, tasks)
        }
        return Sampled(source, with_validation, seed)
    if dataset.imbalance == 1:
        return source
    names = [name for task in tasks for name in task]
    if dataset.imbalance_order == "shuffled":
        names = [sorted(names)[position] for position in _shuffled(len(names), seed, "imbalance")]
    most = max(source.count(name, "train") for name in names)
    # This is the exponential profile of Cui et al. (2019). The margin keeps a whole number from being rounded down.
    last_rank = max(len(names) - 1, 1)
    counts = {}
    for rank, name in enumerate(names):
        count = int(most * dataset.imbalance ** (-rank / last_rank) + 1e-9)
        counts[name] = max(count, 1)
    return Sampled(source, counts, seed)


def shots_alone(source: Source, dataset: Dataset, tasks: Sequence[Sequence[str]], seed: int) -> Source:
    """Returns a few-shot sample without its validation images, so that all methods train on the same shots."""
    alone = sampled(source.whole(), dataset, tasks, seed)
    assert isinstance(alone, Sampled)
    for name in _few_shot_classes(dataset, tasks):
        shots, _ = hold_out(alone.count(name, "train"), dataset.validation, seed, name)
        alone.narrow(name, shots.tolist())
    return alone


def spares_images(source: Source, dataset: Dataset, tasks: Sequence[Sequence[str]]) -> bool:
    """Tells whether every class has its shots left after validation has had its share."""
    counts = (source.count(name, "train") for name in _few_shot_classes(dataset, tasks))
    return all(count - validation_count(count, dataset.validation) >= (dataset.shots or 0) for count in counts)


def _few_shot_classes(dataset: Dataset, tasks: Sequence[Sequence[str]]) -> list[str]:
    few_shot_tasks = tasks[1:] if dataset.full_first_task else tasks
    return list(itertools.chain(*few_shot_tasks))


def _with_validation(source: Source, name: str, shots: int, share: float) -> int:
    """Returns the most images of a class that leave exactly `shots` to train on, once `share` is held out."""
    available = source.count(name, "train")
    count = 0
    for candidate in range(shots, available + 1):
        if candidate - validation_count(candidate, share) > shots:
            break
        count = candidate
    if count - validation_count(count, share) != shots:
        fix = "Lower dataset.shots, or set dataset.validation: 0" if available >= shots else "Lower dataset.shots"
        raise InputError(f"class '{name}' has {available} training images, too few for {shots} shots. {fix}.")
    return count


def _shuffled(count: int, *purpose: object) -> list[int]:
    """Returns the numbers below `count`, in an order that depends only on `purpose`."""
    return np.random.RandomState(derive_seed(*purpose)).permutation(count).tolist()
