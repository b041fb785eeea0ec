"""A list of a class's files, which takes the place of its decoded array in the cache if the data set is too large.

Both have the same name there, as they stand for the same pixels. So a trial's key does not depend on which it reads.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cil_bench.data.sources.base import ImageFile

_NO_BOX = (0, 0, 0, 0)


def file_list(files: Sequence[ImageFile]) -> np.ndarray:
    """Returns a row for each file, with its `path`, its `size` in bytes and the `box` that is cut from it."""
    paths = [os.fsencode(file.path) for file in files]
    layout = np.dtype([("path", f"S{max(map(len, paths))}"), ("size", "<i8"), ("box", "<i4", 4)])
    sizes = map(os.path.getsize, paths)
    boxes = [file.box or _NO_BOX for file in files]
    return np.array(list(zip(paths, sizes, boxes, strict=True)), layout)


def is_file_list(content: np.ndarray) -> bool:
    """Tells a list of files from an array of decoded images."""
    return "path" in (content.dtype.names or ())


def holds_file_list(entry: Path) -> bool:
    """Tells whether this file of the cache is a list of files."""
    return is_file_list(np.load(entry, mmap_mode="r"))


def listed_file(row: np.void) -> ImageFile:
    """Returns the file in one row of a list."""
    left, top, right, bottom = row["box"].tolist()
    box = (left, top, right, bottom)
    return ImageFile(os.fsdecode(row["path"]), None if box == _NO_BOX else box)
