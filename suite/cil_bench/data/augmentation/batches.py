"""Augments whole batches on their device. The draws come from the CPU, so they are the same everywhere."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.data.augmentation.colour_jitter import with_contrast, with_hue, with_saturation
from cil_bench.data.resampling import axis_weights, resampled
from cil_bench.spec.training import Augment, ResizedCrop

_CROP_TRIES = 10


@dataclass(frozen=True)
class Draws:
    """The random choices for some images; `None` where an augmentation is off."""

    flipped: Tensor | None = None
    offsets: Tensor | None = None
    brightness: Tensor | None = None
    padding: int = 0
    angles: Tensor | None = None
    """(images, 2): rotation and shear, in degrees."""
    crop: ResizedCrop | None = None
    crop_draws: Tensor | None = None
    """(images, tries, 4), uniform: for the area, the ratio, the top and the left."""
    contrast: Tensor | None = None
    saturation: Tensor | None = None
    hue: Tensor | None = None
    policy: str | None = None
    policy_draws: Tensor | None = None
    """(images, 5), uniform: for the sub-policy, whether each of its two steps applies, and their signs."""
    cutout: int = 0
    holes: Tensor | None = None
    """(images, 2), uniform: where the hole's centre is."""

    @classmethod
    def sample(cls, augment: Augment, images: int, generator: torch.Generator) -> "Draws":
        def uniform(is_on: object, *shape: int) -> Tensor | None:
            """Nothing is drawn for what is off, so a new augmentation changes no other's draws."""
            return torch.rand(images, *shape, generator=generator) if is_on else None

        def around(centre: float, spread: float) -> Tensor | None:
            return centre + spread * (2 * torch.rand(images, generator=generator) - 1) if spread else None

        flipped = torch.rand(images, generator=generator) < 0.5
        offsets = torch.randint(2 * augment.crop_padding + 1, (images, 2), generator=generator)
        brightness = 1 + augment.brightness * (2 * torch.rand(images, generator=generator) - 1)
        angles = uniform(augment.rotation or augment.shear, 2)
        return cls(
            flipped if augment.flip else None,
            offsets if augment.crop_padding else None,
            brightness if augment.brightness else None,
            augment.crop_padding,
            None if angles is None else torch.tensor([augment.rotation, augment.shear]) * (2 * angles - 1),
            augment.resized_crop,
            uniform(augment.resized_crop, _CROP_TRIES, 4),
            around(1, augment.contrast),
            around(1, augment.saturation),
            around(0, augment.hue),
            augment.auto_augment,
            uniform(augment.auto_augment, 5),
            augment.cutout,
            uniform(augment.cutout, 2),
        )


def crop_boxes(shapes: Tensor, crop: ResizedCrop, draws: Tensor) -> Tensor:
    """(images, 4): the top, left, height and width in images of these shapes, by RandomResizedCrop's rule."""
    area, ratio, *corner = draws.unbind(2)
    whole = shapes[:, None].float()
    area = whole.prod(2) * (crop.scale[0] + area * (crop.scale[1] - crop.scale[0]))
    ratio = crop.ratio[0] * (crop.ratio[1] / crop.ratio[0]) ** ratio
    sizes = torch.stack([area / ratio, area * ratio], 2).sqrt().round()
    tries = torch.cat([(torch.stack(corner, 2) * (whole - sizes + 1)).floor(), sizes], 2)
    # If no try fits, the largest central box of an allowed ratio.
    height, width = whole.unbind(2)
    allowed = (width / height).clamp(*crop.ratio)
    largest = torch.stack([height.minimum(width / allowed), width.minimum(height * allowed)], 2).round().clamp(min=1)
    boxes = torch.cat([tries, torch.cat([(whole - largest) // 2, largest], 2)], 1)
    fits = ((boxes[..., 2:] > 0) & (boxes[..., 2:] <= whole)).all(2)
    return boxes[torch.arange(len(boxes)), fits.int().argmax(1)]


def cropped(pixels: Tensor, shapes: Tensor, size: int, draws: Draws) -> Tensor:
    """Each stored image's random box, as (batch, size, size, 3) bytes."""
    assert draws.crop and draws.crop_draws is not None
    side = pixels.shape[1]
    # Boxes end on whole pixels: of an image that is stored at its own size, or else of the shape that it stands for.
    shapes = torch.where((shapes[:, :1] == shapes[:, 1:]), side, shapes)
    boxes = (crop_boxes(shapes, draws.crop, draws.crop_draws) * side / shapes.repeat(1, 2)).to(
        pixels.device, non_blocking=True
    )
    rows, columns = (axis_weights(boxes[:, n], boxes[:, n + 2], side, size, draws.crop.interpolation) for n in (0, 1))
    return resampled(pixels, rows, columns)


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
    for change, factors in (
        (with_contrast, draws.contrast),
        (with_saturation, draws.saturation),
        (with_hue, draws.hue),
    ):
        if factors is not None:
            images = change(images, factors.to(device, non_blocking=True)[:, None, None, None])
    if draws.policy and draws.policy_draws is not None:
        from cil_bench.data.augmentation.auto_augment import auto_augmented

        images = auto_augmented(images, draws.policy, draws.policy_draws)
    if draws.angles is not None:
        images = _warped(images, draws.angles.to(device, non_blocking=True))
    if draws.holes is not None:
        starts = (draws.holes.to(device, non_blocking=True) * size).floor() - draws.cutout // 2
        steps = torch.arange(size, device=device) - starts[..., None]
        rows, columns = ((steps >= 0) & (steps < draws.cutout)).unbind(1)
        images = images.masked_fill(rows[:, None, :, None] & columns[:, None, None], 0)
    return images.contiguous(memory_format=torch.channels_last)


def _warped(images: Tensor, angles: Tensor) -> Tensor:
    """Sheared along x, then turned anticlockwise. The corners are filled by reflection."""
    rotation, shear = angles.deg2rad().unbind(1)
    cos = rotation.cos()
    sin = rotation.sin()
    slant = shear.tan()
    zero = torch.zeros_like(shear)
    inverse = torch.stack([cos + slant * sin, slant * cos - sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(inverse, list(images.shape), align_corners=False)
    warped = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return warped.contiguous(memory_format=torch.channels_last)
