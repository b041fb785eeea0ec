"""Drift fusion's two models and their fusion, reconstructed from the supplement of Toldo and Ozay (2022).

`start` and `now` are the (images, features) embeddings of the task's images before training and at this stage.
`means` are the (old classes, features) class means before training.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from cil_methods.drift.options import LearnedDriftOptions


def _perceptron(inputs: int, outputs: int, normalised: Callable[[nn.Module], nn.Module]) -> nn.Sequential:
    """The supplement's Table 2."""
    return nn.Sequential(
        normalised(nn.Linear(inputs, 2 * inputs)), nn.ReLU(), normalised(nn.Linear(2 * inputs, outputs))
    )


class FeatureDrift(nn.Module):
    """Learns how an embedding moves, and moves the class means alike."""

    def __init__(self, start: Tensor, means: Tensor, residual: bool) -> None:
        super().__init__()
        self.start, self.means = start, means
        self.perceptron = _perceptron(start.shape[1], start.shape[1], spectral_norm)
        # Spectral normalisation rules out zero weights, so a gate makes the model start as the identity.
        self.gate = nn.Parameter(torch.zeros(())) if residual else None

    def move(self, embeddings: Tensor) -> Tensor:
        moved = self.perceptron(embeddings)
        return moved if self.gate is None else embeddings + self.gate * moved

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        """The fitting loss, and the estimated class means."""
        moved, estimate = self.move(torch.cat([self.start, self.means])).split([len(now), len(self.means)])
        return functional.mse_loss(moved, now), estimate


class SemanticDrift(nn.Module):
    """Learns the class means from some images' embeddings, feature by feature, and applies that to the moved ones."""

    def __init__(self, start: Tensor, means: Tensor, rows: Tensor, residual: bool) -> None:
        super().__init__()
        self.start, self.means, self.rows, self.residual = start[rows], means, rows, residual
        self.perceptron = _perceptron(len(rows), len(means), weight_norm)

    def forward(self, now: Tensor) -> tuple[Tensor, Tensor]:
        recalled, estimate = self.perceptron(torch.stack([self.start.T, now[self.rows].T])).mT
        return functional.mse_loss(
            recalled, self.means
        ), self.means + estimate - recalled if self.residual else estimate


def fusion_loss(first: Tensor, second: Tensor, correlation_weight: float) -> Tensor:
    """How far two (classes, features) estimates disagree, in their means and in the cosines between classes."""
    cosines = [unit @ unit.T for unit in map(functional.normalize, (first, second))]
    return functional.mse_loss(first, second) + correlation_weight * functional.mse_loss(cosines[0], cosines[1])


def balanced_rows(labels: Tensor, count: int) -> Tensor:
    """At most `count` random rows, taken from the classes in turn."""
    turn = torch.empty_like(labels)
    for label in labels.unique():
        members = labels == label
        turn[members] = torch.randperm(int(members.sum()))
    return turn.argsort(stable=True)[:count]


class DriftEstimator(nn.Module):
    """The models of one task. Building it fits them to the embeddings before any drift."""

    def __init__(self, options: LearnedDriftOptions, start: Tensor, labels: Tensor, means: Tensor) -> None:
        super().__init__()
        self.options = options
        self.models = nn.ModuleList()
        if options.models != "semantic":
            self.models.append(FeatureDrift(start, means, options.residual))
        if options.models != "feature":
            rows = balanced_rows(labels, options.semantic_images)
            self.models.append(SemanticDrift(start, means, rows, options.residual))
        self.models.to(start.device)
        self.optimizer = torch.optim.Adam(self.parameters(), options.lr, fused=True)
        self._fit(start, options.first_iterations)

    def revive(self, now: Tensor) -> Tensor:
        """The class means at this stage."""
        # Alone, the semantic model's loss does not depend on the stage.
        if self.options.models != "semantic":
            self._fit(now, self.options.stage_iterations)
        return self._estimate(now)

    def loss(self, now: Tensor) -> Tensor:
        losses, estimates = zip(*(model(now) for model in self.models), strict=True)
        loss = torch.stack(losses).sum()
        if len(estimates) == 1:
            return loss
        return loss + self.options.fusion_weight * fusion_loss(
            estimates[0], estimates[1], self.options.correlation_weight
        )

    def _fit(self, now: Tensor, iterations: int) -> None:
        self.train()
        best, stalled = math.inf, 0
        for _ in range(iterations):
            loss = self.loss(now)
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            value = loss.item()
            best, stalled = (value, 0) if value < best * (1 - self.options.tolerance) else (best, stalled + 1)
            if stalled >= self.options.patience:
                break

    @torch.no_grad()
    def _estimate(self, now: Tensor) -> Tensor:
        self.eval()
        return torch.stack([model(now)[1] for model in self.models]).mean(0)

    def get_extra_state(self) -> dict[str, Any]:
        return self.optimizer.state_dict()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state)
