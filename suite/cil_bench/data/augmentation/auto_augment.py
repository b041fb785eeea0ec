"""AutoAugment (Cubuk et al., 2019) with torchvision's policies, and draws of each image's own."""

from collections import defaultdict
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms import AutoAugment, AutoAugmentPolicy

from cil_bench.base.placement import to_device
from cil_bench.data.augmentation.policy_operations import GEOMETRIC, OPERATIONS, source_pixels, warped

_LEVELS = 10


def auto_augmented(images: Tensor, policy: str, draws: Tensor) -> Tensor:
    """Applies to each of the (batch, 3, size, size) images the two operations of a random sub-policy.

    `draws` is `Draws.policy_draws`. All choices are made on the CPU, so that nothing waits for a GPU. Images that get
    the same operation go through it together, each at its own magnitude.
    """
    size = images.shape[2]
    pixels = images.mul(255).round().to(torch.uint8)
    for turn in (0, 1):
        chosen = _chosen_operations(policy, size, draws, turn)
        geometric = {row: (name, magnitude) for name in GEOMETRIC for row, magnitude in chosen.pop(name, {}).items()}
        if geometric:
            sources = torch.stack([source_pixels(name, magnitude, size) for name, magnitude in geometric.values()])
            rows = _on_device(torch.tensor(list(geometric)), pixels)
            pixels[rows] = warped(pixels[rows], _on_device(sources, pixels))
        for name, magnitude_of_row in chosen.items():
            rows = _on_device(torch.tensor(list(magnitude_of_row)), pixels)
            magnitudes = torch.tensor(list(magnitude_of_row.values()), dtype=torch.float64)
            pixels[rows] = OPERATIONS[name](pixels[rows], magnitudes[:, None, None, None])
    return pixels.float().div_(255)


def _on_device(values: Tensor, pixels: Tensor) -> Tensor:
    return to_device(values, pixels.device)


def _chosen_operations(policy: str, size: int, draws: Tensor, turn: int) -> dict[str, dict[int, float]]:
    """Returns for each operation the rows that get it in this turn, with their magnitudes."""
    sub_policies, strengths = _tables(policy, size)
    chosen: dict[str, dict[int, float]] = defaultdict(dict)
    for row, (choice, *coins) in enumerate(draws.tolist()):
        operation, probability, level = sub_policies[int(choice * len(sub_policies))][turn]
        if coins[turn] <= probability:
            magnitudes, is_signed = strengths[operation]
            magnitude = 0.0 if level is None else magnitudes[level]
            chosen[operation][row] = -magnitude if is_signed and coins[2 + turn] < 0.5 else magnitude
    return chosen


@cache
def _tables(policy: str, size: int) -> tuple[list[Any], dict[str, tuple[Any, bool]]]:
    """Returns the sub-policies, and each operation's magnitudes by level with whether they take a random sign."""
    reference = AutoAugment(AutoAugmentPolicy(policy))
    space = reference._augmentation_space(_LEVELS, (size, size))
    return reference.policies, {name: (levels.tolist(), is_signed) for name, (levels, is_signed) in space.items()}
