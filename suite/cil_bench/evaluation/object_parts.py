"""Consistency and stability (Huang et al., ICCV 2023) and purity (Nauta et al., CVPR 2023) of prototypes.

Both papers measure in the pixels of a 224×224 image, so `locations` are in those whatever the network's size. They are
(images, parts, 2) as row and column, and NaN where a part cannot be seen.
"""

import torch
from torch import Tensor
from torch.nn import functional

SIDE = 224
# Huang et al. draw a box of 72 pixels, and call a prototype consistent if it holds one part in 80% of the images.
_HALF_BOX = 36
_CONSISTENT_SHARE = 0.8
# Their noise is in the units of a normalised image.
_NOISE_DEVIATION = 0.2
_NOISE_LIMIT = 0.25
# Nauta et al. look at a patch of 32 pixels in each of the 10 images that a prototype matches best.
_PATCH = 32
_BEST_IMAGES = 10
# Two peaks count as one place within half a cell of a 7×7 map.
_SAME_PLACE = 16


def peaks(maps: Tensor) -> Tensor:
    """Returns the (images, prototypes, 2) pixel at which each (height, width) map is highest, once it is upsampled."""
    upsampled = functional.interpolate(maps.contiguous(), (SIDE, SIDE), mode="bicubic")
    return _row_and_column(upsampled)


def _row_and_column(maps: Tensor) -> Tensor:
    highest = maps.flatten(2).argmax(2)
    return torch.stack([highest // maps.shape[3], highest % maps.shape[3]], 2)


def parts_near(peaks: Tensor, locations: Tensor) -> Tensor:
    """Tells which parts lie in the box around each peak, as (images, prototypes, parts)."""
    distances = (locations.floor()[:, None] - peaks[:, :, None]).abs()
    return (distances <= _HALF_BOX).all(3)


def is_consistent(near: Tensor, locations: Tensor) -> Tensor:
    """Tells for each of one class's prototypes whether some part is `near` it in most images that show that part."""
    showing = locations[..., 0].isfinite().sum(0).clamp(min=1)
    return (near.sum(0).double() / showing >= _CONSISTENT_SHARE).any(1)


def stability(near: Tensor, near_under_noise: Tensor) -> Tensor:
    """Returns for each prototype the share of the images in which noise leaves the same parts near it."""
    return (near == near_under_noise).all(2).double().mean(0)


def on_parts(near: Tensor) -> Tensor:
    """Returns for each prototype the share of the images in which any part at all is `near` it."""
    return near.any(2).double().mean(0)


def shared_peaks(peaks: Tensor) -> Tensor:
    """Returns for each of one class's prototypes the share of the others that peak at its place, over the images.

    Prototypes that all point to one place can be consistent, and explain no more than one would. A lone one gets NaN.
    """
    distances = (peaks[:, :, None] - peaks[:, None]).abs().amax(3)
    others_there = (distances <= _SAME_PLACE).sum(2) - 1
    others = peaks.shape[1] - 1
    return others_there.double().mean(0) / others


def noise_like(images: Tensor, generator: torch.Generator) -> Tensor:
    noise = _NOISE_DEVIATION * torch.randn(images.shape, generator=generator)
    return noise.clamp(-_NOISE_LIMIT, _NOISE_LIMIT)


def patch_corners(maps: Tensor) -> Tensor:
    """Returns the (images, prototypes, 2) first pixel of the patch that stands for each map's highest position."""
    last = torch.tensor(maps.shape[2:]) - 1
    stride = ((SIDE - _PATCH) / last.clamp(min=1)).round()
    positions = _row_and_column(maps)
    corners = (positions * stride).clamp(max=SIDE - _PATCH)
    return corners.where(positions < last, SIDE - _PATCH)


def best_images(scores: Tensor) -> Tensor:
    """Returns the (best images, prototypes) indices of those in which each prototype `scores` highest."""
    return scores.argsort(dim=0, descending=True, stable=True)[:_BEST_IMAGES]


def purity(corners: Tensor, locations: Tensor, kinds: Tensor) -> Tensor:
    """Returns for each prototype the share of its patches that hold its purest kind of part, where that can be seen.

    Args:
        corners: (best images, prototypes, 2), from `patch_corners`.
        locations: (best images, prototypes, parts, 2), in each prototype's own best images.
        kinds: (parts,). The left and the right eye, for example, have one number.
    """
    offsets = locations - corners[:, :, None]
    is_inside = ((offsets >= 0) & (offsets <= _PATCH)).all(3)
    of_kind = functional.one_hot(kinds).float()
    holding = (is_inside.float() @ of_kind > 0).sum(0)
    showing = (locations[..., 0].isfinite().float() @ of_kind > 0).sum(0)
    return (holding.double() / showing.clamp(min=1)).amax(1)
