"""Stored images of earlier classes, held to the declared budget."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.data.images import Images, padded
from cil_bench.plugin import MemoryBudget


class Memory(nn.Module):
    """Holds copies, so nothing leads from a stored image back to the rest of its class."""

    def __init__(self, budget: MemoryBudget, image_size: int) -> None:
        super().__init__()
        self.budget = budget
        self._hold(torch.empty(0, image_size, image_size, 3, dtype=torch.uint8), torch.empty(0, dtype=torch.long), {})

    @property
    def images(self) -> Images:
        return self._images

    def allowance(self, classes: int) -> int:
        """Images per class. A total budget is rounded down, so it is never exceeded."""
        return self.budget.images if self.budget.per_class else self.budget.images // classes

    def add(self, ranked: Images, classes: int) -> None:
        """Stores new classes' images, best first, then cuts every class to its allowance among `classes`."""
        images = self.images + ranked
        ranks = [(images.labels == label).nonzero()[: self.allowance(classes), 0] for label in images.labels.unique()]
        kept = torch.cat([images.labels[:0], *ranks])
        pixels = images.pixels(kept) if len(kept) else self._pixels[:0].clone()
        self._hold(pixels, images.labels[kept], images.subset(kept).remembered)

    def remember(self, name: str, rows: Tensor, values: Tensor) -> None:
        """Stores (len(rows), …) floats with these rows of `images`, for as long as those are kept.

        Batches of the images then carry them in `remembered`. NaN fills what an image lacks.
        """
        held, values = self._images.remembered, values.detach().float().cpu()
        table = padded(held.get(name), len(self._images), values)
        table[rows.cpu()] = padded(values, len(values), table)
        self._hold(self._pixels, self._images.labels, {**held, name: table})

    def get_extra_state(self) -> dict[str, Any]:
        return {"pixels": self._pixels, "labels": self._images.labels, "remembered": dict(self._images.remembered)}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._hold(state["pixels"], state["labels"], state.get("remembered", {}))

    def _hold(self, pixels: Tensor, labels: Tensor, remembered: Mapping[str, Tensor]) -> None:
        self._pixels, self._images = pixels, Images.of(pixels.numpy(), labels)
        self._images.remembered = remembered
