"""Trials share their first task, and no method's result depends on its neighbours in the spec."""

import pytest
import torch

from cil_bench.spec.catalogue import Catalogue
from support.recipes import RECIPES, entry
from support.studies import MEDDLERS, Study

SHORT = {"scenario": {"classes": 4, "tasks": 2}, "plugins": [MEDDLERS]}
UNSHARED = {"share_first_task": False}


def method(label, use="finetune", **parts):
    return {"use": use, "label": label, "parts": parts}


@pytest.fixture(scope="module")
def alone(tmp_path_factory, pictures):
    return Study(tmp_path_factory.mktemp("alone"), pictures).write(**SHORT).train().numbers()["finetune", 0]


def test_sharing_first_tasks_changes_no_number(study, twin, trained):
    rivals = [{"use": use, "head": "protopnet_plus", "label": f"{use} on prototypes"} for use in ("finetune", "ewc")]
    spec = {"methods": [*map(entry, RECIPES), *rivals], **SHORT}
    trials = {name: record.trial for (name, _), record in study.write(**spec).train().records().items()}
    # To joint and gdumb, the second task is a first one too.
    starting_over = sum(bool(trial.starts_over) for trial in trials.values())
    # Zero-shot CLIP trains no task.
    del trials["clip"]
    first_tasks = {trial.first_task_key for trial in trials.values()}
    assert trained.count(1) == 2 * (len(first_tasks) + starting_over)
    for alike in (
        [
            "finetune",
            "lwf",
            "lwm",
            "ewc",
            "freeze",
            "ncm",
            "fetril",
            "fecam",
            "ranpac",
            "acil",
            "replay",
            "gem",
            "mas",
            "eeil",
            "agem",
        ],
        ["pass", "sdc", "drift_fusion", "feature_drift", "semantic_drift"],
        ["icicle_plus", "finetune on prototypes", "ewc on prototypes"],
    ):
        assert len({trials[name].first_task_key for name in alike}) == 1
    trained.clear()
    twin.write(**spec, checkpoints=UNSHARED).train()
    assert trained.count(1) == 2 * (len({trial.key for trial in trials.values()}) + starting_over)
    assert study.numbers() == twin.numbers()


@pytest.mark.parametrize("scale", ["lr_scale", "decay_scale"])
def test_methods_that_differ_only_in_how_they_train_old_classes_share_the_first_task(study, twin, trained, scale):
    held = {"use": "lwf", "label": "held", "train": {scale: {"old_classes": 0}}}
    spec = {"train": {"weight_decay": 0.1}, **SHORT}
    numbers = study.write(methods=["lwf", held], **spec).train().numbers()
    assert trained.count(1) == 2
    assert numbers["held", 0] == twin.write(methods=[held], **spec).train().numbers()["held", 0]
    assert numbers["held", 0][1] != numbers["lwf", 0][1]


@pytest.mark.parametrize("does", ["weights", "hook", "attribute", "layer", "settings"])
def test_a_part_that_meddles_against_its_declaration_neither_gives_nor_takes_a_first_task(study, alone, does):
    meddler = method("meddler", bystander={"does": does})
    # It runs before the method that is alike in what it declares, and with another option after it.
    later = method("later", "freeze", bystander={"does": does})
    numbers = study.write(methods=[meddler, "finetune", later], **SHORT).train().numbers()
    assert numbers["finetune", 0] == alone and torch.backends.mkldnn.enabled
    assert numbers["meddler", 0][0] == numbers["later", 0][0]
    assert does == "settings" or numbers["meddler", 0][0] != alone[0]


@pytest.mark.parametrize("does", ["looks", "imprints", "asks teacher", "late hook"])
def test_a_part_written_for_later_tasks_leaves_the_first_as_it_is_and_shares_it(study, alone, trained, does):
    numbers = (
        study.write(methods=[method("own", "lwf", bystander={"does": does}), "finetune"], **SHORT).train().numbers()
    )
    assert numbers["finetune", 0] == alone and numbers["own", 0][0] == alone[0] and trained.count(1) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"scaled": {"weight": 1}}, {"scaled": {"weight": 9}}),
        ({"scaled": {"weight": 1, "by": "dump"}}, {"scaled": {"weight": 9, "by": "dump"}}),
        ({"scaled": {"by": "company"}}, {"scaled": {"by": "company"}, "freeze": {}}),
        ({"scaled": {"by": "memory"}}, {"scaled": {"by": "memory"}, "rehearsal": {"per_class": 5}}),
    ],
)
def test_a_first_task_that_consults_what_it_declares_not_to_is_not_shared(study, twin, first, second):
    methods = [method("first", "replay", **first), method("second", "replay", **second)]
    study.write(methods=methods, **SHORT, checkpoints={"every_seconds": 0}).train(until=(1, 1)).train()
    twin.write(methods=methods[1:], **SHORT).train()
    assert study.trials()[0].first_task_key == study.trials()[1].first_task_key
    assert study.numbers()["second", 0] == twin.numbers()["second", 0]
    assert study.numbers()["second", 0][0] != study.numbers()["first", 0][0]


def test_end_task_sees_what_begin_task_set_even_in_a_task_that_another_trial_trained(study, trained):
    methods = [method("first", paired_trainer={}), method("second", "freeze", paired_trainer={})]
    first, second = (
        record.steps[0].notes for record in study.write(methods=methods, **SHORT).train().records().values()
    )
    assert first == second != ["moved by 0.000000"] and len(first) == 1 and trained.count(1) == 2


def test_our_parts_say_truly_whether_they_give_a_loss_in_the_first_task():
    from importlib import import_module

    from cil_bench.api import Part

    for options in Catalogue.installed().parts.values():
        module, _, name = options.implementation.rpartition(":")
        has_losses = getattr(import_module(module), name).losses is not Part.losses
        assert has_losses or not (options.first_task and options.first_task_loss and not options.starts_over), name
