"""AdaGauss (Rypeść et al., 2024)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Network, Output, Part, TrainingStep, in_float64
from cil_methods.covariances import correlations, covariance, squared_mahalanobis, whitenings
from cil_methods.gaussians.class_gaussians import ClassGaussians, augmented_steps
from cil_methods.gaussians.options import (
    AntiCollapseOptions,
    GaussianDistanceOptions,
    GaussianTransportOptions,
    ProjectedDistillationOptions,
)
from cil_methods.heads.embedding import EmbeddingHead

# This keeps a class of one image, or a direction that has collapsed, invertible.
_FLOOR = 1e-10


def anti_collapse(embeddings: Tensor) -> Tensor:
    """Returns AdaGauss's loss on (batch, features): minus the mean diagonal of their covariance's Cholesky factor.

    Each entry is cut off at 1. A batch with no more images than features has no factor, and its loss is 0.
    """
    count, width = embeddings.shape
    if count <= width:
        return 0 * embeddings.sum()
    rows = in_float64(embeddings)
    spread = covariance(rows) + _FLOOR * torch.eye(width, device=rows.device)
    factor = torch.linalg.cholesky_ex(spread).L
    loss = -factor.diagonal().clamp(max=1).mean()
    # In one step, the gradient would be lost on its way back from Apple's GPU.
    return loss.to(embeddings.dtype).to(embeddings.device)


def perceptron(width: int, expansion: int) -> nn.Sequential:
    """Builds a network from embeddings to embeddings, with one hidden layer that is `expansion` times as wide."""
    return nn.Sequential(nn.Linear(width, expansion * width), nn.GELU(), nn.Linear(expansion * width, width))


class AntiCollapse(Part):
    """Adds `anti_collapse` on the student's embeddings."""

    options: AntiCollapseOptions
    _has_acted = False

    def begin_task(self, ctx: Context) -> None:
        self._has_acted = False

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        count, width = step.student.embedding.shape
        self._has_acted |= count > width
        return {"anti_collapse": self.options.weight * anti_collapse(step.student.embedding)}

    def end_epoch(self, ctx: Context) -> None:
        # Only training shows a batch's size, as rotations and repeats enlarge it.
        if ctx.epoch == 1 and not self._has_acted:
            ctx.notes.append("The anti-collapse loss was 0 in a task whose batches were no larger than the embedding.")


class ProjectedDistillation(Part):
    """Trains a projector to recover the teacher's embedding from the student's, and adds its squared error."""

    options: ProjectedDistillationOptions

    def attach(self, network: Network) -> None:
        assert isinstance(network.head, EmbeddingHead)
        self.projector = perceptron(network.head.channels, self.options.expansion).to(network.device)

    def trained_parameters(self) -> list[nn.Parameter]:
        return list(self.projector.parameters())

    def begin_task(self, ctx: Context) -> None:
        for layer in self.projector:
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        error = functional.mse_loss(self.projector(step.student.embedding), step.teacher.embedding)
        return {"projected_distillation": self.options.weight * error}


class GaussianTransport(Part):
    """Moves each old Gaussian to the mean and covariance of its draws, once they have passed through `_fitted`."""

    options: GaussianTransportOptions

    def end_task(self, ctx: Context) -> None:
        if not ctx.task:
            return
        (gaussians,) = ctx.parts(ClassGaussians)
        transport = self._fitted(ctx, gaussians.class_means.shape[1]).requires_grad_(False)
        for label, root in enumerate(gaussians.roots(ctx.classes.start)):
            moved = transport(gaussians.draw(label, root, self.options.samples))
            gaussians.class_means[label] = moved.mean(0)
            gaussians.covariances[label] = covariance(moved)

    def _fitted(self, ctx: Context, width: int) -> nn.Module:
        """Trains a network that turns the teacher's embedding of an image into the student's."""
        options = self.options
        transport = perceptron(width, options.expansion).to(ctx.network.device)
        optimizer = torch.optim.SGD(transport.parameters(), options.lr, momentum=0.9, weight_decay=5e-4)
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [30, 60, 90])
        epochs = options.epochs or max(1, ctx.epochs // 2)
        for _ in range(epochs):
            for step in augmented_steps(ctx, options.batch_size):
                with torch.no_grad():
                    now = step.student.embedding
                moved = transport(step.teacher.embedding)
                loss = functional.mse_loss(moved, now) + options.anti_collapse * anti_collapse(moved)
                loss.backward()
                nn.utils.clip_grad_norm_(transport.parameters(), 1)
                optimizer.step()
                optimizer.zero_grad()
            schedule.step()
        return transport


class GaussianDistance(Part):
    """Scores a class by the Mahalanobis distance between unit embeddings, under its shrunk correlations."""

    options: GaussianDistanceOptions
    directions: Tensor
    whitenings: Tensor

    def __init__(self, options: GaussianDistanceOptions) -> None:
        super().__init__(options)
        self.register_buffer("directions", torch.empty(0))
        self.register_buffer("whitenings", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        (gaussians,) = ctx.parts(ClassGaussians)
        shrunk = in_float64(gaussians.covariances).clone()
        # The diagonal is a view, so adding to it changes `shrunk`.
        variances = shrunk.diagonal(0, 1, 2)
        variances += self.options.shrinkage * variances.mean(1, keepdim=True) + _FLOOR
        self.whitenings = whitenings(correlations(shrunk)).to(gaussians.covariances)
        self.directions = functional.normalize(gaussians.class_means)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return -squared_mahalanobis(functional.normalize(output.embedding), self.directions, self.whitenings)
