from torch import Tensor

from cil_bench.api import Context


def by_class(ctx: Context) -> list[Tensor]:
    """The (images, features) embeddings of each of this task's classes, from unaugmented training images."""
    embeddings = ctx.embeddings(ctx.train)
    labels = ctx.train.labels.to(embeddings.device)
    return [embeddings[labels == label] for label in ctx.classes]
