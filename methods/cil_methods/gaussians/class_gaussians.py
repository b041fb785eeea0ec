"""Stores a Gaussian for each class, and gives the embeddings that such Gaussians are measured from."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cil_bench.api import Context, TrainingStep, in_float64
from cil_methods.class_means import ClassMeans
from cil_methods.covariances import covariance
from cil_methods.gaussians.options import ClassGaussiansOptions

_IMAGES_AT_ONCE = 64


def augmented_steps(ctx: Context, batch_size: int = _IMAGES_AT_ONCE) -> Iterator[TrainingStep]:
    """Yields batches that together show each of the task's training images once, shuffled and augmented."""
    for rows in torch.randperm(len(ctx.train)).split(batch_size):
        yield ctx.sample(ctx.train.subset(rows), len(rows))


@torch.no_grad()
def augmented_embeddings(ctx: Context) -> tuple[Tensor, Tensor]:
    """Returns the (images, features) embeddings of one augmented view of each training image, and their labels."""
    batches = [(step.student.embedding, step.batch.labels) for step in augmented_steps(ctx)]
    embeddings, labels = zip(*batches, strict=True)
    return torch.cat(embeddings), torch.cat(labels)


@torch.no_grad()
def mirrored_embeddings(ctx: Context) -> tuple[Tensor, Tensor]:
    """Returns the embeddings of the training images followed by those of their mirror images, and their labels."""
    mirrored = [ctx.network(step.batch.images.flip(3)).embedding for step in ctx.steps(ctx.train)]
    embeddings = torch.cat([ctx.embeddings(ctx.train), *mirrored])
    return embeddings, ctx.train.labels.repeat(2).to(embeddings.device)


class ClassGaussians(ClassMeans):
    """Stores each class's covariance and number of images beside its mean, for other parts to use."""

    options: ClassGaussiansOptions
    covariances: Tensor
    """(classes, features, features)."""
    counts: Tensor
    """(classes,): how many training images each had."""

    def __init__(self, options: ClassGaussiansOptions) -> None:
        super().__init__(options)
        self.register_buffer("covariances", torch.empty(0))
        self.register_buffer("counts", torch.empty(0, dtype=torch.long))

    def roots(self, classes: int, floor: float = 0.0) -> Tensor:
        """Returns the square roots of the first `classes` covariances, with `floor` added to their eigenvalues.

        Unlike Cholesky factors, these exist for singular covariances too.
        """
        values, axes = torch.linalg.eigh(in_float64(self.covariances[:classes]))
        deviations = (values.clamp(min=0) + floor).sqrt()
        return ((axes * deviations[:, None]) @ axes.mT).to(self.covariances)

    def draw(self, label: int, root: Tensor, count: int) -> Tensor:
        """Draws (count, features) embeddings of a class. `root` is its entry in `roots`."""
        return self.class_means[label] + torch.randn(count, len(root), device=root.device) @ root

    @torch.no_grad()
    def embeddings_by_class(self, ctx: Context) -> list[Tensor]:
        if self.options.views == "plain":
            return super().embeddings_by_class(ctx)
        if self.options.views == "augmented":
            embeddings, labels = augmented_embeddings(ctx)
        else:
            embeddings, labels = mirrored_embeddings(ctx)
        return [embeddings[labels == label] for label in ctx.classes]

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        self.covariances = torch.cat([self.covariances, torch.stack([covariance(rows) for rows in classes])])
        new_counts = ctx.train.labels.bincount()[ctx.classes.start :]
        self.counts = torch.cat([self.counts, new_counts.to(self.counts)])
