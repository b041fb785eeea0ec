"""LUCIR (Hou et al., 2019), as FACIL runs it."""

import math

import torch
from torch import Tensor

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.heads.embedding import CosineHead
from cil_methods.rehearsal.options import CosineDistillationOptions, MarginRankingOptions


def cosine_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """Returns LUCIR's less-forget loss: 1 minus the mean cosine between two (batch, features) embeddings."""
    return 1 - torch.cosine_similarity(student, teacher).mean()


def margin_ranking(cosines: Tensor, labels: Tensor, old_classes: int, margin: float, rivals: int) -> Tensor:
    """Returns LUCIR's mean of max(0, margin − own + rival), from (batch, classes) cosines and (batch,) labels.

    The mean is over the images of old classes, and over each one's `rivals` nearest new classes.
    """
    new_classes = cosines.shape[1] - old_classes
    nearest = cosines[:, old_classes:].topk(min(rivals, new_classes)).values
    own = cosines.gather(1, labels[:, None])
    shortfalls = (margin - own + nearest).relu().mean(1)
    is_old = labels < old_classes
    return (shortfalls * is_old).sum() / is_old.sum().clamp(min=1)


class CosineDistillation(Part):
    """Adds `cosine_distillation`, with a weight that grows with the ratio of old to new classes."""

    options: CosineDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        classes = step.ctx.classes
        loss = cosine_distillation(step.student.embedding, step.teacher.embedding)
        weight = self.options.weight * math.sqrt(classes.start / len(classes))
        return {"cosine_distillation": weight * loss}


class MarginRanking(Part):
    """Adds `margin_ranking` on the head's cosines, without their scale."""

    options: MarginRankingOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        head = step.ctx.network.head
        options = self.options
        assert isinstance(head, CosineHead)
        cosines = step.student.logits / head.scale
        loss = margin_ranking(cosines, step.batch.labels, step.ctx.classes.start, options.margin, options.rivals)
        return {"margin_ranking": options.weight * loss}


class SignedFeatures(Part):
    """Removes the backbone's last ReLU, so that embeddings can point in any direction."""

    def attach(self, network: Network) -> None:
        network.encoder.remove_last_relu()
