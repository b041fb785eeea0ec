"""The nearest-class-mean classifier."""

from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output
from cil_bench.plugin import PartOptions
from cil_methods.class_means import ClassMeans


class NearestMean(ClassMeans):
    """Scores a class by the cosine between the embedding and the class's stored mean.

    If a class returns, its mean becomes that of all its images so far, each as it was embedded in its own task.
    """

    def __init__(self, options: PartOptions) -> None:
        super().__init__(options)
        self._images_by_label: dict[int, int] = {}

    def end_task(self, ctx: Context) -> None:
        for label in ctx.returning_classes:
            rows = (ctx.train.labels == label).nonzero()[:, 0]
            earlier_sum = self._images_by_label[label] * self.class_means[label]
            new_sum = ctx.embeddings(ctx.train.subset(rows)).sum(0)
            self._images_by_label[label] += len(rows)
            self.class_means[label] = (earlier_sum + new_sum) / self._images_by_label[label]
        if ctx.classes:
            super().end_task(ctx)

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        for label, embeddings in zip(ctx.classes, classes, strict=True):
            self._images_by_label[label] = len(embeddings)

    def get_extra_state(self) -> dict[int, int]:
        return dict(self._images_by_label)

    def set_extra_state(self, state: dict[int, int]) -> None:
        self._images_by_label = dict(state)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.normalize(output.embedding) @ functional.normalize(self.class_means).T
