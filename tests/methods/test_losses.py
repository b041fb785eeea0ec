"""Each loss against a slow, obvious calculation, with a gradient that is not zero."""

import copy
import itertools
import math

import numpy as np
import pytest
import torch

from cil_bench.api import Batch, Output
from cil_methods.classification.cross_entropy import view_cross_entropy
from cil_methods.drift.fusion import fusion_loss
from cil_methods.heads.protopnet import similarity, squared_distances
from cil_methods.icicle.regulariser import change_of, masked_change
from cil_methods.prototypes.costs import cluster_and_separation
from cil_methods.prototypes.last_layer import last_layer_loss
from cil_methods.prototypes.subspaces import orthogonality, subspace_distance
from cil_methods.regularisation.distillation import feature_distillation, logit_distillation
from cil_methods.regularisation.ewc import fisher_penalty, surprise_at_prediction
from cil_methods.regularisation.importance import mean_gradient_sizes
from cil_methods.regularisation.lwm import attention_distillation, grad_cam
from support.calculations import check, softmax, variable
from support.learners import learn_task, new_learner, open_task


def test_cross_entropy_over_views():
    logits, labels, views = variable(3, 2, 4), [1, 0, 1], [3, 0, 2]
    expected = [-math.log(softmax(logits[n].flatten().tolist())[4 * labels[n] + views[n]]) for n in range(3)]
    check(view_cross_entropy(logits, torch.tensor(labels), torch.tensor(views)), np.mean(expected), logits)


@pytest.mark.parametrize(("classes", "first"), [("task", 2), ("seen", 0)])
def test_cross_entropy_covers_the_chosen_classes(study, classes, first):
    learner = new_learner(
        study, {"use": "finetune", "parts": {"cross_entropy": {"classes": classes, "temperature": 2}}}
    )
    learn_task(learner)
    ctx = open_task(learner)
    step = next(ctx.steps(ctx.train))
    rows = zip(step.student.logits.tolist(), step.batch.labels.tolist(), strict=True)
    expected = np.mean([-math.log(softmax([z / 2 for z in row[first:]])[label - first]) for row, label in rows])
    check(learner.parts["cross_entropy"].losses(step)["cross_entropy"], expected, ctx.network.head.layers[1].weight)


@pytest.mark.parametrize("per_image", [1, 4])
def test_rotations_are_labelled_by_their_turns(study, per_image):
    learner = new_learner(study, {"use": "pass", "parts": {"rotations": {"per_image": per_image}}})
    batch = Batch(torch.rand(30, 3, 5, 5), torch.arange(30))
    turned = learner.parts["rotations"].prepare(batch)
    assert len(set(zip(turned.labels.tolist(), turned.views.tolist(), strict=True))) == 30 * per_image
    assert turned.views.unique().tolist() == [0, 1, 2, 3]
    for image, label, turns in zip(turned.images, turned.labels, turned.views, strict=True):
        assert np.array_equal(image, np.rot90(batch.images[label].numpy(), int(turns), (1, 2)))


def test_logit_distillation():
    student, teacher = variable(4, 3), variable(4, 3).detach()
    expected = 0
    for own, taught in zip((student / 2).tolist(), (teacher / 2).tolist(), strict=True):
        expected -= sum(p * math.log(q) for p, q in zip(softmax(taught), softmax(own), strict=True)) / 4
    check(logit_distillation(student, teacher, 2), expected, student)


def test_feature_distillation_is_neither_squared_nor_averaged():
    student = torch.tensor([[3.0, 0], [0, 5]], requires_grad=True)
    check(feature_distillation(student, torch.tensor([[0.0, 0], [0, 1]])), 5, student)
    assert torch.autograd.grad(feature_distillation(student, student.detach()), student)[0].isfinite().all()


def test_fisher_penalty():
    now = [torch.tensor([1.0, 2], requires_grad=True), torch.tensor([[5.0]], requires_grad=True)]
    then, fisher = [torch.zeros(2), torch.tensor([[2.0]])], [torch.tensor([3.0, 0.5]), torch.tensor([[2.0]])]
    check(fisher_penalty(now, then, fisher), (3 * 1 + 0.5 * 4 + 2 * 9) / 2, *now)


def diagonal_fisher(ctx, images_per_gradient):
    return mean_gradient_sizes(ctx, surprise_at_prediction, 2, images_per_gradient)


