"""Drift fusion's two models and their fusion, reconstructed from the supplement of Toldo and Ozay (2022).

`start`, `now` and `means` are as in `estimators`. Each model returns its fitting loss, and its estimate of the means.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from cil_methods.drift.networks import Autoencoder, Perceptron
from cil_methods.drift.options import LearnedDriftOptions


class FeatureDrift(nn.Module):
    """Learns how an embedding moves, and moves the class means alike."""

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
        # Spectral normalisation rules out zero weights, so a gate makes the model start as the identity.
        self.gate = nn.Parameter(torch.zeros(())) if options.residual else None

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        moved, further_loss = self.network.reconstruct(self.start, now[self.rows])
        estimate = self.network(self.means)
        if self.gate is not None:
            moved = self.start + self.gate * moved
            estimate = self.means + self.gate * estimate
        return self.weight * functional.mse_loss(moved, now[self.rows]) + further_loss, estimate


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
        targets = self.means
        if self.options.form == "vae":
            targets = targets + self.spreads * torch.randn_like(targets)
        recalled, further_loss = self.network.reconstruct(self.start.T, targets.T)
        estimate = self.network(now[self.rows].T).T
        if self.options.residual:
            before = recalled if self.options.form == "mlp" else self.network(self.start.T)
            estimate = self.means + estimate - before.T
        return functional.mse_loss(recalled, targets.T) + further_loss, estimate


def fusion_loss(first: Tensor, second: Tensor, correlation_weight: float, pearson: bool = False) -> Tensor:
    """Returns drift fusion's loss on two (classes, features) estimates of the means.

    It is their mean squared difference, plus that of their cosines between classes, or of their Pearson correlations.
    """
    first_units = _unit_rows(first, centred=pearson)
    second_units = _unit_rows(second, centred=pearson)
    relations = functional.mse_loss(first_units @ first_units.T, second_units @ second_units.T)
    return functional.mse_loss(first, second) + correlation_weight * relations


def _unit_rows(rows: Tensor, centred: bool) -> Tensor:
    return functional.normalize(rows - rows.mean(1, keepdim=True) if centred else rows)


def balanced_rows(labels: Tensor, count: int | str) -> Tensor:
    """Returns at most `count` random rows, taken from the classes in turn. If `count` is "all", it returns all."""
    turn = torch.empty_like(labels)
    for label in labels.unique():
        members = labels == label
        turn[members] = torch.randperm(int(members.sum()))
    rows = turn.argsort(stable=True)
    return rows[:count] if isinstance(count, int) else rows


class DriftModels(nn.Module):
    """Holds one task's models and their optimiser. Building it fits them to the embeddings before any drift."""

    def __init__(
        self, options: LearnedDriftOptions, start: Tensor, labels: Tensor, means: Tensor, spreads: Tensor
    ) -> None:
        super().__init__()
        self.options = options
        self.models = nn.ModuleList()
        if options.models != "semantic":
            rows = balanced_rows(labels, options.feature_images).to(start.device)
            self.models.append(FeatureDrift(options, start, rows, means))
        if options.models != "feature":
            rows = balanced_rows(labels, options.semantic_images).to(start.device)
            self.models.append(SemanticDrift(options, start, rows, means, spreads))
        self.models.to(start.device)
        self.optimizer = torch.optim.Adam(self.parameters(), options.lr, fused=True)
        self._fit(start, options.first_iterations)

    def revive(self, now: Tensor) -> Tensor:
        """Fits the models to the embeddings `now`, and returns their (models, classes, features) estimates."""
        # Alone, the semantic model's loss does not depend on the stage.
        if self.options.models != "semantic":
            self._fit(now, self.options.stage_iterations)
        self.eval()
        with torch.no_grad():
            return torch.stack([model(now)[1] for model in self.models])

    def loss(self, now: Tensor) -> Tensor:
        """Returns the sum of the models' own losses and, if there are two, their weighted `fusion_loss`."""
        options = self.options
        losses, estimates = zip(*(model(now) for model in self.models), strict=True)
        loss = torch.stack(losses).sum()
        if len(estimates) == 1:
            return loss
        disagreement = fusion_loss(estimates[0], estimates[1], options.correlation_weight, options.pearson)
        return loss + options.fusion_weight * disagreement

    def _fit(self, now: Tensor, iterations: int) -> None:
        """Trains the models for so many steps, or until the loss has stopped falling."""
        self.train()
        best = math.inf
        stalled = 0
        for _ in range(iterations):
            loss = self.loss(now)
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            value = loss.item()
            if value < best * (1 - self.options.tolerance):
                best = value
                stalled = 0
            else:
                stalled += 1
            if stalled >= self.options.patience:
                break

    def get_extra_state(self) -> dict[str, Any]:
        return self.optimizer.state_dict()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state)
