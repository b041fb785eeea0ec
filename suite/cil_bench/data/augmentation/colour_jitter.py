"""Colour jitter with a factor for each image. Images are (batch, 3, height, width), and factors (batch, 1, 1, 1)."""

import torch
from torch import Tensor


def _grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return 0.2989 * red + 0.587 * green + 0.114 * blue


def with_contrast(images: Tensor, factors: Tensor) -> Tensor:
    """Multiplies each pixel's difference from its image's mean grey by the image's factor."""
    return torch.lerp(_grey(images).mean((2, 3), keepdim=True), images, factors).clamp_(0, 1)


def with_saturation(images: Tensor, factors: Tensor) -> Tensor:
    """Multiplies each pixel's difference from its own grey by the image's factor."""
    return torch.lerp(_grey(images), images, factors).clamp_(0, 1)


def with_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Turns HSV's hue by these shares of its circle."""
    value, strongest = images.max(1, keepdim=True)
    chroma = value - images.amin(1, keepdim=True)
    # The hue, in sixths of the circle, is 2 × the strongest channel + the slope between the other two.
    slope = (images.roll(-1, 1) - images.roll(-2, 1)).gather(1, strongest) / chroma.clamp(min=1e-12)
    channels = torch.arange(3, device=images.device)[:, None, None]
    # This is the usual closed form from HSV to RGB, in which red, green and blue are offset by 5, 3 and 1 sixths.
    sector = (2 * strongest + slope + 6 * turns + 5 - 2 * channels) % 6
    return value - chroma * torch.minimum(sector, 4 - sector).clamp(0, 1)
