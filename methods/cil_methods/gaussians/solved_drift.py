"""Ours: drift fusion's models solved in closed form, which then carry whole Gaussians."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from cil_bench.api import Context, Part, in_float64
from cil_methods.covariances import covariance
from cil_methods.gaussians.class_gaussians import ClassGaussians, mirrored_embeddings
from cil_methods.gaussians.options import SolvedDriftOptions

# The inputs have unit variance. The linear terms are enlarged, so that the ridge holds them back less than the units.
_LINEAR_GAIN = 3.0
_BIAS_SPREAD = 0.5


@dataclass(frozen=True)
class DriftMap:
    """Maps x to x `linear` + relu(x `hidden` + `hidden_bias`) `out` + `bias`, plus noise of covariance `noise`."""

    linear: Tensor
    hidden: Tensor
    hidden_bias: Tensor
    out: Tensor
    bias: Tensor
    noise: Tensor

    def carry(self, mean: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """Returns a Gaussian's exact mean after the map, and its covariance under the map's mean slope over it."""
        # Each hidden unit's input is a Gaussian of one dimension, so its mean after the ReLU has a closed form.
        centres = mean @ self.hidden + self.hidden_bias
        deviations = (spread @ self.hidden * self.hidden).sum(0).clamp(min=1e-12).sqrt()
        ratios = centres / deviations
        active = torch.special.ndtr(ratios)
        units = centres * active + deviations * (-ratios.square() / 2).exp() / math.sqrt(2 * math.pi)
        slope = self.linear + self.hidden * active @ self.out
        return mean @ self.linear + units @ self.out + self.bias, slope.T @ spread @ slope + self.noise


def fit_drift(start: Tensor, now: Tensor, units: int, ridge: float) -> DriftMap:
    """Fits how (images, features) embeddings have moved from `start` to `now`, by ridge regression.

    The regression's inputs are `start` itself, and `units` random ReLU units of it.
    """
    width = start.shape[1]
    centre = start.mean(0)
    moves = now - start
    scale = float((start - centre).square().mean().sqrt())
    if scale == 0:
        scale = 1.0
    hidden = torch.randn(width, units).to(start) / (scale * math.sqrt(width))
    hidden_bias = _BIAS_SPREAD * torch.randn(units).to(start) - centre @ hidden
    inputs = torch.cat([start * (_LINEAR_GAIN / scale), (start @ hidden + hidden_bias).relu()], 1)
    centred = in_float64(inputs - inputs.mean(0))
    gram = centred.T @ centred
    gram.diagonal().add_(ridge * gram.diagonal().mean() + 1e-12)
    weights = torch.linalg.solve(gram, centred.T @ in_float64(moves)).to(start)
    errors = moves - inputs @ weights
    linear = torch.eye(width).to(start) + weights[:width] * (_LINEAR_GAIN / scale)
    return DriftMap(linear, hidden, hidden_bias, weights[width:], errors.mean(0), covariance(errors))


class SolvedDrift(Part):
    """Fits a `DriftMap` to each later task's embeddings, and carries the old Gaussians through it."""

    options: SolvedDriftOptions

    def begin_task(self, ctx: Context) -> None:
        if ctx.task:
            self.start = mirrored_embeddings(ctx)[0]

    def end_task(self, ctx: Context) -> None:
        if not ctx.task:
            return
        (gaussians,) = ctx.parts(ClassGaussians)
        drift = fit_drift(self.start, mirrored_embeddings(ctx)[0], self.options.units, self.options.ridge)
        for mean, spread in zip(gaussians.class_means, gaussians.covariances, strict=True):
            new_mean, new_spread = drift.carry(mean, spread)
            mean.copy_(new_mean)
            spread.copy_(new_spread)
