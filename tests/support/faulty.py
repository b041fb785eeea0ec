"""A user's plug-in file, with a part for each fault that `check` must find."""

from typing import Literal

import torch

from cil_bench.api import Part
from cil_bench.plugin import PartOptions, Plugin


class FlawOptions(PartOptions):
    name = "flaw"
    implementation = "Flaw"
    uses_teacher = True

    kind: Literal["none", "forgetful", "counting", "object", "batch", "detached", "flat", "stage", "norm", "teacher"]


class Flaw(Part):
    def __init__(self, options):
        super().__init__(options)
        self.kind, self.tasks, self.epochs = options.kind, 0, 0

    def begin_task(self, ctx):
        self.epochs = 0

    def losses(self, step):
        size, model = step.student.embedding.square().mean(), step.ctx.network.encoder.model
        if self.kind == "stage":
            model.conv1.weight.data.mul_(0.999)
        if self.kind == "norm":
            model.bn1.train()(model.conv1(step.batch.images))
        if self.kind == "teacher" and step.ctx.task:
            step.ctx.teacher.train().encoder.model.layer3.train()(torch.rand(2, 32, 4, 4))
        losses = {"forgetful": self.tasks * size, "counting": self.epochs * size, "detached": size.detach()}
        return {"size": (losses | {"flat": size.round() + 1}).get(self.kind, size)}

    def end_epoch(self, ctx):
        self.epochs += 1

    def end_task(self, ctx):
        self.tasks += 1

    def scores(self, output, scores):
        return scores - scores.mean(0) if self.kind == "batch" else scores

    def get_extra_state(self):
        return self.options if self.kind == "object" else None

    def set_extra_state(self, state):
        pass


class CpuOnlyOptions(PartOptions):
    name = "cpu_only"
    implementation = "CpuOnly"

    kind: Literal["none", "mixed", "numpy", "generator", "resumed", "unsteady"]


class CpuOnly(Part):
    """Each kind works on a CPU."""

    def __init__(self, options):
        super().__init__(options)
        self.weights = torch.ones(1)

    def begin_task(self, ctx):
        self.weights = self.weights.to(ctx.network.device)

    def losses(self, step):
        embedding, kind = step.student.embedding, self.options.kind
        weights = {
            "none": lambda: self.weights.to(embedding.device),
            "mixed": lambda: torch.ones(1),
            "numpy": lambda: float(embedding.detach().numpy().max()),
            "generator": lambda: torch.rand(1, device=embedding.device, generator=torch.Generator()),
            "unsteady": lambda: torch.nn.functional.adaptive_avg_pool2d(embedding[None], (2, 2)).mean(),
            "resumed": lambda: self.weights,
        }[kind]()
        return {"size": (weights * embedding).square().mean()}

    def get_extra_state(self):
        return self.weights

    def set_extra_state(self, state):
        self.weights = state


plugin = Plugin(parts=[FlawOptions, CpuOnlyOptions])
