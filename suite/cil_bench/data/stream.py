"""A trial's images, task by task."""

from collections.abc import Callable
from functools import reduce
from operator import add
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from cil_bench.data.images import Images
from cil_bench.data.scenario import hold_out
from cil_bench.spec.trial import Trial


def task_images(
    trial: Trial, task: int, split: Literal["train", "validation", "test"], locate: Callable[[str], Path]
) -> Images:
    classes = []
    for label, entry in zip(trial.task_labels[task], trial.tasks[task], strict=True):
        file = entry.test if split == "test" else entry.train
        assert file is not None, "search trials have no test images"
        array = np.asarray(np.load(locate(file), mmap_mode="r"))
        rows = np.arange(len(array))
        if split != "test":
            train, validation = hold_out(len(array), trial.validation, trial.seed, entry.name)
            rows = train if split == "train" else validation
        classes.append(Images.of(array, torch.full((len(rows),), label), rows))
    return reduce(add, classes)
