"""The parts of `drift_fusion_plus`."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from cil_methods.covariances import whitenings
from cil_methods.gaussians.solved_drift import fit_drift
from support.learners import learn_task, new_learner, open_task


def mapped(drift, rows):
    return rows @ drift.linear + (rows @ drift.hidden + drift.hidden_bias).relu() @ drift.out + drift.bias


def bent(rows):
    return rows + 0.3 * rows.roll(1, 1).tanh() + 0.1 * rows.flip(1).square()


def test_the_fit_is_scikit_learns_ridge_regression():
    start = 2 * torch.randn(200, 5).double() + 3
    now = bent(start) + 0.1 * torch.randn_like(start)
    drift = fit_drift(start, now, 20, 0.05)
    inputs = np.hstack(
        [3 * start / start.var(0, correction=0).mean().sqrt(), (start @ drift.hidden + drift.hidden_bias).relu()]
    )
    moves = Ridge(0.05 * len(start) * inputs.var(0).mean()).fit(inputs, (now - start).numpy()).predict(inputs)
    np.testing.assert_allclose(mapped(drift, start) - start, moves, atol=1e-8)
    np.testing.assert_allclose(drift.noise, np.cov(((now - start).numpy() - moves).T), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_a_carried_gaussian_is_the_best_linear_account_of_its_mapped_samples(seed):
    torch.manual_seed(seed)
    start, mean, root = torch.randn(500, 4).double(), torch.randn(4).double(), 0.4 * torch.randn(4, 4).double()
    drift = fit_drift(start, bent(start), 64, 1e-3)
    samples = mean + torch.randn(100_000, 4).double() @ root
    moved = mapped(drift, samples)
    slope = torch.linalg.lstsq(samples - samples.mean(0), moved - moved.mean(0)).solution
    found_mean, found_spread = drift.carry(mean, root.T @ root)
    np.testing.assert_allclose(found_mean, moved.mean(0), atol=0.015)
    np.testing.assert_allclose(found_spread - drift.noise, slope.T @ root.T @ root @ slope, atol=0.015)
    assert (found_mean - mean).norm() > 0.1 and (found_spread - root.T @ root).norm() > 0.1


@pytest.mark.parametrize("start", [torch.rand(30, 6), torch.rand(1, 6), torch.zeros(5, 6)], ids=["many", "one", "dead"])
@pytest.mark.parametrize("units", [0, 16])
def test_without_drift_nothing_moves(start, units):
    mean, spread = torch.rand(6), torch.rand(6).diag()
    torch.testing.assert_close(fit_drift(start, start, units, 0.01).carry(mean, spread), (mean, spread))


def test_a_planted_change_of_the_network_is_followed_by_the_old_gaussians(study):
    learner = new_learner(study, {"use": "drift_fusion_plus", "parts": {"solved_drift": {"units": 0, "ridge": 1e-9}}})
    learn_task(learner)
    gaussians, bottleneck = learner.parts["class_gaussians"], learner.network.head.bottleneck
    means, spreads, change = gaussians.class_means.clone(), gaussians.covariances.clone(), torch.randn(4, 4)
    learner.begin_task(ctx := open_task(learner))
    bottleneck.weight.data, bottleneck.bias.data = change @ bottleneck.weight.data, change @ bottleneck.bias.data + 2
    learner.end_task(ctx)
    torch.testing.assert_close(gaussians.class_means[:2], means @ change.T + 2, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(gaussians.covariances[:2], change @ spreads @ change.T, atol=1e-4, rtol=1e-2)


def test_scores_are_mahalanobis_distances_under_covariances_of_one_volume(study):
    learner = new_learner(study, "drift_fusion_plus")
    ctx = [learn_task(learner) for _ in range(2)][-1]
    gaussians, (_, output) = learner.parts["class_gaussians"], next(ctx.outputs(ctx.train))
    spreads = gaussians.covariances.double().numpy()
    pooled, width = spreads.mean(0), spreads.shape[1]
    for label, mean in enumerate(gaussians.class_means):
        spread = 0.7 * spreads[label] + 0.3 * pooled + 0.6 * np.trace(pooled) / width * np.eye(width)
        spread /= np.exp(np.linalg.slogdet(spread)[1] / width)
        distances = cdist(output.embedding, mean[None], "mahalanobis", VI=np.linalg.inv(spread))[:, 0]
        np.testing.assert_allclose(-learner.scores(output)[:, label], distances**2, rtol=1e-3)


def test_a_matrix_that_is_no_covariance_gives_no_plausible_scores():
    found = whitenings(torch.tensor([[[4.0, 0], [0, 1]], [[1, 2], [2, 1]]]))
    assert found[0].tolist() == [[0.5, 0], [0, 1]] and found[1].isnan().all()


def test_the_anti_collapse_note_counts_a_batchs_rotations(study):
    method = {"use": "adagauss", "head": {"name": "bottleneck", "width": 8}, "parts": {"rotations": {"per_image": 4}}}
    learner = new_learner(study, method, train={"epochs": 1, "batch_size": 8})
    # Only the first task has rotations, which make 32 images of its 8.
    assert [len(learn_task(learner).notes) for _ in range(2)] == [0, 1]
