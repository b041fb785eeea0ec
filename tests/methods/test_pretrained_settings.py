"""What the recipes for frozen and pretrained backbones get, against their authors' files and PILOT's."""

import pytest
import yaml

from cil_bench.errors import InputError
from cil_bench.store.spec_files import make_plan

VIT = "vit_base_patch16_224.augreg_in21k"
# Each has the optimiser, the rate, the epochs, the batch size, the schedule and the weight decay.
AUTHORS = {
    "l2p": ("adam", 0.03 * 16 / 256, 5, 16, "constant", 0),
    "dualprompt": ("adam", 0.03 * 24 / 256, 5, 24, "constant", 0),
    "coda_prompt": ("adam", 1e-3, 20, 128, "quarter_cosine", 0),
    "inflora": ("adam", 5e-4, 20, 128, "quarter_cosine", 0),
    "aper": ("sgd", 0.01, 20, 48, "cosine", 5e-4),
    "ranpac_adapter": ("sgd", 0.01, 20, 48, "cosine", 5e-4),
    "ease": ("sgd", 0.025, 20, 48, "cosine", 5e-4),
    "slca": ("sgd", 0.01, 20, 128, "milestones", 5e-4),
}
PILOT_CIFAR = AUTHORS | {
    "dualprompt": ("adam", 1e-3, 5, 24, "constant", 0),
    "slca": ("sgd", 0.01, 20, 64, "milestones", 5e-4),
    "finetune": ("sgd", 1e-3, 20, 128, "constant", 2e-4),
    "icarl": ("sgd", 1e-3, 20, 128, "constant", 2e-4),
    "der": ("sgd", 1e-3, 10, 32, "constant", 2e-4),
    "foster": ("sgd", 1e-3, 20, 32, "cosine", 5e-4),
}
PILOT_IMAGENET_R = PILOT_CIFAR | {
    "l2p": ("adam", 1.875e-3, 10, 32, "constant", 0),
    "dualprompt": ("adam", 1e-3, 10, 24, "constant", 0),
    "coda_prompt": ("adam", 1e-3, 50, 128, "quarter_cosine", 0),
    "aper": ("sgd", 0.05, 10, 16, "cosine", 5e-3),
    "ranpac_adapter": ("sgd", 0.05, 10, 16, "cosine", 5e-3),
    "ease": ("sgd", 0.05, 20, 16, "cosine", 5e-3),
    "slca": ("sgd", 0.01, 5, 64, "constant", 5e-4),
    "icarl": ("sgd", 1e-3, 20, 32, "constant", 2e-4),
    "der": ("sgd", 1e-3, 10, 64, "constant", 2e-4),
}


def planned(study, methods, **values):
    """The methods by label, from a spec that says nothing of training."""
    stream = {key: study.defaults[key] for key in ("dataset", "scenario")}
    study.spec.write_text(yaml.safe_dump({**stream, "methods": list(methods), **values}))
    return {method.label: method for method in make_plan(study.spec).settings[0].methods}


def outline(train):
    return train.optimizer, pytest.approx(train.lr), train.epochs, train.batch_size, train.schedule, train.weight_decay


def test_a_short_spec_gives_each_recipe_its_authors_schedule(study):
    methods = planned(study, [*AUTHORS, "ranpac"], backbone=VIT)
    assert {label: outline(methods[label].train) for label in AUTHORS} == AUTHORS
    assert methods["l2p"].train.clip_norm == methods["dualprompt"].train.clip_norm == 1
    assert methods["ranpac"].parts["random_ridge"].width == 10_000


@pytest.mark.parametrize(
    ("protocol", "expected", "memory"),
    [("pilot-cifar100", PILOT_CIFAR, "2,000 in all"), ("pilot-imagenet-r", PILOT_IMAGENET_R, "20 a class")],
)
def test_a_pilot_protocol_gives_each_method_what_pilot_does(study, protocol, expected, memory):
    methods = planned(study, expected, extends=f"protocols/{protocol}")
    assert {label: outline(method.train) for label, method in methods.items()} == expected
    for label, method in methods.items():
        assert method.train.of_task(0).weight_decay == (
            5e-4 if label in ("finetune", "icarl", "der") else method.train.weight_decay
        )
        assert method.train.clip_norm is None
    assert methods["icarl"].memory.title == memory
    assert methods["dualprompt"].head.initial_weights == "normal"


def test_the_schedule_for_a_first_task_from_scratch_never_meets_pretrained_weights(study):
    recipes = ["ncm", "simplecil", "fecam", "fetril", "ranpac", "ridge"]
    for method in planned(study, recipes, backbone="resnet32").values():
        assert outline(method.train) == ("sgd", 0.1, 200, 128, "cosine", 5e-4)
    adapting = planned(study, recipes, backbone=VIT, options={"no_training": {"adapt_pretrained": True}})
    assert {(method.train.optimizer, method.train.epochs) for method in adapting.values()} == {("adam", 10)}


@pytest.mark.parametrize("recipe", ["l2p", "dualprompt", "coda_prompt", "aper", "ease", "inflora", "lora"])
def test_a_method_for_transformers_is_refused_on_a_resnet(study, recipe):
    with pytest.raises(InputError, match="is a convolutional network"):
        planned(study, [recipe], backbone="resnet18.a1_in1k")


def test_low_rank_may_adapt_the_linear_layers_of_a_convolutional_network(study):
    options = {"low_rank": {"targets": ["*.mlp.fc1"]}}
    assert planned(study, ["lora", "slca"], backbone="convnext_tiny.fb_in1k", options=options)
