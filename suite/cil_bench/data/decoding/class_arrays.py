"""Decodes a class's images once, into an array in the cache that all trials map into memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from cil_bench.base.files import replacing
from cil_bench.data.decoding.findings import Findings
from cil_bench.spec.trial import Framing

_MAX_ASPECT = 50


def squared(image: Image.Image, framing: Framing) -> Image.Image:
    """Returns the RGB image that the network sees: its shorter side is resized, and its centre is cut out."""
    mode = InterpolationMode(framing.interpolation)
    resized = transforms.resize(_in_colour(image), [framing.resize], mode)
    return transforms.center_crop(resized, [framing.size])


def _in_colour(image: Image.Image) -> Image.Image:
    """Converts an image to RGB. Of an extremely thin one, it keeps only the central square."""
    if max(image.size) > _MAX_ASPECT * min(image.size):
        # Scaled whole, a thin strip would fill the memory.
        image = transforms.center_crop(image, [min(image.size)])
    # Pillow warns when a palette's transparency is dropped directly.
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(
    load: Callable[[], Iterable[Image.Image]], count: int, framing: Framing, uncropped: bool, target: Path
) -> Findings:
    """Writes the `count` images that `load` gives to `target` as an array of squares, and returns what it noticed.

    Equal squares that are smaller than the framing are kept as they are, and enlarged when they are used. Others
    are framed; or, if `uncropped`, squeezed whole into a square, and stored with the shape that they stand for.
    """
    with replacing(target) as scratch:
        findings = Findings()
        if not _wrote_small_squares(findings.noting(load()), count, framing.size, scratch):
            findings = Findings()
            side = framing.resize if uncropped else framing.size
            pixels = np.dtype((np.uint8, (side, side, 3)))
            item = np.dtype([("pixels", pixels), ("shape", "<i4", 2)]) if uncropped else pixels
            with _array_file(scratch, count, item) as file:
                for image in findings.noting(load()):
                    if uncropped:
                        square, shape = squeezed(image, framing)
                        file.write(square.tobytes() + shape.tobytes())
                    else:
                        file.write(squared(image, framing).tobytes())
    if not uncropped:
        findings.flat = [row for row, image in enumerate(np.load(target, "r")) if _has_one_colour(image)]
    return findings


def _has_one_colour(image: np.ndarray) -> bool:
    first_row = image[0]
    # Nearly every image already fails on its first row, which is quick to test.
    return bool((first_row == first_row[0]).all() and (image == first_row).all())


def squeezed(image: Image.Image, framing: Framing) -> tuple[Image.Image, np.ndarray]:
    """Returns the whole image squeezed into a square, and the height and width that the square stands for."""
    image = _in_colour(image)
    shape = np.array([framing.resize * length // min(image.size) for length in (image.height, image.width)], "<i4")
    square = image.resize((framing.resize, framing.resize), Image.Resampling[framing.interpolation.upper()])
    return square, shape


def _wrote_small_squares(images: Iterable[Image.Image], count: int, size: int, target: Path) -> bool:
    """Writes the images as they are if all are equal squares smaller than `size`, and tells whether they were."""
    images = iter(images)
    first = next(images)
    if not first.width == first.height < size:
        return False
    with _array_file(target, count, np.dtype((np.uint8, (*first.size, 3)))) as file:
        for image in itertools.chain([first], images):
            if image.size != first.size:
                return False
            file.write(_in_colour(image).tobytes())
    return True


@contextmanager
def _array_file(path: Path, count: int, item: np.dtype) -> Iterator[IO[bytes]]:
    """Opens a .npy file for `count` items and writes its header, so that the caller can add them one by one."""
    with path.open("wb") as file:
        header = {
            "descr": np.lib.format.dtype_to_descr(item.base),
            "fortran_order": False,
            "shape": (count, *item.shape),
        }
        np.lib.format.write_array_header_1_0(file, header)
        yield file
