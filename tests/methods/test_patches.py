"""The patch bank, and replay of patches."""

import itertools

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch.nn import functional

from cil_bench.store.spec_files import make_plan
from cil_methods.patches.pursuit import pursue
from cil_methods.patches.replay import calibrated_weights, fit_mixture
from support.learners import learn_task, new_learner, open_task, outputs

FUSED = {"use": ["icicle_plus", "drift_fusion"]}


@pytest.mark.parametrize("seed", range(5))
def test_pursuit_recovers_a_sparse_sum_among_decoys(seed):
    candidates = functional.normalize(torch.randn(40, 200, generator=torch.Generator().manual_seed(seed)))
    target = 3 * candidates[7] + 2 * candidates[21] + candidates[30]
    chosen, weights = pursue(candidates, target, 3)
    assert chosen == [7, 21, 30]
    torch.testing.assert_close(weights, torch.tensor([3.0, 2, 1]) / target.norm())


def test_pursuit_copes_with_too_few_patches_and_with_a_blank_class():
    assert pursue(torch.eye(2), torch.tensor([3.0, 4.0]), 5)[1].sum() == pytest.approx(1.4)
    assert pursue(torch.zeros(2, 2), torch.zeros(2), 3)[1].tolist() == [0, 0, 0]


def test_a_logit_is_the_weighted_sum_of_real_patches_matches(study):
    learner = new_learner(study, "patch_mean")
    ctx, head = learn_task(learner), learner.network.head
    with torch.no_grad():
        maps = torch.cat([step.student_map for step in ctx.steps(ctx.train)]).double().numpy()
    expected = np.zeros((len(maps), 2))
    for label, slot in itertools.product(range(2), range(3)):
        image, row, column = head.sources[label, slot].tolist()
        assert ctx.train.labels[image] == label
        prototype = maps[image, :, row, column] / np.linalg.norm(maps[image, :, row, column])
        # A quarter of a 2×2 map is its best patch.
        best = np.einsum("nchw,c->nhw", maps, prototype).max((1, 2)) / np.linalg.norm(maps.mean((2, 3)), axis=1)
        expected[:, label] += 10 * float(head.weights[label, slot]) * best
    np.testing.assert_allclose(outputs(ctx, ctx.train, "logits"), expected, rtol=1e-4)


@pytest.mark.parametrize("method", ["patch_mean", "patch_tune", "patch_sparse", FUSED], ids=str)
def test_every_score_is_a_sum_of_prototypes_contributions_and_no_image_is_stored(study, method):
    learner = new_learner(study, method)
    ctx = [learn_task(learner) for _ in range(2)][-1]
    _, output = next(ctx.outputs(ctx.train))
    sums = torch.stack([learner.network.head.contributions(output, label).sum((1, 2)) for label in range(4)], 1)
    torch.testing.assert_close(sums, learner.scores(output))
    assert learner.memory is None


def test_frozen_patches_cannot_drift(study):
    study.write(methods=["patch_mean"]).run()
    assert study.table().iou[0] == 1


def test_a_mixture_finds_two_kinds_of_patch():
    patches = torch.cat([0.1 * torch.randn(3000, 4) + 1, 0.5 * torch.randn(1000, 4) - 3])
    shares, offsets, deviations = fit_mixture(patches, 2)
    order = shares.argsort()
    assert shares[order].tolist() == [0.25, 0.75]
    torch.testing.assert_close(offsets[order], torch.tensor([[-3.0], [1.0]]).expand(2, 4), atol=0.06, rtol=0)
    torch.testing.assert_close(deviations[order], torch.tensor([[0.5], [0.1]]).expand(2, 4), atol=0.04, rtol=0)


def test_replayed_maps_have_the_class_statistics_and_follow_the_drift(study):
    learner = new_learner(study, FUSED)
    ctx, replay = learn_task(learner), learner.parts["patch_replay"]
    with torch.no_grad():
        real = torch.cat([step.student_map for step in ctx.steps(ctx.train)])[ctx.train.labels == 1]
    replay.move(replay.class_means[None] + 5)
    drawn = replay.sample(torch.ones(5000, dtype=torch.long), (2, 2))
    tolerance = {"atol": 0.05 * float(real.std()), "rtol": 0}
    torch.testing.assert_close(drawn.mean((0, 2, 3)), real.mean((0, 2, 3)) + 5, **tolerance)
    torch.testing.assert_close(drawn.std((0, 2, 3)), real.std((0, 2, 3), correction=0), **tolerance)


def test_calibration_undoes_a_prototype_that_fires_too_strongly():
    labels = torch.arange(2).repeat(100)
    activations = (functional.one_hot(labels) + 1 + 0.1 * torch.randn(200, 2)) * torch.tensor([1.0, 4.0])
    weights = calibrated_weights(activations, labels, torch.eye(2), ridge=1e-3)
    assert (activations.argmax(1) == 1).all()
    assert ((activations @ weights.T).argmax(1) == labels).all() and weights.min() >= 0


def test_a_recipe_is_adapted_only_where_it_would_not_fit_the_head(study):
    unadapted = {"use": "pass", "head": "protopnet", "without": ["rotations", "gaussian_replay"], "label": "own"}
    fused, plain, own = make_plan(study.write(methods=[FUSED, "drift_fusion", unadapted]).spec).settings[0].methods
    assert {"patch_replay", "learned_drift", "interpretability_regulariser"} <= fused.parts.keys()
    assert (fused.ours, fused.track, "rotations" in fused.parts) == (True, "exemplar_free", False)
    for method in (plain, own):
        assert not method.ours and "patch_replay" not in method.parts


def test_the_replay_loss_is_the_cross_entropy_of_old_classes_maps_and_trains_the_head(study, monkeypatch):
    learner = new_learner(study, FUSED | {"head": "protopnet", "parts": {"patch_replay": {"weight": 3}}})
    learn_task(learner)
    ctx, replay, head, drawn = open_task(learner), learner.parts["patch_replay"], learner.network.head, []
    sample = replay.sample
    monkeypatch.setattr(replay, "sample", lambda labels, size: drawn.extend([labels, sample(labels, size)]) or drawn[1])
    loss = replay.losses(next(ctx.steps(ctx.train)))["patch_replay"]
    labels, logits = drawn[0].numpy(), head(drawn[1]).logits.detach().double().numpy()
    expected = np.mean([np.log(np.exp(row).sum()) - row[label] for row, label in zip(logits, labels, strict=True)])
    assert set(labels) == {0, 1} and loss.item() == pytest.approx(3 * expected, rel=1e-3)
    assert all(slope.any() for slope in torch.autograd.grad(loss, [head.add_on[0].weight, head.prototypes[-1]]))


def test_calibration_reaches_the_optimum_that_scipy_finds():
    labels = torch.arange(2).repeat(50)
    activations = functional.one_hot(labels) + torch.randn(100, 2)

    def objective(flat):
        weights = flat.reshape(2, 2)
        logits = activations.double().numpy() @ weights.T
        losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(100), labels.numpy()]
        return losses.mean() + 0.05 * ((weights - np.eye(2)) ** 2).sum()

    expected = minimize(objective, np.eye(2).ravel(), bounds=[(0, None)] * 4).x
    assert np.abs(expected - np.eye(2).ravel()).max() > 0.02
    np.testing.assert_allclose(calibrated_weights(activations, labels, torch.eye(2), 0.05).ravel(), expected, atol=2e-3)
