from collections.abc import Iterator

import torch
from torch import Tensor

from cil_bench.api import Context, TrainingStep
from cil_methods.class_means import ClassMeans
from cil_methods.covariances import covariance
from cil_methods.gaussians.options import ClassGaussiansOptions

_IMAGES_AT_ONCE = 64


def augmented_steps(ctx: Context, batch_size: int = _IMAGES_AT_ONCE) -> Iterator[TrainingStep]:
    """Each training image once, shuffled and augmented."""
    for rows in torch.randperm(len(ctx.train)).split(batch_size):
        yield ctx.sample(ctx.train.subset(rows), len(rows))


@torch.no_grad()
def augmented_embeddings(ctx: Context) -> tuple[Tensor, Tensor]:
    """With their labels."""
    batches = [(step.student.embedding, step.batch.labels) for step in augmented_steps(ctx)]
    embeddings, labels = zip(*batches, strict=True)
    return torch.cat(embeddings), torch.cat(labels)


@torch.no_grad()
def mirrored_embeddings(ctx: Context) -> tuple[Tensor, Tensor]:
    """Of the training images and then of their mirror images, with their labels."""
    mirrored = [ctx.network(step.batch.images.flip(3)).embedding for step in ctx.steps(ctx.train)]
    embeddings = torch.cat([ctx.embeddings(ctx.train), *mirrored])
    return embeddings, ctx.train.labels.repeat(2).to(embeddings.device)


class ClassGaussians(ClassMeans):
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
        """The first covariances' square roots, which exist for singular ones too."""
        values, axes = torch.linalg.eigh(self.covariances[:classes].double())
        return (axes * (values.clamp(min=0) + floor).sqrt()[:, None] @ axes.mT).to(self.covariances)

    def draw(self, label: int, root: Tensor, count: int) -> Tensor:
        return self.class_means[label] + torch.randn(count, len(root), device=root.device) @ root

    @torch.no_grad()
    def embeddings_by_class(self, ctx: Context) -> list[Tensor]:
        if self.options.views == "plain":
            return super().embeddings_by_class(ctx)
        embeddings, labels = (augmented_embeddings if self.options.views == "augmented" else mirrored_embeddings)(ctx)
        return [embeddings[labels == label] for label in ctx.classes]

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        self.covariances = torch.cat([self.covariances, torch.stack([covariance(rows) for rows in classes])])
        self.counts = torch.cat([self.counts, ctx.train.labels.bincount()[ctx.classes.start :].to(self.counts)])
