"""timm's unusual families run, or are refused with the true reason. benchmarks/backbones.py tries all families."""

import pytest
import timm
import torch
from timm.models import VisionTransformer

from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone

SMALL = {
    "coat_tiny": {"embed_dims": [8] * 4, "serial_depths": [1] * 4, "parallel_depth": 1},
    "pit_ti_224": {"depth": [1, 1, 1], "base_dims": [4, 4, 4]},
}


@pytest.mark.parametrize(("name", "reason"), [("coat_tiny", "are a list"), ("pit_ti_224", "only its class token")])
def test_a_model_without_a_feature_map_runs_on_its_embedding_and_refuses_prototypes(
    study, monkeypatch, tmp_path, name, reason
):
    create, spec = (
        timm.create_model,
        {"backbone": {"name": name, "pool": "mean"}, "dataset": {"image_size": 64}, "scenario": {"tasks": 1}},
    )
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(timm, "create_model", lambda name, **more: create(name, **more, **SMALL[name]))
    encoder, images = Encoder(Backbone(name=name, pool="model"), 64), torch.rand(2, 3, 64, 64)
    assert torch.equal(encoder.model(images)[..., 0, 0], encoder.model.model(images))
    assert "has no feature map to average" in study.write(**spec, train={"epochs": 1}).run()
    for method in ("icicle_plus", "lwm"):
        output = study.write(**spec, methods=[method]).run(status=2)
        assert reason in output and "image_size" not in output


def test_a_class_token_that_is_not_declared_stays_out_of_the_map():
    backbone, images = Encoder(Backbone(name="test_vit", pool="mean"), 48).model, torch.rand(1, 3, 48, 48)
    declared, tokens = backbone(images), backbone.model.forward_features(images)
    del backbone.model.num_prefix_tokens
    assert declared.shape[2:] == (3, 3) and torch.equal(backbone._as_map(tokens), declared)


def test_the_image_size_is_blamed_only_if_another_works(study, monkeypatch):
    assert "It runs at 160: set dataset.image_size" in study.write(backbone={"name": "test_vit"}).run(status=2)
    monkeypatch.setattr(VisionTransformer, "forward_features", lambda self, images: self.needs_text)
    output = study.run(status=2)
    assert "even at its own image size (AttributeError" in output and "dataset.image_size" not in output
    assert "address of a repository" in study.write(backbone={"name": "hf-hub:timm/resnet18.a1_in1k"}).run(status=2)
