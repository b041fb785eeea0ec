"""Pixels by image id."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cil_bench.base.hashing import digest
from cil_bench.data.images import ImageArray, Images
from cil_bench.spec.trial import Framing

# Returns the local path of a cache entry.
Locate = Callable[[str], Path]

# In a `MappedStore`, an id is the file's number times this, plus the image's row in that file.
_IDS_PER_FILE = 2**32


class ImageStore(ABC):
    """Gives the pixels of a stream's images, by id. It knows nothing of tasks or classes, and no part can reach it.

    Checkpoints hold ids in place of pixels. So an image must keep its id when later tasks are appended or changed,
    and whether or not the store has test images.

    Attributes:
        framing: What the network sees of an image.
        has_uncropped: Whether training images come with their margins too, for random crops.
    """

    framing: Framing
    has_uncropped: bool

    @abstractmethod
    def select(self, ids: np.ndarray, labels: Tensor) -> Images:
        """Returns these images, in this order. The set's arrays carry their `ids`, and may hold other images too."""

    def select_alone(self, ids: np.ndarray, labels: Tensor) -> Images:
        """Returns these images in a set from which no other image can be reached, so that parts may be given it."""
        images = self.select(ids, labels)
        arrays = []
        rows = images.rows.copy()
        for number, array in enumerate(images._arrays):
            is_member = images._array_of == number
            used_rows = np.unique(rows[is_member])
            is_whole = len(used_rows) == len(array.pixels)
            arrays.append(array if is_whole else _copy_of_rows(array, used_rows))
            rows[is_member] = np.searchsorted(used_rows, rows[is_member])
        return Images(arrays, images._array_of, rows, labels, {}, self.framing)


def _copy_of_rows(array: ImageArray, rows: np.ndarray) -> ImageArray:
    return ImageArray(
        pixels=array.pixels[rows],
        shapes=array.shapes[rows],
        name=digest(array.name, rows.tolist()) if array.name else None,
        uncropped=_copy_of_rows(array.uncropped, rows) if array.uncropped else None,
        ids=None if array.ids is None else array.ids[rows],
    )


@dataclass(frozen=True)
class CachedFile:
    """The cache entry of an array of decoded images, and that of the same images with their margins, if any."""

    entry: str
    uncropped: str | None = None


class MappedStore(ImageStore):
    """Maps arrays of decoded images from the cache, so that all trials on a machine share their memory.

    It opens a file only when its images are selected, and keeps none open. `files` may have gaps, which keep the
    numbers of the files after them.
    """

    def __init__(self, files: Sequence[CachedFile | None], framing: Framing, locate: Locate) -> None:
        self.framing = framing
        self.has_uncropped = any(file.uncropped for file in files if file)
        self._files = files
        self._locate = locate

    @staticmethod
    def ids(file_number: int, rows: np.ndarray) -> np.ndarray:
        """Returns the ids of these rows of a file."""
        return file_number * _IDS_PER_FILE + rows.astype(np.int64)

    def all_ids(self, file_number: int) -> np.ndarray:
        """Returns the ids of all images in a file, which it opens to count them."""
        array = self._opened(file_number)
        return self.ids(file_number, np.arange(len(array.pixels)))

    def select(self, ids: np.ndarray, labels: Tensor) -> Images:
        file_of, rows = np.divmod(ids, _IDS_PER_FILE)
        file_numbers, array_of = np.unique(file_of, return_inverse=True)
        arrays = [self._opened(number) for number in file_numbers.tolist()]
        return Images(arrays, array_of, rows, labels, {}, self.framing)

    def _opened(self, file_number: int) -> ImageArray:
        file = self._files[file_number] if 0 <= file_number < len(self._files) else None
        if file is None:
            raise LookupError(f"An image id names file {file_number}, which this stream does not have.")
        array = _open_cached_array(file.entry, self.framing, self._locate)
        uncropped = _open_cached_array(file.uncropped, self.framing, self._locate) if file.uncropped else None
        return replace(array, uncropped=uncropped, ids=self.ids(file_number, np.arange(len(array.pixels))))


def _open_cached_array(entry: str, framing: Framing, locate: Locate) -> ImageArray:
    """Maps a cache entry into memory. It is one of the three kinds of array that `decode` writes."""
    content = _mapped(locate(entry))
    name = Path(entry).stem
    if content.dtype.names:
        # Whole images were squeezed into squares, and each is stored with its shape.
        return ImageArray(content["pixels"], content["shape"], name)
    # The others are framed already, or are small squares that have yet to be enlarged.
    is_framed = content.shape[1] == framing.size
    array = ImageArray.of(content, framing.size if is_framed else framing.resize)
    return replace(array, name=name)


def _mapped(file: Path) -> np.ndarray:
    """Maps a `.npy` file through torch, which closes it at once. NumPy would keep a file open for every class."""
    layout = np.load(file, mmap_mode="r")
    content = torch.from_file(str(file), shared=False, size=layout.offset + layout.nbytes, dtype=torch.uint8).numpy()
    content.flags.writeable = False
    return content[layout.offset :].view(layout.dtype).reshape(layout.shape)
