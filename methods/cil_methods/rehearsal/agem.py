"""Averaged gradient episodic memory: A-GEM (Chaudhry et al., 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.rehearsal.options import GradientProjectionOptions


def projected(gradient: Tensor, reference: Tensor) -> Tensor:
    """Removes from `gradient` its part against `reference`, the memory's gradient (equation 11). Both are flat."""
    conflict = (gradient @ reference).clamp(max=0)
    squared_length = (reference @ reference).clamp(min=torch.finfo(reference.dtype).tiny)
    return gradient - conflict / squared_length * reference


class GradientProjection(Part):
    """Changes each step's gradient so that it does not raise the loss on a batch of stored images."""

    options: GradientProjectionOptions

    def before_step(self, step: TrainingStep) -> None:
        ctx = step.ctx
        weights = [parameter for parameter in ctx.network.parameters() if parameter.requires_grad]
        if not weights:
            return
        stored = ctx.sample(ctx.memory.images, self.options.batch_size or len(step.batch.labels))
        loss = functional.cross_entropy(stored.student.logits, stored.batch.labels)
        reference = torch.autograd.grad(loss, weights, materialize_grads=True)
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        flat_gradient = torch.cat([tensor.flatten() for tensor in gradients])
        flat_reference = torch.cat([tensor.flatten() for tensor in reference])
        sizes = [weight.numel() for weight in weights]
        pieces = projected(flat_gradient, flat_reference).split(sizes)
        for weight, gradient, piece in zip(weights, gradients, pieces, strict=True):
            weight.grad = gradient.copy_(piece.view_as(weight))

    def end_task(self, ctx: Context) -> None:
        ctx.memory.add(ctx.train.subset(torch.randperm(len(ctx.train))), ctx.classes.stop)
