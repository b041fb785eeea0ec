"""Where images come from. Listing needs no torch; only `load` decodes anything."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from cil_bench.errors import InputError
from cil_bench.files import cache_folder, write_text
from cil_bench.identity import digest
from cil_bench.spec.schema import Dataset

if TYPE_CHECKING:
    from PIL.Image import Image

Split = Literal["train", "test"]
_EXTENSIONS = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


class Source(ABC):
    default_size: ClassVar[int]
    train_defaults: ClassVar[dict[str, Any]] = {}
    classes: list[str]
    """In the order of the data set's label ids."""

    @abstractmethod
    def count(self, name: str, split: Split) -> int:
        """How many images a class has. Raises InputError if it has none."""

    @abstractmethod
    def fingerprint(self, name: str, split: Split) -> str:
        """Changes when the class's images do, and not when they move."""

    @abstractmethod
    def load(self, name: str, split: Split) -> Iterator["Image"]: ...


class Digits(Source):
    """The UCI handwritten digits that ship with scikit-learn. The last quarter of each class is the test split."""

    default_size = 16
    train_defaults: ClassVar = {"augment": {"flip": False}}
    _IMAGES = (178, 182, 177, 183, 181, 182, 181, 179, 174, 180)

    def __init__(self) -> None:
        self.classes = [str(digit) for digit in range(10)]

    def count(self, name: str, split: Split) -> int:
        images = self._IMAGES[int(name)]
        return images // 4 if split == "test" else images - images // 4

    def fingerprint(self, name: str, split: Split) -> str:
        return digest("digits", name, split)

    def load(self, name: str, split: Split) -> Iterator["Image"]:
        from PIL import Image
        from sklearn.datasets import load_digits

        digits = load_digits()
        images = (digits.images[digits.target == int(name)] * 255 / 16).round().astype("uint8")
        train = self.count(name, "train")
        return map(Image.fromarray, images[:train] if split == "train" else images[train:])


class Folder(Source):
    """`train/<class>/` and `test/<class>/` under one root."""

    default_size = 224

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"there is no folder {root}. A relative path is relative to the spec.")
        for split in ("train", "test"):
            if not (root / split).is_dir():
                raise InputError(f"{root} has no {split}/ folder. It must hold train/<class>/ and test/<class>/.")
        self.root = root
        self.classes = [entry.name for entry in _visible(root / "train") if entry.is_dir()]
        if not self.classes:
            raise InputError(f"{root / 'train'} has no folders. Put each class's images in a folder of its own.")
        self.files = cache(self._files)

    def _files(self, name: str, split: Split) -> list[str]:
        folder = self.root / split / name
        files = list(_images_under(folder)) if folder.is_dir() else []
        if not files:
            raise InputError(f"class '{name}' has no images in {folder}. Add some, or leave it out of scenario.order.")
        return files

    def count(self, name: str, split: Split) -> int:
        return len(self.files(name, split))

    def fingerprint(self, name: str, split: Split) -> str:
        files = [Path(file) for file in self.files(name, split)]
        try:
            # Reading every image is slow, so the answer is kept until a file's metadata changes.
            listing = [(str(file), (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files]
            memo = cache_folder() / "fingerprints" / digest(listing)
            if memo.exists():
                return memo.read_text()
            fingerprint = digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}.") from None
        write_text(memo, fingerprint)
        return fingerprint

    def load(self, name: str, split: Split) -> Iterator["Image"]:
        from cil_bench.data.decoding import open_image

        return map(open_image, self.files(name, split))


def open_source(dataset: Dataset) -> Source:
    if dataset.name == "digits":
        if dataset.root is not None:
            raise InputError("digits is built in and has no root. Remove this key, or set dataset.name: folder.")
        return Digits()
    if dataset.root is None:
        raise InputError("this key is required for a folder data set. Name the folder that holds train/ and test/.")
    return Folder(Path(dataset.root))


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}.") from None
    return sorted(entries, key=lambda entry: entry.name)


def _images_under(folder: Path) -> Iterator[str]:
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _images_under(Path(entry.path))
        elif entry.name[entry.name.rfind(".") :].lower() in _EXTENSIONS:
            yield entry.path
