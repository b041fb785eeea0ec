"""FeCAM (Goswami et al., 2023)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output
from cil_methods.class_means import ClassMeans
from cil_methods.covariances import correlations, covariance, squared_mahalanobis, whitenings
from cil_methods.frozen.options import MahalanobisOptions

# Keeps a class of one image, or of equal images, invertible.
_FLOOR = 1e-8


def shrunk_correlations(rows: Tensor, shrinkage: float) -> Tensor:
    """Of (images, features). As in FeCAM's code, the mean diagonal and off-diagonal entries are added twice."""
    size = rows.shape[1]
    shrunk = covariance(rows.double())
    is_diagonal = torch.eye(size, dtype=torch.bool, device=rows.device)
    for _ in range(2):
        on = shrunk.trace() / size
        off = (shrunk.sum() - shrunk.trace()) / max(size * (size - 1), 1)
        shrunk = shrunk + shrinkage * torch.where(is_diagonal, on, off)
    return correlations(shrunk + _FLOOR * is_diagonal)


class Mahalanobis(ClassMeans):
    options: MahalanobisOptions
    whitenings: Tensor
    """(classes, features, features): the inverse Cholesky factors of the correlations."""

    def __init__(self, options: MahalanobisOptions) -> None:
        super().__init__(options)
        self.register_buffer("whitenings", torch.empty(0))

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        matrices = (shrunk_correlations(self._flattened(rows), self.options.shrinkage) for rows in classes)
        factors = torch.stack([whitenings(matrix).float() for matrix in matrices])
        self.whitenings = torch.cat([self.whitenings, factors])

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        images, means = (functional.normalize(self._flattened(rows)) for rows in (output.embedding, self.class_means))
        return -squared_mahalanobis(images, means, self.whitenings)

    def _flattened(self, embeddings: Tensor) -> Tensor:
        """Tukey's transformation. It keeps the sign, so that transformers' embeddings work too."""
        return embeddings.sign() * embeddings.abs() ** self.options.power
