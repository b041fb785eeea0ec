"""iCaRL (Rebuffi et al., 2017), as FACIL runs it."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output, Part, TrainingStep
from cil_methods.rehearsal.options import ExemplarMeansOptions, SigmoidDistillationOptions


def sigmoid_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """Binary cross-entropy of (batch, old classes) logits, averaged over the batch and summed over the classes."""
    return functional.binary_cross_entropy_with_logits(student, teacher.sigmoid(), reduction="sum") / len(student)


class SigmoidDistillation(Part):
    options: SigmoidDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        loss = sigmoid_distillation(step.student.logits[:, : step.ctx.classes.start], step.teacher.logits)
        return {"sigmoid_distillation": self.options.weight * loss}


class ExemplarMeans(Part):
    directions: Tensor

    def __init__(self, options: ExemplarMeansOptions) -> None:
        super().__init__(options)
        self.register_buffer("directions", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        stored = ctx.memory.images
        device = ctx.network.device
        members = functional.one_hot(stored.labels, ctx.classes.stop).float().to(device)
        self.directions = functional.normalize(members.T @ functional.normalize(ctx.embeddings(stored)))

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.normalize(output.embedding) @ self.directions.T
