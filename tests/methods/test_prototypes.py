"""Prototype heads, and what ICICLE does to them besides its losses."""

import copy
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from cil_methods.icicle.compensation import task_offsets
from support.learners import images, learn_task, new_learner, open_task, outputs
from support.recipes import ICICLE_ON_PROTOPNET, ICICLE_PARTS


@pytest.mark.parametrize("head", ["protopnet", "protopnet_plus"])
def test_a_prototype_logit_is_the_sum_of_its_classs_best_matches(study, head):
    ctx = learn_task(new_learner(study, {"use": "icicle_plus", "head": head}))
    patches, prototypes = outputs(ctx, ctx.validation, "patches"), ctx.network.head.prototypes[0].detach()
    logits = outputs(ctx, ctx.validation, "logits")
    for image, label in np.ndindex(*logits.shape):
        nearest = [(patches[image] - prototype).square().sum(-1).min().item() for prototype in prototypes[label]]
        assert logits[image, label] == pytest.approx(sum(np.log((d + 1) / (d + 1e-4)) for d in nearest), rel=1e-3)


def test_the_patches_of_protopnet_plus_are_the_backbones_features_centred_and_at_unit_length(study):
    ctx = open_task(new_learner(study, "icicle_plus"))
    step = next(ctx.steps(ctx.train))
    features = step.student_map.detach().permute(0, 2, 3, 1).numpy()
    standardised = (features - features.mean(3, keepdims=True)) / features.std(3, keepdims=True)
    assert np.allclose(step.student.patches.detach(), standardised / np.sqrt(features.shape[3]), atol=1e-6)
    assert ctx.network.groups()["shared"] == []


@pytest.mark.parametrize("size", [0.02, 0.2])
def test_adam_moves_pretrained_weights_of_any_size_by_the_same_share_and_their_statistics_stay(study, size):
    torch.save(new_learner(study, "finetune").network.encoder.model.state_dict(), study.folder / "weights.pt")
    one_step = {"epochs": 1, "batch_size": 64}
    learner = new_learner(study, "icicle_plus", backbone={"weights": "weights.pt"}, train=one_step)
    backbone = learner.network.encoder.model
    for weight in backbone.parameters():
        if weight.ndim > 1:
            weight.data = size * weight.data.sign()
    before = copy.deepcopy(backbone)
    learn_task(learner)
    # Adam's first step is its rate, which is 1e-4 for weights of 0.2.
    assert (backbone.conv1.weight - before.conv1.weight).abs().max().item() / size == pytest.approx(5e-4, rel=0.01)
    assert torch.equal(backbone.bn1.running_mean, before.bn1.running_mean)


def test_a_backbone_from_scratch_keeps_the_specs_rate_and_adapts_its_statistics(study):
    learner = new_learner(study, "icicle_plus", train={"epochs": 1, "batch_size": 64})
    backbone = learner.network.encoder.model
    before = copy.deepcopy(backbone)
    learn_task(learner)
    assert (backbone.conv1.weight - before.conv1.weight).abs().max().item() == pytest.approx(1e-3, rel=0.01)
    assert not torch.equal(backbone.bn1.running_mean, before.bn1.running_mean)


def test_a_tesnet_logit_sums_the_longest_projections_and_its_distance_is_the_negative_cosine(study):
    ctx = learn_task(new_learner(study, {"use": "icicle_plus", "head": "tesnet"}))
    patches, prototypes = outputs(ctx, ctx.validation, "patches"), ctx.network.head.prototypes[0].detach()
    logits, distances = (outputs(ctx, ctx.validation, field) for field in ("logits", "distances"))
    for image, label in np.ndindex(*logits.shape):
        lengths = [(patches[image] @ prototype / prototype.norm()).max().item() for prototype in prototypes[label]]
        assert logits[image, label] == pytest.approx(sum(lengths), rel=1e-5)
        cosines = torch.cosine_similarity(patches[image], prototypes[label, 1], dim=2)
        assert torch.allclose(distances[image, label, 1], -cosines, atol=1e-6)


