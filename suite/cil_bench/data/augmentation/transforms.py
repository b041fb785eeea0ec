"""Augments whole batches on their device. The draws come from the CPU, so they are the same everywhere."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.base.placement import quickest_layout, to_device
from cil_bench.data.augmentation.colour_jitter import with_contrast, with_hue, with_saturation
from cil_bench.data.resampling import axis_taps, axis_weights, resampled, resampled_by_taps
from cil_bench.spec.training import Augment, ResizedCrop

_CROP_TRIES = 10
# A CPU crops large images twice as fast if it takes no more of their pixels at once.
_PIXELS_IN_CPU_CACHE = 2**18


@dataclass(frozen=True)
class Draws:
    """Holds the random choices that augment some images, with a row for each image.

    A field is None where its augmentation is off, so `Draws()` changes nothing.
    """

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
    """(images, 5), uniform: for the sub-policy, whether each of its two operations applies, and their signs."""
    cutout: int = 0
    holes: Tensor | None = None
    """(images, 2), uniform: where the hole's centre is."""

    @classmethod
    def sample(cls, augment: Augment, images: int, generator: torch.Generator) -> "Draws":
        """Draws the choices for so many images. The order of the draws is part of every result."""

        def uniform(is_on: object, *shape: int) -> Tensor | None:
            """Draws nothing for an augmentation that is off, so that adding a new one changes no other's draws."""
            return torch.rand(images, *shape, generator=generator) if is_on else None

        def around(centre: float, spread: float) -> Tensor | None:
            return centre + spread * (2 * torch.rand(images, generator=generator) - 1) if spread else None

        # These three are drawn even when off, so switching one on leaves the draws of the other two as they are.
        flipped = torch.rand(images, generator=generator) < 0.5
        offsets = torch.randint(2 * augment.crop_padding + 1, (images, 2), generator=generator)
        brightness = 1 + augment.brightness * (2 * torch.rand(images, generator=generator) - 1)
        angles = uniform(augment.rotation or augment.shear, 2)
        if angles is not None:
            angles = torch.tensor([augment.rotation, augment.shear]) * (2 * angles - 1)
        return cls(
            flipped=flipped if augment.flip else None,
            offsets=offsets if augment.crop_padding else None,
            brightness=brightness if augment.brightness else None,
            padding=augment.crop_padding,
            angles=angles,
            crop=augment.resized_crop,
            crop_draws=uniform(augment.resized_crop, _CROP_TRIES, 4),
            contrast=around(1, augment.contrast),
            saturation=around(1, augment.saturation),
            hue=around(0, augment.hue),
            policy=augment.auto_augment,
            policy_draws=uniform(augment.auto_augment, 5),
            cutout=augment.cutout,
            holes=uniform(augment.cutout, 2),
        )


