"""How far explanations stay in place: the overlap of a prototype's strongest region, then and now."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

MASK_SHARE = 0.05
# Maps are kept at no more than the first size and compared at the second, so no cost grows with the resolution.
KEPT_SIDE = 16
GRID = 64
_MAPS_AT_ONCE = 512


@dataclass(frozen=True)
class Overlap:
    iou: float | None = None
    chance: float | None = None
    """The IoU when the later map is the same prototype's on another image of its class."""
    constant_maps: int = 0
    """Pairs left out because one of their maps is constant."""


def bounded(maps: Tensor) -> Tensor:
    """(images, prototypes, height, width), averaged down if they are larger than what is kept."""
    height, width = (min(side, KEPT_SIDE) for side in maps.shape[2:])
    return maps if (height, width) == maps.shape[2:] else functional.adaptive_avg_pool2d(maps, (height, width))


def top_masks(maps: Tensor) -> Tensor:
    """(images, prototypes, height, width) to (images, prototypes, pixels): true on the top 5% of the upsampled map."""
    pixels = functional.interpolate(maps.contiguous(), (GRID, GRID), mode="bicubic").flatten(2)
    strongest = pixels.topk(round(MASK_SHARE * GRID * GRID), sorted=False).values
    return pixels >= strongest.amin(2, keepdim=True)


def overlap(reference: Tensor, current: Tensor, labels: Tensor) -> Overlap:
    """Of the (images, prototypes, height, width) maps of each image's own class's prototypes."""
    same = []
    other = []
    for label in labels.unique():
        members = (labels == label).nonzero()[:, 0]
        for rows in members.split(max(2, _MAPS_AT_ONCE // reference.shape[1])):
            then = top_masks(reference[rows])
            now = top_masks(current[rows])
            varied_then = _varies(reference[rows])
            varied_now = _varies(current[rows])
            same.append(_ious(then, now)[varied_then & varied_now])
            if len(rows) > 1:
                other.append(_ious(then, now.roll(1, 0))[varied_then & varied_now.roll(1, 0)])
    return Overlap(_mean(same), _mean(other), math.prod(reference.shape[:2]) - sum(map(len, same)))


def _ious(first: Tensor, second: Tensor) -> Tensor:
    return (first & second).count_nonzero(2).double() / (first | second).count_nonzero(2)


def _varies(maps: Tensor) -> Tensor:
    return maps.amax((2, 3)) > maps.amin((2, 3))


def _mean(chunks: list[Tensor]) -> float | None:
    return torch.cat(chunks).mean().item() if any(map(len, chunks)) else None
