"""Trains drift fusion's two `models` to agree, as reconstructed from the supplement of Toldo and Ozay (2022).

`start`, `now` and `means` are as in `estimators`.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_methods.drift.models import FeatureDrift, ResidualFeatureDrift, ResidualSemanticDrift, SemanticDrift
from cil_methods.drift.options import LearnedDriftOptions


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
            feature_model = ResidualFeatureDrift if options.residual else FeatureDrift
            self.models.append(feature_model(options, start, rows, means))
        if options.models != "feature":
            rows = balanced_rows(labels, options.semantic_images).to(start.device)
            semantic_model = ResidualSemanticDrift if options.residual else SemanticDrift
            self.models.append(semantic_model(options, start, rows, means, spreads))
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
