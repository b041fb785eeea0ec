"""What every source offers, and what those made of image files share."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from cil_bench.errors import InputError
from cil_bench.files import cache_folder, write_text
from cil_bench.identity import digest

if TYPE_CHECKING:
    from PIL.Image import Image

Split = Literal["train", "test"]


class Source(ABC):
    default_size = 224
    train_defaults: ClassVar[dict[str, Any]] = {}
    classes: list[str]
    """In the order of the data set's label ids."""
    absence: str | None = None
    """If a study can be planned but the images are not here: how to supply them."""

    @abstractmethod
    def count(self, name: str, split: Split) -> int:
        """How many images a class has. Raises InputError if it has none."""

    @abstractmethod
    def fingerprint(self, name: str, split: Split) -> str:
        """Changes when the class's images do, and not when they move."""

    @abstractmethod
    def load(self, name: str, split: Split) -> Iterator["Image"]: ...


class ImageFile(NamedTuple):
    path: str
    box: tuple[int, int, int, int] | None = None
    """The left, top, right and bottom of the part to use."""


class FileSource(Source):
    @abstractmethod
    def files(self, name: str, split: Split) -> list[ImageFile]:
        """Raises InputError if there are none."""

    def count(self, name: str, split: Split) -> int:
        return len(self.files(name, split))

    def fingerprint(self, name: str, split: Split) -> str:
        files = self.files(name, split)
        try:
            # Reading every image is slow, so the answer is kept until a file's metadata changes.
            listing = [(file, (s := Path(file.path).stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files]
            memo = cache_folder() / "fingerprints" / digest(listing)
            if memo.exists():
                return memo.read_text()
            fingerprint = digest([(hashlib.sha256(Path(path).read_bytes()).hexdigest(), box) for path, box in files])
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}.") from None
        write_text(memo, fingerprint)
        return fingerprint

    def load(self, name: str, split: Split) -> Iterator["Image"]:
        from cil_bench.data.decoding import open_image

        return (open_image(*file) for file in self.files(name, split))
