"""What the parts that keep a covariance for each class share."""

import torch
from torch import Tensor


def covariance(rows: Tensor) -> Tensor:
    """Of (images, features). One image has none. Torch's own checks its divisor, and so waits for a GPU."""
    centred = rows.T - rows.T.sum(1, keepdim=True) / len(rows)
    return centred @ centred.T / max(len(rows) - 1, 1)


def correlations(covariances: Tensor) -> Tensor:
    deviations = covariances.diagonal(0, -2, -1).sqrt()
    return covariances / deviations[..., None, :] / deviations[..., None]


def whitenings(covariances: Tensor) -> Tensor:
    """Their inverse Cholesky factors. Where there is none it is NaN, which the evaluator reports."""
    factors, faults = torch.linalg.cholesky_ex(covariances)
    return torch.linalg.inv_ex(factors).inverse.masked_fill((faults != 0)[..., None, None], torch.nan)


def squared_mahalanobis(embeddings: Tensor, means: Tensor, whitenings: Tensor) -> Tensor:
    """(images, classes), from (classes, features) means and (classes, features, features) whitenings."""
    return ((embeddings - means[:, None]) @ whitenings.mT).square().sum(2).T
