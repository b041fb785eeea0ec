"""Averaged gradient episodic memory (Chaudhry et al., 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.rehearsal.options import GradientProjectionOptions


def projected(gradient: Tensor, reference: Tensor) -> Tensor:
    """Equation 11: the flat gradient without its part that would raise the loss on the memory."""
    conflict = (gradient @ reference).clamp(max=0)
    return gradient - conflict / (reference @ reference).clamp(min=torch.finfo(reference.dtype).tiny) * reference


class GradientProjection(Part):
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
        flat = projected(*(torch.cat([tensor.flatten() for tensor in of_loss]) for of_loss in (gradients, reference)))
        for weight, gradient, values in zip(weights, gradients, flat.split([w.numel() for w in weights]), strict=True):
            weight.grad = gradient.copy_(values.view_as(weight))

    def end_task(self, ctx: Context) -> None:
        ctx.memory.add(ctx.train.subset(torch.randperm(len(ctx.train))), ctx.classes.stop)
