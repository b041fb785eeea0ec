"""Several data sets as one, taught one after another."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cil_bench.data.sources.base import ImageFile, Source, Split, ValueRange

if TYPE_CHECKING:
    from PIL.Image import Image


class Joined(Source):
    """Offers the classes of several sources, each under the name `data set/class`."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._origins: dict[str, tuple[Source, str]] = {}
        """Each class's source, and its name there."""
        for label, source in sources.items():
            for name in source.classes:
                self._origins[f"{label}/{name}"] = (source, name)
        self.classes = list(self._origins)
        self.default_size = max(source.default_size for source in sources.values())
        absences = [source.absence for source in sources.values() if source.absence]
        self.absence = absences[0] if absences else None
        self.warnings = [warning for source in sources.values() for warning in source.warnings]

    def members(self) -> Sequence[Source]:
        return list(self._sources.values())

    def in_sorted_order(self, names: list[str]) -> list[str]:
        ordered = []
        for label, source in self._sources.items():
            ordered += [f"{label}/{name}" for name in source.in_sorted_order(source.classes)]
        return ordered

    def grouped(self, order: list[str]) -> list[str]:
        return sorted(order, key=lambda name: self.members().index(self._origins[name][0]))

    def skipped(self, name: str) -> Sequence[str]:
        source, own_name = self._origins[name]
        return source.skipped(own_name)

    def describe(self, name: str, split: Split, row: int) -> str:
        source, own_name = self._origins[name]
        return source.describe(own_name, split, row)

    def plain_files(self, name: str, split: Split) -> list[ImageFile] | None:
        source, own_name = self._origins[name]
        return source.plain_files(own_name, split)

    def count(self, name: str, split: Split) -> int:
        source, own_name = self._origins[name]
        return source.count(own_name, split)

    def fingerprint(self, name: str, split: Split) -> str:
        source, own_name = self._origins[name]
        return source.fingerprint(own_name, split)

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        source, own_name = self._origins[name]
        return source.load(own_name, split, value_range)
