"""A set of labelled images, and a batch of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from cil_bench.data.resampling import framed
from cil_bench.spec.trial import Framing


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
    rows: Tensor | None = None
    """(batch,), on the CPU: where each image is in the set that it was drawn from, such as the phase's `data`."""

    @classmethod
    def _deferred(
        cls, make_images: Callable[[], Tensor], labels: Tensor, remembered: Mapping[str, Tensor], rows: Tensor
    ) -> "Batch":
        """Its images are made only if they are read. With cached features they seldom are."""
        batch = object.__new__(cls)
        vars(batch).update(_make_images=make_images, labels=labels, views=None, remembered=remembered, rows=rows)
        return batch

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Tensor:
            if name != "images":
                raise AttributeError(f"a Batch has no '{name}'")
            return vars(self).setdefault(name, vars(self).pop("_make_images")())


@dataclass(frozen=True, eq=False)
class Stored:
    """An array of square images, such as one class's in the cache."""

    pixels: np.ndarray
    """(images, side, side, 3) bytes."""
    shapes: np.ndarray
    """(images, 2): the height and width that each stands for once its shorter side is scaled, and before the crop."""
    name: str | None = None
    """Derived from the content, if the array is in the cache."""
    uncropped: "Stored | None" = None
    """The same images, with the margins that these have lost."""

    @classmethod
    def of(
        cls, pixels: np.ndarray, side: int | None = None, name: str | None = None, uncropped: "Stored | None" = None
    ) -> "Stored":
        return cls(pixels, np.broadcast_to(side or pixels.shape[1], (len(pixels), 2)), name, uncropped)


class Images:
    """Decoded images. A set refers to the arrays of its own classes and to nothing else."""

    def __init__(
        self,
        arrays: Sequence[Stored],
        array_of: np.ndarray,
        rows: np.ndarray,
        labels: Tensor,
        remembered: Mapping[str, Tensor],
        framing: Framing | None,
    ) -> None:
        self._arrays = list(arrays)
        self._array_of = array_of
        self._framing = framing
        self.rows = rows
        """Each image's position among its class's files."""
        self.labels = labels
        self.remembered = remembered
        """(images, …) by name; see `Memory.remember`."""

    @classmethod
    def of(cls, array: np.ndarray, labels: Tensor, rows: np.ndarray | None = None) -> "Images":
        """A part's own images, as (images, size, size, 3) bytes. The set has these `rows` of them, or else all."""
        return cls._in(Stored.of(array), labels, None, rows)

    @classmethod
    def _in(cls, array: Stored, labels: Tensor, framing: Framing | None, rows: np.ndarray | None = None) -> "Images":
        rows = np.arange(len(array.pixels)) if rows is None else rows
        return cls([array], np.zeros(len(rows), dtype=np.int64), rows, labels, {}, framing)

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: "Images") -> "Images":
        return Images(
            self._arrays + other._arrays,
            np.concatenate([self._array_of, other._array_of + len(self._arrays)]),
            np.concatenate([self.rows, other.rows]),
            torch.cat([self.labels, other.labels]),
            {name: _joined(self, other, name) for name in {**self.remembered, **other.remembered}},
            self._framing or other._framing,
        )

    def subset(self, indices: Tensor) -> "Images":
        kept, chosen = indices.cpu(), indices.cpu().numpy()
        remembered = {name: values[kept] for name, values in self.remembered.items()}
        return Images(
            self._arrays, self._array_of[chosen], self.rows[chosen], self.labels[kept], remembered, self._framing
        )

    def pixels(self, indices: Tensor) -> Tensor:
        """A copy of some images: (len(indices), size, size, 3) bytes."""
        pixels, shapes = self._stored(indices)
        return framed(pixels, shapes, self._framing) if self._framing else pixels

    def _stored(self, indices: Tensor, uncropped: bool = False) -> tuple[Tensor, Tensor]:
        """Some images as they are stored, and their shapes. If their sides differ, the smaller are enlarged here."""
        arrays = [(uncropped and array.uncropped) or array for array in self._arrays]
        chosen = indices.cpu().numpy()
        pairs = [
            (arrays[n], row) for n, row in zip(self._array_of[chosen].tolist(), self.rows[chosen].tolist(), strict=True)
        ]
        pixels, shapes = (
            [array.pixels[row] for array, row in pairs],
            np.stack([array.shapes[row] for array, row in pairs]),
        )
        if self._framing and len({array.pixels.shape[1] for array in arrays if len(array.pixels)}) > 1:
            side = self._framing.resize if uncropped else self._framing.size
            framing = self._framing._replace(size=side)
            for position, image in enumerate(pixels):
                shape = torch.full((1, 2), side) if uncropped else torch.from_numpy(shapes[position : position + 1])
                pixels[position] = framed(torch.tensor(image[None]), shape, framing)[0].numpy()
            shapes = shapes if uncropped else np.full_like(shapes, side)
        return torch.from_numpy(np.stack(pixels)), torch.from_numpy(shapes).long()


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
