"""The memory, and the methods that train on it."""

import copy
import math

import numpy as np
import pytest
import torch

from cil_bench.training.loop import TaskTraining
from cil_methods.rehearsal.eeil import task_distillation
from cil_methods.rehearsal.icarl import sigmoid_distillation
from cil_methods.rehearsal.lucir import margin_ranking
from cil_methods.rehearsal.rehearsal import herding
from support.calculations import check, softmax, variable
from support.learners import images, learn_task, new_learner, open_task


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
        ({"total": 7}, [6, 4, 6]),
        ({"total": 3000}, [12, 24, 36]),
    ],
)
@pytest.mark.parametrize("selection", ["herding", "random"])
def test_the_memory_keeps_to_its_budget(study, budget, sizes, selection):
    learner = new_learner(study, {"use": "replay", "parts": {"rehearsal": {"selection": selection}}}, memory=budget)
    assert [len(learn_task(learner).memory.images) for _ in range(3)] == sizes
    assert learner.stored_bytes() == sizes[-1] * (8 * 8 * 3 + 8)


def binary_cross_entropy(own, taught):
    return -(taught * math.log(own) + (1 - taught) * math.log(1 - own))


def test_sigmoid_distillation():
    student, teacher = variable(4, 3), variable(4, 3).detach()
    own, taught = (1 / (1 + np.exp(-logits.detach().numpy().ravel())) for logits in (student, teacher))
    check(sigmoid_distillation(student, teacher), sum(map(binary_cross_entropy, own, taught)) / 4, student)


def test_task_distillation():
    student, teacher, tasks = variable(4, 7), variable(4, 5).detach(), [range(3), range(3, 5)]
    expected = 0
    for task in tasks:
        for image in range(4):
            own, taught = (softmax([logits[image, c].item() / 2 for c in task]) for logits in (student, teacher))
            expected += sum(map(binary_cross_entropy, own, taught)) / len(task) / 4
    check(task_distillation(student, teacher, tasks, 2), expected, student)


def test_margin_ranking():
    cosines, labels = variable(4, 6), [0, 4, 2, 5]
    rows = cosines.tolist()
    shortfalls = [max(0, 0.5 - rows[n][labels[n]] + rival) for n in (0, 2) for rival in sorted(rows[n][3:])[-2:]]
    check(margin_ranking(cosines, torch.tensor(labels), 3, 0.5, 2), np.mean(shortfalls), cosines)
    assert margin_ranking(cosines, torch.tensor([5] * 4), 5, 0.5, 2) == 0


def test_lucir_distils_directions_by_its_adaptive_weight_and_keeps_old_class_weights(study):
    learner = new_learner(study, "lucir")
    learn_task(learner)
    first = learner.network.head.layers[0].weight.clone()
    learn_task(learner)
    ctx = learn_task(learner)
    step = next(ctx.steps(ctx.train))
    pairs = zip(step.student.embedding.detach().numpy(), step.teacher.embedding.numpy(), strict=True)
    turned = np.mean([1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs])
    loss = learner.parts["cosine_distillation"].losses(step)["cosine_distillation"]
    assert loss.item() == pytest.approx(5 * math.sqrt(4 / 2) * turned, rel=1e-3) and turned > 0
    assert torch.autograd.grad(loss, ctx.network.groups()["backbone"][0])[0].any()
    assert torch.equal(ctx.network.head.layers[0].weight, first) and step.student_map.min() < 0


def test_icarl_predicts_the_nearest_mean_of_stored_images(study):
    learner = new_learner(study, "icarl")
    learn_task(learner)
    ctx = learn_task(learner)
    stored = torch.nn.functional.normalize(ctx.embeddings(ctx.memory.images))
    means = torch.stack([stored[ctx.memory.images.labels == label].mean(0) for label in range(4)])
    _, output = next(ctx.outputs(images(learner.trial, 0, "test")))
    distances = torch.cdist(*(rows.double() / rows.norm(dim=1, keepdim=True) for rows in (output.embedding, means)))
    assert torch.allclose(learner.scores(output).double(), 1 - distances**2 / 2, atol=1e-5)


