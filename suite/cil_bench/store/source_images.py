"""Keeps the training images that prototypes were projected onto, so that `explain` needs no data set.

No part can reach them, and they do not count as a method's stored bytes.
"""

import io
import zipfile

import numpy as np
from PIL import Image
from torch import Tensor

from cil_bench.base.zips import read_member
from cil_bench.data.images import Images
from cil_bench.store.checkpoint_names import trial_folder
from cil_bench.store.storage import Storage


def save_source_images(storage: Storage, key: str, task_number: int, train: Images, sources: Tensor) -> None:
    """Stores, as JPEG files in one archive, the images of `train` that a task's prototypes were projected onto.

    `sources` is `PrototypeHead.sources` for the task's classes. Along its last axis the image's index comes first, and
    is negative for a prototype without a source. Tasks are numbered from 1.
    """
    indices = sources[..., 0].unique()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for index in indices[indices >= 0]:
            pixels = train.pixels(index[None])[0]
            with archive.open(f"{int(index)}.jpg", "w") as file:
                Image.fromarray(pixels.numpy()).save(file, "JPEG", quality=90, subsampling=0)
    storage.write(_archive(key, task_number), buffer.getvalue())


def load_source_image(storage: Storage, key: str, task_number: int, index: int) -> np.ndarray | None:
    """Returns the pixels of a stored source image, or `None` if it was not kept or is damaged."""
    try:
        image = read_member(storage.read(_archive(key, task_number)), f"{index}.jpg")
    except FileNotFoundError:
        return None
    return None if image is None else np.asarray(Image.open(io.BytesIO(image)))


def _archive(key: str, task_number: int) -> str:
    return f"{trial_folder(key)}/sources-{task_number:04}.zip"
