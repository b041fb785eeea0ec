"""Augments whole batches on their device. The draws come from the CPU, so they are the same everywhere."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.spec.schema import Augment


@dataclass(frozen=True)
class Draws:
    """The random choices for some images; `None` where an augmentation is off."""

    flipped: Tensor | None = None
    offsets: Tensor | None = None
    brightness: Tensor | None = None
    padding: int = 0
    angles: Tensor | None = None
    """(images, 2): rotation and shear, in degrees."""

    @classmethod
    def sample(cls, augment: Augment, images: int, generator: torch.Generator) -> "Draws":
        flipped = torch.rand(images, generator=generator) < 0.5
        offsets = torch.randint(2 * augment.crop_padding + 1, (images, 2), generator=generator)
        brightness = 1 + augment.brightness * (2 * torch.rand(images, generator=generator) - 1)
        angles = None
        if augment.rotation or augment.shear:
            limits = torch.tensor([augment.rotation, augment.shear])
            angles = limits * (2 * torch.rand(images, 2, generator=generator) - 1)
        return cls(
            flipped if augment.flip else None,
            offsets if augment.crop_padding else None,
            brightness if augment.brightness else None,
            augment.crop_padding,
            angles,
        )


def to_images(pixels: Tensor, draws: Draws) -> Tensor:
    """(batch, size, size, 3) bytes to augmented (batch, 3, size, size) floats, channels last in memory."""
    count, size = pixels.shape[:2]
    device = pixels.device
    if draws.flipped is not None:
        flipped = draws.flipped.to(device, non_blocking=True)
        pixels = torch.where(flipped[:, None, None, None], pixels.flip(2), pixels)
    if draws.offsets is not None:
        padded = functional.pad(pixels, (0, 0, *[draws.padding] * 4))
        windows = padded.unfold(1, size, 1).unfold(2, size, 1).permute(0, 1, 2, 4, 5, 3)
        top, left = draws.offsets.to(device, non_blocking=True).unbind(1)
        pixels = windows[torch.arange(count, device=device), top, left].contiguous()
    images = pixels.permute(0, 3, 1, 2).float().div_(255)
    if draws.brightness is not None:
        images.mul_(draws.brightness.to(device, non_blocking=True)[:, None, None, None]).clamp_(max=1)
    return images if draws.angles is None else _warped(images, draws.angles.to(device, non_blocking=True))


def _warped(images: Tensor, angles: Tensor) -> Tensor:
    """Sheared along x, then turned anticlockwise. The corners are filled by reflection."""
    rotation, shear = angles.deg2rad().unbind(1)
    cos, sin, slant, zero = rotation.cos(), rotation.sin(), shear.tan(), torch.zeros_like(shear)
    inverse = torch.stack([cos + slant * sin, slant * cos - sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(inverse, list(images.shape), align_corners=False)
    warped = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return warped.contiguous(memory_format=torch.channels_last)
