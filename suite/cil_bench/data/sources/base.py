"""The interface of every source of images, and the base class of those that are made of image files."""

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
# In a data set of more training images, reading every file would take minutes before the first step.
_MOST_IMAGES_READ_WHOLE = 150_000
_LARGEST_FILE_READ_WHOLE = 2**14
_SAMPLE_BYTES = 2**12
# An edit of a compressed image changes its size and what follows. In other formats it may change a few bytes alone.
_COMPRESSED = (".jpg", ".jpeg", ".png", ".webp")


class Source(ABC):
    """A data set: its classes' names, and each class's training and test images.

    A new source sets `classes`, and implements `count`, `fingerprint` and `load`. `default_size` and `train_defaults`
    are the image size and the training settings of a spec that states none.
    """

    default_size = 224
    train_defaults: ClassVar[dict[str, Any]] = {}
    classes: list[str]
    """The classes' names, in the order of the data set's label ids."""
    absence: str | None = None
    """If a study can be planned but the images are not here: how to supply them."""
    warnings: Sequence[DataWarning] = ()
    has_other_classes = False
    """True if it goes by a published data set's name, and has none of the published lists of classes."""

    def in_sorted_order(self, names: list[str]) -> list[str]:
        """Sorts class names in the way that suits this data set."""
        return sorted(names)

    def members(self) -> Sequence["Source"]:
        """Returns the data sets that this one is made from."""
        return [self]

    def grouped(self, order: list[str]) -> list[str]:
        """Rearranges a shuffled order so that classes that must be taught together are together again."""
        return order

    def whole(self) -> "Source":
        """Returns the data set as it was before a seed drew a few-shot or long-tailed sample of it."""
        return self

    def skipped(self, name: str) -> Sequence[str]:
        """Returns a class's files that look like images but are not read. Call `count` for the class first."""
        return ()

    def describe(self, name: str, split: Split, row: int) -> str:
        """Names one image for a message."""
        return f"{split} image {row + 1} of '{name}'"

    def plain_files(self, name: str, split: Split) -> list["ImageFile"] | None:
        """Returns a class's files, if `load` does no more than open each of them."""
        return None

    @abstractmethod
    def count(self, name: str, split: Split) -> int:
        """Returns how many images a class has. It raises InputError if there are none."""

    @abstractmethod
    def fingerprint(self, name: str, split: Split) -> str:
        """Returns a hash that changes when the class's images do, and not when they move."""

    @abstractmethod
    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        """Yields a class's images, always in the same order."""


class ImageFile(NamedTuple):
    """An image's file, and the part of it to use if that is not all."""

    path: str
    box: tuple[int, int, int, int] | None = None
    """The left, top, right and bottom of the part to use."""


class FileSource(Source):
    """A source whose images are files. A subclass only has to list them."""

    @abstractmethod
    def files(self, name: str, split: Split) -> list[ImageFile]:
        """Returns a class's files. It raises InputError if there are none."""

    def describe(self, name: str, split: Split, row: int) -> str:
        return self.files(name, split)[row].path

    def plain_files(self, name: str, split: Split) -> list[ImageFile] | None:
        return self.files(name, split)

    def count(self, name: str, split: Split) -> int:
        return len(self.files(name, split))

    def fingerprint(self, name: str, split: Split) -> str:
        files = self.files(name, split)
        # This goes by one class, so that the classes which a study leaves out need not be listed.
        is_large = len(self.classes) * self.count(name, "train") > _MOST_IMAGES_READ_WHOLE
        try:
            # Reading every image is slow, so the answer is kept until a file's metadata changes.
            listing = []
            for file in files:
                stat = os.stat(file.path)  # noqa: PTH116 (a Path for each of a million files is slow)
                listing.append((file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            memo = cache_folder() / "fingerprints" / digest(_FINGERPRINT_VERSION, is_large, listing)
            if known := _remembered(memo):
                return known
            fingerprint = _fingerprint_of(files, is_large)
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}.") from None
        write_if_possible(memo, f"{fingerprint} {digest(fingerprint)}".encode())
        return fingerprint

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        from cil_bench.data.decoding.image_files import open_image

        problems = []
        for file in self.files(name, split):
            try:
                yield open_image(file.path, file.box, value_range)
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))


def _fingerprint_of(files: list[ImageFile], samples_large_files: bool) -> str:
    """Reads the files, and hashes their content together with how they are shown.

    With `samples_large_files`, a large compressed file is known by its size and by a piece from its middle.
    """
    from cil_bench.data.decoding.image_files import special_treatments

    hashes = []
    treatments: set[str] = set()
    for path, box in files:
        if samples_large_files and path.lower().endswith(_COMPRESSED) and (sample := _sample_of(path)):
            hashes.append((sample, box))
            continue
        content = Path(path).read_bytes()
        hashes.append((hashlib.sha256(content).hexdigest(), box))
        treatments |= special_treatments(path, content)
    # The pixels depend on the files and on how they are shown. Naming each unusual treatment, such as turning a
    # sideways TIFF, changes the fingerprints of only those classes that get it.
    return digest(hashes, *sorted(treatments))


def _sample_of(path: str) -> str | None:
    """Returns a file's size with a hash of its middle, or None if it is small enough to read whole."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of a million files is slow)
        size = file.seek(0, os.SEEK_END)
        if size <= _LARGEST_FILE_READ_WHOLE:
            return None
        file.seek(size // 2)
        return f"{size} {hashlib.sha256(file.read(_SAMPLE_BYTES)).hexdigest()}"


def _remembered(memo: Path) -> str | None:
    """Returns the fingerprint that a memo file holds, or None if the file is missing or fails its checksum."""
    if not memo.exists():
        return None
    fingerprint, _, checksum = memo.read_text(errors="replace").partition(" ")
    return fingerprint if checksum == digest(fingerprint) else None
