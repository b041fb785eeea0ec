"""PASS's replay of old classes, as embeddings drawn around their stored means."""

import torch
from torch import Tensor

from cil_bench.api import Context, TrainingStep
from cil_methods.class_means import ClassMeans
from cil_methods.classification.cross_entropy import view_cross_entropy
from cil_methods.drift.options import GaussianReplayOptions
from cil_methods.heads.embedding import EmbeddingHead


class GaussianReplay(ClassMeans):
    """Stores each class's mean and spread, and adds the head's cross-entropy on draws from the old classes."""

    options: GaussianReplayOptions
    spreads: Tensor
    """(classes, 1) or (classes, features): the standard deviations."""
    centres: Tensor
    """(estimates, classes, features): what samples are drawn around."""

    def __init__(self, options: GaussianReplayOptions) -> None:
        super().__init__(options)
        self.register_buffer("spreads", torch.empty(0))
        self.register_buffer("centres", torch.empty(0))

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """Draws (count, features) embeddings of uniformly chosen old classes, and returns them with their labels."""
        labels = torch.randint(len(self.class_means), (count,), device=self.class_means.device)
        estimates = torch.randint_like(labels, len(self.centres))
        centres = self.centres[estimates, labels]
        return centres + self.spreads[labels] * torch.randn_like(centres), labels

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        head = step.ctx.network.head
        assert isinstance(head, EmbeddingHead)
        embeddings, labels = self.sample(self.options.samples)
        loss = view_cross_entropy(head.classify(embeddings) / self.options.temperature, labels)
        return {"gaussian_replay": self.options.weight * loss}

    def move(self, estimates: Tensor) -> None:
        super().move(estimates)
        self.centres = estimates if self.options.mixture else self.class_means[None].clone()

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        # A class of one image has no spread.
        variances = torch.stack([rows.var(0, correction=min(1, len(rows) - 1)) for rows in classes])
        if self.options.spread == "per_channel":
            spreads = variances.sqrt()
        elif self.options.spread == "per_class":
            spreads = variances.mean(1, keepdim=True).sqrt()
        else:
            first_task_spread = self.spreads[0] if ctx.task else variances.mean().sqrt()
            spreads = first_task_spread.expand(len(classes), 1)
        self.spreads = torch.cat([self.spreads, spreads])
        self.centres = self.class_means[None].clone()
