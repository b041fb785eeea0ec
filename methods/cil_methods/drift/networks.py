"""The two forms of a drift model, with the widths of the supplement's Tables 2 and 3 (Toldo and Ozay, 2022).

Each learns (rows, outputs) targets from (rows, inputs) conditions.
"""

import math
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

Normalisation = Callable[[nn.Module], nn.Module]
_DISCREPANCY_ROWS = 256


def _two_layers(inputs: int, outputs: int, normalised: Normalisation) -> nn.Sequential:
    return nn.Sequential(
        normalised(nn.Linear(inputs, 2 * inputs)), nn.ReLU(), normalised(nn.Linear(2 * inputs, outputs))
    )


@torch.no_grad()
def _start_linear(layers: nn.Sequential) -> None:
    """Makes two weight-normalised layers a linear map with an output of 0. Each hidden unit gets a mirror image."""
    first, _, second = cast(list[nn.Linear], list(layers))
    rotation = nn.init.orthogonal_(torch.empty(first.in_features, first.in_features)) / math.sqrt(2)
    readout = nn.init.orthogonal_(torch.empty(second.out_features, first.in_features))
    # ReLU(x) − ReLU(−x) is x.
    first.weight = torch.cat([rotation, -rotation])
    second.weight = torch.cat([readout, -readout], 1)
    first.bias.zero_()
    second.bias.zero_()
    # This is the length of each row of the weight, which weight normalisation keeps apart from its direction.
    second.get_parameter("parametrizations.weight.original0").zero_()


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Returns the KL divergence of (rows, latents) Gaussians from the standard normal, averaged over all entries."""
    return (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2


def discrepancy(latents: Tensor, prior: Tensor) -> Tensor:
    """Returns InfoVAE's maximum mean discrepancy of two (rows, latents) samples, over pairs of different rows."""
    scale = 4 * latents.shape[1]
    rows = len(latents)

    def kernel(first: Tensor, second: Tensor) -> Tensor:
        values = scale / (scale + first.square().sum(1)[:, None] + second.square().sum(1) - 2 * first @ second.T)
        return (values.sum() - values.trace()) / max(rows * (rows - 1), 1)

    return kernel(latents, latents) + kernel(prior, prior) - 2 * kernel(latents, prior)


class Perceptron(nn.Module):
    """A network of two layers that predicts the targets directly."""

    def __init__(self, inputs: int, outputs: int, normalised: Normalisation) -> None:
        super().__init__()
        self.layers = _two_layers(inputs, outputs, normalised)

    def forward(self, conditions: Tensor) -> Tensor:
        return self.layers(conditions)

    def start_linear(self) -> None:
        _start_linear(self.layers)

    def reconstruct(self, conditions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor | float]:
        """Returns what is compared with the targets in training, and any further loss."""
        return self(conditions), 0.0


class Autoencoder(nn.Module):
    """A conditional variational autoencoder."""

    def __init__(
        self, inputs: int, outputs: int, normalised: Normalisation, latents: int, kl: float, info: float, draws: int
    ) -> None:
        super().__init__()
        self.latents = latents
        self.kl = kl
        self.info = info
        self.draws = draws
        self.encoder = _two_layers(outputs + inputs, 2 * latents, normalised)
        self.decoder = _two_layers(latents + inputs, outputs, normalised)

    def start_linear(self) -> None:
        _start_linear(self.decoder)

    def forward(self, conditions: Tensor) -> Tensor:
        """Decodes the prior's mean, or averages over draws from the prior."""
        latents = conditions.new_zeros(max(self.draws, 1), *conditions.shape[:-1], self.latents)
        if self.draws:
            latents.normal_()
        return self.decoder(torch.cat([latents, conditions.expand(len(latents), *conditions.shape)], -1)).mean(0)

    def reconstruct(self, conditions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor | float]:
        """Encodes and decodes the targets. It returns the result, and the loss on the latents."""
        mean, log_variance = self.encoder(torch.cat([targets, conditions], 1)).chunk(2, 1)
        # Bounded, so that large embeddings cannot overflow the exponential before the encoder has learned anything.
        log_variance = log_variance.clamp(-20, 10)
        latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        loss = self.kl * kl_divergence(mean, log_variance)
        if self.info:
            some = latents[torch.randperm(len(latents), device=latents.device)[:_DISCREPANCY_ROWS]]
            loss = loss + self.info * discrepancy(some, torch.randn_like(some))
        return self.decoder(torch.cat([latents, conditions], 1)), loss
