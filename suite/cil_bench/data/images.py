"""A set of labelled images, and a batch of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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
    remembered: Mapping[str, Tensor] = field(default_factory=dict)
    """(batch, …) by name: what the memory stores with its images. It is NaN for an image that has none."""


class Images:
    """Decoded images. A set refers to the arrays of its own classes and to nothing else."""

    def __init__(
        self,
        arrays: Sequence[np.ndarray],
        array_of: np.ndarray,
        rows: np.ndarray,
        labels: Tensor,
        remembered: Mapping[str, Tensor] | None = None,
    ) -> None:
        self._arrays = list(arrays)
        self._array_of = array_of
        self.rows = rows
        """Each image's position among its class's files."""
        self.labels = labels
        self.remembered = remembered or {}
        """(images, …) by name; see `Memory.remember`."""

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
            {name: _joined(self, other, name) for name in {**self.remembered, **other.remembered}},
        )

    def subset(self, indices: Tensor) -> "Images":
        chosen = indices.cpu().numpy()
        remembered = {name: values[indices.cpu()] for name, values in self.remembered.items()}
        return Images(self._arrays, self._array_of[chosen], self.rows[chosen], self.labels[indices.cpu()], remembered)

    def pixels(self, indices: Tensor) -> Tensor:
        """A copy of some images: (len(indices), size, size, 3) bytes."""
        chosen = indices.cpu().numpy()
        pairs = zip(self._array_of[chosen].tolist(), self.rows[chosen].tolist(), strict=True)
        return torch.from_numpy(np.stack([self._arrays[array][row] for array, row in pairs]))


def padded(values: Tensor | None, rows: int, like: Tensor) -> Tensor:
    """A copy of (rows, …) `values` that is at least as wide as `like`, as logits widen with each task. Gaps are NaN."""
    if values is None:
        return like.new_full((rows, *like.shape[1:]), torch.nan)
    wider = like.new_full((rows, *map(max, values.shape[1:], like.shape[1:])), torch.nan)
    wider[tuple(map(slice, values.shape))] = values
    return wider


def _joined(first: Images, second: Images, name: str) -> Tensor:
    own, other = first.remembered.get(name), second.remembered.get(name)
    head = padded(own, len(first), first.remembered[name] if other is None else other)
    return torch.cat([head, padded(other, len(second), head)])
