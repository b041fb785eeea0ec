"""CLIP's methods on a tiny CLIP with random weights, against open_clip's own classifier."""

import json

import open_clip
import pytest
import timm
import torch
from PIL import Image
from timm.models import register_model

import cil_bench
from cil_bench.base.errors import InputError
from cil_bench.networks import text_tower, timm_backbone
from cil_bench.store.cache import class_texts
from cil_bench.store.cache.class_texts import spoken_names
from cil_bench.store.spec_files import make_plan
from cil_bench.worker.extraction import Extraction

BACKBONE = "vit_micro_clip_8.openai"
CONFIG = {
    "embed_dim": 12,
    "vision_cfg": {"image_size": 8, "layers": 1, "width": 16, "head_width": 8, "patch_size": 4},
    "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 8, "heads": 1, "layers": 1},
}
TEMPLATES = ["a photo of a {}.", "{}, drawn"]


@register_model
def vit_micro_clip_8(pretrained=False, **_):
    shape = {"img_size": 8, "patch_size": 4, "embed_dim": 16, "depth": 1, "num_heads": 2}
    model = timm.models.VisionTransformer(**shape, num_classes=0, pre_norm=True, norm_layer=torch.nn.LayerNorm)
    if pretrained:
        weights = timm_backbone.converted(tiny_clip().state_dict(), model)
        model.load_state_dict({name: value for name, value in weights.items() if not name.startswith("head.")})
    return model


def tiny_clip():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return open_clip.CLIP(**CONFIG).eval()


@pytest.fixture
def clip_study(study, tmp_path, monkeypatch):
    """A study whose backbone's two towers lie in a folder, as they would on the Hub."""
    torch.save(tiny_clip().state_dict(), tmp_path / "open_clip_pytorch_model.bin")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": CONFIG}))
    config = timm.models.PretrainedCfg(hf_hub_id="none/none", architecture="vit_micro_clip_8", tag="openai")
    monkeypatch.setattr(timm_backbone, "_config", lambda _: config)
    monkeypatch.setattr(timm, "create_model", lambda _, pretrained, **__: vit_micro_clip_8(pretrained))
    monkeypatch.setattr(text_tower, "open_clip_address", lambda _: f"local-dir:{tmp_path}")
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    study.defaults["backbone"] = {"name": BACKBONE, "normalize": False}
    return study


def test_zero_shot_scores_are_open_clips_and_both_methods_predict_without_the_cache(
    clip_study, pictures, tmp_path, monkeypatch
):
    extracted, compute = [], Extraction._compute
    monkeypatch.setattr(Extraction, "_compute", lambda *given: extracted.extend(given[2]) or compute(*given))
    options = {"text": {"templates": TEMPLATES, "names": {"b": "Blue jay"}}}
    clip_study.write(methods=["clip"], options=options).train()
    assert len(extracted) == 6 * 5, "only the test images"
    options["text"]["names"]["z"] = "zebra"
    assert "words for 'z', and no class" in clip_study.write(methods=["clip", "rapf"], options=options).run()
    assert len(extracted) == 6 * (5 + 8), "RAPF trains on stored features, and shares the test images' ones"

    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "empty"))
    file = pictures / "test" / "c" / "0.png"
    image = torch.tensor(Image.open(file).get_flattened_data()).view(1, 8, 8, 3).permute(0, 3, 1, 2) / 255
    model, names = tiny_clip(), ["a", "Blue jay", "c", "d", "e", "f"]
    tokenizer = open_clip.SimpleTokenizer(context_length=16)
    with torch.no_grad():
        weights = open_clip.build_zero_shot_classifier(model, tokenizer, names, TEMPLATES)
        expected = model.logit_scale.exp() * model.encode_image(image, normalize=True) @ weights
    found = cil_bench.load_model(clip_study.out, method="clip").scores([file])
    assert found == pytest.approx(expected.numpy(), abs=1e-4)
    assert cil_bench.load_model(clip_study.out, method="rapf").predict([file])[0] in "abcdef"


def test_a_missing_open_clip_is_named_before_any_training(clip_study, monkeypatch, trained):
    monkeypatch.setattr(class_texts, "find_spec", lambda _: None)
    assert 'pip install ".[clip]"' in clip_study.write(methods=["finetune", "clip"]).run(status=2)
    assert not trained


def test_folders_get_names_that_a_text_tower_can_read():
    folders = ["n01443537", "001.Black_footed_Albatross", "7", "3D printer", "maple_tree"]
    spoken = spoken_names(folders, {"7": "seven", "maple_tree": "maple_tree"})
    assert list(spoken.values()) == ["goldfish", "Black footed Albatross", "seven", "3D printer", "maple_tree"]


def test_joined_data_sets_classes_lose_their_prefix_and_others_keep_a_slash():
    joined = spoken_names(["imagenet_r/n01443537", "cifar10/cat", "mine/01_sea_lion"], {}, is_joined=True)
    assert list(joined.values()) == ["goldfish", "cat", "sea lion"]
    assert spoken_names(["Ram C/V"], {}) == {"Ram C/V": "Ram C/V"}
    with pytest.raises(InputError, match="have codes: mnist/7"):
        spoken_names(["mnist/7"], {}, is_joined=True)


@pytest.mark.parametrize(
    ("folders", "complaint"),
    [
        *(([code], f"have codes: {code}") for code in ["17", "1.5", "n99999999", "c07", "class_12"]),
        (["n02012849", "n03126707"], "both called 'crane'"),
        (["Sea_lion", "sea lion"], "both called 'sea lion'"),
    ],
)
def test_names_that_would_give_a_row_at_chance_are_refused(folders, complaint):
    with pytest.raises(InputError, match=complaint):
        spoken_names(folders, {})


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"backbone": {"name": "resnet8"}}, "resnet8 has no text tower"),
        ({"backbone": {"name": "resnet18.a1_in1k"}}, "has no text tower"),
        ({"backbone": {"name": "vit_base_patch16_clip_224.openai_ft_in1k"}}, "has no text tower"),
        ({"backbone": {"name": "vit_base_patch16_clip_224.openai", "pool": "mean"}}, "Remove backbone.pool"),
        ({"options": {"text": {"templates": ["a photo"]}}}, "needs {} where the name"),
        ({"options": {"text": {"adapter": True}}}, "would never train"),
        ({"backbone": {"name": "resnet18", "pretrained": False}}, "has no text tower"),
        ({"backbone": {"name": "vit_base_patch16_clip_224", "pretrained": True}}, "has no text tower"),
    ],
)
def test_a_spec_on_which_names_would_mean_nothing_is_refused(study, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        make_plan(study.write(methods=["clip"], **changes).spec)


def test_numbers_can_be_named_without_quotation_marks(study):
    study.write(backbone={"name": "vit_base_patch16_clip_224.openai"}, methods=["clip"])
    study.spec.write_text(study.spec.read_text() + "options: {text: {names: {007: bond, 1: one}}}\n")
    assert make_plan(study.spec).settings[0].methods[0].head.names == {"007": "bond", "1": "one"}


def test_a_methods_own_tag_brings_its_weights_though_the_specs_backbone_has_none(study):
    method = {"use": "rapf", "without": ["text_guided_replay"], "backbone": "vit_base_patch16_clip_224.openai"}
    study.write(backbone={"name": "resnet18", "pretrained": False}, methods=[method])
    (planned,) = make_plan(study.spec).settings[0].methods
    assert planned.backbone.pretrained and planned.train.lr_scale["backbone"] == 0
