"""Mixes each image of a batch with another: mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019)."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from cil_bench.base.placement import to_device
from cil_bench.data.images import Batch, Mixed
from cil_bench.spec.training import Augment


def mixed_at_random(batch: Batch, augment: Augment, generator: np.random.Generator) -> Batch:
    """Returns the batch, mixed with the probability that `augment` gives. One share serves all its images."""
    if generator.random() >= augment.mix_probability:
        return batch
    partners = to_device(torch.from_numpy(generator.permutation(len(batch.labels))), batch.labels.device)
    cuts = generator.random() < 0.5 if augment.cutmix and augment.mixup else bool(augment.cutmix)
    alpha = augment.cutmix if cuts else augment.mixup
    own_share = generator.beta(alpha, alpha)
    if cuts:
        row, column = generator.integers(batch.images.shape[2], size=2).tolist()
        images, own_share = cutmix(batch.images, partners, own_share, row, column)
    else:
        images = batch.images.lerp(batch.images[partners], 1 - own_share)
    return replace(batch, images=images, mixed=Mixed(batch.labels[partners], own_share))


def cutmix(images: Tensor, partners: Tensor, own_share: float, row: int, column: int) -> tuple[Tensor, float]:
    """Pastes a box from each of the (batch, 3, size, size) images' partners, centred on this row and column.

    The box would leave `own_share` of the area, but the image's edges may clip it. The share that it does leave is
    returned with the new images.
    """
    size = images.shape[2]
    half_side = int(size * math.sqrt(1 - own_share)) // 2
    rows = slice(max(row - half_side, 0), row + half_side)
    columns = slice(max(column - half_side, 0), column + half_side)
    box = images[partners, :, rows, columns]
    pasted = images.clone()
    pasted[:, :, rows, columns] = box
    return pasted, 1 - box.shape[2] * box.shape[3] / size**2
