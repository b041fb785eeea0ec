"""Embeddings and normalisation, against timm called directly."""

import pytest
import timm
import torch
from torchvision.transforms.v2 import functional

import support.recipes  # noqa: F401 (registers vit_micro)
from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from support.learners import new_learner, open_task

SMALL = {"depth": 1, "embed_dim": 12, "num_heads": 2}
# With whether the model's embedding is the mean of its map.
FAMILIES = {
    "vit_tiny_patch16_224": (SMALL, False),
    "deit_tiny_distilled_patch16_224": (SMALL, False),
    "vit_small_patch14_reg4_dinov2": (SMALL, False),
    "swin_tiny_patch4_window7_224": ({"depths": (1, 1), "num_heads": (1, 2), "embed_dim": 8}, True),
    "test_convnext": ({}, False),
    "test_resnet": ({}, True),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_pool_model_gives_timms_pre_logits(study, monkeypatch, tmp_path, family):
    (options, pools_by_mean), create = FAMILIES[family], timm.create_model
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(timm, "create_model", lambda name, **more: create(name, **more, **options))
    learner = new_learner(study, "finetune", backbone={"name": family, "pool": "model"}, dataset={"image_size": 112})
    ctx, config = open_task(learner), timm.get_pretrained_cfg(family)
    reference = timm.create_model(
        family, num_classes=0, **({"img_size": 112} if config.fixed_input_size else {})
    ).eval()
    for parameter in ctx.network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    reference.load_state_dict(ctx.network.encoder.model.model.state_dict())
    batch, output = next(ctx.outputs(ctx.train))
    expected = reference(functional.normalize(batch.images, config.mean, config.std))
    torch.testing.assert_close(output.embedding, expected, atol=1e-4, rtol=1e-4)
    assert learner.trial.backbone.pool == ("mean" if pools_by_mean else "model")


@pytest.mark.parametrize("normalize", [False, {"mean": [0.1, 0.2, 0.3], "std": [0.5, 0.4, 0.3]}])
def test_normalisation_is_the_given_one_or_none(normalize):
    encoder, batch = (
        Encoder(Backbone(name="test_convnext", pool="model", normalize=normalize, frozen=["stem"]), 32),
        torch.rand(2, 3, 32, 32),
    )
    expected = encoder.model.model(functional.normalize(batch, **normalize) if normalize else batch)
    assert encoder.has_trunk and torch.equal(encoder.body(encoder.trunk(batch))[..., 0, 0], expected)


def test_prototype_heads_keep_the_patch_map_and_other_readers_of_it_are_refused(study):
    backbone = {"name": "vit_micro", "pool": "model"}
    assert new_learner(study, "icicle_plus", backbone=backbone).network.encoder.map_size == (2, 2)
    assert "which `pool: model` leaves out" in study.write(methods=["lwm"], backbone=backbone).run(status=2)
    assert new_learner(study, "lwm", backbone={"pool": "model"}).network.encoder.map_size == (2, 2)


@pytest.mark.parametrize(("method", "pool"), [("finetune", "model"), ("lwm", "mean")])
def test_a_spec_that_leaves_the_pool_out_gets_the_models_own_unless_a_part_reads_the_map(study, method, pool):
    (trial,) = study.write(methods=[method], backbone={"name": "vit_micro"}).trials()
    assert trial.backbone.pool == pool
