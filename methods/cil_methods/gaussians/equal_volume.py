"""Ours: a Gaussian classifier in which no class wins by being wide or narrow."""

import torch
from torch import Tensor

from cil_bench.api import Context, Output, Part, in_float64
from cil_methods.covariances import squared_mahalanobis, whitenings
from cil_methods.gaussians.class_gaussians import ClassGaussians
from cil_methods.gaussians.options import EqualVolumeOptions


def unit_volume_whitenings(covariances: Tensor, pooling: float, shrinkage: float) -> Tensor:
    """Returns the whitenings of (classes, features, features) covariances, smoothed and scaled to determinant 1.

    `pooling` is the share of each covariance that is replaced by the mean of all. `shrinkage` is added to each
    variance, as a multiple of the mean variance.
    """
    precise = in_float64(covariances)
    average = precise.mean(0)
    smoothed = (1 - pooling) * precise + pooling * average
    smoothed.diagonal(0, 1, 2).add_(shrinkage * average.diagonal().mean() + 1e-10)
    factors = whitenings(smoothed)
    geometric_means = factors.diagonal(0, 1, 2).log().mean(1).exp()
    return (factors / geometric_means[:, None, None]).to(covariances)


class EqualVolume(Part):
    """Scores a class by the Mahalanobis distance from its mean, under `unit_volume_whitenings`."""

    options: EqualVolumeOptions
    means: Tensor
    whitenings: Tensor

    def __init__(self, options: EqualVolumeOptions) -> None:
        super().__init__(options)
        self.register_buffer("means", torch.empty(0))
        self.register_buffer("whitenings", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        (gaussians,) = ctx.parts(ClassGaussians)
        self.means = gaussians.class_means.clone()
        self.whitenings = unit_volume_whitenings(gaussians.covariances, self.options.pooling, self.options.shrinkage)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return -squared_mahalanobis(output.embedding, self.means, self.whitenings)
