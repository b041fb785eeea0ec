"""FeCAM (Goswami et al., 2023)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output, in_float64
from cil_methods.class_means import ClassMeans
from cil_methods.covariances import correlations, covariance, squared_mahalanobis, whitenings
from cil_methods.frozen.options import MahalanobisOptions

# This keeps a class of one image, or of equal images, invertible.
_FLOOR = 1e-8


def shrunk_correlations(rows: Tensor, shrinkage: float) -> Tensor:
    """Returns the (features, features) correlations of (images, features) rows, after shrinking their covariance.

    As in FeCAM's code, the mean diagonal entry and the mean other entry are added to their kind, twice over. The
    latter leaves out the zeros of features that never vary.
    """
    size = rows.shape[1]
    shrunk = covariance(in_float64(rows))
    is_diagonal = torch.eye(size, dtype=torch.bool, device=shrunk.device)
    for _ in range(2):
        mean_variance = shrunk.trace() / size
        others = shrunk.masked_fill(is_diagonal, 0)
        mean_covariance = others.sum() / others.count_nonzero().clamp(min=1)
        # Beyond these bounds the result would be no covariance, as happens where few features vary.
        mean_covariance = mean_covariance.clamp(-mean_variance / max(size - 1, 1), mean_variance)
        shrunk = shrunk + shrinkage * torch.where(is_diagonal, mean_variance, mean_covariance)
    return correlations(shrunk + _FLOOR * is_diagonal)


class Mahalanobis(ClassMeans):
    """Scores a class by the Mahalanobis distance between transformed unit embeddings, under its own correlations."""

    options: MahalanobisOptions
    whitenings: Tensor
    """(classes, features, features): the inverse Cholesky factors of the correlations."""

    def __init__(self, options: MahalanobisOptions) -> None:
        super().__init__(options)
        self.register_buffer("whitenings", torch.empty(0))

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        matrices = (shrunk_correlations(self._tukey_transformed(rows), self.options.shrinkage) for rows in classes)
        factors = torch.stack([whitenings(matrix).to(self.class_means) for matrix in matrices])
        self.whitenings = torch.cat([self.whitenings, factors])

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        images = functional.normalize(self._tukey_transformed(output.embedding))
        means = functional.normalize(self._tukey_transformed(self.class_means))
        return -squared_mahalanobis(images, means, self.whitenings)

    def _tukey_transformed(self, embeddings: Tensor) -> Tensor:
        """Raises each feature to the options' power. It keeps the sign, so that transformers' embeddings work too."""
        return embeddings.sign() * embeddings.abs() ** self.options.power
