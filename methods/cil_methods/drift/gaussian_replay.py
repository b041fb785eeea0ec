import torch
from torch import Tensor

from cil_bench.api import Context, Part, Step
from cil_methods.class_statistics import by_class
from cil_methods.classification.cross_entropy import view_cross_entropy
from cil_methods.drift.options import GaussianReplayOptions
from cil_methods.heads.embedding import EmbeddingHead


def mean_variance(embeddings: Tensor) -> Tensor:
    """trace(covariance) / features, of (images, features). It is 0 for one image."""
    return embeddings.var(0, correction=min(1, len(embeddings) - 1)).mean()


class GaussianReplay(Part):
    options: GaussianReplayOptions
    class_means: Tensor
    """(old classes, features). A drift estimator may move them."""
    spreads: Tensor

    def __init__(self, options: GaussianReplayOptions) -> None:
        super().__init__(options)
        self.register_buffer("class_means", torch.empty(0))
        self.register_buffer("spreads", torch.empty(0))

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """Embeddings of uniformly drawn old classes, and their labels."""
        labels = torch.randint(len(self.class_means), (count,), device=self.class_means.device)
        means = self.class_means[labels]
        return means + self.spreads[labels, None] * torch.randn_like(means), labels

    def losses(self, step: Step) -> dict[str, Tensor]:
        head = step.ctx.network.head
        assert isinstance(head, EmbeddingHead)
        embeddings, labels = self.sample(self.options.samples)
        loss = view_cross_entropy(head.classify(embeddings) / self.options.temperature, labels)
        return {"gaussian_replay": self.options.weight * loss}

    def end_task(self, ctx: Context) -> None:
        classes = by_class(ctx)
        variances = torch.stack([mean_variance(rows) for rows in classes])
        spreads = variances.sqrt()
        if self.options.spread == "first_task":
            spreads = (self.spreads[0] if ctx.task else variances.mean().sqrt()).expand(len(classes))
        self.class_means = torch.cat([self.class_means, torch.stack([rows.mean(0) for rows in classes])])
        self.spreads = torch.cat([self.spreads, spreads])
