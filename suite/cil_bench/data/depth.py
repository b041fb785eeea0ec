"""Pixels of more than 8 bits, which one scale for the whole data set turns into bytes."""

import re
import sys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFile

from cil_bench.data.findings import SEEN

_DEEP_COLOUR = re.compile("(RGB[AX]?|LA);16[BLN]")


def deep_values(file: ImageFile.ImageFile, path: str) -> np.ndarray | None:
    """(height, width) or (height, width, 3), or `None` for an image of bytes."""
    if file.mode == "F" or file.mode.startswith("I"):
        return np.asarray(file)
    if not file.tile or not _DEEP_COLOUR.fullmatch(_raw_mode(file.tile[0].args)) or file.mode not in ("RGB", "RGBA"):
        return None
    if _raw_mode(file.tile[0].args).startswith("LA"):
        return np.asarray(file)[..., :3].astype(np.uint16) << 8
    # Of 16-bit colour Pillow reads only the high bytes. Told of the other byte order, it gives the low ones.
    with Image.open(path) as again:
        again.tile = [tile._replace(args=_in_other_order(tile.args)) for tile in again.tile]
        return (np.asarray(file).astype(np.uint16) << 8 | np.asarray(again))[..., :3]


def as_bytes(values: np.ndarray, value_range: Sequence[float] | None) -> Image.Image:
    """Without a range, floats are taken to run to 255 and whole numbers to 65,535. NaN becomes black."""
    is_float = values.dtype.kind == "f"
    low, high = value_range or (0, 255 if is_float else 65_535)
    if value_range:
        scaled = np.rint((values.astype(np.float64) - low) * (255 / (high - low)))
    else:
        scaled = values if is_float else values >> 8
    image = Image.fromarray(np.nan_to_num(scaled).clip(0, 255).astype(np.uint8))
    finite = values[np.isfinite(values)]
    image.info[SEEN] = (float(finite.min()), float(finite.max()), low, high) if finite.size else (low, low, low, high)
    return image


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _in_other_order(arguments: tuple | str | None) -> tuple | str:
    mode = _raw_mode(arguments)
    is_big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
    other = mode[:-1] + ("L" if is_big else "B")
    return (other, *arguments[1:]) if isinstance(arguments, tuple) else other
