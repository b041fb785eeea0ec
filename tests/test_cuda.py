"""Skipped without a GPU. They need neither Ray nor MLflow."""

import pytest
import torch

from cil_bench.api import Part
from cil_bench.plugin import PartOptions
from cil_bench.spec.catalogue import Catalogue
from cil_bench.study.folder import OutputFolder
from cil_bench.training import graphs
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from support.learners import learn_task, open_task
from support.studies import run_until

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
RECIPES = list(Catalogue.installed().recipes)
FROZEN = [recipe for recipe in RECIPES if "no_training" in Catalogue.installed().recipe(recipe).parts]
ON_GPU = {"resources": {"gpus": 1}}


def learner_on(device, study, method, precision="float32", **spec):
    trial = study.write(methods=[method], **spec).trials()[0]
    trial = trial.model_copy(update={"train": trial.train.model_copy(update={"precision": precision})})
    return Learner(trial, Catalogue.installed(), torch.device(device))


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_trains_and_resumes(study, monkeypatch, recipe, precision):
    study.write(
        methods=[recipe], train={"epochs": 3, "precision": precision}, checkpoints={"every_seconds": 0}, **ON_GPU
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
    learner = learner_on("cuda", study, recipe, train={"epochs": 4})
    learn_task(learner)
    steps, watched = TaskTraining._steps, []

    def watching(training, *arguments):
        # A phase's first two epochs copy the images to the device, and record the graphs.
        if training.ctx.epoch >= training._phase_start + 2:
            torch.cuda.set_sync_debug_mode("error")
            watched.append(training.ctx.epoch)
        try:
            yield from steps(training, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(TaskTraining, "_steps", watching)
    learn_task(learner)
    assert watched


class InnerLayer(Part):
    def begin_task(self, ctx):
        ctx.network.encoder.model.layer1.register_forward_hook(lambda *call: setattr(self, "seen", call[2]))

    def losses(self, step):
        return {"inner": 0 * step.student.logits.sum() + self.seen.square().mean()}


class GradientPenalty(Part):
    def losses(self, step):
        parameters = step.ctx.network.groups()["backbone"]
        gradients = torch.autograd.grad(step.student.logits.square().mean(), parameters, create_graph=True)
        return {"penalty": sum(gradient.square().sum() for gradient in gradients)}


def with_and_without_graphs(study, monkeypatch, method, extra=None, **spec):
    """The weights after two tasks, both ways, and how many steps were replayed."""
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    replay, replays, states = torch.cuda.CUDAGraph.replay, [], []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    for limit in (graphs.MAX_INPUT_VALUES, 0):
        monkeypatch.setattr(graphs, "MAX_INPUT_VALUES", limit)
        learner = learner_on("cuda", study, method, train={"epochs": 4, "optimizer": "sgd"}, **spec)
        learn_task(learner)
        if extra:
            learner.parts["extra"] = extra(PartOptions())
            replays.clear()
        learn_task(learner)
        states.append(learner.network.state_dict())
    return *states, len(replays)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("recipe", ["lwf", "ewc", "lwm", "icicle", "lucir", "der", "drift_fusion", "patch_tune"])
def test_graphs_change_no_weight(study, monkeypatch, recipe, precision):
    replayed, plain, replays = with_and_without_graphs(study, monkeypatch, recipe, precision=precision)
    assert replays
    torch.testing.assert_close(replayed, plain)


@pytest.mark.parametrize("name", ["resnet18", "densenet121", "convnext_atto", "vit_tiny_patch16_224"])
def test_graphs_replay_timm_backbones(study, monkeypatch, name):
    spec = {"backbone": {"name": name}, "dataset": {"image_size": 64}}
    replayed, plain, replays = with_and_without_graphs(study, monkeypatch, "lwf", **spec)
    assert replays
    torch.testing.assert_close(replayed, plain, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("extra", [InnerLayer, GradientPenalty])
def test_parts_that_reach_into_the_backbone_get_no_graph(study, monkeypatch, extra):
    replayed, plain, replays = with_and_without_graphs(study, monkeypatch, "finetune", extra)
    assert not replays
    torch.testing.assert_close(replayed, plain)
