"""Few-shot and long-tailed versions of a data set. No trial can reach the images that they leave out."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import derive_seed, digest
from cil_bench.data.holding_out import hold_out, validation_count
from cil_bench.data.sources.base import Source, Split, ValueRange
from cil_bench.spec.schema import Dataset

if TYPE_CHECKING:
    from PIL.Image import Image


class Sampled(Source):
    """Keeps so many of some classes' training images, drawn by the seed. The test images stay as they are."""

    def __init__(self, source: Source, counts: Mapping[str, int], seed: int) -> None:
        self._source = source
        self.classes = source.classes
        self.default_size = source.default_size
        self.warnings = source.warnings
        self._rows = {
            name: sorted(_shuffled(source.count(name, "train"), seed, "sample", name)[:count])
            for name, count in counts.items()
            if count < source.count(name, "train")
        }

    def members(self) -> Sequence[Source]:
        return self._source.members()

    def whole(self) -> Source:
        return self._source

    def skipped(self, name: str) -> Sequence[str]:
        return self._source.skipped(name)

    def describe(self, name: str, split: Split, row: int) -> str:
        return self._source.describe(name, split, rows[row] if (rows := self._kept(name, split)) else row)

    def count(self, name: str, split: Split) -> int:
        return len(self._kept(name, split)) or self._source.count(name, split)

    def fingerprint(self, name: str, split: Split) -> str:
        whole = self._source.fingerprint(name, split)
        return digest(whole, rows) if (rows := self._kept(name, split)) else whole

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
        """Empty if all are."""
        return self._rows.get(name, []) if split == "train" else []


def sampled(source: Source, dataset: Dataset, tasks: Sequence[Sequence[str]], seed: int) -> Source:
    if dataset.shots:
        names = [name for task in tasks[dataset.full_first_task :] for name in task]
        return Sampled(
            source, {name: _with_validation(source, name, dataset.shots, dataset.validation) for name in names}, seed
        )
    if dataset.imbalance == 1:
        return source
    names = [name for task in tasks for name in task]
    if dataset.imbalance_order == "shuffled":
        names = [sorted(names)[position] for position in _shuffled(len(names), seed, "imbalance")]
    most = max(source.count(name, "train") for name in names)
    # The exponential profile of Cui et al. (2019). The margin keeps a whole number from being rounded down.
    counts = [int(most * dataset.imbalance ** (-rank / max(len(names) - 1, 1)) + 1e-9) for rank in range(len(names))]
    return Sampled(source, {name: max(count, 1) for name, count in zip(names, counts, strict=True)}, seed)


def shots_alone(source: Source, dataset: Dataset, tasks: Sequence[Sequence[str]], seed: int) -> Source:
    """A few-shot sample without the images that were drawn for validation, so all methods train on the same shots."""
    alone = sampled(source.whole(), dataset, tasks, seed)
    assert isinstance(alone, Sampled)
    for name in itertools.chain(*tasks[dataset.full_first_task :]):
        shots, _ = hold_out(alone.count(name, "train"), dataset.validation, seed, name)
        alone.narrow(name, shots.tolist())
    return alone


def spares_images(source: Source, dataset: Dataset, tasks: Sequence[Sequence[str]]) -> bool:
    """Whether every class has its shots left after validation has had its share."""
    counts = (source.count(name, "train") for task in tasks[dataset.full_first_task :] for name in task)
    return all(count - validation_count(count, dataset.validation) >= (dataset.shots or 0) for count in counts)


def _with_validation(source: Source, name: str, shots: int, share: float) -> int:
    """How many images leave exactly `shots` to train on."""
    available = source.count(name, "train")
    counts = itertools.takewhile(
        lambda count: count - validation_count(count, share) <= shots, range(shots, available + 1)
    )
    count = max(counts, default=0)
    if count - validation_count(count, share) != shots:
        fix = "Lower dataset.shots" + ", or set dataset.validation: 0" * (available >= shots)
        raise InputError(f"class '{name}' has {available} training images, too few for {shots} shots. {fix}.")
    return count


def _shuffled(count: int, *purpose: object) -> list[int]:
    return np.random.RandomState(derive_seed(*purpose)).permutation(count).tolist()
