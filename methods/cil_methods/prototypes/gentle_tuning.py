"""Makes one learning rate suit any pretrained weights.

Adam's step has the same size whatever the weight. ResNet-18's `a1_in1k` weights are ten times as large as
torchvision's, so a rate that barely moves the first wipes out the second.
"""

from dataclasses import replace

import torch
from torch import Tensor

from cil_bench.api import Context, Part, Phase
from cil_methods.prototypes.options import GentleTuningOptions


def typical_size(weights: list[Tensor]) -> float:
    """Returns the median, over the tensors, of each one's root mean square."""
    return torch.stack([weight.detach().square().mean().sqrt() for weight in weights]).median().item()


class GentleTuning(Part):
    """Does nothing to a backbone that starts from random weights, which must move far."""

    options: GentleTuningOptions

    def begin_task(self, ctx: Context) -> None:
        encoder = ctx.network.encoder
        # Statistics of one task's few classes would shift every old class's maps, whatever the losses say.
        encoder.frozen_batch_norm |= encoder.pretrained

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        matrices: list[Tensor] = [weight for weight in ctx.network.groups()["backbone"] if weight.ndim > 1]
        if not ctx.network.encoder.pretrained or not matrices:
            return plan
        factor = typical_size(matrices) / self.options.weight_size
        return [_with_backbone_rate(phase, factor) for phase in plan]


def _with_backbone_rate(phase: Phase, factor: float) -> Phase:
    # SGD's step follows the gradient, so it has no such simple rule.
    if phase.optimizer == "sgd" or "backbone" not in phase.rates:
        return phase
    return replace(phase, rates=phase.rates | {"backbone": factor * phase.rates["backbone"]})
