"""Prepares a user's image just as a study prepared its test images."""

import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from cil_bench.base.errors import InputError
from cil_bench.data.decoding.class_arrays import squared
from cil_bench.data.decoding.findings import SEEN, VANISHED, scale_problem
from cil_bench.data.decoding.image_files import as_shown, image_from_bytes, open_image
from cil_bench.data.resampling import framed
from cil_bench.spec.trial import Framing, Trial


def framed_pixels(source: object, trial: Trial) -> np.ndarray:
    """Returns an image as the trial's network takes it: a uint8 array of shape (size, size, 3).

    `source` is a path, a Pillow image, a uint8 array or a file's bytes.
    """
    image = _opened(source, trial.value_range)
    name = str(source) if isinstance(source, str | os.PathLike) else "an image"
    _refuse_if_misread(image, name, trial)
    framing = trial.framing
    is_small_square = image.width == image.height and image.width < framing.size
    if not is_small_square:
        return np.array(squared(image, framing))
    # A study keeps small squares as they are, and enlarges them itself.
    small = torch.from_numpy(np.array(squared(image, Framing(image.width, image.width))))
    return framed(small[None], torch.full((1, 2), framing.resize), framing)[0].numpy()


def is_image_array(source: object) -> bool:
    """Says whether `source` is one image as an array: uint8, and of (height, width) or (height, width, 2 to 4)."""
    if not isinstance(source, np.ndarray) or source.dtype != np.uint8:
        return False
    return source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (2, 3, 4))


def _refuse_if_misread(image: Image.Image, name: str, trial: Trial) -> None:
    """Refuses an image that opening has left blank, or whose values are on another scale than the study's."""
    if image.info.get(VANISHED):
        raise InputError(f"{name} is white on transparent ground, and so is blank on white. Save it on a dark ground.")
    if SEEN in image.info:
        low, high, black, white = image.info[SEEN]
        if scale_problem(low, high, black, white, is_stated=bool(trial.value_range)):
            problem = f"{name} has values from {low:g} to {high:g}, and the study's scale is {black:g} to {white:g}."
            raise InputError(f"{problem} Save it as the study's own images are saved.")


def _opened(source: object, value_range: list[float] | None) -> Image.Image:
    """Returns `source` as a viewer would show it, in whichever of the accepted forms it comes."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(f"there is no image file {path}.")
        return open_image(str(path), value_range=value_range)
    if isinstance(source, bytes | bytearray):
        return image_from_bytes(bytes(source), "an image's bytes", value_range=value_range)
    if isinstance(source, np.ndarray) and is_image_array(source) and source.size:
        return as_shown(Image.fromarray(source), value_range)
    if isinstance(source, Image.Image):
        try:
            return as_shown(source, value_range)
        # Each of Pillow's readers fails in ways of its own. Its file may yet be read without the metadata.
        except Exception as error:
            if file := getattr(source, "filename", None):
                return open_image(os.fsdecode(file), value_range=value_range)
            raise InputError(f"cannot decode a Pillow image ({error}).") from None
    given = type(source).__name__
    if isinstance(source, np.ndarray):
        given = f"an array of {source.dtype} with the shape {source.shape}"
    forms = "a path, a Pillow image, a file's bytes, or a uint8 array of (height, width) or (height, width, 2 to 4)"
    raise InputError(f"an image must be {forms}, not {given}.")
