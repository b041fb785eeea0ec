import copy

import pytest
import timm
import torch
from safetensors.torch import save_file

from cil_bench.networks.encoder import Encoder
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.schema import Backbone
from support.learners import final_learner, learn_task, new_learner, open_task, outputs
from support.recipes import entries
from support.studies import write_images


def snapshot(module):
    return copy.deepcopy(module.state_dict())


def changed(module, before):
    return {
        name for name, value in module.state_dict().items() if name in before and not torch.equal(value, before[name])
    }


def test_resnet32_has_its_published_size():
    encoder = Encoder(Backbone(), 32)
    convolutions = [m for m in encoder.modules() if isinstance(m, torch.nn.Conv2d) and m.kernel_size == (3, 3)]
    assert (len(convolutions), encoder.channels, encoder.map_size) == (31, 64, (8, 8))
    assert sum(p.numel() for p in encoder.parameters()) == pytest.approx(0.46e6, rel=0.02)


@pytest.mark.parametrize(
    ("name", "frozen", "has_trunk"),
    [
        ("resnet18", ["conv1", "bn1", "layer1", "layer2.0"], True),
        ("resnet18", ["layer2"], False),
        ("test_convnext", ["stem", "stages.0"], True),
        ("test_vit", ["patch_embed"], False),
        ("test_vit", "all", True),
    ],
)
def test_splitting_off_the_trunk_leaves_timms_output_unchanged(name, frozen, has_trunk):
    encoder = Encoder(Backbone(name=name, frozen=frozen), 64)
    batch = torch.rand(2, 3, 64, 64)
    trunk = encoder.trunk(batch)
    assert torch.equal(encoder.body(trunk), encoder.model((batch - encoder.mean) / encoder.std))
    assert encoder.body(trunk).shape == (2, encoder.channels, *encoder.map_size) and not trunk.requires_grad
    assert (trunk.shape != batch.shape) == has_trunk


def test_pretrained_weights_reach_the_trial(study, tmp_path, monkeypatch):
    real = timm.create_model

    def with_marked_weights(name, pretrained, **options):
        model = real(name, **options)
        return model.apply(lambda m: m.weight.data.fill_(0.625) if pretrained and m is model.bn1 else None)

    monkeypatch.setattr(timm, "create_model", with_marked_weights)
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    study.write(methods=["ncm"], backbone="test_resnet.r160_in1k").run()
    assert study.table().weights[0].startswith("test_resnet.r160_in1k sha256:")
    assert (final_learner(study, study.table().key[0]).network.encoder.model.model.bn1.weight == 0.625).all()


@pytest.mark.parametrize("frozen", [["conv1", "bn1", "layer1"], ["layer2"]])
def test_frozen_stages_keep_their_weights_and_batch_norm_statistics(study, frozen):
    learner = new_learner(study, "lwf", backbone={"frozen": frozen}, train={"weight_decay": 0.1})
    model = learner.network.encoder.model
    before = snapshot(model)
    learn_task(learner)
    learn_task(learner)
    assert changed(model, before) == {name for name in before if name.split(".")[0] not in frozen}


def test_frozen_batch_norm_keeps_statistics_while_weights_train(study):
    learner = new_learner(study, "finetune", backbone={"frozen_batch_norm": True})
    model = learner.network.encoder.model
    before = snapshot(model)
    learn_task(learner)
    assert changed(model, before) == dict(model.named_parameters()).keys()


@pytest.mark.parametrize("head", ["linear", "cosine", "protopnet", "tesnet"])
def test_freeze_changes_nothing_old(study, head):
    learner = new_learner(study, {"use": "freeze", "head": head})
    learn_task(learner)
    before = snapshot(learner.network)
    # The record of where prototypes came from grows by the new classes.
    before.pop("head.sources", None)
    learn_task(learner)
    assert any("running_mean" in name for name in before) and not changed(learner.network, before)


def test_the_teacher_is_the_last_tasks_network_and_stays_so(study):
    learner = new_learner(study, "lwf")
    learn_task(learner)
    before = snapshot(learner.network)
    ctx = learn_task(learner)
    assert changed(learner.network, before) and not changed(ctx.teacher, before)


def test_resnet18_for_small_images_has_its_published_size():
    encoder = Encoder(Backbone(name="resnet18_cifar"), 32)
    assert (encoder.channels, encoder.map_size) == (512, (4, 4))
    assert sum(p.numel() for p in encoder.parameters()) == pytest.approx(11.17e6, rel=0.001)


@pytest.mark.parametrize(("name", "ends_on_relu"), [("resnet8", True), ("resnet18", True), ("test_vit", False)])
def test_removing_the_last_relu_changes_nothing_else(name, ends_on_relu):
    encoder, batch = Encoder(Backbone(name=name, pool="mean"), 64), torch.rand(2, 3, 64, 64)
    for name, parameter in encoder.named_parameters():
        # timm starts these at 0, which leaves the last ReLU nothing negative.
        parameter.data += name.endswith("bn2.weight")
    before = encoder.body(encoder.trunk(batch))
    encoder.remove_last_relu()
    after = copy.deepcopy(encoder).body(encoder.trunk(batch))
    assert after.min() < 0 and torch.equal(after.relu() if ends_on_relu else after, before)


def test_one_class_tasks_and_one_image_classes_give_finite_results(study, tmp_path):
    root = write_images(tmp_path / "few", "abc", train=1)
    methods = entries()
    methods.append({"use": "icicle_plus", "label": "tesnet", "head": "tesnet", "parts": {"last_layer": {}}})
    methods.append({"use": "drift_fusion", "label": "vae", "parts": {"learned_drift": {"form": "vae"}}})
    study.write(dataset={"root": str(root)}, methods=methods).run()
    assert study.table().final_acc.between(0, 1).all() and study.table("drift").notna().all(axis=None)


