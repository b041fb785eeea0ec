"""The blocked ridge regression, against NumPy."""

import numpy as np
import pytest
import torch

from cil_methods.frozen import ridge_algebra
from cil_methods.frozen.ridge_algebra import add_gram, solve_ridge


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(ridge_algebra, "_BLOCK", 8)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 24, 29])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-12)])
def test_two_tasks_rows_give_numpys_solution_and_leave_the_gram_matrix_as_it_was(width, dtype, tolerance):
    random = np.random.default_rng(width)
    rows, right = random.normal(size=(20, width)), random.normal(size=(width, 3))
    first, second = torch.tensor(rows, dtype=dtype).split(12)
    gram = add_gram(add_gram(None, first), second)
    before = gram.clone()
    found = solve_ridge(gram, 2.0, torch.tensor(right, dtype=dtype))
    assert np.allclose(found, np.linalg.solve(rows.T @ rows + 2 * np.eye(width), right), rtol=0, atol=tolerance)
    assert torch.equal(gram, before)


@pytest.mark.parametrize("place", [0, 20])
def test_a_matrix_without_a_factor_has_no_solution_whichever_block_fails(place):
    gram = torch.eye(24)
    gram[place, place] = -1
    assert solve_ridge(gram, 0.5, torch.ones(24, 1)) is None
