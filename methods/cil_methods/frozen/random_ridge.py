"""RanPAC's random projection and ridge classifier (McDonnell et al., 2023), without its adapter."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Output, Part
from cil_methods.frozen.options import RandomRidgeOptions

_RIDGES = [10.0**exponent for exponent in range(-8, 9)]


def best_ridge(features: Tensor, targets: Tensor) -> float:
    """The one whose fit to the first 80% of the rows predicts the others best. Of equals, the largest."""
    fitted = max(1, int(0.8 * len(features)))
    left, values, right = torch.linalg.svd(features[:fitted], full_matrices=False)
    held_out, projected = features[fitted:] @ right.T, left.T @ targets[:fitted]

    def error(ridge: float) -> float:
        return float((held_out * (values / (values.square() + ridge)) @ projected - targets[fitted:]).square().sum())

    return min(reversed(_RIDGES), key=error)


class RandomRidge(Part):
    options: RandomRidgeOptions
    projection: Tensor
    gram: Tensor
    class_sums: Tensor
    weights: Tensor

    def attach(self, network: Network) -> None:
        width, device = self.options.width, network.device
        self.register_buffer("projection", torch.randn(network.encoder.channels, width).to(device))
        for name in ("gram", "class_sums", "weights"):
            self.register_buffer(name, torch.empty(0, dtype=torch.float64, device=device))

    def end_task(self, ctx: Context) -> None:
        shuffled = ctx.train.subset(torch.randperm(len(ctx.train)))
        features = self._expanded(ctx.embeddings(shuffled))
        targets = functional.one_hot(shuffled.labels - ctx.classes.start, len(ctx.classes)).to(features)
        self.gram = features.T @ features + (self.gram if ctx.task else 0)
        self.class_sums = torch.cat([self.class_sums, targets.T @ features])
        # Below this floor, a singular Gram matrix would give rounding error for weights.
        ridge = max(self.options.ridge or best_ridge(features, targets), 1e-12 * float(self.gram.trace()))
        regularised = self.gram.clone()
        regularised.diagonal().add_(ridge)
        self.weights = torch.linalg.solve(regularised, self.class_sums.T)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return (self._expanded(output.embedding) @ self.weights).float()

    def _expanded(self, embeddings: Tensor) -> Tensor:
        return (embeddings @ self.projection).relu().double()
