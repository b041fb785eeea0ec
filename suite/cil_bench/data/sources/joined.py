"""Several data sets as one, taught one after another."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cil_bench.data.sources.base import Source, Split, ValueRange

if TYPE_CHECKING:
    from PIL.Image import Image


class Joined(Source):
    """Its classes are named `data set/class`."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._origins = {
            f"{label}/{name}": (source, name) for label, source in sources.items() for name in source.classes
        }
        self.classes = list(self._origins)
        self.default_size = max(source.default_size for source in sources.values())
        self.absence = next(filter(None, (source.absence for source in sources.values())), None)
        self.warnings = [warning for source in sources.values() for warning in source.warnings]

    def members(self) -> Sequence[Source]:
        return list(self._sources.values())

    def in_sorted_order(self, names: list[str]) -> list[str]:
        return [f"{label}/{name}" for label, of in self._sources.items() for name in of.in_sorted_order(of.classes)]

    def grouped(self, order: list[str]) -> list[str]:
        return sorted(order, key=lambda name: self.members().index(self._origins[name][0]))

    def skipped(self, name: str) -> Sequence[str]:
        source, own = self._origins[name]
        return source.skipped(own)

    def describe(self, name: str, split: Split, row: int) -> str:
        source, own = self._origins[name]
        return source.describe(own, split, row)

    def count(self, name: str, split: Split) -> int:
        source, own = self._origins[name]
        return source.count(own, split)

    def fingerprint(self, name: str, split: Split) -> str:
        source, own = self._origins[name]
        return source.fingerprint(own, split)

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        source, own = self._origins[name]
        return source.load(own, split, value_range)
