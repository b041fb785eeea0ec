"""A trial's images, task by task."""

from collections.abc import Callable
from functools import reduce
from operator import add
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from cil_bench.data.images import Images, Stored
from cil_bench.data.scenario import hold_out
from cil_bench.spec.trial import Framing, Trial


def task_images(
    trial: Trial, task: int, split: Literal["train", "validation", "test"], locate: Callable[[str], Path]
) -> Images:
    classes = []
    for label, entry in zip(trial.task_labels[task], trial.tasks[task], strict=True):
        file = entry.test if split == "test" else entry.train
        assert file is not None, "search trials have no test images"
        uncropped = _opened(entry.uncropped, trial.framing, locate) if entry.uncropped and split == "train" else None
        array = _opened(file, trial.framing, locate, uncropped)
        rows = np.arange(len(array.pixels))
        if split != "test":
            train, validation = hold_out(len(rows), trial.validation, trial.seed, entry.name)
            rows = train if split == "train" else validation
        classes.append(Images._in(array, torch.full((len(rows),), label), trial.framing, rows))
    return reduce(add, classes)


def _opened(entry: str, framing: Framing, locate: Callable[[str], Path], uncropped: Stored | None = None) -> Stored:
    """See `decode` for the three kinds of array."""
    array = _mapped(locate(entry))
    name = Path(entry).stem
    if array.dtype.names:
        return Stored(array["pixels"], array["shape"], name)
    return Stored.of(array, framing.size if array.shape[1] == framing.size else framing.resize, name, uncropped)


def _mapped(file: Path) -> np.ndarray:
    """NumPy's own map would keep a file open for every class. torch closes the file once it has mapped it."""
    layout = np.load(file, mmap_mode="r")
    content = torch.from_file(str(file), shared=False, size=layout.offset + layout.nbytes, dtype=torch.uint8).numpy()
    content.flags.writeable = False
    return content[layout.offset :].view(layout.dtype).reshape(layout.shape)
