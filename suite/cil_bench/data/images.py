"""A set of labelled images, and a batch of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from cil_bench.data.resampling import framed
from cil_bench.spec.trial import Framing

# The id of an image that no `ImageStore` has, such as one that a part made.
NO_ID = -1


class Mixed(NamedTuple):
    """Says how CutMix or mixup changed a batch: each image is `own_share` itself, and else one of these `labels`."""

    labels: Tensor
    own_share: float


@dataclass(frozen=True)
class Batch:
    """Some images with their labels, on the network's device and ready to go through it.

    A batch cannot be changed. `Part.prepare` returns a copy, as in `dataclasses.replace(batch, images=...)`.

    Attributes:
        images: (batch, 3, size, size) floats from 0 to 1.
        labels: (batch,). Classes are numbered from 0, in the order in which they first appear in the stream.
        views: (batch,), or `None`. It says which transformed view each image is, if a part trains the head to tell
            views apart.
        remembered: (batch, …) floats by name, which `Memory.remember` stored with the images. They are NaN for an
            image that has none.
        rows: (batch,), on the CPU. It says where each image is in the set that it was drawn from, such as the
            phase's `data`.
        mixed: The second labels, if CutMix or mixup has changed the images. Only a method whose parts all declare
            `takes_mixed_images` gets such batches.
    """

    images: Tensor
    labels: Tensor
    views: Tensor | None = None
    remembered: Mapping[str, Tensor] = field(default_factory=dict)
    rows: Tensor | None = None
    mixed: Mixed | None = None

    @classmethod
    def _deferred(
        cls, make_images: Callable[[], Tensor], labels: Tensor, remembered: Mapping[str, Tensor], rows: Tensor
    ) -> "Batch":
        """Returns a batch whose images are made only if they are read. With cached features they seldom are."""
        batch = object.__new__(cls)
        vars(batch).update(_make_images=make_images, labels=labels, views=None, remembered=remembered, rows=rows)
        return batch

    # A type checker that saw this method would accept every misspelt attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Tensor:
            """Makes a deferred batch's images when they are first read."""
            if name != "images":
                raise AttributeError(f"a Batch has no '{name}'")
            make_images = vars(self).pop("_make_images")
            vars(self)["images"] = make_images()
            return self.images


