"""Analytic class-incremental learning: ACIL (Zhuang et al., 2022).

Its authors update an inverse batch by batch. Summing the Gram matrix and solving once gives the same weights.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Output, Part, float64_device, in_float64
from cil_methods.frozen.options import AnalyticRidgeOptions
from cil_methods.frozen.ridge_algebra import add_gram, solve_ridge

_IMAGES_AT_ONCE = 4096


class AnalyticRidge(Part):
    """Predicts by the ridge regression from randomly expanded embeddings to labels, over all images so far."""

    options: AnalyticRidgeOptions
    projection: Tensor
    gram: Tensor
    class_sums: Tensor
    """(width, classes)."""
    weights: Tensor

    def attach(self, network: Network) -> None:
        self.register_buffer("projection", torch.empty(0, device=network.device))
        for name in ("gram", "class_sums", "weights"):
            self.register_buffer(name, torch.empty(0, dtype=torch.float64, device=float64_device(network.device)))

    def end_task(self, ctx: Context) -> None:
        embeddings = ctx.embeddings(ctx.train)
        if not ctx.task:
            self._start(embeddings)
        self.class_sums = functional.pad(self.class_sums, (0, len(ctx.classes)))
        targets = functional.one_hot(ctx.train.labels, ctx.classes.stop).to(self.gram)
        for rows, of_rows in zip(embeddings.split(_IMAGES_AT_ONCE), targets.split(_IMAGES_AT_ONCE), strict=True):
            features = self._expanded(rows)
            add_gram(self.gram, features)
            self.class_sums += features.T @ of_rows
        weights = solve_ridge(self.gram, self.options.ridge, self.class_sums)
        # The evaluator reports scores that are NaN.
        self.weights = self.class_sums * torch.nan if weights is None else weights

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return (self._expanded(output.embedding) @ self.weights).to(output.embedding)

    def _start(self, embeddings: Tensor) -> None:
        """Draws the projection as torch starts a linear layer. The ridge is meant for that scale."""
        features = embeddings.shape[1]
        width = self.options.width
        bound = 1 / math.sqrt(features)
        self.projection = torch.empty(features, width).uniform_(-bound, bound).to(embeddings.device)
        self.gram = self.gram.new_zeros(width, width)
        self.class_sums = self.gram.new_zeros(width, 0)

    def _expanded(self, embeddings: Tensor) -> Tensor:
        return in_float64((embeddings @ self.projection).relu_())
