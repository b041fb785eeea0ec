"""Stored images of earlier classes, held to the declared budget."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.data.images import Images, Stored, padded
from cil_bench.plugin import MemoryBudget
from cil_bench.spec.trial import Framing


class Memory(nn.Module):
    """Holds copies, so nothing leads from a stored image back to the rest of its class."""

    def __init__(self, budget: MemoryBudget, framing: Framing, crops_at_random: bool) -> None:
        super().__init__()
        self.budget = budget
        self._framing = framing
        self._uncropped = crops_at_random
        self._hold(torch.empty(0, framing.size, framing.size, 3, dtype=torch.uint8), None, torch.empty(0).long(), {})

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
        self._keep(images, torch.cat([images.labels[:0], *ranks]))

    def capacity(self, classes: int) -> int:
        """Images of all classes together."""
        return self.budget.images * (classes if self.budget.per_class else 1)

    def replace(self, images: Images, classes: int) -> None:
        """Stores these in place of all others, in this order, however they divide among the classes."""
        if len(images) > self.capacity(classes):
            raise RuntimeError(f"A part stores {len(images)} images, and declares {self.capacity(classes)}.")
        self._keep(images, torch.arange(len(images)))

    def _keep(self, images: Images, kept: Tensor) -> None:
        pixels = self._pixels[:0].clone()
        shapes = None
        # Under a plain framing, what is stored and counted is what the network sees.
        if len(kept) and self._framing.is_plain and not self._uncropped:
            pixels = images.pixels(kept)
        elif len(kept):
            pixels, shapes = images._stored(kept, self._uncropped)
        self._hold(pixels, shapes, images.labels[kept], images.subset(kept).remembered)

    def remember(self, name: str, rows: Tensor, values: Tensor) -> None:
        """Stores (len(rows), …) floats with these rows of `images`, for as long as those are kept.

        Batches of the images then carry them in `remembered`. NaN fills what an image lacks.
        """
        held = self._images.remembered
        values = values.detach().float().cpu()
        table = padded(held.get(name), len(self._images), values)
        table[rows.cpu()] = padded(values, len(values), table)
        self._hold(self._pixels, self._shapes, self._images.labels, {**held, name: table})

    def get_extra_state(self) -> dict[str, Any]:
        labels = self._images.labels
        remembered = dict(self._images.remembered)
        return {"pixels": self._pixels, "shapes": self._shapes, "labels": labels, "remembered": remembered}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._hold(state["pixels"], state["shapes"], state["labels"], state["remembered"])

    def _hold(self, pixels: Tensor, shapes: Tensor | None, labels: Tensor, remembered: Mapping[str, Tensor]) -> None:
        stored = Stored.of(pixels.numpy()) if shapes is None else Stored(pixels.numpy(), shapes.numpy())
        self._pixels = pixels
        self._shapes = shapes
        self._images = Images._in(stored, labels, self._framing)
        self._images.remembered = remembered
