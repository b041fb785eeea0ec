"""A data set that a plug-in's function lists."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cil_bench.base.errors import InputError
from cil_bench.data.class_names import class_names, composed
from cil_bench.data.sources.base import FileSource, ImageFile, Split, ValueRange
from cil_bench.plugin import DatasetReader

if TYPE_CHECKING:
    from PIL.Image import Image


class Supplied(FileSource):
    """Calls a plug-in's reader, which gives each image with its label and split. Images are paths or arrays."""

    def __init__(self, name: str, read: DatasetReader, root: Path | None) -> None:
        self._name = name
        self._images: dict[tuple[str, str], list[Any]] = defaultdict(list)
        try:
            labelled = [(image, composed(str(label)), split) for image, label, split in read(root)]
        except Exception as error:
            raise InputError(f"reading the data set {name} failed: {type(error).__name__}: {error}") from None
        names = class_names((label for _, label, _ in labelled), f"the data set {name}")
        for image, label, split in labelled:
            self._images[names[label], split].append(image)
        images = [image for of_class in self._images.values() for image in of_class]
        self._are_files = all(isinstance(image, str | os.PathLike) for image in images)
        if not images or not (self._are_files or all(map(_is_pixels, images))):
            shapes = "(height, width) or (height, width, 3), or with a last channel of alpha"
            raise InputError(f"{name} must give paths, or else uint8 arrays of {shapes}.")
        if unknown := {split for _, split in self._images} - {"train", "test"}:
            raise InputError(f"{name} gives the split {unknown.pop()!r}. It must be 'train' or 'test'.")
        self.classes = sorted({label for label, _ in self._images})

    def files(self, name: str, split: Split) -> list[ImageFile]:
        if not self._images[name, split]:
            raise InputError(f"class '{name}' has no {split} images in {self._name}.")
        images = self._images[name, split]
        if self._are_files:
            return [ImageFile(str(image)) for image in images]
        # Arrays have no paths, so messages name them by number.
        return [ImageFile(f"{split} image {number} of '{name}'") for number in range(1, len(images) + 1)]

    def plain_files(self, name: str, split: Split) -> list[ImageFile] | None:
        return self.files(name, split) if self._are_files else None

    def fingerprint(self, name: str, split: Split) -> str:
        if self._are_files:
            return super().fingerprint(name, split)
        content = hashlib.sha256()
        for pixels in self._images[name, split]:
            content.update(repr(pixels.shape).encode() + pixels.tobytes())
        return content.hexdigest()

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        from PIL import Image

        from cil_bench.data.decoding.image_files import as_shown

        if self._are_files:
            return super().load(name, split, value_range)
        return (as_shown(Image.fromarray(pixels), value_range) for pixels in self._images[name, split])


def _is_pixels(image: object) -> bool:
    """Tells whether this is an array of bytes that holds a grey or colour image, with or without alpha."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        return False
    return image.size > 0 and image.ndim > 1 and image.shape[2:] in ((), (2,), (3,), (4,))
