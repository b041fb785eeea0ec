"""Data sets in their makers' layout, where annotation files list the images."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from cil_bench.data.sources.base import FileSource, ImageFile, Source, Split
from cil_bench.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

Listing = tuple[list[str], Iterable[tuple[str, Split, ImageFile]]]
"""The classes, and each image with its class and split."""


class Published(FileSource):
    folder_name: ClassVar[str]
    """What the archive's own folder is called."""
    contents: ClassVar[str]
    class_count: ClassVar[int]

    def __init__(self, root: Path, crop: bool) -> None:
        self.root = root / self.folder_name if (root / self.folder_name).is_dir() else root
        self._listed: dict[tuple[str, Split], list[ImageFile]] = defaultdict(list)
        try:
            self.classes, images = self.read_annotations()
            for name, split, file in images:
                self._listed[name, split].append(file if crop else ImageFile(file.path))
        except FileNotFoundError as error:
            raise InputError(f"there is no {error.filename}. This folder must hold {self.contents}.") from None
        except (OSError, ValueError, LookupError) as error:
            problem = f"the annotations in {self.root} are damaged ({type(error).__name__}: {error})."
            raise InputError(f"{problem} Unpack the data set again.") from None

    @classmethod
    def open(cls, root: Path | None, crop: bool) -> Source:
        if root:
            return cls(root, crop)
        return _Absent(cls.class_count, f"Set dataset.root to the folder that holds {cls.contents}.")

    @abstractmethod
    def read_annotations(self) -> Listing: ...

    def files(self, name: str, split: Split) -> list[ImageFile]:
        if not self._listed[name, split]:
            raise InputError(f"the annotations in {self.root} list no {split} images of class '{name}'.")
        return self._listed[name, split]


class _Absent(Source):
    """Knows the number of classes, which is enough to check a spec."""

    absence: str

    def __init__(self, classes: int, absence: str) -> None:
        self.classes, self.absence = [f"class {number:03}" for number in range(1, classes + 1)], absence

    def count(self, name: str, split: Split) -> int:
        raise InputError(f"the images are needed. {self.absence}")

    def fingerprint(self, name: str, split: Split) -> str:
        raise InputError(f"the images are needed. {self.absence}")

    def load(self, name: str, split: Split) -> Iterator["Image"]:
        raise InputError(f"the images are needed. {self.absence}")