@pytest.mark.parametrize("classes", ["seen", "task"])
@pytest.mark.parametrize("backbone", [{"name": "resnet8"}, {"name": "mlp", "hidden": [9, 7]}])
def test_mas_sums_the_mean_size_of_each_images_gradient_of_the_squared_outputs(study, backbone, classes):
    learner = new_learner(
        study, {"use": "mas", "parts": {"sensitivity_penalty": {"classes": classes}}}, backbone=backbone
    )
    expected = 0
    for task in range(2):
        ctx = learn_task(learner)
        weight = ctx.network.groups()["backbone"][0]
        sizes = []
        for pixels in ctx.train.pixels(torch.arange(len(ctx.train))):
            logits = ctx.network(pixels.permute(2, 0, 1)[None] / 255).logits[0]
            own = logits[2 * task :] if classes == "task" else logits
            sizes.append(torch.autograd.grad(own @ own, weight)[0].abs())
        expected = expected + torch.stack(sizes).mean(0)
        torch.testing.assert_close(learner.parts["sensitivity_penalty"].importances[0], expected, rtol=1e-3, atol=1e-6)
    assert expected.sum() > 0


def test_fisher_is_the_mean_squared_gradient_and_is_blended_by_halves(study):
    learner = new_learner(study, {"use": "ewc", "parts": {"fisher_penalty": {"images_per_gradient": 1}}})
    ctx = learn_task(learner)
    weight = ctx.network.groups()["backbone"][0]
    squares = []
    for pixels in ctx.train.pixels(torch.arange(len(ctx.train))):
        logits = ctx.network(pixels.permute(2, 0, 1)[None] / 255).logits[0]
        squares.append(torch.autograd.grad(logits.log_softmax(0).max(), weight)[0] ** 2)
    first = learner.parts["fisher_penalty"].importances[0]
    assert first.sum() > 0 and torch.allclose(first, torch.stack(squares).mean(0) / 2, rtol=1e-2)
    ctx = learn_task(learner)
    assert torch.allclose(
        learner.parts["fisher_penalty"].importances[0], (first + diagonal_fisher(ctx, 1)[0]) / 2, rtol=1e-3
    )


def test_the_batched_fisher_uses_the_batchs_statistics_and_keeps_the_networks(study):
    ctx = learn_task(new_learner(study, "ewc", train={"batch_size": 12}))
    before, twin = copy.deepcopy(ctx.network.state_dict()), copy.deepcopy(ctx.network).train()
    logits = twin(next(ctx.steps(ctx.train)).batch.images).logits
    (gradient,) = torch.autograd.grad(logits.log_softmax(1).amax(1).mean(), twin.groups()["backbone"][0])
    assert torch.allclose(diagonal_fisher(ctx, None)[0], gradient**2, rtol=1e-2, atol=1e-9)
    torch.testing.assert_close(ctx.network.state_dict(), before, rtol=0, atol=0)


def test_distances_and_similarities():
    patches, prototypes = variable(5, 6), variable(3, 6)
    found = similarity(squared_distances(patches, prototypes))
    for patch, prototype in itertools.product(range(5), range(3)):
        distance = math.dist(patches[patch].tolist(), prototypes[prototype].tolist()) ** 2
        check(found[patch, prototype], math.log((distance + 1) / (distance + 1e-4)), patches, prototypes)


def test_cluster_and_separation_stay_within_the_task():
    distances, labels = variable(4, 5, 2, 3, 3), [2, 4, 3, 0]
    cluster, separation = cluster_and_separation(distances, torch.tensor(labels), range(2, 5))
    values = distances.detach().numpy()
    check(cluster, np.mean([values[n, label].min() for n, label in enumerate(labels)]), distances)
    rivals = [min(values[n, c].min() for c in (2, 3, 4) if c != label) for n, label in enumerate(labels)]
    check(separation, np.mean(rivals), distances)


def test_a_task_of_one_class_has_no_separation_cost():
    assert cluster_and_separation(variable(2, 3, 2, 3, 3), torch.tensor([2, 2]), range(2, 3))[1] == 0


