"""How many prototypes a reader must look at to follow a prediction."""

import torch
from torch import Tensor

from cil_bench.networks.head import Output, PrototypeHead

EVIDENCE_SHARE = 0.9


def explanation_sizes(points: Tensor) -> Tensor:
    """For (images, prototypes) points: how many of the largest give 90% of their sum. Negative ones count by size."""
    running = points.abs().double().sort(descending=True).values.cumsum(1)
    before = torch.cat([torch.zeros_like(running[:, :1]), running[:, :-1]], 1)
    # The margin keeps rounding from adding a prototype where the share is met exactly.
    return (before < (EVIDENCE_SHARE - 1e-9) * running[:, -1:]).sum(1)


def predicted_points(head: PrototypeHead, output: Output, predicted: Tensor) -> Tensor:
    """(images, all prototypes): each one's term in the logit of the image's predicted class."""
    rows = [_row(output, row) for row in range(len(predicted))]
    return torch.cat([head.contributions(*pair).flatten(1) for pair in zip(rows, predicted.tolist(), strict=True)])


def predicts_by_logits(offsets: Tensor) -> bool:
    """Whether the (images, classes) scores minus the logits are no more than a constant for each class."""
    return torch.allclose(offsets, offsets[:1], atol=1e-4)


def _row(output: Output, row: int) -> Output:
    fields = {name: value[row : row + 1] for name, value in vars(output).items() if isinstance(value, Tensor)}
    extras = {name: value[row : row + 1] if value.ndim else value for name, value in output.extras.items()}
    return Output(**fields, extras=extras)
