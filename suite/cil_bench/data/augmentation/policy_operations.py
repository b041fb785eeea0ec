"""AutoAugment's operations on a batch in which each image has a magnitude of its own. They give torchvision's bytes.

`pixels` are (batch, 3, size, size) bytes on the device, and `magnitudes` are (batch, 1, 1, 1) float64 on the CPU.
"""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

from cil_bench.base.placement import to_device

# Pixels that an operation uncovers become this grey, as in the paper's code.
FILL = 128
GEOMETRIC = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
_UNCOVERED = -1


@lru_cache(256)
def source_pixels(operation: str, magnitude: float, size: int) -> Tensor:
    """Returns for each of the size² positions the one that a geometric operation takes its pixel from, or −1."""
    positions = torch.arange(size**2, dtype=torch.float32).view(1, size, size)
    return _apply_op(positions, operation, magnitude, InterpolationMode.NEAREST, [_UNCOVERED]).flatten().int()


def warped(pixels: Tensor, sources: Tensor) -> Tensor:
    """Moves each image's pixels as its row of the (batch, size²) `source_pixels` says."""
    sources = sources.long()[:, None].expand(-1, 3, -1)
    moved = pixels.flatten(2).gather(2, sources.clamp(min=0))
    return moved.masked_fill(sources == _UNCOVERED, FILL).view(pixels.shape)


def _as_floats(values: Tensor, pixels: Tensor) -> Tensor:
    return to_device(values.float(), pixels.device)


def _blended(pixels: Tensor, base: Tensor | float, magnitudes: Tensor) -> Tensor:
    """Moves each image away from `base` by its magnitude, or towards it if that is negative."""
    ratios = 1 + magnitudes
    return (_as_floats(ratios, pixels) * pixels + _as_floats(1 - ratios, pixels) * base).clamp(0, 255).byte()


def _grey(pixels: Tensor) -> Tensor:
    red, green, blue = pixels.split(1, 1)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).byte()


def _sharpened(pixels: Tensor, magnitudes: Tensor) -> Tensor:
    kernel = torch.tensor([[1, 1, 1], [1, 5, 1], [1, 1, 1]]).expand(3, 1, 3, 3) / 13
    blurred = pixels.clone()
    # The border is not blurred.
    blurred[..., 1:-1, 1:-1] = functional.conv2d(pixels.float(), _as_floats(kernel, pixels), groups=3).round().byte()
    return _blended(pixels, blurred, magnitudes)


def _posterised(pixels: Tensor, bits: Tensor) -> Tensor:
    return pixels & _as_floats(256 - 2 ** (8 - bits), pixels).byte()


def _solarised(pixels: Tensor, thresholds: Tensor) -> Tensor:
    return torch.where(pixels >= _as_floats(thresholds, pixels), 255 - pixels, pixels)


def _stretched(pixels: Tensor, _: Tensor) -> Tensor:
    """Stretches each channel to the range from 0 to 255, unless it has only one value."""
    low = pixels.amin((2, 3), keepdim=True).float()
    high = pixels.amax((2, 3), keepdim=True).float()
    scale = 255 / (high - low).clamp(min=1)
    return torch.where(high > low, ((pixels - low) * scale).clamp(0, 255).byte(), pixels)


def _equalised(pixels: Tensor, _: Tensor) -> Tensor:
    """Flattens each channel's histogram by Pillow's rule: a value becomes its number of darker pixels, in steps."""
    values = pixels.flatten(2).long()
    counts = values.new_zeros(*values.shape[:2], 256).scatter_add_(2, values, torch.ones_like(values))
    darker = counts.cumsum(2) - counts
    step = darker.gather(2, values.amax(2, keepdim=True)) // 255
    table = ((darker + step // 2) // step.clamp(min=1)).clamp(max=255)
    return torch.where(step > 0, table.gather(2, values), values).byte().view(pixels.shape)


OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Brightness": lambda pixels, magnitudes: _blended(pixels, 0.0, magnitudes),
    "Color": lambda pixels, magnitudes: _blended(pixels, _grey(pixels), magnitudes),
    "Contrast": lambda pixels, magnitudes: _blended(pixels, _grey(pixels).float().mean((1, 2, 3), True), magnitudes),
    "Sharpness": _sharpened,
    "Posterize": _posterised,
    "Solarize": _solarised,
    "AutoContrast": _stretched,
    "Equalize": _equalised,
    "Invert": lambda pixels, _: 255 - pixels,
}
