"""Drift fusion's two models, reconstructed from the supplement of Toldo and Ozay (2022).

`start`, `now` and `means` are as in `estimators`. A model is called with `now`, and returns its fitting loss and its
estimate of the means. `FeatureDrift` and `SemanticDrift` read and predict raw embeddings, as in the supplement.
Their subclasses give the same networks standardised embeddings, and predict changes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from cil_bench.api import in_float64
from cil_methods.drift.networks import Autoencoder, Perceptron
from cil_methods.drift.options import LearnedDriftOptions

# Spectral normalisation keeps a network's slope below 1, and far below it until it has trained for long. This factor
# on its output lets it follow a drift that varies as much as the embeddings do.
_OUTPUT_GAIN = 4.0
# At 0 the embeddings would only be scaled, and at 1 every direction would get the same variance.
_WHITENING = 0.5
# This share of the mean variance is added to each direction's, so that whitening does not blow up an unused one.
_VARIANCE_FLOOR = 0.01
_TINY = 1e-12


class Whitening:
    """A symmetric map that evens out the variances of these (images, features) embeddings, and makes their mean 1."""

    def __init__(self, embeddings: Tensor) -> None:
        self.centre = embeddings.mean(0)
        centred = in_float64(embeddings - self.centre)
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        variances = variances + _VARIANCE_FLOOR * variances.mean() + _TINY
        scales = variances ** (-_WHITENING / 2)
        scales = scales / (variances * scales.square()).mean().sqrt()
        self.matrix = (axes * scales @ axes.T).to(embeddings)
        self.inverse = (axes / scales @ axes.T).to(embeddings)

    def __call__(self, embeddings: Tensor) -> Tensor:
        return (embeddings - self.centre) @ self.matrix


def _drift_size(moves: Tensor) -> Tensor:
    """Returns the root mean square of the images' moves, without the move that they share."""
    return moves.var(0, correction=0).mean().sqrt().clamp(min=_TINY)


class FeatureDrift(nn.Module):
    """Learns where an embedding moves, and moves the class means alike."""

    def __init__(self, options: LearnedDriftOptions, start: Tensor, rows: Tensor, means: Tensor) -> None:
        super().__init__()
        self.start = start[rows]
        self.rows = rows
        self.means = means
        size = start.shape[1]
        self.network: Perceptron | Autoencoder
        if options.form == "mlp":
            self.network = Perceptron(size, size, spectral_norm)
            self.weight = 1.0
        else:
            self.network = Autoencoder(
                size,
                size,
                spectral_norm,
                size,
                kl=options.kl_weight,
                info=options.info_weight,
                draws=options.latent_draws,
            )
            self.weight = options.reconstruction_weight

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        moved, further_loss = self.network.reconstruct(self.start, now[self.rows])
        return self.weight * functional.mse_loss(moved, now[self.rows]) + further_loss, self.network(self.means)


class ResidualFeatureDrift(FeatureDrift):
    """Learns how an embedding's move differs from the mean move, in units of `_drift_size`."""

    def __init__(self, options: LearnedDriftOptions, start: Tensor, rows: Tensor, means: Tensor) -> None:
        super().__init__(options, start, rows, means)
        whitening = Whitening(self.start)
        self.standard_start = whitening(self.start)
        self.standard_means = whitening(means)

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        moves = now[self.rows] - self.start
        shared_move = moves.mean(0)
        size = _drift_size(moves)
        targets = (moves - shared_move) / size
        predicted, further_loss = self.network.reconstruct(self.standard_start, targets)
        loss = self.weight * functional.mse_loss(_OUTPUT_GAIN * predicted, targets) + further_loss
        return loss, self.means + shared_move + size * _OUTPUT_GAIN * self.network(self.standard_means)


class SemanticDrift(nn.Module):
    """Learns the class means from some images' embeddings, feature by feature, and applies that to the moved ones."""

    def __init__(
        self, options: LearnedDriftOptions, start: Tensor, rows: Tensor, means: Tensor, spreads: Tensor
    ) -> None:
        super().__init__()
        self.options = options
        self.start = start[rows]
        self.rows = rows
        self.means = means
        self.spreads = spreads
        self.network: Perceptron | Autoencoder
        if options.form == "mlp":
            self.network = Perceptron(len(rows), len(means), weight_norm)
        else:
            self.network = Autoencoder(len(rows), len(means), weight_norm, 1, kl=1, info=0, draws=options.latent_draws)

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        targets = self._targets()
        recalled, further_loss = self.network.reconstruct(self.start.T, targets.T)
        return functional.mse_loss(recalled, targets.T) + further_loss, self.network(now[self.rows].T).T

    def _targets(self) -> Tensor:
        """Returns the means or, for an autoencoder, a draw from each class."""
        if self.options.form == "mlp":
            return self.means
        return self.means + self.spreads * torch.randn_like(self.means)


class ResidualSemanticDrift(SemanticDrift):
    """Learns where the means lie from the images' centre, and moves them by as much as its output has changed."""

    def __init__(
        self, options: LearnedDriftOptions, start: Tensor, rows: Tensor, means: Tensor, spreads: Tensor
    ) -> None:
        super().__init__(options, start, rows, means, spreads)
        self.whitening = Whitening(self.start)
        self.standard_start = self.whitening(self.start)
        # The network has only one example for each feature. What it does between them is left to how it starts.
        self.network.start_linear()

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        targets = self.whitening(self._targets())
        recalled, further_loss = self.network.reconstruct(self.standard_start.T, targets.T)
        before = recalled if self.options.form == "mlp" else self.network(self.standard_start.T)
        shared_move = now[self.rows].mean(0) - self.whitening.centre
        after = self.network(self.whitening(now[self.rows] - shared_move).T)
        estimate = self.means + shared_move + (after - before).T @ self.whitening.inverse
        return functional.mse_loss(recalled, targets.T) + further_loss, estimate
