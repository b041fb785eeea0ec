"""A linear SVM of each class against the rest. It fits all classes at once, which is far quicker than liblinear."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import in_float64

_MOST_ITERATIONS = 500
# It stops once the gradient, in the whitened space, promises less than this share of the loss.
_TOLERANCE = 1e-6


@torch.no_grad()
def fit_svm(features: Tensor, labels: Tensor, cost: float) -> Tensor:
    """Minimises ½ |w|² + cost × Σ max(0, 1 − y w·x)² on (images, features), with the bias as a last weight.

    It returns (classes, features + 1).
    """
    rows = functional.pad(features, (0, 1), value=1)
    signs = 2 * functional.one_hot(labels).to(rows) - 1
    # The problem is whitened by the curvature of the images that end near a margin: about three classes' worth.
    sample = rows[:: max(1, len(rows) // 5000)]
    values, axes = torch.linalg.eigh(in_float64(sample.T @ sample))
    near_margin = min(1, 3 / signs.shape[1]) * len(rows) / len(sample)
    whitening = (axes * (1 + 2 * cost * near_margin * values.clamp(min=0)).rsqrt()).to(rows)
    whitened = rows.new_zeros(signs.shape[1], rows.shape[1])
    optimizer = torch.optim.LBFGS([whitened], max_iter=_MOST_ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        with torch.no_grad():
            weights = whitened @ whitening.T
            # This is y × max(0, 1 − y w·x), computed in place because it is large.
            errors = (rows @ weights.T).mul_(signs).neg_().add_(1).clamp_(min=0).mul_(signs)
            gradient = (weights - 2 * cost * errors.T @ rows) @ whitening
            value = weights.square().sum() / 2 + cost * errors.square().sum()
            # A gradient of 0 makes L-BFGS stop.
            whitened.grad = gradient * (gradient.square().sum() > _TOLERANCE * value)
            return value

    optimizer.step(loss)
    return whitened @ whitening.T
