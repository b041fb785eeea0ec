"""Distillation of logits (LwF) and of embeddings (PASS)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.regularisation.options import FeatureDistillationOptions, LogitDistillationOptions


def logit_distillation(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """Returns LwF's loss (Li and Hoiem): the cross-entropy between softened (batch, old classes) logits.

    As in FACIL, it is not scaled by the temperature squared.
    """
    return functional.cross_entropy(student / temperature, (teacher / temperature).softmax(1))


def feature_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """Returns PASS's loss: the Frobenius norm of the whole difference between (batch, features) embeddings.

    As in PASS's code, it is neither squared nor averaged over the batch.
    """
    return torch.linalg.vector_norm(student - teacher)


class LogitDistillation(Part):
    """Adds `logit_distillation` on the old classes' logits."""

    options: LogitDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        student = step.student.logits[:, : step.ctx.classes.start]
        loss = logit_distillation(student, step.teacher.logits, self.options.temperature)
        return {"logit_distillation": self.options.weight * loss}


class FeatureDistillation(Part):
    """Adds `feature_distillation` on the embeddings."""

    options: FeatureDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        loss = feature_distillation(step.student.embedding, step.teacher.embedding)
        return {"feature_distillation": self.options.weight * loss}
