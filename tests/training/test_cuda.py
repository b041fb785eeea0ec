"""Skipped without a GPU. They need neither Ray nor MLflow."""

from contextlib import nullcontext

import pytest
import torch

from cil_bench.data.trial_stream import stream_of
from cil_bench.spec.catalogue import Catalogue
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from support.devices import ALLOWED, REFUSED
from support.learners import learn_task, open_task
from support.recipes import RECIPES, entry
from support.studies import run_until

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
FROZEN = [recipe for recipe in RECIPES if "no_training" in Catalogue.installed().recipe(recipe).parts]
ON_GPU = {"resources": {"gpus": 1}}


def learner_on(device, study, method):
    trial = study.write(methods=[entry(method)]).trials()[0]
    return Learner(trial, stream_of(trial), Catalogue.installed(), torch.device(device))


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_resumes_to_the_numbers_of_an_unbroken_run(study, twin, monkeypatch, recipe, precision):
    train = {"epochs": 3, "precision": precision}
    for one in (study, twin):
        one.write(methods=[entry(recipe)], train=train, checkpoints={"every_seconds": 0}, **ON_GPU)
    # A zero-shot method has no epoch at which to stop.
    if recipe != "clip":
        run_until(study, monkeypatch, *((1, 2) if recipe in FROZEN else (2, 2)))
    study.run()
    twin.run()
    assert study.table().device[0] == torch.cuda.get_device_name()
    assert study.numbers() == twin.numbers()


@pytest.mark.parametrize("usage", REFUSED | ALLOWED)
def test_cuda_refuses_and_allows_what_its_stand_in_does(usage):
    with pytest.raises((RuntimeError, TypeError)) if usage in REFUSED else nullcontext():
        (REFUSED | ALLOWED)[usage](torch.device("cuda"))


def test_freeze_has_an_iou_of_exactly_one(study):
    study.write(methods=[{"use": "freeze", "head": "protopnet"}], train={"precision": "auto"}, **ON_GPU).run()
    assert study.table().iou[0] == 1


@pytest.mark.parametrize("recipe", ["finetune", "icicle_plus"])
def test_outputs_equal_the_cpus(study, recipe):
    contexts = [open_task(learner_on(device, study, recipe)) for device in ("cpu", "cuda")]
    on_cpu, on_gpu = (next(ctx.outputs(ctx.train))[1].logits.cpu() for ctx in contexts)
    assert (on_gpu - on_cpu).norm() < 0.01 * on_cpu.norm()


@pytest.mark.parametrize("recipe", [recipe for recipe in RECIPES if recipe not in [*FROZEN, "joint", "gdumb", "clip"]])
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


@pytest.mark.parametrize("recipe", ["lwf", "si"])
def test_compiled_training_stays_close_to_plain_and_resumes_exactly(study, twin, monkeypatch, recipe):
    """The first uses CUDA graphs, and the second cannot."""
    train = {"optimizer": "sgd", "lr": 0.01, "epochs": 3, "batch_size": 4}
    settings = {"methods": [recipe], "checkpoints": {"every_seconds": 0}, **ON_GPU}
    plain = twin.write(train=train, **settings).train().records()[recipe, 0].steps[1].losses
    for one in (study, twin):
        one.write(train=train | {"compile": True}, **settings)
    run_until(study, monkeypatch, 2, 2)
    assert study.train().numbers() == twin.train().numbers()
    assert study.records()[recipe, 0].steps[1].losses == [pytest.approx(epoch, rel=0.05, abs=1e-3) for epoch in plain]
