"""What recipes get from their papers, and from the protocols. The expected values were read in the sources' code."""

import pytest
import yaml

from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.spec_files import make_plan

SCRATCH = {"dataset": "cifar100", "scenario": {"tasks": 10}, "backbone": "resnet32"}


def resolved(folder, recipes, **spec):
    (folder / "spec.yaml").write_text(yaml.safe_dump({"name": "study", "methods": list(recipes), **spec}))
    return dict(zip(recipes, make_plan(folder / "spec.yaml").settings[0].methods, strict=True))


def outline(method, task):
    """The optimiser, its rate, the epochs, the batch, the weight decay, and the milestones or else the schedule."""
    train = method.train.of_task(task)
    cuts = train.milestones if train.schedule == "milestones" else train.schedule
    return train.optimizer, train.lr, train.epochs, train.batch_size, train.weight_decay, cuts


def outlines(folder, expected, **spec):
    methods = resolved(folder, sorted({recipe for recipe, _ in expected}), **spec)
    return {(recipe, task): outline(methods[recipe], task) for recipe, task in expected}


def test_a_spec_without_epochs_gets_each_papers_schedule(tmp_path):
    expected = {
        ("finetune", 0): ("sgd", 0.1, 200, 128, 5e-4, [60, 120, 170]),
        ("finetune", 1): ("sgd", 0.1, 80, 128, 2e-4, [40, 70]),
        ("joint", 0): ("sgd", 0.1, 200, 128, 5e-4, [60, 120, 170]),
        ("ewc", 0): ("sgd", 0.1, 200, 128, 5e-4, [60, 120, 170]),
        ("ewc", 1): ("sgd", 0.1, 200, 64, 0, "cosine"),
        ("ldc", 0): ("sgd", 0.1, 200, 128, 5e-4, [60, 120, 160]),
        ("ldc", 1): ("sgd", 0.05, 100, 128, 2e-4, [45, 90]),
        ("lucir", 1): ("sgd", 0.1, 160, 128, 5e-4, [80, 120]),
        ("derpp", 1): ("sgd", 0.03, 50, 32, 0, [35, 45]),
        ("drift_fusion", 1): ("adam", 1e-3, 101, 64, 2e-4, "step"),
        ("efc", 0): ("adam", 1e-3, 100, 64, 2e-4, [45, 90]),
        ("efc", 1): ("adam", 1e-3, 100, 64, 2e-4, "constant"),
        ("adagauss", 0): ("sgd", 0.1, 200, 64, 5e-4, [60, 120, 180]),
        ("drift_fusion_plus", 1): ("sgd", 0.1, 200, 256, 5e-4, [60, 120, 180]),
        ("icicle_paper", 1): ("adam", 1e-3, 26, 75, 1e-4, "step"),
        ("icicle_code", 1): ("adam", 1e-3, 21, 80, 1e-3, "plateau"),
    }
    assert outlines(tmp_path, expected, **SCRATCH) == expected


def test_a_task_of_the_papers_size_is_repeated_as_in_the_paper(tmp_path):
    # The images of a later task, and how often an epoch shows each.
    papers = {"pass": (2500, 1), "efc": (5000, 1), "adagauss": (5000, 1), "icicle_paper": (1350, 30)}
    for recipe, method in resolved(tmp_path, papers, **SCRATCH).items():
        images, passes = papers[recipe]
        assert method.train.passes(images) == passes and method.train.passes(images // 2) == 2 * passes, recipe


def test_no_default_gives_pretrained_weights_a_rate_for_training_from_scratch(tmp_path):
    catalogue = Catalogue.installed()
    convolutional = [
        name
        for name in catalogue.recipes
        if not any(catalogue.parts[part].needs_transformer for part in catalogue.recipe(name).parts)
        and catalogue.recipe(name).head.get("name") != "text"
    ]
    methods = resolved(tmp_path, convolutional, **SCRATCH | {"backbone": "resnet18.tv_in1k"})
    for name, method in methods.items():
        for train in map(method.train.of_task, (0, 1)) if method.trains else ():
            highest = 0.01 if train.optimizer == "sgd" else 1e-4
            assert round(train.lr * train.lr_scale.get("backbone", 1), 9) <= highest, name


def test_a_small_task_on_pretrained_weights_gets_the_steps_that_pilots_rate_needs(tmp_path):
    methods = resolved(tmp_path, ["lucir"], **SCRATCH | {"backbone": "resnet18.tv_in1k"})
    assert [methods["lucir"].train.step_count(images) for images in (5000, 160)] == [800, 800]


@pytest.mark.parametrize(("backbone", "scale"), [("resnet32", 1), ("resnet18.tv_in1k", 0.1)])
def test_a_prototype_head_slows_only_a_pretrained_backbone(tmp_path, backbone, scale):
    methods = resolved(tmp_path, ["icicle_plus", "patch_tune", "patch_sparse"], **SCRATCH | {"backbone": backbone})
    assert {method.train.lr_scale.get("backbone", 1) for method in methods.values()} == {scale}


def test_what_a_spec_says_of_all_tasks_holds_in_a_papers_first_task_too(tmp_path):
    methods = resolved(tmp_path, ["ewc"], **SCRATCH, train={"batch_size": 16, "weight_decay": 1e-3})
    assert outline(methods["ewc"], 0) == ("sgd", 0.1, 200, 16, 1e-3, [60, 120, 170])


PYCIL = {
    ("icarl", 1): ("sgd", 0.1, 170, 128, 2e-4, [80, 120]),
    ("replay", 1): ("sgd", 0.1, 70, 128, 2e-4, [30, 50]),
    ("lwf", 0): ("sgd", 0.1, 200, 128, 5e-4, [60, 120, 160]),
    ("bic", 0): ("sgd", 0.1, 170, 128, 2e-4, [60, 100, 140]),
    ("podnet", 0): ("sgd", 0.1, 160, 128, 5e-4, "cosine"),
    ("foster", 0): ("sgd", 0.1, 200, 128, 5e-4, "cosine"),
    ("pass", 0): ("adam", 1e-3, 101, 64, 2e-4, "step"),
}
MAMMOTH = {
    ("replay", 1): ("sgd", 0.1, 50, 32, 0, [35, 45]),
    ("derpp", 1): ("sgd", 0.03, 50, 32, 0, [35, 45]),
    ("gdumb", 0): ("sgd", 0.05, 256, 32, 0, "cosine"),
    ("lucir", 1): ("sgd", 0.1, 160, 128, 0, [80, 120]),
}


@pytest.mark.parametrize(("protocol", "expected"), [("pycil-cifar100", PYCIL), ("mammoth-cifar100", MAMMOTH)])
def test_a_protocol_gives_each_method_what_its_suite_does(tmp_path, protocol, expected):
    assert outlines(tmp_path, expected, extends=f"protocols/{protocol}") == expected


@pytest.mark.parametrize("suite", ["pycil", "facil", "mammoth"])
def test_a_protocol_has_one_memory_and_leaves_other_methods_their_optimisers(tmp_path, suite):
    storing = ["replay", "derpp", "er_ace", "agem", "gdumb"]
    own = {"sdc": ("adam", 1e-3), "efc": ("adam", 1e-3), "icicle_plus": ("adam", 1e-3), "adagauss": ("sgd", 0.1)}
    methods = resolved(tmp_path, [*storing, *own], extends=f"protocols/{suite}-cifar100")
    assert all(methods[name].memory == methods["replay"].memory for name in storing)
    assert {name: outline(methods[name], 0)[:2] for name in own} == own
