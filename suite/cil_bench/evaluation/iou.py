"""Measures how far explanations stay in place, as the overlap of a prototype's strongest region then and now.

The overlap is the intersection over union (IoU). All maps here are (images, prototypes, height, width) similarities.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

MASK_SHARE = 0.05
# Maps are kept at no more than the first size and compared at the second, so no cost grows with the resolution.
KEPT_SIDE = 16
GRID = 64
_MAPS_AT_ONCE = 512

# A region turns maps into the masks that are compared.
Region = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Overlap:
    """How well some maps agree with their earlier selves. A mean is `None` if there was no pair to take it over.

    Attributes:
        iou: The mean IoU of a prototype's earlier and later map on the same image.
        chance: The mean IoU when the later map is the same prototype's on another image of its class.
        constant_maps: How many pairs were left out because a map was constant, and so had no strongest region.
    """

    iou: float | None = None
    chance: float | None = None
    constant_maps: int = 0


def bounded(maps: Tensor) -> Tensor:
    """Returns the maps, averaged down where a side is longer than `KEPT_SIDE`."""
    height = min(maps.shape[2], KEPT_SIDE)
    width = min(maps.shape[3], KEPT_SIDE)
    if (height, width) == maps.shape[2:]:
        return maps
    return functional.adaptive_avg_pool2d(maps, (height, width))


def top_masks(maps: Tensor, share: float = MASK_SHARE) -> Tensor:
    """Returns (images, prototypes, pixels) masks that are true on the top `share` of each upsampled map."""
    pixels = functional.interpolate(maps.contiguous(), (GRID, GRID), mode="bicubic").flatten(2)
    strongest = pixels.topk(round(share * GRID * GRID), sorted=False).values
    return pixels >= strongest.amin(2, keepdim=True)


def overlap(reference: Tensor, current: Tensor, labels: Tensor, region: Region = top_masks) -> Overlap:
    """Compares the `current` maps of each image's own class's prototypes with the earlier `reference` ones."""
    on_same_image = []
    on_other_image = []
    # Upsampled masks are large, so a class is compared a few images at a time. The chance level needs two.
    images_at_once = max(2, _MAPS_AT_ONCE // reference.shape[1])
    for label in labels.unique():
        members = (labels == label).nonzero()[:, 0]
        for rows in members.split(images_at_once):
            then = region(reference[rows])
            now = region(current[rows])
            varied_then = _varies(reference[rows])
            varied_now = _varies(current[rows])
            on_same_image.append(_ious(then, now, varied_then & varied_now))
            if len(rows) > 1:
                # Rolling pairs each image with its neighbour.
                on_other_image.append(_ious(then, now.roll(1, 0), varied_then & varied_now.roll(1, 0)))
    all_pairs = math.prod(reference.shape[:2])
    compared_pairs = sum(len(ious) for ious in on_same_image)
    return Overlap(iou=_mean(on_same_image), chance=_mean(on_other_image), constant_maps=all_pairs - compared_pairs)


def _ious(first: Tensor, second: Tensor, is_wanted: Tensor) -> Tensor:
    """Returns the IoUs of two sets of masks, wherever the (images, prototypes) `is_wanted` is true."""
    in_both = (first & second).count_nonzero(2)[is_wanted]
    in_either = (first | second).count_nonzero(2)[is_wanted]
    return in_both.cpu().double() / in_either.cpu()


def _varies(maps: Tensor) -> Tensor:
    """Returns (images, prototypes): whether each map has more than one value."""
    return maps.amax((2, 3)) > maps.amin((2, 3))


def _mean(chunks: list[Tensor]) -> float | None:
    if not any(len(chunk) for chunk in chunks):
        return None
    return torch.cat(chunks).mean().item()
