"""Weights are built and fed as they were trained, and a file that cannot work is refused before training."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from cil_bench import InputError
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.weight_tags import name_with_native_activation, normalisation_problem
from cil_bench.networks.weights_file import load_weights_file
from cil_bench.spec.schema import Backbone

# The image towers for which open_clip's table of weights sets `quick_gelu`, under timm's names.
QUICK_GELU = {
    "vit_base_patch32_clip_224": ["openai", "laion400m_e32", "metaclip_400m", "metaclip_2pt5b"],
    "vit_base_patch16_clip_224": ["openai", "dfn2b", "metaclip_400m", "metaclip_2pt5b"],
    "vit_large_patch14_clip_224": ["openai", "dfn2b", "metaclip_400m", "metaclip_2pt5b"],
    "vit_large_patch14_clip_336": ["openai"],
    "vit_huge_patch14_clip_224": ["dfn5b", "metaclip_2pt5b", "metaclip2_worldwide"],
    "vit_huge_patch14_clip_378": ["dfn5b"],
    "vit_gigantic_patch14_clip_224": ["metaclip_2pt5b"],
}


@pytest.fixture
def small_vits(monkeypatch, tmp_path):
    """Transformers of one narrow block, and a hub of random weights. Returns the repositories asked for."""
    create, asked = timm.create_model, []

    def create_small(name, pretrained=False, **options):
        model = create(name, **options, depth=1, embed_dim=12, num_heads=1)
        if pretrained:
            asked.append(model.pretrained_cfg["hf_hub_id"])
        return model

    monkeypatch.setattr(timm, "create_model", create_small)
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    return asked


def with_backbone(study, **backbone):
    return study.write(methods=["ncm"], backbone=backbone, dataset={"image_size": 32})


def activation(backbone):
    return Encoder(backbone, 32).model.model.blocks[0].mlp.act


def test_exactly_the_weights_trained_with_quick_gelu_get_another_name():
    renamed = {name for name in timm.list_pretrained() if name_with_native_activation(name, False) != name}
    assert renamed == {f"{model}.{tag}" for model, tags in QUICK_GELU.items() for tag in tags}


@pytest.mark.parametrize("name", ["vit_base_patch32_clip_224.openai", "vit_base_patch16_clip_224.dfn2b"])
def test_a_trial_on_such_weights_computes_quick_gelu_and_a_trial_of_the_plain_name_does_not(study, small_vits, name):
    (trial,) = with_backbone(study, name=name).trials()
    values = torch.linspace(-3, 3, 13)
    torch.testing.assert_close(activation(trial.backbone)(values), values * torch.sigmoid(1.702 * values))
    torch.testing.assert_close(activation(Backbone(name=name))(values), torch.nn.functional.gelu(values))
    assert small_vits == [f"timm/{name}"]
    assert with_backbone(study, name=name, pretrained=False).trials()[0].backbone.name == name


def test_an_untagged_name_follows_its_default_tag_from_the_hub_and_needs_a_tag_for_a_file():
    name = "vit_huge_patch14_clip_378"
    assert name_with_native_activation(name, False) == "vit_huge_patch14_clip_quickgelu_378.dfn5b"
    with pytest.raises(InputError, match=r"378\.dfn5b \(QuickGELU\)"):
        name_with_native_activation(name, True)
    for settled in ("vit_base_patch32_clip_quickgelu_224", "vit_base_patch32_clip_224.laion2b", "resnet50_clip"):
        assert name_with_native_activation(settled, True) == settled


def test_a_file_needs_a_tag_or_a_stated_normalisation_where_the_tags_disagree(study, small_vits):
    name = "vit_small_patch16_224"
    torch.save(timm.create_model(name).state_dict(), study.folder / "own.pt")
    with pytest.raises(InputError, match=r"224\.dino has \{mean: \[0.485, 0.456, 0.406\]"):
        with_backbone(study, name=name, weights="own.pt").trials()
    for settled, red in [({"name": name, "normalize": True}, 0.5), ({"name": f"{name}.dino"}, 0.485)]:
        (trial,) = with_backbone(study, weights="own.pt", **settled).trials()
        assert Encoder(trial.backbone, 32).mean[0].item() == pytest.approx(red)
    assert normalisation_problem("resnet18") is None
    assert "Write vit_base_patch16_224.augreg_in21k" in normalisation_problem("vit_base_patch16_224_in21k")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("bn1.running_var", torch.tensor(float("nan")), "bn1.running_var that are not finite"),
        ("conv1.weight", torch.tensor(float("-inf"), dtype=torch.float16), "conv1.weight that are not finite"),
        ("conv1.weight", torch.tensor(1e60, dtype=torch.float64), "too large to be finite in torch.float32"),
        ("bn1.running_var", torch.tensor(-1e-9), "negative variance in bn1.running_var"),
        ("conv1.weight", torch.tensor(3, dtype=torch.int8), "conv1.weight as torch.int8"),
        ("bn1.bias", torch.tensor(1e30), "features are not finite"),
    ],
)
@pytest.mark.parametrize(("save", "name"), [(torch.save, "own.pt"), (save_file, "own.safetensors")])
def test_a_file_with_an_impossible_value_is_refused(tmp_path, save, name, key, value, message):
    encoder = Encoder(Backbone(name="resnet8"), 8)
    weights = {key: tensor.clone() for key, tensor in encoder.model.state_dict().items()}
    weights[key] = weights[key].to(value.dtype)
    weights[key][0] = value
    save(weights, tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_weights_file(encoder, tmp_path / name, "resnet8")


def test_scores_that_are_not_finite_blame_the_rate_only_if_something_trains(study, monkeypatch):
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), study.folder / "own.pt")
    monkeypatch.setattr("cil_bench.training.learner.Learner.scores", lambda _, output: output.logits * torch.nan)
    study.write(methods=["ncm", "finetune"], backbone={"weights": "own.pt"}).train(may_fail=True)
    causes = {method: record.failure.cause for (method, _), record in study.records().items()}
    assert "Lower train.lr" in causes["finetune"]
    assert "trains nothing" in causes["ncm"] and "train.lr" not in causes["ncm"]