def test_eeil_ends_on_equally_many_images_of_every_class_at_a_lower_rate(study):
    learner = new_learner(study, "eeil", train={"epochs": 9})
    learn_task(learner)
    main, balanced = TaskTraining(learner, open_task(learner)).begin()
    assert main.data.labels.bincount().tolist() == [2, 2, 6, 6] and balanced.data.labels.bincount().tolist() == [2] * 4
    assert (balanced.epochs, balanced.rates["backbone"]) == (7, pytest.approx(1e-4))


def test_the_balanced_phase_trains_on_images_that_the_trained_network_has_herded(study):
    learner = new_learner(study, "eeil")
    learn_task(learner)
    ctx = open_task(learner)
    epochs = TaskTraining(learner, ctx).epochs()
    next(epochs), next(epochs)
    embeddings = torch.nn.functional.normalize(ctx.embeddings(ctx.train))
    next(epochs)
    for label in ctx.classes:
        rows = (ctx.train.labels == label).nonzero()[:, 0]
        most_central = rows[(embeddings[rows] - embeddings[rows].mean(0)).norm(dim=1).argmin()]
        first_chosen = (ctx.phase.data.labels == label).nonzero()[0]
        assert torch.equal(ctx.phase.data.pixels(first_chosen), ctx.train.pixels(most_central[None]))


@pytest.mark.parametrize(("backbone", "stage"), [("resnet8", "layer?"), ("test_vit", "blocks.5")])
def test_memo_gives_each_task_a_last_stage_on_stages_that_all_share(study, backbone, stage):
    method = {"use": "memo", "parts": {"stage_copies": {"stage": stage}}}
    learner = new_learner(study, method, backbone={"name": backbone}, dataset={"image_size": 16})
    encoder = learner.network.encoder
    *_, last_stage = encoder.layers(stage).values()
    learn_task(learner)
    after_first_task = copy.deepcopy(last_stage.state_dict())
    ctx = learn_task(learner)
    pixels = next(ctx.steps(ctx.train)).batch.images
    earlier, newest = ctx.network(pixels).embedding.chunk(2, 1)
    assert not torch.allclose(earlier, newest)
    last_stage.load_state_dict(after_first_task)
    torch.testing.assert_close(ctx.network(pixels).embedding, torch.cat([earlier, earlier], 1))


def test_der_keeps_a_frozen_encoder_for_each_task_and_aligns_the_new_weights(study):
    learner = new_learner(study, "der")
    network = learner.network
    learn_task(learner)
    encoder, weights = copy.deepcopy(network.encoder.state_dict()), network.head.layers[0].weight.clone()
    ctx = open_task(learner)
    assert torch.equal(network.head.layers[0].weight[:, :64], weights)
    list(TaskTraining(learner, ctx).epochs())
    learner.end_task(ctx)
    torch.testing.assert_close(network.earlier_encoders[0].state_dict(), encoder, rtol=0, atol=0)
    assert not torch.equal(network.encoder.model.conv1.weight, encoder["model.conv1.weight"])
    old, new = (layer.weight.norm(dim=1).mean().item() for layer in network.head.layers)
    assert new == pytest.approx(old)

    step = next(ctx.steps(ctx.memory.images))
    newest = network.encoder.body(network.trunk(step.batch.images)).mean((2, 3))
    rows = zip(network.head.auxiliary(newest).tolist(), [0, 0, 0, 0, 1, 1, 2, 2], strict=True)
    expected = np.mean([-math.log(softmax(logits)[target]) for logits, target in rows])
    check(learner.parts["auxiliary_loss"].losses(step)["auxiliary"], expected, network.encoder.model.conv1.weight)
