"""Skipped without a GPU. They need neither Ray nor MLflow."""

import pytest
import torch

from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.folder import OutputFolder
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from support.learners import learn_task, open_task
from support.recipes import RECIPES, entry
from support.studies import run_until

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
FROZEN = [recipe for recipe in RECIPES if "no_training" in Catalogue.installed().recipe(recipe).parts]
ON_GPU = {"resources": {"gpus": 1}}


def learner_on(device, study, method):
    return Learner(study.write(methods=[entry(method)]).trials()[0], Catalogue.installed(), torch.device(device))


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_trains_and_resumes(study, monkeypatch, recipe, precision):
    study.write(
        methods=[entry(recipe)], train={"epochs": 3, "precision": precision}, checkpoints={"every_seconds": 0}, **ON_GPU
    )
    run_until(study, monkeypatch, *((1, 2) if recipe in FROZEN else (2, 2)))
    study.run()
    record = OutputFolder(study.out).record(study.table().key[0])
    assert [step.device for step in record.steps] == [torch.cuda.get_device_name()] * 3


def test_freeze_has_an_iou_of_exactly_one(study):
    study.write(methods=[{"use": "freeze", "head": "protopnet"}], train={"precision": "auto"}, **ON_GPU).run()
    assert study.table().iou[0] == 1


@pytest.mark.parametrize("recipe", ["finetune", "icicle"])
def test_outputs_equal_the_cpus(study, recipe):
    contexts = [open_task(learner_on(device, study, recipe)) for device in ("cpu", "cuda")]
    on_cpu, on_gpu = (next(ctx.outputs(ctx.train))[1].logits.cpu() for ctx in contexts)
    assert (on_gpu - on_cpu).norm() < 0.01 * on_cpu.norm()


@pytest.mark.parametrize("recipe", [recipe for recipe in RECIPES if recipe not in [*FROZEN, "joint", "gdumb"]])
def test_a_step_never_waits_for_the_gpu(study, monkeypatch, recipe):
    learner = learner_on("cuda", study, recipe)
    learn_task(learner)
    steps, watched = TaskTraining._steps, []

    def watching(*arguments):
        try:
            for number, step in enumerate(steps(*arguments)):
                # The first step of an epoch may copy the images to the device.
                torch.cuda.set_sync_debug_mode("error" if number else "default")
                watched.append(number)
                yield step
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(TaskTraining, "_steps", watching)
    learn_task(learner)
    assert max(watched) > 0
