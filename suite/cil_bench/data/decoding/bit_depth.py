"""Turns pixels of more than 8 bits into bytes, on one scale for the whole data set."""

import io
import re
import sys
from collections.abc import Sequence

import numpy as np
from PIL import Image

from cil_bench.data.decoding.findings import SEEN

_DEEP_COLOUR = re.compile("(RGB[AX]?|LA);16[BLN]")


def raw_mode(image: Image.Image) -> str:
    """Returns Pillow's name for how the file stores its pixels. Pillow forgets this once it has loaded them."""
    tiles = getattr(image, "tile", None)
    return _raw_mode(tiles[0].args) if tiles else image.mode


def deep_values(image: Image.Image, content: bytes | None) -> np.ndarray | None:
    """Returns an image's values of more than 8 bits, or None for an image of bytes.

    They are (height, width) or (height, width, 3). Those of a colour image can be read only from the file's `content`.
    """
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    if content is None or not _DEEP_COLOUR.fullmatch(raw_mode(image)) or image.mode not in ("RGB", "RGBA"):
        return None
    if raw_mode(image).startswith("LA"):
        return np.asarray(image)[..., :3].astype(np.uint16) << 8
    # Of 16-bit colour Pillow reads only the high bytes. Told of the other byte order, it gives the low ones.
    with Image.open(io.BytesIO(content)) as again:
        again.tile = [tile._replace(args=_in_other_order(tile.args)) for tile in again.tile]
        high_bytes = np.asarray(image).astype(np.uint16)
        low_bytes = np.asarray(again)
        return (high_bytes << 8 | low_bytes)[..., :3]


def as_bytes(values: np.ndarray, value_range: Sequence[float] | None, alpha: np.ndarray | None) -> Image.Image:
    """Scales `values` to an image of bytes, and notes in its `info` which part of the scale they use.

    Without a range, floats are taken to run to 255 and whole numbers to 65,535. NaN becomes black.
    """
    is_float = values.dtype.kind == "f"
    default_range = (0, 255) if is_float else (0, 65_535)
    low, high = value_range or default_range
    if value_range:
        scaled = np.rint((values.astype(np.float64) - low) * (255 / (high - low)))
    else:
        scaled = values if is_float else values >> 8
    image = Image.fromarray(np.nan_to_num(scaled).clip(0, 255).astype(np.uint8))
    visible = values if alpha is None else values[alpha > 0]
    if alpha is not None and (visible == visible[:1]).all():
        # A drawing in one colour has its shape in the transparency, and so suits any scale.
        visible = np.array([low, high])
    finite = visible[np.isfinite(visible)]
    image.info[SEEN] = (float(finite.min()), float(finite.max()), low, high) if finite.size else (low, low, low, high)
    return image


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _in_other_order(arguments: tuple | str | None) -> tuple | str:
    """Returns the arguments of one of Pillow's tiles, with the opposite byte order in their raw mode."""
    mode = _raw_mode(arguments)
    is_big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
    other = mode[:-1] + ("L" if is_big else "B")
    return (other, *arguments[1:]) if isinstance(arguments, tuple) else other
