"""Prepares a user's image just as a study prepared its test images."""

import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from cil_bench.data.decoding import squared
from cil_bench.data.findings import SEEN, VANISHED, scale_problem
from cil_bench.data.resampling import framed
from cil_bench.data.viewing import as_shown, image_from_bytes, open_image
from cil_bench.errors import InputError
from cil_bench.spec.trial import Framing, Trial


def framed_pixels(source: object, trial: Trial) -> np.ndarray:
    """(size, size, 3) bytes, of a path, a Pillow image, an array of bytes or a file's content."""
    image, framing = _opened(source, trial.value_range), trial.framing
    name = source if isinstance(source, str | os.PathLike) else "an image"
    if image.info.get(VANISHED):
        raise InputError(f"{name} is white on transparent ground, and so is blank on white. Save it on a dark ground.")
    if SEEN in image.info:
        low, high, black, white = image.info[SEEN]
        if scale_problem(low, high, black, white, is_stated=bool(trial.value_range)):
            problem = f"{name} has values from {low:g} to {high:g}, and the study's scale is {black:g} to {white:g}."
            raise InputError(f"{problem} Save it as the study's own images are saved.")
    if not image.width == image.height < framing.size:
        return np.array(squared(image, framing))
    # A study keeps small squares as they are, and enlarges them itself.
    small = torch.from_numpy(np.array(squared(image, Framing(image.width, image.width))))
    return framed(small[None], torch.full((1, 2), framing.resize), framing)[0].numpy()


def _opened(source: object, value_range: list[float] | None) -> Image.Image:
    if isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).is_file():
            raise InputError(f"there is no image file {path}.")
        return open_image(str(path), value_range=value_range)
    if isinstance(source, bytes | bytearray):
        return image_from_bytes(bytes(source), "an image's bytes", value_range=value_range)
    if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.size:
        if source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (2, 3, 4)):
            return as_shown(Image.fromarray(source), value_range)
    elif isinstance(source, Image.Image):
        try:
            return as_shown(source, value_range)
        # Each of Pillow's readers fails in ways of its own. Its file may yet be read without the metadata.
        except Exception as error:
            if file := getattr(source, "filename", None):
                return open_image(os.fsdecode(file), value_range=value_range)
            raise InputError(f"cannot decode a Pillow image ({error}).") from None
    given = f"an array of {source.dtype} with the shape {source.shape}" if isinstance(source, np.ndarray) else None
    forms = "a path, a Pillow image, a file's bytes, or a uint8 array of (height, width) or (height, width, 2 to 4)"
    raise InputError(f"an image must be {forms}, not {given or type(source).__name__}.")
