"""Classifiers that are made from embeddings."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from cil_bench.training.loop import TaskTraining
from cil_methods.frozen import ridge_algebra
from cil_methods.frozen.ranpac import best_ridge
from support.learners import images, learn_task, new_learner, open_task, outputs


def test_cosine_logits(study):
    ctx = learn_task(new_learner(study, {"use": "finetune", "head": "cosine"}))
    head = ctx.network.head
    cosines = torch.cosine_similarity(ctx.embeddings(ctx.train)[:, None], head.layers[0].weight[None], dim=2)
    assert torch.allclose(outputs(ctx, ctx.train, "logits"), head.scale * cosines, atol=1e-5)


def test_ncm_predicts_the_nearest_mean_by_cosine(study):
    learner = new_learner(study, "ncm")
    tasks = [learn_task(learner) for _ in range(3)]
    ctx = tasks[-1]
    means = [ctx.embeddings(t.train)[t.train.labels == c].mean(0) for t in tasks for c in t.train.labels.unique()]
    _, output = next(ctx.outputs(images(learner.trial, 0, "test")))
    expected = torch.cosine_similarity(output.embedding[:, None], torch.stack(means)[None], dim=2)
    assert torch.allclose(learner.scores(output), expected, atol=1e-5)


def learned(study, method, tasks=3):
    """The learner, each class's training embeddings, and its scores and embeddings for some test images."""
    learner = new_learner(study, method)
    contexts = [learn_task(learner) for _ in range(tasks)]
    classes = [ctx.embeddings(ctx.train).double().numpy().reshape(2, 6, -1) for ctx in contexts]
    _, output = next(contexts[-1].outputs(images(learner.trial, 0, "test")))
    return learner, np.concatenate(classes), learner.scores(output).numpy(), output.embedding.double().numpy()


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.mark.parametrize("tasks", [1, 3])
def test_fetril_is_an_svm_on_shifted_embeddings(study, tasks):
    _, classes, scores, tested = learned(study, "fetril", tasks)
    for old in classes[:-2]:
        nearest = min(classes[-2:], key=lambda new, old=old: np.linalg.norm(new.mean(0) - old.mean(0)))
        old[:] = nearest - nearest.mean(0) + old.mean(0)
    machine = LinearSVC(dual=False).fit(unit(np.concatenate(classes)), np.arange(2 * tasks).repeat(6))
    assert np.allclose(scores if tasks > 1 else scores[:, 1], machine.decision_function(unit(tested)), atol=2e-3)
    assert (scores.argmax(1) == machine.predict(unit(tested))).all()


def test_fecam_is_a_mahalanobis_distance_though_every_covariance_is_singular(study):
    _, classes, scores, tested = learned(study, "fecam")
    for label, rows in enumerate(classes):
        covariance, diagonal = np.cov(np.sqrt(rows).T), np.eye(64, dtype=bool)
        for _ in range(2):
            covariance += covariance[diagonal].mean() * diagonal + covariance[~diagonal].mean() * ~diagonal
        inverse = np.linalg.inv(covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal())))
        expected = [-d @ inverse @ d for d in unit(np.sqrt(tested)) - unit(np.sqrt(rows.mean(0)))]
        assert np.allclose(scores[:, label], expected, rtol=1e-2)


def test_ranpac_equals_one_ridge_fit_to_all_tasks(study):
    learner, classes, scores, tested = learned(study, {"use": "ranpac", "parts": {"random_ridge": {"ridge": 3}}})
    projection = learner.parts["random_ridge"].projection.numpy()
    fit = Ridge(3, fit_intercept=False).fit((np.concatenate(classes) @ projection).clip(0), np.eye(6).repeat(6, 0))
    assert np.allclose(scores, fit.predict((tested @ projection).clip(0)), atol=1e-4)


def held_out_error(features, targets, ridge):
    features, targets = features.double().numpy(), targets.double().numpy()
    fit = Ridge(ridge, fit_intercept=False, solver="svd").fit(features[:40], targets[:40])
    return ((fit.predict(features[40:]) - targets[40:]) ** 2).sum()


@pytest.mark.parametrize("width", [8, 80])
def test_ranpacs_ridge_is_the_best_on_a_fifth_of_the_task(width):
    features = torch.randn(50, width, dtype=torch.float64)
    targets = features @ torch.randn(width, 3).double() + 4 * torch.randn(50, 3)
    least = min(held_out_error(features, targets, 10.0**n) for n in range(-8, 9))
    assert held_out_error(features, targets, best_ridge(features, targets)) == pytest.approx(least)


def test_later_tasks_get_their_own_length_and_rate(study):
    learner = new_learner(study, {"use": "lwf", "parts": {"later_tasks": {"epochs": 5, "lr_factor": 0.5}}})
    phases = [phase for _ in range(2) for phase in TaskTraining(learner, open_task(learner)).begin()]
    assert [(phase.epochs, phase.rates["backbone"]) for phase in phases] == [(2, 1e-3), (5, 5e-4)]


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_ridge_is_one_ridge_fit_to_the_embeddings(study, monkeypatch, precision):
    monkeypatch.setattr(ridge_algebra, "_BLOCK", 24)
    _, classes, scores, tested = learned(
        study, {"use": "ridge", "parts": {"random_ridge": {"ridge": 0.3, "precision": precision}}}
    )
    fit = Ridge(0.3, fit_intercept=False).fit(np.concatenate(classes), np.eye(6).repeat(6, 0))
    assert np.allclose(scores, fit.predict(tested), atol=1e-3)


@pytest.mark.parametrize("width", [8, 80])
@pytest.mark.parametrize("seed", range(3))
def test_float32_chooses_the_best_ridge_too(width, seed):
    torch.manual_seed(seed)
    features = 10 * torch.randn(50, width).relu()
    targets = features @ torch.randn(width, 3) + 60 * torch.randn(50, 3)
    errors = {10.0**n: held_out_error(features, targets, 10.0**n) for n in range(-8, 9)}
    assert best_ridge(features, targets) == min(errors, key=errors.get)


def test_acil_ends_as_one_ridge_fit_to_all_images_even_if_classes_return(study):
    scenario = {"kind": "blurry", "disjoint": 0.5, "blur": 0.4}
    learner = new_learner(study, "acil", scenario=scenario)
    contexts = [learn_task(learner) for _ in range(3)]
    assert any(ctx.returning_classes for ctx in contexts)
    part = learner.parts["analytic_ridge"]
    features = torch.cat([(ctx.embeddings(ctx.train) @ part.projection).relu() for ctx in contexts])
    targets = np.eye(6)[torch.cat([ctx.train.labels for ctx in contexts])]
    expected = Ridge(alpha=0.1, fit_intercept=False).fit(features.double(), targets).coef_
    assert part.weights.T.numpy() == pytest.approx(expected, abs=1e-4)
