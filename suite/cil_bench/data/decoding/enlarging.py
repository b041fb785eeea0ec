"""Frames one image that is stored at its own size. The driver needs this without torch."""

import numpy as np
from PIL import Image

from cil_bench.spec.trial import Framing


def as_seen(stored: np.ndarray, framing: Framing) -> np.ndarray:
    if len(stored) == framing.size:
        return np.array(stored)
    large = Image.fromarray(stored).resize((framing.resize,) * 2, Image.Resampling[framing.interpolation.upper()])
    first = round((framing.resize - framing.size) / 2)
    return np.array(large.crop((first, first, first + framing.size, first + framing.size)))