class PixelRows(Protocol):
    """(images, side, side, 3) bytes. A NumPy array fits, and so does an object that decodes rows when it is indexed."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Any:
        """Returns a NumPy array, for one row or for an array of rows."""


class SlowRows(PixelRows, Protocol):
    """Rows that are decoded when they are read, unless they have been requested ahead."""

    shapes: np.ndarray

    def request(self, rows: Iterable[int]) -> None: ...

    def only(self, rows: np.ndarray) -> "SlowRows": ...


@dataclass(frozen=True, eq=False)
class ImageArray:
    """An array of square images of one size, such as one class's file in the cache.

    Attributes:
        pixels: (images, side, side, 3) bytes.
        shapes: (images, 2). The height and width that each image stands for, once its shorter side is scaled and
            before its centre is cut out.
        name: A name that derives from the content, under which its features may be cached. Others have none.
        uncropped: The same images with the margins that these have lost, if the trial crops at random.
        ids: (images,). Each image's id in the stream's `ImageStore`, or `NO_ID`. `None` means that none has an id.
        slow_rows: The same as `pixels`, if those are decoded on demand.
    """

    pixels: PixelRows
    shapes: np.ndarray
    name: str | None = None
    uncropped: "ImageArray | None" = None
    ids: np.ndarray | None = None
    slow_rows: SlowRows | None = None

    @classmethod
    def on_demand(cls, rows: SlowRows, name: str | None) -> "ImageArray":
        """Wraps images that are decoded when they are read."""
        return cls(rows, rows.shapes, name, slow_rows=rows)

    @classmethod
    def of(cls, pixels: PixelRows, side: int | None = None) -> "ImageArray":
        """Wraps images that stand for squares of `side`, which by default is their own."""
        shapes = np.broadcast_to(side or pixels.shape[1], (len(pixels), 2))
        return cls(pixels, shapes)


class RawImages(NamedTuple):
    """Images before they are framed: (images, side, side, 3) bytes, and the (images, 2) shapes that they stand for."""

    pixels: Tensor
    shapes: Tensor


class Images:
    """A set of labelled images, such as a task's training images or those in the memory.

    `len(images)` counts them, `first + second` joins two sets, and `subset` picks some. None of these copies pixels.
    To run a network on a set, pass it to `Context.steps`, `Context.outputs` or `Context.sample`. A part builds a set of
    its own images with `Images.of`.

    Attributes:
        labels: (images,), on the CPU.
        remembered: (images, …) floats by name. See `Memory.remember`.
        rows: (images,). Each image's row in the array that holds it. Where a task has whole classes, that is its
            position among its class's files.
    """

    def __init__(
        self,
        arrays: Sequence[ImageArray],
        array_of: np.ndarray,
        rows: np.ndarray,
        labels: Tensor,
        remembered: Mapping[str, Tensor],
        framing: Framing | None,
    ) -> None:
        """Image n is row `rows[n]` of `arrays[array_of[n]]`. Without a `framing`, the network sees it as it is."""
        self._arrays = list(arrays)
        self._array_of = array_of
        self._framing = framing
        self.rows = rows
        self.labels = labels
        self.remembered = remembered

    @classmethod
    def of(cls, array: np.ndarray, labels: Tensor, rows: np.ndarray | None = None) -> "Images":
        """Returns a set of a part's own (images, size, size, 3) bytes. It has these `rows` of them, or else all."""
        return cls._in(ImageArray.of(array), labels, None, rows)

    @classmethod
    def _in(
        cls, array: ImageArray, labels: Tensor, framing: Framing | None, rows: np.ndarray | None = None
    ) -> "Images":
        """Returns a set of one array's `rows`, or of all its images."""
        if rows is None:
            rows = np.arange(len(array.pixels))
        array_of = np.zeros(len(rows), dtype=np.int64)
        return cls([array], array_of, rows, labels, {}, framing)

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: "Images") -> "Images":
        """Returns this set's images followed by the other's."""
        names = {**self.remembered, **other.remembered}
        return Images(
            arrays=self._arrays + other._arrays,
            array_of=np.concatenate([self._array_of, other._array_of + len(self._arrays)]),
            rows=np.concatenate([self.rows, other.rows]),
            labels=torch.cat([self.labels, other.labels]),
            remembered={name: _joined_values(self, other, name) for name in names},
            framing=self._framing or other._framing,
        )

    def subset(self, indices: Tensor) -> "Images":
        """Returns the images at these positions, in this order."""
        indices = indices.cpu()
        positions = indices.numpy()
        return Images(
            arrays=self._arrays,
            array_of=self._array_of[positions],
            rows=self.rows[positions],
            labels=self.labels[indices],
            remembered={name: values[indices] for name, values in self.remembered.items()},
            framing=self._framing,
        )

    def pixels(self, indices: Tensor) -> Tensor:
        """Returns a copy of the images at these positions, as (len(indices), size, size, 3) bytes."""
        raw = self._raw(indices)
        if self._framing is None:
            return raw.pixels
        return framed(raw.pixels, raw.shapes, self._framing)

    def _ids(self) -> np.ndarray:
        """Returns each image's id in the stream's `ImageStore`, or `NO_ID`."""
        ids = np.full(len(self), NO_ID, dtype=np.int64)
        for number, array in enumerate(self._arrays):
            if array.ids is not None:
                is_member = self._array_of == number
                ids[is_member] = array.ids[self.rows[is_member]]
        return ids

    def _arrays_to_read(self, uncropped: bool) -> list[ImageArray]:
        return [array.uncropped or array for array in self._arrays] if uncropped else self._arrays

    def _request(self, batches: Sequence[Tensor], uncropped: bool) -> None:
        """Starts to decode the images at these positions in the background, if they are not decoded yet."""
        slow = [array.slow_rows for array in self._arrays_to_read(uncropped)]
        if not any(slow):
            return
        positions = torch.cat(list(batches)).cpu().numpy()
        for number, row in zip(self._array_of[positions].tolist(), self.rows[positions].tolist(), strict=True):
            if rows := slow[number]:
                rows.request([row])

    def _raw(self, indices: Tensor, uncropped: bool = False) -> RawImages:
        """Returns a copy of some images as their arrays hold them, with their margins if `uncropped`.

        If the set's arrays differ in size, the smaller images are enlarged, so that all fit into one tensor.
        """
        self._request([indices], uncropped)
        arrays = self._arrays_to_read(uncropped)
        positions = indices.cpu().numpy()
        pixels = []
        shapes = []
        for number, row in zip(self._array_of[positions].tolist(), self.rows[positions].tolist(), strict=True):
            pixels.append(arrays[number].pixels[row])
            shapes.append(arrays[number].shapes[row])
        stacked_shapes = torch.from_numpy(np.stack(shapes)).long()
        sides = {array.pixels.shape[1] for array in arrays if len(array.pixels)}
        if self._framing and len(sides) > 1:
            return enlarged(pixels, stacked_shapes, self._framing, uncropped)
        return RawImages(torch.from_numpy(np.stack(pixels)), stacked_shapes)


def enlarged(images: Sequence[np.ndarray], shapes: Tensor, framing: Framing, uncropped: bool) -> RawImages:
    """Brings square images of several sizes to the largest size at which the cache holds any."""
    side = framing.resize if uncropped else framing.size
    target = framing._replace(size=side)
    squares = torch.full_like(shapes, side)
    # An uncropped image is only scaled, and goes on standing for its shape. Any other is framed once and for all.
    scaled_to = squares if uncropped else shapes
    pixels = [framed(torch.tensor(image[None]), scaled_to[row : row + 1], target) for row, image in enumerate(images)]
    return RawImages(torch.cat(pixels), shapes if uncropped else squares)


def padded(values: Tensor | None, rows: int, like: Tensor) -> Tensor:
    """Returns a copy of (rows, …) `values` that is at least as wide as `like`, with NaN in the gaps.

    Remembered values may need it because logits widen with each task. Without `values`, all is NaN.
    """
    if values is None:
        return like.new_full((rows, *like.shape[1:]), torch.nan)
    widths = [max(pair) for pair in zip(values.shape[1:], like.shape[1:], strict=False)]
    wider = like.new_full((rows, *widths), torch.nan)
    filled_part = tuple(slice(length) for length in values.shape)
    wider[filled_part] = values
    return wider


def _joined_values(first: Images, second: Images, name: str) -> Tensor:
    """Returns what two sets remember under `name` as one tensor. At least one of them has such values."""
    of_first = first.remembered.get(name)
    of_second = second.remembered.get(name)
    like = first.remembered[name] if of_second is None else of_second
    upper = padded(of_first, len(first), like)
    lower = padded(of_second, len(second), upper)
    return torch.cat([upper, lower])
