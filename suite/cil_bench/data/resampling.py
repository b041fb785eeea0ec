"""Resizes batches of images on their device, with the arithmetic of Pillow's filters."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.base.placement import float64_device
from cil_bench.spec.trial import Framing

_SUPPORT = {"bilinear": 1.0, "bicubic": 2.0}


def _kernel(distances: Tensor, interpolation: str) -> Tensor:
    """Returns the filter's weight for source pixels at these distances, which are in pixels."""
    x = distances.abs()
    if interpolation == "bilinear":
        return (1 - x).clamp(min=0)
    # Keys's cubic with a = −0.5. Torch's plain bicubic has −0.75.
    return torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4)) * (x < 2)


def axis_weights(starts: Tensor, lengths: Tensor, side: int, size: int, interpolation: str) -> Tensor:
    """Returns the (spans, size, side) weights that resize spans of an axis of `side` pixels to `size` pixels.

    `starts` and `lengths` are (spans,), and need not be whole numbers.
    """
    every_pixel = torch.arange(side, device=starts.device)
    return _weights_of(every_pixel, starts, lengths, size, interpolation)


class Taps(NamedTuple):
    """The few `pixels` of an axis that each resized pixel reads, and their `weights`. Both are (spans, size, taps)."""

    pixels: Tensor
    weights: Tensor

    def of(self, spans: Tensor) -> "Taps":
        return Taps(self.pixels[spans], self.weights[spans])


def axis_taps(starts: Tensor, lengths: Tensor, side: int, size: int, interpolation: str) -> Taps:
    """Returns the band of `axis_weights` outside which all are zero."""
    reach = _SUPPORT[interpolation] * max(side / size, 1)
    count = min(math.ceil(2 * reach), side)
    centres = starts[:, None] + (torch.arange(size) + 0.5) * lengths[:, None] / size
    first = (centres - reach + 0.5).floor().clamp(0, side - count).long()
    pixels = first[..., None] + torch.arange(count)
    return Taps(pixels, _weights_of(pixels, starts, lengths, size, interpolation))


def _weights_of(positions: Tensor, starts: Tensor, lengths: Tensor, size: int, interpolation: str) -> Tensor:
    """Returns the weight of the pixels at these positions of an axis, in each resized pixel of each span."""
    starts = starts[:, None, None]
    lengths = lengths[:, None, None]
    scale = lengths / size
    centres = (torch.arange(size, device=starts.device)[:, None] + 0.5) * scale
    pixels = positions + 0.5 - starts
    # A span narrower than a pixel still reads that pixel.
    margin = (1 - lengths).clamp(min=0) / 2
    is_inside = (pixels >= -margin) & (pixels <= lengths + margin)
    weights = _kernel((pixels - centres) / scale.clamp(min=1), interpolation) * is_inside
    return weights / weights.sum(2, keepdim=True)


def resampled(pixels: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Resizes (batch, height, width, 3) bytes by the `axis_weights` of their rows and of their columns.

    Like Pillow, it rounds to bytes after each axis.
    """
    planes = pixels.permute(0, 3, 1, 2).to(rows.dtype)
    planes = (planes @ columns.mT[:, None]).add_(0.5).floor_().clamp_(0, 255)
    planes = (rows[:, None] @ planes).add_(0.5).floor_().clamp_(0, 255)
    return planes.to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def resampled_by_taps(pixels: Tensor, rows: Taps, columns: Taps) -> Tensor:
    """Does what `resampled` does, without multiplying by zeros. That is several times as fast on a CPU."""
    by_column = _mixed_rows(pixels.transpose(1, 2), columns)
    return _mixed_rows(by_column.transpose(1, 2), rows).to(torch.uint8)


def _mixed_rows(pixels: Tensor, taps: Taps) -> Tensor:
    """Returns the weighted sums of (batch, height, width, 3) images' rows, rounded to the values of bytes."""
    count, height, width, _ = pixels.shape
    all_rows = pixels.to(torch.float32, memory_format=torch.contiguous_format).reshape(count * height, -1)
    read = taps.pixels + height * torch.arange(count)[:, None, None]
    weights = taps.weights.flatten(0, 1)
    sums = functional.embedding_bag(read.flatten(0, 1), all_rows, mode="sum", per_sample_weights=weights)
    return sums.add_(0.5).floor_().clamp_(0, 255).view(count, -1, width, 3)


def framed(pixels: Tensor, shapes: Tensor, framing: Framing) -> Tensor:
    """Resizes and centre-crops stored square images to the (batch, size, size, 3) bytes that the network sees.

    `shapes` has the (batch, 2) heights and widths that the images are resized to before the crop.
    """
    side = pixels.shape[1]
    if side == framing.size and bool((shapes == side).all()):
        return pixels
    if (shapes == shapes[0]).all():
        # One set of weights then serves the whole batch.
        shapes = shapes[:1]
    heights, widths = shapes.T.tolist()
    device = float64_device(pixels.device) if _needs_float64(framing) else pixels.device
    rows = torch.stack([_centre_weights(side, height, framing, device) for height in heights])
    columns = torch.stack([_centre_weights(side, width, framing, device) for width in widths])
    return resampled(pixels.to(device), rows, columns).to(pixels.device)


def _needs_float64(framing: Framing) -> bool:
    """Bilinear sums often fall exactly between two bytes. Pillow's 22-bit weights decide those, in 64-bit sums."""
    return framing.interpolation == "bilinear"


@lru_cache(256)
def _centre_weights(side: int, length: int, framing: Framing, device: torch.device) -> Tensor:
    """Returns the (size, side) weights that resize an axis to `length` pixels and keep its middle."""
    is_exact = _needs_float64(framing)
    span = torch.tensor([0, side], dtype=torch.float64 if is_exact else torch.float32)
    weights = axis_weights(span[:1], span[1:], side, length, framing.interpolation)[0]
    if is_exact:
        weights = (weights * 2**22 + 0.5).floor() / 2**22
    first = round((length - framing.size) / 2)
    return weights[first : first + framing.size].to(device)