@pytest.mark.parametrize(("rivals", "first"), [("task", 2), ("seen", 0)])
def test_separation_covers_the_chosen_rivals(study, rivals, first):
    learner = new_learner(study, {"use": "lwf", "head": "protopnet", "parts": {"prototype_costs": {"rivals": rivals}}})
    learn_task(learner)
    ctx = open_task(learner)
    step = next(ctx.steps(ctx.train))
    rows = zip(step.student.distances.detach().numpy(), step.batch.labels.tolist(), strict=True)
    expected = np.mean([min(row[c].min() for c in range(first, 4) if c != label) for row, label in rows])
    check(
        learner.parts["prototype_costs"].losses(step)["separation"], -0.08 * expected, ctx.network.head.add_on[0].bias
    )


def test_tesnets_costs():
    bases = torch.nn.functional.normalize(variable(4, 3, 7) - 0.5, dim=2)
    rows = bases.detach().numpy()
    check(orthogonality(bases), sum(np.abs(basis @ basis.T - np.eye(3)).sum() for basis in rows), bases)
    apart = [np.linalg.norm(a.T @ a - b.T @ b) / math.sqrt(2) for a, b in itertools.combinations(rows, 2)]
    check(subspace_distance(bases), sum(apart), bases)
    assert torch.autograd.grad(subspace_distance(bases[[0, 0]]), bases)[0].isfinite().all()


def test_the_last_layers_loss():
    weights, best, labels = variable(2, 4), variable(3, 4).detach(), [1, 0, 1]
    w = weights.detach().numpy()
    errors = [-math.log(softmax(w @ row)[label]) for row, label in zip(best.numpy(), labels, strict=True)]
    expected = np.mean(errors) + 0.3 * (w[0, 2:].sum() + w[1, :2].sum())
    check(last_layer_loss(weights, best, torch.tensor(labels), 0.3), expected, weights)


@pytest.mark.parametrize(("share", "positions"), [(1 / 49, 1), (0.1, 5), (1, 49)])
@pytest.mark.parametrize("target", ["similarities", "distances", "features"])
def test_the_interpretability_regulariser(share, positions, target):
    student, teacher = (
        Output(None, None, None, variable(2, 7, 7, 4), variable(2, classes, 2, 7, 7), variable(2, classes, 2, 7, 7))
        for classes in (5, 3)
    )
    changes = [[], []]
    for image, label, slot in np.ndindex(2, 3, 2):
        cells = sorted(np.ndindex(7, 7), key=lambda cell: teacher.similarities[image, label, slot][cell].item())
        for cell in cells[-positions:]:
            if target == "features":
                changes[image].append(math.dist(*(o.patches[image][cell].tolist() for o in (student, teacher))))
            else:
                now, then = (getattr(o, target)[image, label, slot][cell].item() for o in (student, teacher))
                changes[image].append(abs(now - then))
    change, moved = change_of(target, student, teacher), getattr(student, target, student.patches)
    check(masked_change(change, teacher.similarities, share, "l1"), np.sum(changes) / 2, moved)
    check(masked_change(change, teacher.similarities, share, "l2"), sum(math.hypot(*row) for row in changes), moved)


def test_attention_distillation():
    student, teacher = variable(3, 5), variable(3, 5).detach()
    pairs = zip(student.detach().numpy(), teacher.numpy(), strict=True)
    expected = np.mean([np.abs(s / np.linalg.norm(s) - t / np.linalg.norm(t)).sum() for s, t in pairs])
    check(attention_distillation(student, teacher), expected, student)


def test_grad_cam_of_a_linear_head_is_its_weights_on_the_feature_map(study):
    head = open_task(new_learner(study, "lwm")).network.head
    feature_map, labels = torch.randn(3, 64, 2, 2), [1, 0, 1]
    expected = [(head.layers[0].weight[label] @ feature_map[n].flatten(1) / 4).relu() for n, label in enumerate(labels)]
    assert torch.allclose(grad_cam(head, feature_map, torch.tensor(labels)), torch.stack(expected), atol=1e-6)


@pytest.mark.parametrize("name", ["protopnet", "tesnet"])
def test_grad_cam_of_a_prototype_head_agrees_with_finite_differences_at_the_add_on(study, name):
    head = open_task(new_learner(study, {"use": "lwm", "head": name})).network.head.double()
    # Prototypes above the patches, or the maps could be all zero.
    head.prototypes[0].data += 0.5
    feature_map = torch.randn(12, 64, 3, 3, dtype=torch.float64)
    found = grad_cam(head, feature_map, torch.ones(12, dtype=torch.long), at_add_on=True)
    for patches, attention in zip(head(feature_map).patches.flatten(1, 2), found, strict=True):
        logits = [
            head.compare(patches + shift, head.prototypes[0][1])[1].amax(0).sum() for shift in 1e-7 * torch.eye(9, 8)
        ]
        weights = (torch.stack(logits[:8]) - logits[8]) / 1e-7 / 9
        assert torch.allclose(attention, (patches @ weights).relu(), atol=1e-4)
    assert found.sum() > 0


