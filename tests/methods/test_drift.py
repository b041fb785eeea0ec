"""Drift estimators, and the evaluator's probes of them."""

import itertools
import math

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from scipy.stats import entropy

from cil_bench.evaluation.drift import DriftMeter
from cil_bench.store.folder import OutputFolder
from cil_methods.drift.estimators import linear_drift, neighbour_drift
from cil_methods.drift.fusion import DriftModels, balanced_rows, fusion_loss
from cil_methods.drift.networks import discrepancy, kl_divergence
from cil_methods.drift.options import LearnedDriftOptions
from support.calculations import check, variable
from support.learners import images, learn_task, new_learner

ESTIMATORS = ["sdc", "ldc", *itertools.product(["feature", "semantic", "both"], ["mlp", "vae"])]


def drift_models(start, means, **options):
    settings = LearnedDriftOptions(**{"lr": 3e-3, "first_iterations": 200, "stage_iterations": 200} | options)
    return DriftModels(settings, start, torch.arange(len(start)) % 2, means, torch.full((len(means), 1), 0.05))


def estimate(estimator, start, now, means):
    if estimator == "sdc":
        return neighbour_drift(start, now, means, 0.3)
    if estimator == "ldc":
        return linear_drift(start, now, means, 1e-3)
    return drift_models(start, means, models=estimator[0], form=estimator[1]).revive(now).mean(0)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_without_drift_the_means_stay(estimator):
    start, means = torch.rand(96, 16) + 0.5, torch.rand(5, 16) + 0.5
    assert (estimate(estimator, start, start, means) - means).norm() < 0.02 * means.norm()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_most_of_a_linear_drift_is_recovered(estimator):
    start, means = torch.rand(96, 16) + 0.5, torch.rand(5, 16) + 0.5
    drift = 0.7 * torch.eye(16) + 0.02 * torch.randn(16, 16)
    error = estimate(estimator, start, start @ drift, means) - means @ drift
    assert error.norm() < 0.4 * (means - means @ drift).norm()


def test_sdc_weighs_each_images_move_by_its_nearness():
    start, now, means = torch.randn(3, 6, 4).double()
    for mean, moved in zip(means, neighbour_drift(start, now, means, 0.5), strict=True):
        weights = [math.exp(-(math.dist(row / row.norm(), mean / mean.norm()) ** 2) / (2 * 0.5**2)) for row in start]
        assert np.allclose(moved, mean.numpy() + np.average((now - start).numpy(), 0, weights))


def test_ldc_is_the_least_squares_map_and_leaves_unseen_directions_alone():
    start, now, means = torch.randn(3, 20, 4)
    expected = means @ torch.linalg.lstsq(start, now).solution
    assert torch.allclose(linear_drift(start, now, means, 1e-9), expected, atol=1e-4)
    start[:, 0], unseen = 0, torch.eye(4)[:1]
    assert torch.allclose(linear_drift(start, now, unseen, 1e-3), unseen)


def test_the_drift_loss_is_both_fits_plus_their_disagreement():
    start, means = torch.rand(96, 16) + 0.5, torch.rand(5, 16) + 0.5
    options = {"fusion_weight": 3, "correlation_weight": 2, "semantic_images": 20, "residual": False}
    models = drift_models(start, means, first_iterations=5, **options).eval()
    now = start + 0.1 * torch.randn_like(start)
    rows, moves, recalls = models.models[1].rows, *(model.network for model in models.models)
    expected = (moves(start) - now).square().mean() + (recalls(start[rows].T).T - means).square().mean()
    expected += 3 * fusion_loss(moves(means), recalls(now[rows].T).T, 2)
    assert len(rows) == 20
    check(models.loss(now), expected.item(), *models.parameters())


