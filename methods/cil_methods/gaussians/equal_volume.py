"""Ours: a Gaussian classifier in which no class wins by being wide or narrow."""

import torch
from torch import Tensor

from cil_bench.api import Context, Output, Part
from cil_methods.covariances import squared_mahalanobis, whitenings
from cil_methods.gaussians.class_gaussians import ClassGaussians
from cil_methods.gaussians.options import EqualVolumeOptions


def unit_volume_whitenings(covariances: Tensor, pooling: float, shrinkage: float) -> Tensor:
    """Inverse Cholesky factors of the (classes, features, features) covariances, smoothed, with determinant 1."""
    pooled = covariances.double().mean(0)
    smoothed = (1 - pooling) * covariances.double() + pooling * pooled
    smoothed.diagonal(0, 1, 2).add_(shrinkage * pooled.diagonal().mean() + 1e-10)
    factors = whitenings(smoothed)
    return (factors / factors.diagonal(0, 1, 2).log().mean(1).exp()[:, None, None]).to(covariances)


class EqualVolume(Part):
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