@pytest.mark.parametrize(
    "method", [{"use": "icicle_plus"}, {"use": "icicle_plus", "head": "tesnet"}, {"use": "icicle_paper"}]
)
def test_projected_prototypes_are_the_recorded_patches_of_their_own_class(study, method):
    learner = new_learner(study, method, train={"epochs": 4})
    learn_task(learner)
    ctx = learn_task(learner)
    patches, head = outputs(ctx, ctx.train, "patches"), ctx.network.head
    for label, slot in itertools.product(ctx.classes, range(2)):
        image, row, column = head.sources[label, slot].tolist()
        assert ctx.train.labels[image] == label
        assert torch.equal(head.prototypes[1][label - 2, slot], patches[image, row, column])


@pytest.mark.parametrize(
    "options",
    [
        {"start": "all"},
        {"start": "proximity"},
        {"start": "distant", "share": 0.25},
        {"start": "proximity", "closeness": "mean"},
    ],
)
def test_a_single_prototype_starts_at_the_mean_of_its_candidate_patches(study, options):
    parts = {"prototype_initialisation": options}
    learner = new_learner(study, {"use": "icicle_plus", "head": {"prototypes_per_class": 1}, "parts": parts})
    learn_task(learner)
    ctx = open_task(learner)
    learner.parts["prototype_initialisation"].begin_task(ctx)
    old, new = (block.detach()[:, 0] for block in ctx.network.head.prototypes)
    for label in ctx.classes:
        candidates = outputs(ctx, ctx.train, "patches")[ctx.train.labels == label].flatten(0, 2)
        distances = torch.cdist(candidates, old).square()
        nearest_first = candidates[(distances.mean(1) if "closeness" in options else distances.amin(1)).argsort()]
        chosen = {"all": nearest_first, "proximity": nearest_first[:12], "distant": nearest_first[-6:]}
        assert torch.allclose(new[label - 2], chosen[options["start"]].mean(0), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "stays"), [({"start": "random"}, [False, True]), ({"first_start": "random"}, [True, False])]
)
def test_a_random_start_leaves_the_prototypes_as_drawn(study, options, stays):
    learner = new_learner(study, {"use": "icicle_plus", "parts": {"prototype_initialisation": options}})
    for expected in stays:
        ctx = open_task(learner)
        drawn = ctx.network.head.prototypes[-1].clone()
        learner.parts["prototype_initialisation"].begin_task(ctx)
        assert torch.equal(ctx.network.head.prototypes[-1], drawn) == expected


def test_the_last_layer_starts_as_protopnets_and_only_the_new_block_is_fitted(study):
    learner = new_learner(study, {"use": "icicle_plus", "parts": {"last_layer": {}}})
    head, start = learner.network.head, torch.tensor([[1, 1, -0.5, -0.5], [-0.5, -0.5, 1, 1]])
    learn_task(learner)
    first = head.last_layer.clone()
    assert 0 < (first - start).abs().max() < 0.1
    ctx = open_task(learner)
    assert torch.equal(head.last_layer, torch.block_diag(first, start))

    def error():
        return torch.nn.functional.cross_entropy(outputs(ctx, ctx.train, "logits")[:, 2:], ctx.train.labels - 2)

    before = error()
    learner.parts["last_layer"].end_phase(ctx, None)
    assert error() < before and torch.equal(head.last_layer, torch.block_diag(first, head.last_layer[2:, 4:]))
    _, output = next(ctx.outputs(ctx.train))
    assert torch.allclose(head.contributions(output, 3).sum((1, 2)), output.logits[:, 3])


