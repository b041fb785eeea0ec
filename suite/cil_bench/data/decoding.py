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

from cil_bench.data.findings import Findings
from cil_bench.files import replacing
from cil_bench.spec.trial import Framing

_MAX_ASPECT = 50


def squared(image: Image.Image, framing: Framing) -> Image.Image:
    """What the network sees, in RGB."""
    mode = InterpolationMode(framing.interpolation)
    return transforms.center_crop(transforms.resize(_in_colour(image), [framing.resize], mode), [framing.size])


def _in_colour(image: Image.Image) -> Image.Image:
    if max(image.size) > _MAX_ASPECT * min(image.size):
        # Scaled whole, a thin strip would fill the memory.
        image = transforms.center_crop(image, [min(image.size)])
    # Pillow warns when a palette's transparency is dropped directly.
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


def decode(
    load: Callable[[], Iterable[Image.Image]], count: int, framing: Framing, uncropped: bool, target: Path
) -> Findings:
    """Writes an array of `count` square images.

    Equal squares that are smaller than the framing are kept as they are, and enlarged when they are used. Others
    are framed; or, if `uncropped`, squeezed whole into a square, and stored with the shape that they stand for.
    """
    with replacing(target) as scratch:
        findings = Findings()
        if not _wrote_small_squares(findings.noting(load()), count, framing.size, scratch):
            findings, side = Findings(), framing.resize if uncropped else framing.size
            pixels = np.dtype((np.uint8, (side, side, 3)))
            item = np.dtype([("pixels", pixels), ("shape", "<i4", 2)]) if uncropped else pixels
            with _array_file(scratch, count, item) as file:
                for image in findings.noting(load()):
                    file.write(_squeezed(image, framing) if uncropped else squared(image, framing).tobytes())
    for row, image in enumerate(() if uncropped else np.load(target, "r")):
        if (image[0] == image[0, 0]).all() and (image == image[0]).all():
            findings.flat.append(row)
    return findings


def _squeezed(image: Image.Image, framing: Framing) -> bytes:
    image = _in_colour(image)
    shape = np.array([framing.resize * length // min(image.size) for length in image.size[::-1]], "<i4")
    return (
        image.resize((framing.resize,) * 2, Image.Resampling[framing.interpolation.upper()]).tobytes() + shape.tobytes()
    )


def _wrote_small_squares(images: Iterable[Image.Image], count: int, size: int, target: Path) -> bool:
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
    with path.open("wb") as file:
        header = {
            "descr": np.lib.format.dtype_to_descr(item.base),
            "fortran_order": False,
            "shape": (count, *item.shape),
        }
        np.lib.format.write_array_header_1_0(file, header)
        yield file
