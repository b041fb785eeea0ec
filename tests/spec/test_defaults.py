"""A short spec runs the method that it names, or is refused."""

import math
import random

import pytest
import timm
import yaml
from scripts.timm_sizes import installed_sizes

from cil_bench import InputError
from cil_bench.spec import timm_models
from cil_bench.spec.training import Train
from cil_bench.store.spec_files import make_plan
from support.studies import cli

VIT = "vit_base_patch16_224.augreg_in21k"


@pytest.fixture
def write(tmp_path):
    def write(name="spec", **values):
        base = {} if "extends" in values else {"dataset": "digits", "scenario": {"tasks": 2}, "methods": ["finetune"]}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(base | values))
        return tmp_path / f"{name}.yaml"

    return write


@pytest.fixture
def setting(write):
    return lambda *overrides, **values: make_plan(write(**values), overrides).settings[0]


@pytest.fixture
def refusal(setting):
    def refusal(*overrides, **values):
        with pytest.raises(InputError) as caught:
            setting(*overrides, **values)
        return str(caught.value)

    return refusal


def rates(setting):
    return [(method.train.optimizer, method.train.lr) for method in setting.methods]


def budgets(setting):
    return [method.memory and method.memory.title for method in setting.methods]


def test_one_memory_serves_every_method_that_stores_images(setting):
    methods = ["replay", "derpp", "agem", "gdumb", {"use": "er_ace", "memory": {"per_class": 3}}, "lwf"]
    assert budgets(setting(methods=methods, memory={"total": 50})) == [*["50 in all"] * 4, "3 a class", None]
    assert budgets(setting(methods=methods[:4])) == ["20 a class"] * 4


def test_a_later_budget_replaces_an_earlier_one_of_any_kind(setting, write):
    write("old", methods=["replay", "derpp"], options={"rehearsal": {"total": 30}}, memory={"total": 40})
    assert budgets(setting(extends="old.yaml")) == ["30 in all", "40 in all"]
    assert budgets(setting(extends="old.yaml", memory={"per_class": 2})) == ["2 a class"] * 2
    assert budgets(setting("memory.per_class=2", extends="old.yaml")) == ["2 a class"] * 2


def test_a_budget_that_cannot_apply_is_refused(refusal):
    assert "stores no images" in refusal(methods=[{"use": "lwf", "memory": {"total": 50}}])
    assert "takes one budget" in refusal(methods=["replay"], memory={"total": 50, "per_class": 2})
    assert "9 images cannot cover 10 classes" in refusal(methods=["derpp"], memory={"total": 9})


def test_the_plan_shows_stored_images_and_steps(write):
    spec = write(methods=["replay", "pass"], memory={"per_class": 3}, dataset={"name": "digits", "shots": 16})
    lines = {line.split()[0]: line for line in cli("validate", spec).splitlines() if line}
    assert "stored_images" in lines["method"] and "30 (3 a class)" in lines["replay"]
    # 5 classes of 16 images are repeated 32 times, which makes 40 batches of 64.
    assert "101 epochs, adam 0.001, 4,040 steps a task" in lines["pass"]
    assert "warning" not in lines


def test_options_for_a_part_that_no_method_has_are_refused(refusal, setting):
    assert "options.rehearsal: no method has this" in refusal(methods=["derpp"], options={"rehearsal": {"total": 50}})
    assert "options.protopnet: no method has this" in refusal("options.protopnet.depth=8")
    varied = {"matrix": {"methods.0.use": ["finetune", "ewc"]}, "options": {"fisher_penalty": {"weight": 2}}}
    assert setting(**varied).methods[0].label == "finetune"


def test_options_that_were_written_for_other_methods_are_dropped(write, refusal):
    write("both", methods=["lwf", "ewc"], options={"fisher_penalty": {"weight": 2}})
    narrowed = [
        make_plan(write(extends="both.yaml", methods=["lwf"])),
        make_plan(write("both2", extends="both.yaml"), ["methods=[lwf]"]),
    ]
    assert [plan.document.values["options"] for plan in narrowed] == [{}, {}]
    stated_again = {"extends": "both.yaml", "methods": ["lwf"], "options": {"fisher_penalty": {"weight": 3}}}
    assert "no method has this" in refusal(**stated_again)


@pytest.mark.parametrize(
    "values",
    [
        {"methods": ["simplecil"]},
        {"methods": ["ranpac"]},
        {"methods": ["l2p"]},
        {"train": {"lr_scale": {"backbone": 0}}},
        {"backbone": {"name": "vit_tiny_patch16_224", "frozen": ["patch_embed"]}},
    ],
)
def test_frozen_random_weights_must_be_asked_for(values, refusal, setting):
    values = {"backbone": "vit_tiny_patch16_224"} | values
    assert "vit_tiny_patch16_224.augreg_in21k_ft_in1k" in refusal(**values)
    assert setting("backbone.pretrained=false", **values).methods[0].backbone.title.endswith("(untrained)")