FAMILIES = {
    "test_resnet": {},
    "densenet121": {"block_config": (1, 1, 1), "growth_rate": 8},
    "test_convnext": {},
    "test_vit": {"depth": 1},
    "swin_tiny_patch4_window7_224": {"depths": (1, 1), "num_heads": (1, 2), "embed_dim": 8},
}


# The two that are left out need a CLIP, or change the feature map's shape. They have tests of their own.
@pytest.mark.parametrize("head", [head for head in Catalogue.installed().heads if head not in ("text", "widening")])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_head_trains_on_every_family_with_its_preprocessing(study, monkeypatch, family, head):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options, **FAMILIES[name]))
    spec = {"backbone": {"name": family, "pool": "mean"}, "dataset": {"image_size": 64}, "train": {"epochs": 1}}
    learner = new_learner(study, {"use": "finetune", "head": head}, **spec)
    encoder = learner.network.encoder
    before = snapshot(encoder)
    ctx = [learn_task(learner) for _ in range(2)][-1]
    assert changed(encoder, before) and outputs(ctx, ctx.train, "logits").isfinite().all()
    config, batch = timm.get_pretrained_cfg(family), torch.rand(2, 3, 64, 64)
    mean, std = (torch.tensor(values)[:, None, None] for values in (config.mean, config.std))
    features = encoder.model.model.forward_features((batch - mean) / std)
    channels_last = features[:, 1:] if features.ndim == 3 else features if "swin" in family else features.movedim(1, 3)
    torch.testing.assert_close(encoder.body(encoder.trunk(batch)).flatten(2).mT, channels_last.flatten(1, -2))


def test_a_weights_file_is_known_by_its_values_in_any_format(study):
    weights = timm.create_model("test_resnet", num_classes=7).state_dict()
    save_file(weights, study.folder / "a.safetensors")
    torch.save({"state_dict": {f"module.{name}": value for name, value in weights.items()}}, study.folder / "b.pth")
    torch.save(timm.create_model("test_resnet").state_dict(), study.folder / "c.pth")
    methods = [
        {"use": "ncm", "label": name, "backbone": {"weights": name}} for name in ("a.safetensors", "b.pth", "c.pth")
    ]
    output = study.write(methods=methods, backbone={"name": "test_resnet"}).run()
    first, second, other = study.table().to_dict("records")
    assert first["key"] == second["key"] != other["key"] and first["weights"] == second["weights"] != other["weights"]
    assert output.count("tiny on test_resnet (weights") == 2
    stored = final_learner(study, first["key"]).network.state_dict()
    assert torch.equal(stored["encoder.model.model.conv1.0.weight"], weights["conv1.0.weight"])


def test_the_usual_wrappers_of_weights_are_taken_off(study):
    own, other = (Encoder(Backbone(name="resnet8"), 8).model.state_dict() for _ in range(2))
    optimizer = {"state": {0: {"exp_avg": torch.ones(1)}}, "param_groups": [{"lr": 0.1}]}

    def under(prefix, weights=own):
        return {prefix + name: value for name, value in weights.items()}

    def saved(content):
        torch.save(content, study.folder / "weights.pt")
        return study.write(backbone={"weights": "weights.pt"})

    expected = saved(own).trials()[0].key
    for content in [
        {"epoch": 1, "model_state_dict": own, "optimizer_state_dict": optimizer},
        {"net": under("module."), "best": own},
        under("_orig_mod."),
        {"state_dict": under("model.backbone.") | {"model.head.weight": torch.ones(1)}},
    ]:
        assert saved(content).trials()[0].key == expected
    assert "under student and teacher" in saved({"student": own, "teacher": other}).run(status=2)
    assert "Its keys are epoch, parameters." in saved({"epoch": 1, "parameters": list(own.values())}).run(status=2)
    assert "it holds a pathlib" in saved({"model": own, "folder": study.folder}).run(status=2)


def test_a_weights_file_must_cover_the_backbone_exactly(study):
    own, deeper = (Encoder(Backbone(name=name), 8).model.state_dict() for name in ("resnet8", "resnet20"))
    file = study.folder / "weights.pt"
    study.write(backbone={"weights": "weights.pt"})
    for content, message in [
        (deeper, "that resnet8 lacks"),
        (dict(list(own.items())[1:]), "such as conv1.weight"),
        (own | {"conv1.weight": torch.zeros(1)}, "a size differs"),
        (print, "cannot load"),
    ]:
        torch.save(content, file)
        assert message in study.run(status=2)
    torch.save(own, file)
    study.run()


def test_plain_attention_is_kept_to_training_in_bfloat16_and_gives_the_fused_ones_gradient(study, monkeypatch):
    fused, calls = torch.nn.functional.scaled_dot_product_attention, []
    monkeypatch.setattr(
        torch.nn.functional, "scaled_dot_product_attention", lambda *a, **k: calls.append(1) or fused(*a, **k)
    )
    gradients, images = {}, torch.rand(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    for precision in ("float32", "bfloat16"):
        spec = {"backbone": {"name": "test_vit"}, "dataset": {"image_size": 32}, "train": {"precision": precision}}
        network = open_task(new_learner(study, "finetune", **spec)).network.train()
        calls.clear()
        network(images).logits[:, 0].sum().backward()
        assert bool(calls) == (precision == "float32")
        gradients[precision] = torch.cat([p.grad.flatten() for p in network.encoder.parameters() if p.grad is not None])
        with torch.no_grad():
            network(images)
        assert calls
    assert torch.cosine_similarity(*gradients.values(), dim=0) > 0.999
