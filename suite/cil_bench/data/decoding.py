"""Decodes a class's images once, into an array in the cache that all trials map into memory."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from torchvision.transforms.v2 import functional as transforms

from cil_bench.errors import InputError
from cil_bench.files import replacing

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


def squared(image: Image.Image, size: int) -> Image.Image:
    """In RGB, with the shorter side scaled to `size` and the centre kept."""
    if max(image.size) > _MAX_ASPECT * min(image.size):
        # Scaled whole, a thin strip would fill the memory.
        image = transforms.center_crop(image, [min(image.size)])
    # Pillow warns when a palette's transparency is dropped directly.
    colours = (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    return transforms.center_crop(transforms.resize(colours, [size]), [size])


def decode(images: Iterable[Image.Image], count: int, size: int, target: Path) -> None:
    """Writes (count, size, size, 3) bytes."""
    with replacing(target) as scratch, scratch.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, size, size, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        for image in images:
            file.write(squared(image, size).tobytes())
