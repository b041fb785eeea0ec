"""What a user's own loop gets for each task."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.images import Images


class NormalisedImages(Dataset[tuple[Tensor, int]]):
    """A torch `Dataset` of unaugmented (3, size, size) images, normalised as the spec's backbone expects, with labels.

    Attributes:
        targets: Each image's label.
        mean: The (3, 1, 1) or (1, 1, 1) values that were subtracted from pixels between 0 and 1.
        std: What those were then divided by.
    """

    def __init__(self, images: Images, mean: Tensor, std: Tensor) -> None:
        self._images = images
        self.targets: list[int] = images.labels.tolist()
        self.mean = mean
        self.std = std

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        label = self.targets[index]
        return self._batch(torch.tensor([int(index)]))[0], label

    def __getitems__(self, indices: list[int]) -> list[tuple[Tensor, int]]:
        """Returns several images at once. A `DataLoader` calls this, which is far quicker than one by one."""
        return list(zip(self._batch(torch.tensor(indices)), [self.targets[index] for index in indices], strict=True))

    def _batch(self, indices: Tensor) -> Tensor:
        images = to_images(self._images.pixels(indices), Draws())
        return ((images - self.mean) / self.std).contiguous()


@dataclass(frozen=True)
class Task:
    """One task of the stream, as `cil_bench.tasks` yields it.

    Attributes:
        number: Its number, counted from 1.
        train: Its training images with their labels, in a random order that follows from the seed.
        validation: Its images that are held out. There are none unless `tasks` or the spec asks for them.
        classes: The names of the classes seen, this task's included, by label.
        new_labels: The labels that no earlier task had.
        total_classes: How many classes the whole stream has.
    """

    number: int
    train: NormalisedImages = field(repr=False)
    validation: NormalisedImages = field(repr=False)
    classes: list[str]
    new_labels: range
    total_classes: int
    _evaluate: Callable[[Callable[[Tensor], Any]], float] = field(repr=False)

    def evaluate(self, model: Callable[[Tensor], Any]) -> float:
        """Scores the model on the test images of all tasks so far, and returns its accuracy. Call it once a task.

        Args:
            model: Any callable from a batch of normalised images to (batch, classes seen) scores. If it has an output
                for each of the `total_classes`, those of classes still to come are ignored. A torch module is put into
                evaluation mode meanwhile, and gets the images on its own device. Any other gets them on the CPU.
        """
        return self._evaluate(model)