@pytest.mark.parametrize("kind", ["feature", "semantic"])
def test_the_residual_losses_are_squared_errors_in_half_whitened_units(kind):
    start, means = torch.rand(24, 6) * torch.arange(1, 7), torch.rand(5, 6) * 3
    now = start + 0.3 + 0.1 * torch.randn_like(start)
    (model,) = drift_models(start, means, models=kind, first_iterations=5).eval().models
    before, after = start[model.rows].double().numpy(), now[model.rows].double().numpy()
    covariance = np.cov(before.T, bias=True)
    covariance += 0.01 * np.trace(covariance) / 6 * np.eye(6)
    matrix = fractional_matrix_power(covariance, -0.25).real
    matrix /= np.sqrt(np.trace(matrix @ covariance @ matrix) / 6)
    inputs = torch.tensor((before - before.mean(0)) @ matrix).float()
    if kind == "feature":
        own_moves = after - before - (after - before).mean(0)
        error = 4 * model.network(inputs).detach().numpy() - own_moves / own_moves.std()
    else:
        error = model.network(inputs.T).detach().numpy().T - (means.numpy() - before.mean(0)) @ matrix
    check(model(now)[0], np.square(error).mean(), *model.parameters())


def test_the_variational_feature_loss_has_the_supplements_weights():
    start, now, means = torch.rand(3, 30, 4)
    options = {"models": "feature", "form": "vae", "residual": False}
    (model,) = drift_models(start, means, first_iterations=5, **options).eval().models
    torch.manual_seed(1)
    mean, log_variance = model.network.encoder(torch.cat([now[model.rows], model.start], 1)).chunk(2, 1)
    latents = mean + log_variance.exp().sqrt() * torch.randn(30, 4)
    error = (model.network.decoder(torch.cat([latents, model.start], 1)) - now[model.rows]).square().mean()
    shuffled = latents[torch.randperm(30)]
    expected = 10 * error + 11 * kl_divergence(mean, log_variance) - discrepancy(shuffled, torch.randn(30, 4))
    torch.manual_seed(1)
    loss, estimated = model(now)
    check(loss, expected.item(), *model.parameters())
    assert torch.allclose(estimated, model.network.decoder(torch.cat([torch.zeros(30, 4), means], 1)), atol=1e-6)


def test_the_variational_terms():
    mean, log_variance, prior = variable(5, 3), variable(5, 3), variable(5, 3).detach()
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, (log_variance / 2).exp()), normal(0, 1)).mean()
    check(kl_divergence(mean, log_variance), expected.item(), mean, log_variance)

    def kernel(a, b):
        return np.mean([12 / (12 + math.dist(a[i], b[j]) ** 2) for i, j in itertools.permutations(range(5), 2)])

    a, b = mean.tolist(), prior.tolist()
    check(discrepancy(mean, prior), kernel(a, a) + kernel(b, b) - 2 * kernel(a, b), mean)


@pytest.mark.parametrize(("form", "millions"), [("mlp", 2.5), ("vae", 5.5)])
def test_the_semantic_model_is_capped_at_tiny_imagenets_size(form, millions):
    start, means = torch.rand(10_000, 512), torch.rand(195, 512)
    models = drift_models(start, means, models="semantic", form=form, first_iterations=1)
    assert sum(parameter.numel() for parameter in models.parameters()) == pytest.approx(millions * 1e6, rel=0.02)


def test_the_drift_models_images_are_balanced_or_all():
    labels = torch.tensor([0] * 50 + [1] * 3 + [2] * 20)
    assert labels[balanced_rows(labels, 15)].bincount().tolist() == [6, 3, 6]
    assert sorted(balanced_rows(labels, "all").tolist()) == list(range(73))


@pytest.mark.parametrize("recipe", ["pass", "ncm", "sdc", "ldc", "feature_drift", "semantic_drift", "drift_fusion"])
def test_only_a_drift_estimator_moves_the_old_means(study, recipe):
    learner = new_learner(study, recipe)
    learn_task(learner)
    before = learner.estimated_means().clone()
    learn_task(learner)
    assert torch.equal(learner.estimated_means()[:2], before) == (recipe in ("pass", "ncm"))


def test_pass_sdc_and_the_drift_recipes_differ_in_one_part(study):
    # Drift fusion gives each class a radius of its own, where PASS has one for all.
    radii = {"use": "pass", "parts": {"gaussian_replay": {"spread": "per_class"}}}
    plain, *others = study.write(methods=[radii, "sdc", "feature_drift", "semantic_drift", "drift_fusion"]).trials()
    for trial in others:
        (estimator,) = [part for part in trial.parts if part not in plain.parts]
        assert trial.model_copy(update={"parts": [part for part in trial.parts if part != estimator]}) == plain


