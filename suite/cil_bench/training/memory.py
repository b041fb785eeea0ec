"""Stored images of earlier classes, held to the declared budget."""

import torch
from torch import Tensor, nn

from cil_bench.data.images import Images
from cil_bench.plugin import MemoryBudget


class Memory(nn.Module):
    """Holds copies, so nothing leads from a stored image back to the rest of its class."""

    def __init__(self, budget: MemoryBudget, image_size: int) -> None:
        super().__init__()
        self.budget = budget
        self._pixels = torch.empty(0, image_size, image_size, 3, dtype=torch.uint8)
        self._labels = torch.empty(0, dtype=torch.long)

    @property
    def images(self) -> Images:
        return Images.of(self._pixels.numpy(), self._labels)

    def allowance(self, classes: int) -> int:
        """Images per class. A total budget is rounded down, so it is never exceeded."""
        return self.budget.images if self.budget.per_class else self.budget.images // classes

    def add(self, ranked: Images, classes: int) -> None:
        """Stores new classes' images, best first, then cuts every class to its allowance among `classes`."""
        images = self.images + ranked
        ranks = [(images.labels == label).nonzero()[: self.allowance(classes), 0] for label in images.labels.unique()]
        kept = torch.cat([self._labels[:0], *ranks])
        self._pixels = images.pixels(kept) if len(kept) else self._pixels[:0].clone()
        self._labels = images.labels[kept]

    def get_extra_state(self) -> dict[str, Tensor]:
        return {"pixels": self._pixels, "labels": self._labels}

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        self._pixels, self._labels = state["pixels"], state["labels"]
