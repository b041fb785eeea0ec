"""FeTrIL (Petit et al., 2023)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output
from cil_methods.class_means import ClassMeans
from cil_methods.frozen.options import FeatureTranslationOptions
from cil_methods.frozen.svm import fit_svm


def translated(old_means: Tensor, classes: list[Tensor]) -> list[Tensor]:
    """Makes stand-ins for each old class: the nearest new class's (images, features), shifted to the old mean."""
    new_means = torch.stack([rows.mean(0) for rows in classes])
    nearest = torch.cdist(old_means, new_means).argmin(1).tolist()
    return [classes[new] - new_means[new] + mean for mean, new in zip(old_means, nearest, strict=True)]


class FeatureTranslation(ClassMeans):
    """Predicts with a linear SVM, which it fits anew after each task on real and `translated` embeddings."""

    options: FeatureTranslationOptions
    weights: Tensor
    """(classes, features + 1). The last column is the bias."""

    def __init__(self, options: FeatureTranslationOptions) -> None:
        super().__init__(options)
        self.register_buffer("weights", torch.empty(0))

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        classes = translated(self.class_means[: ctx.classes.start], classes) + classes
        if len(classes) == 1:
            self.weights = self.class_means.new_zeros(1, self.class_means.shape[1] + 1)
            return
        sizes = torch.tensor([len(rows) for rows in classes])
        labels = torch.arange(len(classes)).repeat_interleave(sizes)
        self.weights = fit_svm(functional.normalize(torch.cat(classes)), labels, self.options.cost)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.linear(functional.normalize(output.embedding), self.weights[:, :-1], self.weights[:, -1])
