"""The linear algebra of a ridge regression on thousands of features."""

import torch
from torch import Tensor

_BLOCK = 1000


def row_products(first: Tensor, second: Tensor) -> Tensor:
    """Returns first @ secondᵀ."""
    if not _suits_onednn(second):
        return first @ second.T
    return torch.ops.mkldnn._linear_pointwise(first.contiguous(), second.contiguous(), None, "none", [], "")


def _suits_onednn(matrix: Tensor) -> bool:
    """torch's own float32 products go to MKL, which has half of oneDNN's speed on AMD's newer CPUs."""
    is_large = len(matrix) >= _BLOCK
    return is_large and matrix.is_cpu and matrix.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def add_gram(gram: Tensor | None, rows: Tensor) -> Tensor:
    """Adds rowsᵀ rows to `gram` in place, or to a new matrix of zeros.

    Only the blocks on and below the diagonal are computed. That is half the work, and all that `solve_ridge` reads.
    """
    gram = rows.new_zeros(rows.shape[1], rows.shape[1]) if gram is None else gram
    columns = rows.T.contiguous()
    for start in range(0, len(gram), _BLOCK):
        stop = start + _BLOCK
        gram[start:, start:stop] += row_products(columns[start:], columns[start:stop])
    return gram


def solve_ridge(gram: Tensor, ridge: float, right: Tensor) -> Tensor | None:
    """Solves (gram + ridge × I) x = right. It returns None if rounding leaves the matrix no Cholesky factor."""
    factor = _cholesky_factor(gram, ridge)
    if factor is None:
        return None
    half = torch.linalg.solve_triangular(factor, right, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)


def _cholesky_factor(gram: Tensor, ridge: float) -> Tensor | None:
    """Factors gram + ridge × I a block of columns at a time, so that nearly all the work is in `row_products`."""
    factor = torch.zeros_like(gram)
    for start in range(0, len(gram), _BLOCK):
        stop = start + _BLOCK
        panel = gram[start:, start:stop].clone()
        if start:
            panel -= row_products(factor[start:, :start], factor[start:stop, :start])
        panel.diagonal().add_(ridge)
        corner, failure = torch.linalg.cholesky_ex(panel[:_BLOCK])
        if failure:
            return None
        factor[start:stop, start:stop] = corner
        factor[stop:, start:stop] = torch.linalg.solve_triangular(corner.mT, panel[_BLOCK:], upper=True, left=False)
    return factor
