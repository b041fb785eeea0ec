"""Shows transparent images as a viewer does, on white."""

import numpy as np
from PIL import Image

from cil_bench.data.decoding.findings import VANISHED

# Pillow stretches grey of 2 and 4 bits to bytes, and leaves the transparent value as the file has it.
_KEY_SCALES = {"L;2": 85, "L;4": 17}


def opacity(image: Image.Image, raw_mode: str, deep_values: np.ndarray | None) -> np.ndarray | None:
    """Returns the image's alpha as (height, width) bytes, or None if no pixel is at all transparent.

    `raw_mode` and `deep_values` are what the functions of those names in `bit_depth` give for the image.
    """
    if not image.has_transparency_data:
        return None
    if image.mode in ("P", "PA"):
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    elif image.mode[-1] in "Aa":
        alpha = np.asarray(image.getchannel(len(image.getbands()) - 1))
    else:
        # One colour stands for transparency.
        key = np.array(image.info["transparency"]) * _KEY_SCALES.get(raw_mode, 1)
        values = np.asarray(image) if deep_values is None else deep_values
        if values.dtype == bool:
            key = key > 0
        elif values.dtype == np.uint8 and key.max() > 255:
            key = key >> 8
        is_transparent = (np.atleast_3d(values) == key).all(2)
        alpha = np.where(is_transparent, 0, 255).astype(np.uint8)
    return alpha if alpha.min() < 255 else None


def on_white(image: Image.Image, alpha: np.ndarray) -> Image.Image:
    """Returns the image in RGB on a white ground. Its `info` notes whether that made a drawing vanish."""
    # Pillow converts premultiplied grey only to plain grey.
    colours = (image.convert("LA") if image.mode == "La" else image).convert("RGBA").convert("RGB")
    shown = Image.composite(colours, Image.new("RGB", image.size, "white"), Image.fromarray(alpha))
    shown.info = {key: value for key, value in image.info.items() if key != "transparency"}
    shown.info[VANISHED] = bool(alpha.min() < alpha.max() and np.asarray(shown).min() == 255)
    return shown
