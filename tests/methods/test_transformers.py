"""Prompts and adapters, in what the comparison with other suites' code leaves open."""

import copy

import pytest
import torch
from timm.models import VisionTransformer, register_model

from cil_bench.base.errors import InputError
from cil_bench.store.spec_files import make_plan
from cil_methods.adapters.inflora import extended_basis
from cil_methods.prompts.l2p import voted
from support.learners import images, learn_task, new_learner, open_task
from support.recipes import entry

RECIPES = ["l2p", "dualprompt", "coda_prompt", "aper", "ranpac_adapter", "ease", "inflora"]
UNUSUAL = {"name": "vit_unusual", "pretrained": False}
TWO_TASKS = {"train": {"epochs": 1}, "scenario": {"classes": 4, "tasks": 2}}


@register_model
def vit_unusual(**_):
    """Registers, layer scale, normed keys, a norm before the blocks, and pooling by attention."""
    shape = {"img_size": 8, "patch_size": 4, "embed_dim": 16, "depth": 2, "num_heads": 2, "num_classes": 0}
    unusual = {"reg_tokens": 2, "init_values": 0.5, "qk_norm": True, "pre_norm": True}
    return VisionTransformer(class_token=False, global_pool="map", **shape, **unusual)


def pixels(learner):
    tested = images(learner.trial, 0, "test") + images(learner.trial, 1, "test")
    return tested.pixels(torch.arange(len(tested))).permute(0, 3, 1, 2) / 255


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_backbone_stays_and_an_image_is_scored_alike_in_any_batch(study, recipe):
    method = entry(recipe) | {"backbone": UNUSUAL}
    learner = new_learner(study, method, **TWO_TASKS)
    before = copy.deepcopy(learner.network.encoder.model.state_dict())
    learn_task(learner), learn_task(learner)
    torch.testing.assert_close(learner.network.encoder.model.state_dict(), before, rtol=0, atol=0)
    with torch.no_grad():
        together = learner.scores(learner.network(pixels(learner)))
        alone = torch.cat([learner.scores(learner.network(image[None])) for image in pixels(learner)])
    torch.testing.assert_close(alone, together, rtol=1e-3, atol=1e-3 * float(together.abs().max()))
    assert learner.stored_bytes() >= 4 * sum(p.numel() for p in learner.network.encoder.adapters.parameters()) > 0


def test_a_query_without_gradients_leaves_other_adapters_trainable_in_bfloat16(study):
    method = entry("dualprompt") | {"use": ["dualprompt", "lora"], "head": {"initial_weights": "normal"}}
    learner = new_learner(study, method, train={"precision": "bfloat16"})
    learner.network.record("blocks.0")
    ctx = open_task(learner)
    output = ctx.sample(ctx.train, 4).student
    output.logits.square().sum().backward()
    ups = [adapter.up.weight for adapter in ctx.network.encoder.adapters if hasattr(adapter, "up")]
    assert len(ups) == 2 and all(up.grad.abs().sum() > 0 for up in ups)
    assert output.extras["blocks.0"].requires_grad


def test_the_vote_takes_the_commonest_choices():
    choices = torch.tensor([[3, 1], [3, 0], [1, 3], [2, 4]])
    assert voted(choices, 5).tolist() == [[3, 1]] * 4


@pytest.mark.parametrize("seed", range(5))
def test_protected_directions_stay_orthonormal_and_are_the_fewest_that_hold_the_share(seed):
    torch.manual_seed(seed)
    protected = torch.linalg.qr(torch.randn(12, 2, dtype=torch.float64)).Q
    inputs = torch.randn(40, 12, dtype=torch.float64) * torch.rand(12)
    moments = inputs.T @ inputs
    more = extended_basis(protected, moments, 0.9)
    torch.testing.assert_close(more.T @ more, torch.eye(more.shape[1], dtype=torch.float64))
    shares = [(basis.T @ moments).square().sum() / moments.square().sum() for basis in (more[:, :-1], more)]
    assert shares[0] < 0.9 <= shares[1]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"use": ["l2p", "dualprompt"]}, "are both the source of prompts"),
        ({"use": "l2p", "head": "protopnet"}, "prompt_pool needs a classifier of embeddings"),
        ({"use": ["aper", "replay"]}, "no_training leaves rehearsal nothing to do"),
        ({"use": ["ease", "slca"]}, "logits that are linear|both the rule for predicting"),
        ({"use": "ease", "without": ["bottleneck_adapters"]}, "branches: per_task"),
        ({"use": "l2p", "parts": {"prompt_pool": {"chosen": 11}}}, "cannot choose 11 prompts from a pool of 10"),
        ({"use": "dualprompt", "parts": {"dual_prompts": {"general_blocks": [2]}}}, "block 2 is in general_blocks"),
        ({"use": "wa", "head": "cosine"}, "weight_alignment needs logits that are linear"),
        ({"use": ["derpp", "replay"]}, "are both the keeper of stored images"),
        ({"use": ["derpp", "pass"]}, "cannot train on the labels of rotations"),
        ({"use": ["bic", "foster"]}, "each replace the task's loss"),
        ({"use": "foster", "head": "protopnet"}, "boosting needs a classifier of embeddings"),
    ],
)
def test_impossible_pairings_are_refused_with_the_reason(study, method, message):
    with pytest.raises(InputError, match=message):
        make_plan(study.write(methods=[method]).spec)


def test_the_families_combine(study):
    methods = [
        entry("l2p") | {"use": ["l2p", "replay"]},
        entry("lora") | {"use": ["lora", "drift_fusion"]},
        {"use": "wa", "head": "protopnet"},
    ]
    records = study.write(methods=methods, **TWO_TASKS).train().records()
    losses = {name: set(record.steps[1].losses[0]) for (name, _), record in records.items()}
    assert "key_match" in losses["l2p+replay"] and "gaussian_replay" in losses["lora+drift_fusion"]
    assert {"logit_distillation", "cluster"} <= losses["wa"]


@pytest.mark.parametrize(
    ("recipe", "deviation", "has_bias"),
    # Torch draws evenly within 1 / sqrt(features) of 0.
    [("l2p", 0, False), ("dualprompt", 0, False), ("slca", 0.02, False), ("coda_prompt", (3 * 16) ** -0.5, True)],
)
def test_each_tasks_head_starts_as_its_authors_start_it(study, recipe, deviation, has_bias):
    head = new_learner(study, entry(recipe) | {"backbone": UNUSUAL}).network.head
    head.grow(500)
    torch.nn.init.ones_(head.layers[0].weight)
    head.grow(500)
    assert head.layers[1].weight.square().mean().sqrt().item() == pytest.approx(deviation, rel=0.05)
    assert bool(head.layers[1].bias.any()) == has_bias
    assert (head.layers[0].weight == 1).all()


def test_a_recipes_start_for_the_default_head_gives_way_to_another_recipes_head(study):
    (trial,) = study.write(methods=[entry("l2p") | {"use": ["l2p", "lucir"]}]).trials()
    assert trial.head.name == "cosine"