def test_the_embedding_is_the_models_own_unless_a_method_reads_positions(setting):
    found = setting(backbone=VIT, methods=["ncm", "lwm", "icicle_plus"])
    assert [method.backbone.pool for method in found.methods] == ["model", "mean", "mean"]


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ({"backbone": VIT}, 224),
        ({"backbone": "vit_base_patch16_384.augreg_in21k_ft_in1k"}, 384),
        ({"backbone": "resnet18"}, 32),
        ({}, 32),
        ({"backbone": VIT, "dataset": {"name": "cifar100", "image_size": 64}}, 64),
    ],
)
def test_pretrained_weights_see_images_of_their_own_size(values, size, setting):
    assert setting(**{"dataset": "cifar100"} | values).streams[0].image_size == size


def test_backbones_that_need_different_sizes_cannot_share_a_setting(refusal):
    problem = refusal(dataset="cifar100", methods=["finetune", {"use": "l2p", "backbone": VIT}])
    assert "32 for resnet32, 224 for vit_base" in problem


def test_the_table_of_timms_sizes_is_that_of_timm():
    # Other tests register small models of their own.
    registered = set(timm.list_models(module=["recipes", "test_transformers", "test_clip", "lockstep_learning"]))
    installed = {name: sizes for name, sizes in installed_sizes().items() if name not in registered}
    if timm.__version__ in (timm_models.TABLE.parents[3] / "requirements.lock").read_text():
        assert {name: timm_models._sizes().get(name) for name in installed} == installed, "Run scripts/timm_sizes.py"
    assert timm_models.weights_size(VIT) == timm.get_pretrained_cfg(VIT).input_size[-1]


def test_no_transformer_passes_for_a_convolutional_network():
    modules = ["vision_transformer", "vision_transformer_hybrid", "deit", "beit", "eva", "swin_transformer", "cait"]
    assert not any(timm_models.is_convolutional(name) for module in modules for name in timm.list_models(module=module))


@pytest.mark.parametrize(
    "backbone", ["resnet32", "resnet18.a1_in1k", "convnext_tiny.fb_in1k", "tf_efficientnet_b0.in1k"]
)
@pytest.mark.parametrize("method", ["l2p", "coda_prompt", "ease"])
def test_a_transformers_method_is_refused_on_a_convolutional_network(method, backbone, refusal):
    assert f"{backbone} is a convolutional network" in refusal(backbone=backbone, methods=[method])


def test_photographs_need_a_backbone(refusal, setting, pictures):
    folder = {"name": "folder", "root": str(pictures)}
    pasted = yaml.safe_load(refusal(dataset=folder).splitlines()[1])
    assert setting(dataset=folder, **pasted).methods[0].backbone.pretrained
    assert setting(dataset=folder | {"image_size": 32}).methods[0].backbone.name == "resnet32"


def test_an_optimiser_brings_its_rate(setting):
    assert rates(setting(methods=["adagauss"])) == [("sgd", 0.1)]
    assert rates(setting(methods=["adagauss"], train={"optimizer": "Adam"})) == [("adam", 1e-3)]
    assert rates(setting(methods=["l2p"], backbone=VIT, train={"optimizer": "sgd"})) == [("sgd", 0.01)]
    assert rates(setting(methods=["l2p"], backbone=VIT, train={"optimizer": "adamw"})) == [("adamw", 1.875e-3)]
    own = ["lwf", {"use": "ewc", "train": {"optimizer": "adam"}}]
    assert rates(setting(methods=own, train={"optimizer": "sgd", "lr": 0.3})) == [("sgd", 0.3), ("adam", 1e-3)]
    first = setting(train={"epochs": 2, "optimizer": "sgd", "first_task": {"optimizer": "adam"}}).methods[0].train
    assert (first.of_task(0).lr, first.of_task(1).lr) == (1e-3, 0.1)


def test_a_later_optimiser_does_not_inherit_an_earlier_ones_rate(setting, write):
    write("base", train={"epochs": 2, "optimizer": "sgd", "lr": 0.3, "first_task": {"lr": 0.5}})
    extended = setting(extends="base.yaml", train={"optimizer": "adam"})
    assert rates(extended) == [("adam", 1e-3)] and extended.methods[0].train.of_task(0).lr == 1e-3
    assert rates(setting("train.optimizer=adam", extends="base.yaml")) == [("adam", 1e-3)]
    assert rates(setting("train.lr=0.002", "train.optimizer=adam", extends="base.yaml")) == [("adam", 0.002)]
    swept = make_plan(write(extends="base.yaml", matrix={"train.optimizer": ["sgd", "adam"]})).settings
    assert [rates(one) for one in swept] == [[("sgd", 0.3)], [("adam", 1e-3)]]


