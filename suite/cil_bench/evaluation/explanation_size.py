"""Measures how many prototypes a reader must look at to follow a prediction.

A prototype's points are its term in the logit of the predicted class.
"""

import torch
from torch import Tensor

from cil_bench.base.placement import in_float64
from cil_bench.networks.head import Output, PrototypeHead

EVIDENCE_SHARE = 0.9


def explanation_sizes(points: Tensor) -> Tensor:
    """Returns, for (images, prototypes) points, how many of each image's largest give 90% of their sum.

    Negative points count by their size.
    """
    largest_first = in_float64(points.abs()).sort(descending=True).values
    running_sums = largest_first.cumsum(1)
    totals = running_sums[:, -1:]
    # A prototype is needed if those before it fall short.
    sums_before = torch.cat([torch.zeros_like(totals), running_sums[:, :-1]], 1)
    # The margin keeps rounding from adding a prototype where the share is met exactly.
    is_needed = sums_before < (EVIDENCE_SHARE - 1e-9) * totals
    return is_needed.sum(1)


def predicted_points(head: PrototypeHead, output: Output, predicted: Tensor) -> Tensor:
    """Returns (images, all prototypes): each prototype's term in the logit of the image's `predicted` class."""
    by_image = []
    for row, label in enumerate(predicted.tolist()):
        by_image.append(head.contributions(_of_one_image(output, row), label).flatten(1))
    return torch.cat(by_image)


def predicts_by_logits(offsets: Tensor) -> bool:
    """Returns whether `offsets`, the (images, classes) scores minus the logits, are just a constant for each class."""
    return torch.allclose(offsets, offsets[:1], atol=1e-4)


def _of_one_image(output: Output, row: int) -> Output:
    """Returns the output for one image of the batch, as a batch of one."""
    fields = {name: value[row : row + 1] for name, value in vars(output).items() if isinstance(value, Tensor)}
    extras = {name: value[row : row + 1] if value.ndim else value for name, value in output.extras.items()}
    return Output(**fields, extras=extras)
