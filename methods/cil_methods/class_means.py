"""The base class of the parts that remember each class by its mean embedding."""

import torch
from torch import Tensor

from cil_bench.api import Context, Part
from cil_bench.plugin import PartOptions


def plain_embeddings_by_class(ctx: Context) -> list[Tensor]:
    """Returns the (images, features) embeddings of each of this task's classes, without augmentation."""
    embeddings = ctx.embeddings(ctx.train)
    labels = ctx.train.labels.to(embeddings.device)
    return [embeddings[labels == label] for label in ctx.classes]


class ClassMeans(Part):
    """Stores the mean embedding of each new class when its task ends. A subclass can store more in `learn`."""

    class_means: Tensor
    """(classes, features). A drift estimator may move them."""

    def __init__(self, options: PartOptions) -> None:
        super().__init__(options)
        self.register_buffer("class_means", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        classes = self.embeddings_by_class(ctx)
        self.class_means = torch.cat([self.class_means, torch.stack([rows.mean(0) for rows in classes])])
        self.learn(ctx, classes)

    def embeddings_by_class(self, ctx: Context) -> list[Tensor]:
        """Returns the (images, features) embeddings that each of this task's classes is measured by."""
        return plain_embeddings_by_class(ctx)

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        """Takes whatever else it needs from the new classes' embeddings. Their means are already stored."""

    def move(self, estimates: Tensor) -> None:
        """Replaces the means by the average of a drift estimator's (estimates, classes, features) estimates."""
        self.class_means = estimates.mean(0)

    def estimated_means(self) -> Tensor:
        return self.class_means
