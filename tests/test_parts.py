"""What parts do besides giving losses."""

import numpy as np
import pytest
import torch

from cil_methods.drift.models import DriftEstimator, balanced_rows, fusion_loss
from cil_methods.drift.options import LearnedDriftOptions
from cil_methods.rehearsal.rehearsal import herding
from support.learners import images, learn_task, new_learner, outputs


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


@pytest.mark.parametrize("seed", range(5))
def test_herding_matches_brute_force(seed):
    rows = np.random.default_rng(seed).normal(1, 1, (15, 4))
    unit, chosen = rows / np.linalg.norm(rows, axis=1, keepdims=True), []
    for _ in range(6):
        errors = {n: np.linalg.norm(unit.mean(0) - unit[[*chosen, n]].mean(0)) for n in range(15) if n not in chosen}
        chosen.append(min(errors, key=errors.get))
    assert herding(torch.from_numpy(rows), 6).tolist() == chosen


@pytest.mark.parametrize(
    ("budget", "sizes"),
    [
        ({"per_class": 2}, [4, 8, 12]),
        ({"total": 9}, [8, 8, 6]),
        ({"total": 3}, [2, 0, 0]),
        ({"total": 3000}, [12, 24, 36]),
    ],
)
@pytest.mark.parametrize("selection", ["herding", "random"])
def test_the_memory_keeps_to_its_budget(study, budget, sizes, selection):
    del study.defaults["options"]
    learner = new_learner(study, {"use": "replay", "parts": {"rehearsal": budget | {"selection": selection}}})
    assert [len(learn_task(learner).memory.images) for _ in range(3)] == sizes
    assert learner.stored_bytes() == sizes[-1] * (8 * 8 * 3 + 8)


def drift_problem(models, **options):
    start, means = torch.rand(96, 16) + 0.5, torch.rand(5, 16) + 0.5
    settings = LearnedDriftOptions(models=models, lr=3e-3, first_iterations=400, stage_iterations=300, **options)
    return DriftEstimator(settings, start, torch.arange(96) % 2, means), start, means


@pytest.mark.parametrize("models", ["feature", "semantic", "both"])
def test_without_drift_the_means_stay(models):
    estimator, start, means = drift_problem(models)
    assert (estimator.revive(start) - means).norm() < 0.05 * means.norm()


@pytest.mark.parametrize("models", ["feature", "semantic", "both"])
def test_most_of_a_linear_drift_is_recovered(models):
    estimator, start, means = drift_problem(models)
    drift = 0.7 * torch.eye(16) + 0.02 * torch.randn(16, 16)
    assert (estimator.revive(start @ drift) - means @ drift).norm() < 0.4 * (means - means @ drift).norm()


def test_the_drift_loss_is_both_fits_plus_their_disagreement():
    estimator, start, means = drift_problem(
        "both", fusion_weight=3, correlation_weight=2, semantic_images=20, residual=False
    )
    now = start + 0.1 * torch.randn_like(start)
    feature, semantic = estimator.eval().models
    rows, moves, recalls = semantic.rows, feature.perceptron, semantic.perceptron
    expected = (moves(start) - now).square().mean() + (recalls(start[rows].T).T - means).square().mean()
    expected += 3 * fusion_loss(moves(means), recalls(now[rows].T).T, 2)
    loss = estimator.loss(now)
    assert len(rows) == 20 and loss.item() == pytest.approx(expected.item(), rel=1e-4)
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(loss, list(estimator.parameters())))


def test_the_semantic_models_images_are_balanced():
    labels = torch.tensor([0] * 50 + [1] * 3 + [2] * 20)
    assert labels[balanced_rows(labels, 15)].bincount().tolist() == [6, 3, 6]


@pytest.mark.parametrize(("recipe", "moves"), [("pass", False), ("drift_fusion", True)])
def test_only_a_drift_estimator_moves_the_old_means(study, recipe, moves):
    learner = new_learner(study, recipe)
    learn_task(learner)
    before = learner.parts["gaussian_replay"].class_means.clone()
    learn_task(learner)
    assert torch.equal(learner.parts["gaussian_replay"].class_means[:2], before) != moves
