"""Enlarges one image that is stored at its own small size. It needs no torch, so reports can use it."""

import numpy as np
from PIL import Image

from cil_bench.spec.trial import Framing


def as_seen(stored: np.ndarray, framing: Framing) -> np.ndarray:
    """Returns a stored (side, side, 3) image as the network sees it: enlarged and cropped, if it was stored small."""
    if len(stored) == framing.size:
        return np.array(stored)
    large = Image.fromarray(stored).resize(
        (framing.resize, framing.resize), Image.Resampling[framing.interpolation.upper()]
    )
    first = round((framing.resize - framing.size) / 2)
    return np.array(large.crop((first, first, first + framing.size, first + framing.size)))
