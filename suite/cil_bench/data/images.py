"""A set of labelled images, and a batch of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """(batch, 3, size, size), from 0 to 1."""
    labels: Tensor
    """(batch,). Classes are numbered in the order in which they are taught."""
    views: Tensor | None = None
    """(batch,). Which transformed view each image is, if a part trains the head to tell them apart."""


class Images:
    """Decoded images. A set refers to the arrays of its own classes and to nothing else."""

    def __init__(self, arrays: Sequence[np.ndarray], array_of: np.ndarray, rows: np.ndarray, labels: Tensor) -> None:
        self._arrays = list(arrays)
        self._array_of = array_of
        self.rows = rows
        """Each image's position among its class's files."""
        self.labels = labels

    @classmethod
    def of(cls, array: np.ndarray, labels: Tensor, rows: np.ndarray | None = None) -> "Images":
        rows = np.arange(len(array)) if rows is None else rows
        return cls([array], np.zeros(len(rows), dtype=np.int64), rows, labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: "Images") -> "Images":
        return Images(
            self._arrays + other._arrays,
            np.concatenate([self._array_of, other._array_of + len(self._arrays)]),
            np.concatenate([self.rows, other.rows]),
            torch.cat([self.labels, other.labels]),
        )

    def subset(self, indices: Tensor) -> "Images":
        chosen = indices.cpu().numpy()
        return Images(self._arrays, self._array_of[chosen], self.rows[chosen], self.labels[indices.cpu()])

    def pixels(self, indices: Tensor) -> Tensor:
        """A copy of some images: (len(indices), size, size, 3) bytes."""
        chosen = indices.cpu().numpy()
        pairs = zip(self._array_of[chosen].tolist(), self.rows[chosen].tolist(), strict=True)
        return torch.from_numpy(np.stack([self._arrays[array][row] for array, row in pairs]))
