"""Elastic feature consolidation with a rebalanced head: EFC++ (Magistri et al.)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.drift.estimators import Estimator
from cil_methods.gaussians.class_gaussians import ClassGaussians, augmented_embeddings
from cil_methods.gaussians.options import FeatureMatrixOptions, HeadRebalancingOptions, MatrixDriftOptions
from cil_methods.heads.embedding import EmbeddingHead

# The code's: what it adds to each variance before drawing, and the rebalancing's optimiser.
_VARIANCE_FLOOR = 1e-5
_MOMENTUM = 0.9
_WEIGHT_DECAY = 5e-4


def feature_matrix(logits: Tensor, weights: Tensor) -> Tensor:
    """The Fisher information of (images, classes) logits about the embedding, under (classes, features) weights."""
    shares = logits.softmax(1)
    return weights.T @ (shares.mean(0).diag() - shares.T @ shares / len(shares)) @ weights


def matrix_drift(start: Tensor, now: Tensor, means: Tensor, matrix: Tensor, bandwidth: float) -> Tensor:
    """As `neighbour_drift`, by distances under `matrix` that are scaled to run from 0 to 1 over all pairs."""
    distances = torch.stack([((start - mean) @ matrix * (start - mean)).sum(1) for mean in means])
    scaled = distances / (distances.max() - distances.min()).clamp(min=1e-30)
    return means + (-scaled / (2 * bandwidth**2)).softmax(1) @ (now - start)


def _head(ctx: Context) -> EmbeddingHead:
    assert isinstance(ctx.network.head, EmbeddingHead)
    return ctx.network.head


class FeatureMatrixPenalty(Part):
    options: FeatureMatrixOptions
    matrix: Tensor

    def __init__(self, options: FeatureMatrixOptions) -> None:
        super().__init__(options)
        self.register_buffer("matrix", torch.empty(0))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        change = step.student.embedding - step.teacher.embedding
        pull = self.options.weight * change @ self.matrix + self.options.damping * change
        return {"feature_matrix": (pull * change).sum(1).mean()}

    def end_task(self, ctx: Context) -> None:
        embeddings = augmented_embeddings(ctx)[0]
        head = _head(ctx)
        # For a linear head these are its weights. For another, they are its slope at the mean embedding.
        slopes = torch.autograd.functional.jacobian(lambda row: head.classify(row[None])[0, :, 0], embeddings.mean(0))
        self.matrix = feature_matrix(head.classify(embeddings)[..., 0].detach(), slopes)


class MatrixDrift(Estimator):
    options: MatrixDriftOptions

    def begin_task(self, ctx: Context) -> None:
        super().begin_task(ctx)
        self.matrix = ctx.parts(FeatureMatrixPenalty)[0].matrix

    def estimates(self, now: Tensor) -> Tensor:
        return matrix_drift(self.start, now, self.means, self.matrix, self.options.bandwidth)[None]


class HeadRebalancing(Part):
    options: HeadRebalancingOptions

    def end_task(self, ctx: Context) -> None:
        if not ctx.task:
            return
        head = _head(ctx)
        (gaussians,) = ctx.parts(ClassGaussians)
        old = ctx.classes.start
        roots = gaussians.roots(old, _VARIANCE_FLOOR)
        counts = gaussians.counts[:old]
        optimizer = torch.optim.SGD(head.layers.parameters(), self.options.lr, _MOMENTUM, weight_decay=_WEIGHT_DECAY)
        for _ in range(self.options.epochs):
            real, labels = augmented_embeddings(ctx)
            drawn = [gaussians.draw(label, roots[label], count) for label, count in enumerate(counts.tolist())]
            embeddings = torch.cat([*drawn, real])
            labels = torch.cat([torch.repeat_interleave(counts), labels])
            for rows in torch.randperm(len(labels), device=labels.device).split(self.options.batch_size):
                functional.cross_entropy(head.classify(embeddings[rows])[..., 0], labels[rows]).backward()
                optimizer.step()
                head.zero_grad()
