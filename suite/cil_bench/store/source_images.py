"""Keeps the training images that prototypes were projected onto, so that `explain` needs no data set.

No part can reach them, and they do not count as a method's stored bytes.
"""

import io
import zipfile

import numpy as np
from PIL import Image
from torch import Tensor

from cil_bench.data.images import Images
from cil_bench.store.checkpoint_names import trial_folder
from cil_bench.store.storage import Storage
from cil_bench.zips import read_member


def save_source_images(storage: Storage, key: str, step: int, train: Images, sources: Tensor) -> None:
    """`sources` are those of the step's classes; see `PrototypeHead.sources`."""
    indices = sources[..., 0].unique()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for index in indices[indices >= 0]:
            with archive.open(f"{int(index)}.jpg", "w") as file:
                Image.fromarray(train.pixels(index[None])[0].numpy()).save(file, "JPEG", quality=90, subsampling=0)
    storage.write(_archive(key, step), buffer.getvalue())


def load_source_image(storage: Storage, key: str, step: int, index: int) -> np.ndarray | None:
    """`None` if it was not kept, or is damaged."""
    try:
        image = read_member(storage.read(_archive(key, step)), f"{index}.jpg")
    except FileNotFoundError:
        return None
    return None if image is None else np.asarray(Image.open(io.BytesIO(image)))


def _archive(key: str, step: int) -> str:
    return f"{trial_folder(key)}/sources-{step:04}.zip"
