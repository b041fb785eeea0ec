"""Decodes a class's images once, into an array in the cache that all trials map into memory."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from cil_bench.errors import InputError
from cil_bench.files import replacing
from cil_bench.spec.trial import Framing

# Pillow refuses twice its own limit. Below that it only warns.
MAX_PIXELS = 2 * (Image.MAX_IMAGE_PIXELS or 0)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
_MAX_ASPECT = 50


def open_image(path: str, box: tuple[int, int, int, int] | None = None) -> Image.Image:
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file if box is None else _stretched_crop(file, box))
    except Image.DecompressionBombError:
        raise InputError(f"cannot decode {path}: it is over the limit of {MAX_PIXELS:,} pixels. Shrink it.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot decode {path} ({error}). Replace or remove it.") from None
    # Pillow would clip 16-bit values at 255 instead of scaling them.
    return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if image.mode.startswith("I") else image


def _stretched_crop(image: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    """Made square, as in ProtoPNet: keeping a box's centre would cut off heads and tails."""
    left, top, right, bottom = box
    part = image.crop((max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)))
    return part.resize((max(part.size),) * 2, Image.Resampling.BILINEAR)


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
) -> None:
    """Writes an array of `count` square images.

    Equal squares that are smaller than the framing are kept as they are, and enlarged when they are used. Others
    are framed; or, if `uncropped`, squeezed whole into a square, and stored with the shape that they stand for.
    """
    with replacing(target) as scratch:
        if _wrote_small_squares(load(), count, framing.size, scratch):
            return
        side = framing.resize if uncropped else framing.size
        pixels = np.dtype((np.uint8, (side, side, 3)))
        with _array_file(
            scratch, count, np.dtype([("pixels", pixels), ("shape", "<i4", 2)]) if uncropped else pixels
        ) as file:
            for image in load():
                file.write(_squeezed(image, framing) if uncropped else squared(image, framing).tobytes())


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
