import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.regularisation.options import FeatureDistillationOptions, LogitDistillationOptions


def logit_distillation(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """Cross-entropy between softened (batch, old classes) logits (Li and Hoiem). As in FACIL, not scaled by T²."""
    return functional.cross_entropy(student / temperature, (teacher / temperature).softmax(1))


def feature_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """The Frobenius norm over the whole (batch, features) difference: as in PASS, neither squared nor averaged."""
    return torch.linalg.vector_norm(student - teacher)


class LogitDistillation(Part):
    options: LogitDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        student = step.student.logits[:, : step.ctx.classes.start]
        loss = logit_distillation(student, step.teacher.logits, self.options.temperature)
        return {"logit_distillation": self.options.weight * loss}


class FeatureDistillation(Part):
    options: FeatureDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        loss = feature_distillation(step.student.embedding, step.teacher.embedding)
        return {"feature_distillation": self.options.weight * loss}
