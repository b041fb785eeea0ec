"""A user's plug-in file, with the bugs, the logging and the averaged network of a method under way."""

import copy
from typing import Literal

import torch

from cil_bench.api import NetworkCopy, Part
from cil_bench.plugin import PartOptions, Plugin


class BuggyOptions(PartOptions):
    name = "buggy"
    implementation = "Buggy"
    first_task = False

    bug: Literal[
        "shapes",
        "root at 0",
        "root at the last step",
        "log of 0",
        "after_step",
        "late copy",
        "lost write",
        "mixed types",
    ]


def project(embedding):
    basis = torch.eye(3)
    return embedding @ basis


class Buggy(Part):
    def losses(self, step):
        embedding = step.student.embedding
        zero = (embedding - embedding.detach()).square().sum()
        is_last_epoch = step.ctx.epoch + 1 == step.ctx.epochs
        if self.options.bug == "shapes":
            return {"term": project(embedding).sum()}
        if self.options.bug == "root at 0" or (self.options.bug == "root at the last step" and is_last_epoch):
            return {"term": zero.sqrt()}
        return {"term": zero.log()} if self.options.bug == "log of 0" else {}

    def before_step(self, step):
        if self.options.bug == "lost write":
            step.ctx.network.layers("layer1.0.conv1")["layer1.0.conv1"].weight.grad.flatten(1).zero_()

    def after_step(self, step):
        if self.options.bug == "after_step":
            step.ctx.network.groups()["new_classes"][0].data /= 0

    def end_task(self, ctx):
        if self.options.bug == "late copy":
            self.ema = copy.deepcopy(ctx.network)
        if self.options.bug == "mixed types":
            outputs = []
            with ctx.network.layers("layer2")["layer2"].register_forward_hook(lambda *call: outputs.append(call[2])):
                ctx.network(next(ctx.steps(ctx.train)).batch.images)
            outputs[0] @ torch.ones(outputs[0].shape[-1], device=ctx.network.device)


class DiaryOptions(PartOptions):
    name = "diary"
    implementation = "Diary"


class Diary(Part):
    def begin_task(self, ctx):
        ctx.log("classes", ctx.classes.stop)

    def losses(self, step):
        step.ctx.log("batch", torch.tensor([len(step.batch.labels)]))
        return {}

    def end_epoch(self, ctx):
        ctx.log("=epoch", 10 * ctx.task + ctx.epoch)

    def end_task(self, ctx):
        ctx.log("ratio", float("inf") if ctx.task else float("nan"))


class AveragedOptions(PartOptions):
    name = "averaged"
    implementation = "Averaged"

    decay: float = 0.75


class Averaged(Part):
    def attach(self, network):
        self.average = NetworkCopy()

    def after_step(self, step):
        self.average.update(step.ctx.network, self.options.decay)

    def output_for(self, network, images):
        return self.average(images)


plugin = Plugin(parts=[BuggyOptions, DiaryOptions, AveragedOptions])