def test_a_rate_that_could_be_for_either_optimiser_is_refused(refusal, setting):
    assert "to adam in finetune and to sgd in adagauss" in refusal(methods=["finetune", "adagauss"], train={"lr": 1e-3})
    assert "looks meant for sgd" in refusal(train={"lr": 0.1})
    assert rates(setting(train={"lr": 3e-3})) == [("adam", 3e-3)]


def test_a_default_search_covers_the_rates_of_the_optimiser_in_use(setting):
    def searched(**train):
        domain = setting(search={"trials": 2}, train=train).spaces[0]["train.lr"]
        return domain.low, domain.high

    assert searched(epochs=2) == (1e-4, 1e-2)
    assert searched(epochs=2, optimizer="sgd") == searched() == (1e-2, 1)


def test_a_protocol_gives_a_recipe_its_own_values_until_a_spec_states_others(setting, write, refusal):
    of_lwf = {
        "train": {"optimizer": "adam", "lr": 0.002, "epochs": 7},
        "options": {"logit_distillation": {"weight": 3}},
    }
    shared = {"optimizer": "sgd", "lr": 0.1, "epochs": 20}
    write("protocol", train=shared, per_recipe={"lwf": of_lwf}, methods=["lwf", "ewc"])
    found = setting(extends="protocol.yaml")
    assert rates(found) == [("adam", 0.002), ("sgd", 0.1)]
    assert [method.train.epochs for method in found.methods] == [7, 20]
    assert found.methods[0].parts["logit_distillation"].weight == 3
    found = setting("train.epochs=1", "options.logit_distillation.weight=5", extends="protocol.yaml")
    assert [method.train.epochs for method in found.methods] == [1, 1]
    assert found.methods[0].parts["logit_distillation"].weight == 5
    assert rates(setting(extends="protocol.yaml", train={"optimizer": "sgd", "lr": 0.05})) == [("sgd", 0.05)] * 2
    assert "train.lr is for sgd" in refusal("train.lr=0.05", extends="protocol.yaml")


def test_a_stated_schedule_replaces_the_papers(setting):
    paper, stated = (setting(methods=["pass"], train=train).methods[0].train for train in ({}, {"epochs": 3}))
    assert (paper.epochs, paper.schedule) == (101, "step")
    assert (stated.epochs, stated.schedule, stated.repeat_to_steps) == (3, "cosine", None)
    assert setting(methods=["icarl"], train={"schedule": "cosine"}).methods[0].train.of_task(0).schedule == "cosine"


def test_a_papers_schedule_brings_cifars_usual_crops(setting):
    def padding(**values):
        return setting(**values).methods[0].train.augment.crop_padding

    assert padding(dataset="cifar100") == 4
    assert padding(dataset="digits") == padding(dataset="cifar100", train={"epochs": 2}) == 0


def test_repeats_come_as_near_to_the_papers_steps_as_fits():
    draws = random.Random(0)
    for _ in range(300):
        epochs, batch, images = draws.randint(1, 200), draws.randint(2, 256), draws.randint(1, 5000)
        train = Train(epochs=epochs, batch_size=batch, repeat_to_steps=4000)
        passes = train.passes(images)
        assert epochs * (passes + 1) * images > 4000 * batch
        assert passes == 1 or epochs * passes * images <= 4000 * batch
        # A last image on its own joins the batch before.
        has_lone_image = passes * images > batch and passes * images % batch == 1
        assert train.step_count(images) == epochs * (math.ceil(passes * images / batch) - has_lone_image)


def test_a_trial_cannot_reserve_gpus_that_it_would_not_use(refusal):
    assert "a trial trains on one GPU" in refusal(resources={"gpus": 2})


@pytest.mark.parametrize(
    ("typed", "meant"), [("der++", "derpp"), ("DER++", "derpp"), ("er", "replay"), ("EFC++", "efc")]
)
def test_the_papers_names_lead_to_their_recipes(typed, meant, refusal):
    assert f"Did you mean '{meant}'?" in refusal(methods=[typed])


def test_a_later_tag_outlives_what_was_said_of_an_untagged_name(setting, write):
    write("scratch", backbone={"name": "resnet18", "pretrained": False})
    assert setting(extends="scratch.yaml", backbone="resnet18.a1_in1k").methods[0].backbone.pretrained


def test_the_plan_of_a_search_over_epochs_has_the_optimiser_of_its_candidates(setting):
    found = setting(methods=[{"use": "lwf", "search": {"train.epochs": [2, 3]}}])
    assert found.methods[0].train.optimizer == found.resolver.resolve(0, {"train.epochs": 2}).train.optimizer


def test_a_budget_that_is_unclear_is_refused(refusal):
    assert "{total: 200} or {per_class: 200}" in refusal(methods=["replay"], memory=200)
    twice = {"use": "replay", "memory": {"total": 30}, "parts": {"rehearsal": {"per_class": 7}}}
    assert "Keep one of the two" in refusal(methods=[twice])