@pytest.mark.parametrize("head", ["linear", "protopnet", "tesnet"])
def test_the_attention_loss_alone_brings_a_disturbed_student_back(study, head):
    train = {"lr_scale": {"backbone": 1 if head == "linear" else 0.1}}
    learner = new_learner(study, {"use": "lwm", "head": head}, dataset={"image_size": 16}, train=train)
    learn_task(learner)
    ctx = open_task(learner)
    weight = ctx.network.encoder.model.layer3[0].conv2.weight
    weight.data += weight.std() * torch.randn_like(weight)
    optimizer, losses = torch.optim.Adam([weight], 1e-3), []
    for _ in range(40):
        losses.append(sum(learner.parts["attention_distillation"].losses(next(ctx.steps(ctx.train))).values()))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize(
    ("method", "part", "options"),
    [
        *[
            ({"use": "icicle_plus"}, "interpretability_regulariser", {"target": t})
            for t in ("similarities", "distances")
        ],
        ({"use": "icicle_code"}, "interpretability_regulariser", {"target": "features"}),
        ({"use": "icicle_plus", "head": "tesnet"}, "interpretability_regulariser", {}),
        ({"use": "pass"}, "feature_distillation", {}),
        ({"use": "ewc"}, "fisher_penalty", {}),
        ({"use": "lwm"}, "attention_distillation", {}),
        ({"use": "lwm", "head": "tesnet"}, "attention_distillation", {"layer": "add_on"}),
    ],
)
def test_penalties_are_zero_until_the_network_moves(study, method, part, options):
    learner = new_learner(study, method | {"parts": {part: options}})
    learn_task(learner)
    ctx = open_task(learner)
    learner.parts[part].begin_task(ctx)
    assert sum(learner.parts[part].losses(next(ctx.steps(ctx.train))).values()) == 0
    weight = ctx.network.groups()["backbone"][0]
    weight.data += 0.05
    loss = sum(learner.parts[part].losses(next(ctx.steps(ctx.train))).values())
    assert loss > 0 and torch.autograd.grad(loss, weight)[0].abs().sum() > 0


def test_gaussian_replay_samples_the_stored_classes_and_trains_the_head(study):
    learner = new_learner(study, "sdc")
    first = learn_task(learner)
    replay, embeddings = learner.parts["gaussian_replay"], first.embeddings(first.train).numpy()
    samples, labels = replay.sample(20_000)
    for label in (0, 1):
        rows = embeddings[first.train.labels == label]
        spread = math.sqrt(np.trace(np.cov(rows.T)) / rows.shape[1])
        assert np.allclose(samples[labels == label].mean(0), rows.mean(0), atol=0.05 * spread)
        assert samples[labels == label].std(0).mean() == pytest.approx(spread, rel=0.01)

    ctx = open_task(learner)
    step = next(ctx.steps(ctx.train))
    torch.manual_seed(1)
    samples, labels = replay.sample(64)
    logits = torch.cat([layer(samples) for layer in ctx.network.head.layers], 1) / 0.1
    expected = 10 * (logits.logsumexp(1) - logits[range(64), 4 * labels]).mean()
    torch.manual_seed(1)
    check(replay.losses(step)["gaussian_replay"], expected.item(), ctx.network.head.layers[1].weight)


def test_fusion_loss():
    first, second = variable(3, 5), variable(3, 5)
    a, b = first.detach().numpy(), second.detach().numpy()

    def cosine(rows, i, j):
        return rows[i] @ rows[j] / np.linalg.norm(rows[i]) / np.linalg.norm(rows[j])

    relations = np.mean([(cosine(a, i, j) - cosine(b, i, j)) ** 2 for i, j in np.ndindex(3, 3)])
    check(fusion_loss(first, second, 7), np.mean((a - b) ** 2) + 7 * relations, first, second)
    relations = np.mean((np.corrcoef(a) - np.corrcoef(b)) ** 2)
    check(fusion_loss(first, second, 7, pearson=True), np.mean((a - b) ** 2) + 7 * relations, first, second)
