"""A test split for data sets that come without one."""

from dataclasses import dataclass
from typing import TypeVar

from cil_bench.base.hashing import digest
from cil_bench.data.holding_out import validation_count
from cil_bench.data.sources.base import Split

T = TypeVar("T")


@dataclass(frozen=True)
class SeededSplit:
    """Holds out `share` of each class for testing. Its seed is its own, so all trials are scored on the same images."""

    share: float
    seed: int

    def apply(self, name: str, images: list[T]) -> dict[Split, list[T]]:
        """Divides the images of the class `name` between the splits, and keeps their order."""
        shuffled = sorted(range(len(images)), key=lambda row: digest(self.seed, "test", name, row))
        held = set(shuffled[: validation_count(len(images), self.share)])
        return {
            "train": [image for row, image in enumerate(images) if row not in held],
            "test": [image for row, image in enumerate(images) if row in held],
        }