@pytest.mark.parametrize("mixture", [False, True])
def test_samples_follow_the_moved_means_and_each_channels_spread(study, mixture):
    options = {"mixture": mixture, "spread": "per_channel"}
    learner = new_learner(study, {"use": "pass", "parts": {"gaussian_replay": options}})
    ctx, replay = learn_task(learner), learner.parts["gaussian_replay"]
    rows = ctx.embeddings(ctx.train)[:6]
    replay.move(torch.stack([replay.class_means + 1, replay.class_means + 3]))
    samples, labels = replay.sample(40_000)
    assert torch.allclose(samples[labels == 0].mean(0), rows.mean(0) + 2, atol=0.03)
    assert torch.allclose(samples[labels == 0].var(0), rows.var(0) + mixture, rtol=0.05, atol=1e-6)


def test_the_probes_agree_with_direct_calculations():
    labels, (then, now) = torch.tensor([0, 0, 0, 1, 2, 2, 3, 3]), torch.rand(2, 8, 5).double()
    first, later = torch.rand(2, 5).double(), torch.rand(4, 5).double()
    before, after = (np.array([rows[labels == label].mean(0).numpy() for label in range(4)]) for rows in (then, now))
    probe = DriftMeter()
    assert probe.measure(first, then[:4], labels[:4], torch.from_numpy(before[2:])) is None
    found = probe.measure(later, now, labels, None)
    for means, distance, cosine in ((later, "distance", "cosine"), (first, "unmoved_distance", "unmoved_cosine")):
        assert getattr(found, distance) == pytest.approx(cdist(means[:2], after[:2]).diagonal())
        assert getattr(found, cosine) == pytest.approx(1 - cdist(means[:2], after[:2], "cosine").diagonal())

    def change(old_before, old_after):
        start, end = cdist(old_before, before[2:]), cdist(old_after, after[2:])
        return np.abs(end / end.mean() - start / start.mean()).mean()

    assert found.relation_change == pytest.approx(change(first, later[:2]))
    assert found.true_relation_change == pytest.approx(change(before[:2], after[:2]))
    logits, by_class = -cdist(now[:4], later[:2]) / 0.1, [1 / 6, 1 / 6, 1 / 6, 1 / 2]
    assert found.class_entropy == pytest.approx(entropy(softmax(logits, 1), axis=1) @ by_class)
    assert found.class_cross_entropy == pytest.approx(-np.log(softmax(logits, 1)[range(4), labels[:4]]) @ by_class)
    assert found.image_entropy == pytest.approx(entropy(softmax(logits, 0), axis=0).mean())


def test_paths_in_a_plane_keep_their_distances():
    plane = torch.linalg.qr(torch.randn(6, 2)).Q.T
    points, probe = torch.randn(2, 2, 3, 2) @ plane, DriftMeter()
    probe.measure(points[0, 1, :2], points[0, 0, :2], torch.arange(2), points[0, 0, 2:])
    paths = np.array(probe.measure(points[1, 1], points[1, 0], torch.arange(3), None).paths)
    assert np.allclose(
        pdist(paths.reshape(-1, 2)), pdist(points[:, :, :2].permute(2, 0, 1, 3).flatten(0, 2)), atol=1e-4
    )


def test_a_run_reports_and_draws_drift_and_confusion(study):
    study.write(methods=["sdc", "pass", "finetune"], figures=True).run()
    table = study.table("drift")
    assert table[["method", "step"]].values.tolist() == [["sdc", 2], ["sdc", 3], ["pass", 2], ["pass", 3]]
    assert (table.distance == table.unmoved_distance).tolist() == [False, False, True, True]
    for kind in ("drift", "paths", "confusion"):
        assert Image.open(study.out / "analysis" / f"setting-1-{kind}.png").width > 500
    last = OutputFolder(study.out).record(study.table().key[0]).steps[-1]
    matrix = np.zeros((6, 6))
    for true, predicted, count in last.confusion:
        matrix[true, predicted] = count
    assert matrix.diagonal().tolist() == [n for task in last.tasks for n in task.correct] and (matrix.sum(1) == 5).all()

    learner = new_learner(study, "sdc")
    learn_task(learner)
    true = learn_task(learner).embeddings(images(learner.trial, 0, "test")).view(2, 5, -1).mean(1)
    assert table.distance[0] == pytest.approx(
        (learner.estimated_means()[:2] - true).norm(dim=1).mean().item(), rel=1e-3
    )
