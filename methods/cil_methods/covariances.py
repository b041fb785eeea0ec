"""Linear algebra for the parts that keep a covariance for each class."""

import torch
from torch import Tensor

from cil_bench.api import in_float64


def covariance(rows: Tensor) -> Tensor:
    """Returns the (features, features) covariance of (images, features) rows. It is 0 for a single image.

    `torch.cov` is avoided because it checks its divisor, and so waits for a GPU.
    """
    centred = rows.T - rows.T.sum(1, keepdim=True) / len(rows)
    return centred @ centred.T / max(len(rows) - 1, 1)


def correlations(covariances: Tensor) -> Tensor:
    """Scales (…, features, features) covariances so that every variance is 1."""
    deviations = covariances.diagonal(0, -2, -1).sqrt()
    return covariances / deviations[..., None, :] / deviations[..., None]


def whitenings(covariances: Tensor) -> Tensor:
    """Returns the inverse Cholesky factors of (…, features, features) covariances.

    A covariance without a factor gives NaN, which the evaluator reports.
    """
    factors, faults = torch.linalg.cholesky_ex(covariances)
    inverses = torch.linalg.inv_ex(factors).inverse
    has_no_factor = faults != 0
    return inverses.masked_fill(has_no_factor[..., None, None], torch.nan)


def squared_mahalanobis(embeddings: Tensor, means: Tensor, whitenings: Tensor) -> Tensor:
    """Returns the (images, classes) squared distances of (images, features) embeddings from each class.

    `means` is (classes, features), and `whitenings` is (classes, features, features).
    """
    whitened = (embeddings - means[:, None]) @ whitenings.mT
    return whitened.square().sum(2).T


def floored_factor(covariance: Tensor) -> Tensor:
    """Returns the Cholesky factor of a (features, features) covariance, after adding 1e-4 to each variance.

    SLCA, MOS and RAPF all add that much. It grows with large variances, whose rounding would otherwise leave no factor.
    """
    floor = (1e-7 * covariance.trace()).clamp(min=1e-4)
    floors = floor * torch.eye(len(covariance), device=covariance.device)
    floored = in_float64(covariance) + in_float64(floors)
    return torch.linalg.cholesky_ex(floored).L.to(covariance)


def gaussian_draws(means: Tensor, factors: Tensor, count: int) -> Tensor:
    """Draws `count` rows for each class in turn, from its mean and the Cholesky factor of its covariance."""
    noise = torch.randn(len(means), count, means.shape[1], device=means.device)
    return (means[:, None] + noise @ factors.mT).flatten(0, 1)
