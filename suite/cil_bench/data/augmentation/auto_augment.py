"""AutoAugment (Cubuk et al., 2019) with torchvision's policies and operations, and draws of each image's own."""

from collections import defaultdict

import torch
from torch import Tensor
from torchvision.transforms import AutoAugment, AutoAugmentPolicy, InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

# Pixels that an operation uncovers become this grey, as in the paper's code.
FILL = [128.0] * 3


def auto_augmented(images: Tensor, policy: str, draws: Tensor) -> Tensor:
    """Applies to each of the (batch, 3, size, size) images the two operations of a random sub-policy.

    `draws` is `Draws.policy_draws`. Images that get the same operation at the same magnitude go through it together.
    """
    reference = AutoAugment(AutoAugmentPolicy(policy))
    strengths = reference._augmentation_space(10, images.shape[2:])
    pixels = images.mul(255).round().to(torch.uint8)
    for turn in (0, 1):
        groups = defaultdict(list)
        for row, (choice, *coins) in enumerate(draws.tolist()):
            sub_policy = reference.policies[int(choice * len(reference.policies))]
            operation, probability, level = sub_policy[turn]
            if coins[turn] <= probability:
                magnitudes, is_signed = strengths[operation]
                magnitude = 0.0 if level is None else float(magnitudes[level])
                if is_signed and coins[2 + turn] < 0.5:
                    magnitude = -magnitude
                groups[operation, magnitude].append(row)
        for (operation, magnitude), rows in groups.items():
            pixels[rows] = _apply_op(pixels[rows], operation, magnitude, InterpolationMode.NEAREST, FILL)
    return pixels.float().div_(255)
