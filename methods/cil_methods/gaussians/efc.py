"""Elastic feature consolidation with a rebalanced head: EFC++ (Magistri et al.)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.drift.estimators import Estimator
from cil_methods.gaussians.class_gaussians import ClassGaussians, augmented_embeddings
from cil_methods.gaussians.options import FeatureMatrixOptions, HeadRebalancingOptions, MatrixDriftOptions
from cil_methods.heads.embedding import EmbeddingHead

# These are as in the authors' code: what is added to each variance before drawing, and the rebalancing's optimiser.
_VARIANCE_FLOOR = 1e-5
_MOMENTUM = 0.9
_WEIGHT_DECAY = 5e-4


def feature_matrix(logits: Tensor, weights: Tensor) -> Tensor:
    """Returns EFC's (features, features) matrix: the Fisher information of the predictions about the embedding.

    `logits` is (images, classes), and `weights` has the head's (classes, features) weights.
    """
    shares = logits.softmax(1)
    about_logits = shares.mean(0).diag() - shares.T @ shares / len(shares)
    return weights.T @ about_logits @ weights


def feature_matrix_penalty(change: Tensor, matrix: Tensor, weight: float, damping: float) -> Tensor:
    """Returns EFC's mean of δᵀ (weight × matrix + damping × I) δ over the (batch, features) changes δ of embeddings."""
    pull = weight * change @ matrix + damping * change
    return (pull * change).sum(1).mean()


def matrix_drift(start: Tensor, now: Tensor, means: Tensor, matrix: Tensor, bandwidth: float) -> Tensor:
    """Moves each of the (classes, features) means as the images near it have moved from `start` to `now`.

    Those are (images, features). Distances are taken under `matrix`, and divided by their range over all pairs.
    """
    distances = torch.stack([((start - mean) @ matrix * (start - mean)).sum(1) for mean in means])
    scaled = distances / (distances.max() - distances.min()).clamp(min=1e-30)
    return means + (-scaled / (2 * bandwidth**2)).softmax(1) @ (now - start)


def _head(ctx: Context) -> EmbeddingHead:
    assert isinstance(ctx.network.head, EmbeddingHead)
    return ctx.network.head


class FeatureMatrixPenalty(Part):
    """Measures the `feature_matrix` after each task, and adds `feature_matrix_penalty` in the next."""

    options: FeatureMatrixOptions
    matrix: Tensor

    def __init__(self, options: FeatureMatrixOptions) -> None:
        super().__init__(options)
        self.register_buffer("matrix", torch.empty(0))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        change = step.student.embedding - step.teacher.embedding
        penalty = feature_matrix_penalty(change, self.matrix, self.options.weight, self.options.damping)
        return {"feature_matrix": penalty}

    def end_task(self, ctx: Context) -> None:
        embeddings = augmented_embeddings(ctx)[0]
        head = _head(ctx)
        # For a linear head these are its weights. For another, they are its slope at the mean embedding.
        slopes = torch.autograd.functional.jacobian(lambda row: head.classify(row[None])[0, :, 0], embeddings.mean(0))
        self.matrix = feature_matrix(head.classify(embeddings)[..., 0].detach(), slopes)


class MatrixDrift(Estimator):
    """Estimates the old means by `matrix_drift`, under the previous task's feature matrix."""

    options: MatrixDriftOptions

    def begin_task(self, ctx: Context) -> None:
        super().begin_task(ctx)
        self.matrix = ctx.parts(FeatureMatrixPenalty)[0].matrix

    def estimates(self, now: Tensor) -> Tensor:
        return matrix_drift(self.start, now, self.means, self.matrix, self.options.bandwidth)[None]


class HeadRebalancing(Part):
    """Trains the head alone after each later task, with as many draws of each old class as it had images."""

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
