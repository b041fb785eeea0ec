"""Parts that move the old classes' means as the backbone changes. They see only the new classes' images.

`start` and `now` are those images' (images, features) embeddings before the task's training and at this stage.
`means` are the (old classes, features) class means before it.
"""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, Phase, in_float64
from cil_methods.class_means import ClassMeans
from cil_methods.drift.fusion import DriftModels
from cil_methods.drift.gaussian_replay import GaussianReplay
from cil_methods.drift.options import EstimatorOptions, LearnedDriftOptions, LinearDriftOptions, NeighbourDriftOptions


def neighbour_drift(start: Tensor, now: Tensor, means: Tensor, bandwidth: float) -> Tensor:
    """Moves each mean as the images near it did, with nearness judged at unit length (SDC; Yu et al., 2020)."""
    distances = torch.cdist(functional.normalize(means), functional.normalize(start)).square()
    return means + (-distances / (2 * bandwidth**2)).softmax(1) @ (now - start)


def linear_drift(start: Tensor, now: Tensor, means: Tensor, ridge: float) -> Tensor:
    """Passes the means through the least-squares linear map from `start` to `now` (LDC; Gomez-Villa et al., 2024).

    The ridge pulls that map towards the identity, so directions that the images do not span stay as they were.
    """
    before = in_float64(start)
    gram = before.T @ before
    gram.diagonal().add_(ridge * gram.diagonal().mean() + 1e-12)
    change = torch.linalg.solve(gram, before.T @ in_float64(now - start)).to(means)
    return means + means @ change


class Estimator(Part):
    """Moves the stored class means every few epochs and when training ends. A subclass says where to."""

    options: EstimatorOptions

    @abstractmethod
    def estimates(self, now: Tensor) -> Tensor:
        """Returns one or more estimates of the means at this stage, as (estimates, old classes, features)."""

    def begin_task(self, ctx: Context) -> None:
        self.start = ctx.embeddings(ctx.train)
        self.means = ctx.parts(ClassMeans)[0].class_means.clone()

    def end_epoch(self, ctx: Context) -> None:
        if ctx.epoch % self.options.stage_epochs == 0 and ctx.epoch < ctx.epochs:
            self._move_means(ctx)

    def end_phase(self, ctx: Context, phase: Phase) -> None:
        if ctx.epoch == ctx.epochs:
            self._move_means(ctx)

    def _move_means(self, ctx: Context) -> None:
        estimates = self.estimates(ctx.embeddings(ctx.train))
        for keeper in ctx.parts(ClassMeans):
            keeper.move(estimates)


class NeighbourDrift(Estimator):
    """Estimates the old means by `neighbour_drift`."""

    options: NeighbourDriftOptions

    def estimates(self, now: Tensor) -> Tensor:
        return neighbour_drift(self.start, now, self.means, self.options.bandwidth)[None]


class LinearDrift(Estimator):
    """Estimates the old means by `linear_drift`."""

    options: LinearDriftOptions

    def estimates(self, now: Tensor) -> Tensor:
        return linear_drift(self.start, now, self.means, self.options.ridge)[None]


class LearnedDrift(Estimator):
    """Estimates the old means by drift fusion's `DriftModels`, which it builds anew for each later task."""

    options: LearnedDriftOptions

    def begin_task(self, ctx: Context) -> None:
        if ctx.task:
            super().begin_task(ctx)
            self.models = DriftModels(self.options, self.start, ctx.train.labels, self.means, _spreads(ctx, self.means))

    def estimates(self, now: Tensor) -> Tensor:
        return self.models.revive(now)

    def end_task(self, ctx: Context) -> None:
        if ctx.task:
            del self.models


def _spreads(ctx: Context, means: Tensor) -> Tensor:
    """Returns the old classes' standard deviations, which are 0 if the method has no Gaussian replay."""
    replays = ctx.parts(GaussianReplay)
    return replays[0].spreads if replays else means.new_zeros(len(means), 1)