def crop_boxes(shapes: Tensor, crop: ResizedCrop, draws: Tensor) -> Tensor:
    """Returns a box in each image of these (images, 2) shapes, by the rule of torchvision's RandomResizedCrop.

    A box is a row of its top, left, height and width. `draws` is `Draws.crop_draws`. The first try that fits wins.
    """
    area_draws, ratio_draws, *corner_draws = draws.unbind(2)
    whole = shapes[:, None].float()
    area = whole.prod(2) * (crop.scale[0] + area_draws * (crop.scale[1] - crop.scale[0]))
    ratio = crop.ratio[0] * (crop.ratio[1] / crop.ratio[0]) ** ratio_draws
    sizes = torch.stack([area / ratio, area * ratio], 2).sqrt().round()
    corners = (torch.stack(corner_draws, 2) * (whole - sizes + 1)).floor()
    tries = torch.cat([corners, sizes], 2)
    # The last candidate, which always fits, is the largest central box of an allowed ratio.
    height, width = whole.unbind(2)
    allowed = (width / height).clamp(*crop.ratio)
    largest = torch.stack([height.minimum(width / allowed), width.minimum(height * allowed)], 2).round().clamp(min=1)
    central = torch.cat([(whole - largest) // 2, largest], 2)
    boxes = torch.cat([tries, central], 1)
    fits = ((boxes[..., 2:] > 0) & (boxes[..., 2:] <= whole)).all(2)
    first_fit = fits.int().argmax(1)
    return boxes[torch.arange(len(boxes)), first_fit]


def cropped(pixels: Tensor, shapes: Tensor, size: int, draws: Draws) -> Tensor:
    """Cuts each stored square image's random box, and resizes the boxes to (batch, size, size, 3) bytes.

    `shapes` has the (batch, 2) heights and widths that the stored squares stand for.
    """
    assert draws.crop and draws.crop_draws is not None
    side = pixels.shape[1]
    # Boxes end on whole pixels: of an image that is stored at its own size, or else of the shape that it stands for.
    shapes = torch.where((shapes[:, :1] == shapes[:, 1:]), side, shapes)
    boxes = crop_boxes(shapes, draws.crop, draws.crop_draws) * side / shapes.repeat(1, 2)
    top, left, height, width = to_device(boxes, pixels.device).unbind(1)
    resizing = (side, size, draws.crop.interpolation)
    if not pixels.is_cpu:
        return resampled(pixels, axis_weights(top, height, *resizing), axis_weights(left, width, *resizing))
    rows = axis_taps(top, height, *resizing)
    columns = axis_taps(left, width, *resizing)
    count = max(1, _PIXELS_IN_CPU_CACHE // max(side, size) ** 2)
    pieces = torch.arange(len(pixels)).split(count)
    return torch.cat([resampled_by_taps(pixels[piece], rows.of(piece), columns.of(piece)) for piece in pieces])


def to_images(pixels: Tensor, draws: Draws) -> Tensor:
    """Turns (batch, size, size, 3) bytes into augmented (batch, 3, size, size) floats, in the device's best layout."""
    count, size = pixels.shape[:2]
    device = pixels.device
    if draws.flipped is not None:
        flipped = to_device(draws.flipped, device)
        pixels = torch.where(flipped[:, None, None, None], pixels.flip(2), pixels)
    if draws.offsets is not None:
        padded = functional.pad(pixels, (0, 0, draws.padding, draws.padding, draws.padding, draws.padding))
        # This is a view of every possible crop of every image, as (batch, top, left, size, size, 3).
        windows = padded.unfold(1, size, 1).unfold(2, size, 1).permute(0, 1, 2, 4, 5, 3)
        top, left = to_device(draws.offsets, device).unbind(1)
        pixels = windows[torch.arange(count, device=device), top, left].contiguous()
    images = pixels.permute(0, 3, 1, 2).float().div_(255)
    if draws.brightness is not None:
        images.mul_(to_device(draws.brightness, device)[:, None, None, None]).clamp_(max=1)
    for change, factors in (
        (with_contrast, draws.contrast),
        (with_saturation, draws.saturation),
        (with_hue, draws.hue),
    ):
        if factors is not None:
            images = change(images, to_device(factors, device)[:, None, None, None])
    if draws.policy and draws.policy_draws is not None:
        from cil_bench.data.augmentation.auto_augment import auto_augmented

        images = auto_augmented(images, draws.policy, draws.policy_draws)
    if draws.angles is not None:
        images = _warped(images, to_device(draws.angles, device))
    if draws.holes is not None:
        starts = (to_device(draws.holes, device) * size).floor() - draws.cutout // 2
        into_hole = torch.arange(size, device=device) - starts[..., None]
        rows, columns = ((into_hole >= 0) & (into_hole < draws.cutout)).unbind(1)
        images = images.masked_fill(rows[:, None, :, None] & columns[:, None, None], 0)
    return images.contiguous(memory_format=quickest_layout(device))


def _warped(images: Tensor, angles: Tensor) -> Tensor:
    """Shears images along x, and then turns them anticlockwise. The corners are filled by reflection."""
    rotation, shear = angles.deg2rad().unbind(1)
    cos = rotation.cos()
    sin = rotation.sin()
    slant = shear.tan()
    zero = torch.zeros_like(shear)
    inverse = torch.stack([cos + slant * sin, slant * cos - sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(inverse, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
