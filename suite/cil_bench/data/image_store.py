"""Pixels by image id."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder
from cil_bench.base.hashing import digest
from cil_bench.data.decoding.file_lists import is_file_list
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
    name = digest(array.name, rows.tolist()) if array.name else None
    if array.slow_rows:
        copy = ImageArray.on_demand(array.slow_rows.only(rows), name)
    else:
        copy = ImageArray(array.pixels[rows], array.shapes[rows], name)
    return replace(
        copy,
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

    If the cache has a list of files in an array's place, it decodes those as they are read, with `value_range`.
    It opens a file only when its images are selected, and keeps none open. `files` may have gaps, which keep the
    numbers of the files after them.
    """

    def __init__(
        self, files: Sequence[CachedFile | None], framing: Framing, locate: Locate, value_range: Sequence[float] = ()
    ) -> None:
        self.framing = framing
        self._value_range = value_range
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
        array = self._array(file.entry, uncropped=False)
        uncropped = self._array(file.uncropped, uncropped=True) if file.uncropped else None
        return replace(array, uncropped=uncropped, ids=self.ids(file_number, np.arange(len(array.pixels))))

    def _array(self, entry: str, uncropped: bool) -> ImageArray:
        try:
            content = _mapped(self._locate(entry))
        except FileNotFoundError:
            problem = f"the cache {cache_folder()} has lost {entry} during this run."
            raise InputError(f"{problem} Run the spec again, which makes it anew and goes on from here.") from None
        name = Path(entry).stem
        if not is_file_list(content):
            return _decoded_array(content, name, self.framing)
        # This import is slow, and most data sets do without it.
        from cil_bench.data.decoding.on_demand import DecodedOnDemand

        return ImageArray.on_demand(DecodedOnDemand(content, self.framing, self._value_range, uncropped), name)


def _decoded_array(content: np.ndarray, name: str, framing: Framing) -> ImageArray:
    """Wraps one of the three kinds of array that `decode` writes."""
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