@pytest.mark.parametrize("bias", [-1, 0, 2, 8], ids="the newest task leads by {}".format)
def test_compensation_gives_each_old_task_a_tenth_of_the_images_that_it_lost(bias):
    logits = np.random.default_rng(0).normal([0, 0, 0, 1, 1, bias, bias], size=(2000, 7))
    offsets = task_offsets(torch.tensor(logits), [range(3), range(3, 5), range(5, 7)], 0.1).numpy()
    assert offsets[5:].tolist() == [0, 0]
    newest = logits[:, 5:].max(1)
    for old in (slice(3), slice(3, 5)):
        lost_before = logits[:, old].max(1) < newest
        lost_after = (logits + offsets)[:, old].max(1) < newest
        assert not (lost_after & ~lost_before).any()
        assert lost_after.sum() == pytest.approx(0.9 * lost_before.sum(), abs=1)


def test_an_old_task_that_wins_every_image_is_not_compensated():
    logits = torch.tensor([[3.0, 1.0], [2.0, 2.0]])
    assert task_offsets(logits, [range(1), range(1, 2)], 0.1).tolist() == [0, 0]


@pytest.mark.parametrize(("share", "split"), [(0.25, "validation"), (0, "train")])
def test_compensation_uses_validation_images_or_says_that_it_could_not(study, share, split):
    learner = new_learner(study, ICICLE_ON_PROTOPNET, dataset={"validation": share})
    learn_task(learner)
    ctx = learn_task(learner)
    logits = outputs(ctx, images(learner.trial, 1, split), "logits").numpy()
    leads = logits[:, 2:].max(1) - logits[:, :2].max(1)
    expected = np.quantile(leads[leads > 0], 0.1)
    assert learner.parts["bias_compensation"].offsets.tolist() == pytest.approx([expected, expected, 0, 0], abs=1e-5)
    assert ("used training images" if split == "train" else "too few validation images") in ctx.notes[0]


@pytest.mark.parametrize(("lost", "is_rough"), [(9, True), (10, False)])
def test_compensation_is_rough_if_an_old_task_lost_under_ten_images(study, monkeypatch, lost, is_rough):
    learner = new_learner(study, ICICLE_ON_PROTOPNET, dataset={"validation": 0.25})
    learn_task(learner)
    ctx = learn_task(learner)
    logits = torch.tensor([[0.0, 0, 1, 1]] * lost + [[1.0, 1, 0, 0]] * 90)
    monkeypatch.setattr(type(ctx), "outputs", lambda *_: [(None, SimpleNamespace(logits=logits))])
    ctx.notes.clear()
    learner.parts["bias_compensation"].end_task(ctx)
    assert bool(ctx.notes) == is_rough


def test_one_trial_reports_the_accuracy_with_and_without_compensation(study):
    methods = [
        ICICLE_ON_PROTOPNET | {"label": "on"},
        ICICLE_ON_PROTOPNET | {"label": "reported", "parts": ICICLE_PARTS | {"bias_compensation": {"apply": False}}},
        ICICLE_ON_PROTOPNET | {"label": "absent", "without": ["bias_compensation"]},
    ]
    # Without `hold_out`, the method that does not compensate would train on more images.
    shared = {"dataset": {"hold_out": True}, "train": {"lr_scale": {"backbone": 0.1}}}
    study.write(methods=methods, options={"bias_compensation": {"changed_share": 1}}, **shared).run()
    results = study.table().set_index("method")
    on, off = results.final_acc["on"], results.final_acc["absent"]
    page = (study.out / "leaderboard" / "leaderboard.md").read_text()
    assert on != off == results.final_acc["reported"] and "Uncompensated" in page
    assert results[["final_acc/compensated", "final_acc/uncompensated"]].dropna().values.tolist() == [[on, off]] * 2


def test_icicle_is_the_authors_code(study, twin):
    (named,), (as_coded,) = study.write(methods=["icicle"]).trials(), twin.write(methods=["icicle_code"]).trials()
    assert named.identity == as_coded.identity
