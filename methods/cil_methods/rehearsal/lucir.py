"""LUCIR (Hou et al., 2019), as FACIL runs it."""

import math

import torch
from torch import Tensor

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.heads.embedding import CosineHead
from cil_methods.rehearsal.options import CosineDistillationOptions, MarginRankingOptions


def margin_ranking(cosines: Tensor, labels: Tensor, old_classes: int, margin: float, rivals: int) -> Tensor:
    """The mean of max(0, margin − own + rival) over the old classes' images and their nearest new classes."""
    nearest = cosines[:, old_classes:].topk(min(rivals, cosines.shape[1] - old_classes)).values
    shortfalls = (margin - cosines.gather(1, labels[:, None]) + nearest).relu().mean(1)
    is_old = labels < old_classes
    return (shortfalls * is_old).sum() / is_old.sum().clamp(min=1)


class CosineDistillation(Part):
    options: CosineDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        classes = step.ctx.classes
        turned = 1 - torch.cosine_similarity(step.student.embedding, step.teacher.embedding).mean()
        return {"cosine_distillation": self.options.weight * math.sqrt(classes.start / len(classes)) * turned}


class MarginRanking(Part):
    options: MarginRankingOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        head = step.ctx.network.head
        options = self.options
        assert isinstance(head, CosineHead)
        cosines = step.student.logits / head.scale
        loss = margin_ranking(cosines, step.batch.labels, step.ctx.classes.start, options.margin, options.rivals)
        return {"margin_ranking": options.weight * loss}


class SignedFeatures(Part):
    def attach(self, network: Network) -> None:
        network.encoder.remove_last_relu()
