"""AutoAugment (Cubuk et al., 2019) with torchvision's policies and operations, and draws of each image's own."""

from collections import defaultdict

import torch
from torch import Tensor
from torchvision.transforms import AutoAugment, AutoAugmentPolicy, InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

# As in the paper's code.
FILL = [128.0] * 3


def auto_augmented(images: Tensor, policy: str, draws: Tensor) -> Tensor:
    """Images that get the same operation go through it together."""
    reference = AutoAugment(AutoAugmentPolicy(policy))
    strengths = reference._augmentation_space(10, images.shape[2:])
    pixels = images.mul(255).round().to(torch.uint8)
    for step in (0, 1):
        groups = defaultdict(list)
        for row, (choice, *coins) in enumerate(draws.tolist()):
            operation, probability, level = reference.policies[int(choice * len(reference.policies))][step]
            if coins[step] <= probability:
                magnitudes, is_signed = strengths[operation]
                magnitude = 0.0 if level is None else float(magnitudes[level])
                groups[operation, -magnitude if is_signed and coins[2 + step] < 0.5 else magnitude].append(row)
        for (operation, magnitude), rows in groups.items():
            pixels[rows] = _apply_op(pixels[rows], operation, magnitude, InterpolationMode.NEAREST, FILL)
    return pixels.float().div_(255)
