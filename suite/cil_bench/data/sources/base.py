"""What every source offers, and what those made of image files share."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, write_if_possible
from cil_bench.base.hashing import digest
from cil_bench.base.warnings import DataWarning

if TYPE_CHECKING:
    from PIL.Image import Image

Split = Literal["train", "test"]
ValueRange = Sequence[float] | None
"""The values that become black and white, in images of more than 8 bits."""
# Raise this when the same files can get another fingerprint, so that remembered ones are not used.
_FINGERPRINT_VERSION = 2


class Source(ABC):
    default_size = 224
    train_defaults: ClassVar[dict[str, Any]] = {}
    classes: list[str]
    """In the order of the data set's label ids."""
    absence: str | None = None
    """If a study can be planned but the images are not here: how to supply them."""
    warnings: Sequence[DataWarning] = ()
    has_other_classes = False
    """True if it goes by a published data set's name, and has none of the published lists of classes."""

    def in_sorted_order(self, names: list[str]) -> list[str]:
        return sorted(names)

    def members(self) -> Sequence["Source"]:
        """The data sets that this one is made from."""
        return [self]

    def grouped(self, order: list[str]) -> list[str]:
        """A shuffled order, in which classes that must be taught together are together again."""
        return order

    def whole(self) -> "Source":
        """Before a seed drew some of its images."""
        return self

    def skipped(self, name: str) -> Sequence[str]:
        """The files among a class's images that look like images and are not read. It must have been counted."""
        return ()

    def describe(self, name: str, split: Split, row: int) -> str:
        return f"{split} image {row + 1} of '{name}'"

    @abstractmethod
    def count(self, name: str, split: Split) -> int:
        """How many images a class has. Raises InputError if it has none."""

    @abstractmethod
    def fingerprint(self, name: str, split: Split) -> str:
        """Changes when the class's images do, and not when they move."""

    @abstractmethod
    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]: ...


class ImageFile(NamedTuple):
    path: str
    box: tuple[int, int, int, int] | None = None
    """The left, top, right and bottom of the part to use."""


class FileSource(Source):
    @abstractmethod
    def files(self, name: str, split: Split) -> list[ImageFile]:
        """Raises InputError if there are none."""

    def describe(self, name: str, split: Split, row: int) -> str:
        return self.files(name, split)[row].path

    def count(self, name: str, split: Split) -> int:
        return len(self.files(name, split))

    def fingerprint(self, name: str, split: Split) -> str:
        files = self.files(name, split)
        try:
            # Reading every image is slow, so the answer is kept until a file's metadata changes.
            stats = map(os.stat, (file.path for file in files))
            listing = [(file, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in zip(files, stats, strict=True)]
            memo = cache_folder() / "fingerprints" / digest(_FINGERPRINT_VERSION, listing)
            if known := _remembered(memo):
                return known
            fingerprint = _fingerprint_of(files)
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}.") from None
        write_if_possible(memo, f"{fingerprint} {digest(fingerprint)}".encode())
        return fingerprint

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        from cil_bench.data.decoding.image_files import open_image

        problems = []
        for file in self.files(name, split):
            try:
                yield open_image(*file, value_range)
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))


def _fingerprint_of(files: list[ImageFile]) -> str:
    from cil_bench.data.decoding.image_files import special_steps

    hashes = []
    steps: set[str] = set()
    for path, box in files:
        content = Path(path).read_bytes()
        hashes.append((hashlib.sha256(content).hexdigest(), box))
        steps |= special_steps(path, content)
    # The pixels depend on the files and on how they are shown. Naming each unusual step, such as turning a sideways
    # TIFF, ties only the classes that take it to that step.
    return digest(hashes, *sorted(steps))


def _remembered(memo: Path) -> str | None:
    """A memo holds a fingerprint and its checksum."""
    if not memo.exists():
        return None
    fingerprint, _, checksum = memo.read_text(errors="replace").partition(" ")
    return fingerprint if checksum == digest(fingerprint) else None
