"""`patch_sparse`, against NumPy on the backbone's own feature maps."""

import numpy as np
import pytest
import torch

from support.learners import learn_task, new_learner, open_task, outputs

METHOD = {"use": "patch_sparse", "head": {"prototypes_per_class": 3, "region_share": 0.25}}
SIZE = {"dataset": {"image_size": 16}}


def patches_of(ctx):
    return outputs(ctx, ctx.train, "patches").flatten(1, 2).double().numpy()


def metric(patches, labels=None):
    rows = patches.reshape(-1, patches.shape[2])
    spread = np.cov(rows.T, bias=True)
    if labels is not None:
        images = patches.mean(1)
        within = np.cov((images - [images[labels == label].mean(0) for label in labels]).T)
        spread = (spread + within * np.trace(spread) / np.trace(within)) / 2
    return rows.mean(0), np.linalg.inv(spread + 0.2 * spread.diagonal().mean() * np.eye(len(spread)))


def test_a_prototype_finds_its_region_in_its_own_tasks_metric_and_scores_it_in_the_newest(study):
    learner = new_learner(study, METHOD, **SIZE)
    first = patches_of(learn_task(learner))
    ctx, part = learn_task(learner), learner.parts["part_clustering"]
    second = patches_of(ctx)
    prototypes, shares = part.prototypes.double().numpy(), part.shares.double().numpy()
    metrics = [metric(first), metric(np.concatenate([first, second]))]
    mean, precision = metric(np.concatenate([first, second]), np.arange(4).repeat(6))
    expected = np.zeros((len(second), 4))
    for label, slot in np.ndindex(4, 3):
        mean_then, precision_then = metrics[label // 2]
        regions = np.argsort(-(second @ precision_then @ (prototypes[label, slot] - mean_then)))[:, :4]
        seen = np.take_along_axis(second, regions[..., None], 1).mean(1)
        whole = shares[label] @ prototypes[label] - mean
        match = (seen - mean) @ precision @ (prototypes[label, slot] - mean)
        expected[:, label] += shares[label, slot] * match / np.sqrt(whole @ precision @ whole)
    np.testing.assert_allclose(outputs(ctx, ctx.train, "logits"), expected, atol=2e-3)


def test_the_prototypes_average_a_class_most_telling_patches_and_each_names_one_of_them(study):
    learner = new_learner(study, METHOD, **SIZE)
    ctx, part = learn_task(learner), learner.parts["part_clustering"]
    patches = patches_of(ctx)
    mean, precision = metric(patches)
    for label in range(2):
        own = patches[ctx.train.labels == label]
        cells = np.argsort(-(own @ precision @ (own.mean((0, 1)) - mean)))[:, :4]
        telling = np.take_along_axis(own, cells[..., None], 1).reshape(-1, own.shape[2])
        np.testing.assert_allclose(part.shares[label] @ part.prototypes[label], telling.mean(0), atol=1e-4)
        for image, row, column in learner.network.head.sources[label].tolist():
            assert (telling == patches[image, 4 * row + column]).all(1).any()


def test_explanations_are_short_and_stay_in_place(study):
    study.write(methods=[METHOD], **SIZE).run()
    (result,) = study.table().itertuples()
    assert result.iou == 1 and 1 <= result.explanation_size <= 3 and result.final_acc > 0.5


def test_a_class_with_fewer_patches_than_prototypes_still_scores(study):
    many = {"use": "patch_sparse", "head": {"prototypes_per_class": 9}}
    learner = new_learner(study, many)
    ctx = learn_task(learner)
    assert learner.parts["part_clustering"].shares.sum(1).tolist() == pytest.approx([1, 1])
    assert (outputs(ctx, ctx.train, "logits").argmax(1) == ctx.train.labels).float().mean() > 0.7


def test_a_backbone_that_trains_gets_a_gradient_and_opening_a_task_twice_counts_it_once(study):
    learner = new_learner(study, {"use": "finetune", "head": "averaged_parts"}, **SIZE)
    ctx = open_task(learner)
    learner.begin_task(ctx)
    learner.begin_task(ctx)
    loss = learner.parts["cross_entropy"].losses(next(ctx.steps(ctx.train)))["cross_entropy"]
    assert torch.autograd.grad(loss, learner.groups()["backbone"][0])[0].any()
    learner.end_task(ctx)
    assert learner.parts["part_clustering"].moments[-1, -1] == 16 * len(ctx.train)
