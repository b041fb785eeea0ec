"""A user's plug-in file, with parts that do more than they declare, or do it in ways that the loop must notice."""

from typing import Literal

import torch
from torch import nn

from cil_bench.api import Part
from cil_bench.plugin import MemoryBudget, PartOptions, Plugin


class BystanderOptions(PartOptions):
    name = "bystander"
    implementation = "Bystander"
    first_task = False

    does: Literal["looks", "weights", "hook", "attribute", "layer", "settings", "late hook", "imprints", "asks teacher"]


class Bystander(Part):
    def __init__(self, options):
        super().__init__(options)
        if options.does == "settings":
            torch.backends.mkldnn.enabled = False

    def attach(self, network):
        model, does = network.encoder.model, self.options.does
        self.channels = network.encoder.channels
        if does == "weights":
            model.conv1.weight.data.mul_(-1)
        if does == "hook":
            model.layer1.register_forward_hook(lambda layer, inputs, output: -output)
        if does == "attribute":
            model.bn1.momentum = 0.9
        if does == "layer":
            model.act1 = nn.Tanh()

    def begin_task(self, ctx):
        if self.options.does == "late hook":
            ctx.network.encoder.model.conv1.register_forward_hook(lambda layer, inputs, output: -output)
        if self.options.does == "imprints":
            ctx.network.groups()["new_classes"][0].data.zero_()
        if self.options.does == "asks teacher":
            self.teacher_size = ctx.teacher.size()

    def end_task(self, ctx):
        pass


class ScaledOptions(PartOptions):
    name = "scaled"
    implementation = "Scaled"
    later_options = frozenset({"weight"})

    weight: float = 1.0
    by: Literal["option", "dump", "company", "memory"] = "option"


class Scaled(Part):
    """Its loss in the first task depends on what it declares not to matter there."""

    def losses(self, step):
        factors = {
            "option": lambda: self.options.weight,
            "dump": lambda: self.options.model_dump()["weight"],
            "company": lambda: len(step.ctx.parts(Part)),
            "memory": lambda: step.ctx.memory.budget.images,
        }
        return {"size": factors[self.options.by]() * step.student.embedding.square().mean()}


class PairedOptions(PartOptions):
    name = "paired"
    implementation = "Paired"
    first_task = False
    uses_teacher = True


class Paired(Part):
    def begin_task(self, ctx):
        self.start = ctx.network.encoder.model.conv1.weight.clone()

    def end_task(self, ctx):
        ctx.notes.append(f"moved by {(ctx.network.encoder.model.conv1.weight - self.start).norm():.6f}")


class PairedTrainerOptions(PairedOptions):
    name = "paired_trainer"
    first_task = True


class NamesakeOptions(PartOptions):
    name = "namesake"
    implementation = "Namesake"

    loss: str = "size"
    variant: str = "negated"


class Namesake(Part):
    def losses(self, step):
        return {self.options.loss: step.student.embedding.square().mean()}

    def variants(self, output):
        return {self.options.variant: -output.logits}


class GraftOptions(PartOptions):
    name = "graft"
    implementation = "Graft"

    how: Literal["wrapped", "appended", "closure", "network", "unused", "late", "thawed"]


class Gain(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, features):
        return self.gain * features + self.gain - 1

    def hook(self, layer, inputs, output):
        return self(output)


class Graft(Part):
    """Adds a weight that starts without effect, as adapters do, inside the frozen stages."""

    def attach(self, network):
        model, how, gain = network.encoder.model, self.options.how, Gain()
        if how == "wrapped":
            model.bn1 = nn.Sequential(model.bn1, gain)
        if how == "appended":
            model.layer1.append(gain)
        if how == "closure":
            model.layer1[0].conv1.extra = gain
            model.layer1.register_forward_hook(lambda layer, inputs, output: gain(output))
        if how in ("network", "unused"):
            network.extra = gain
        if how == "network":
            model.layer1.register_forward_hook(gain.hook)
        if how == "thawed":
            model.bn1.requires_grad_()

    def begin_task(self, ctx):
        if self.options.how == "late":
            ctx.network.encoder.model.layer3.append(Gain())


class TemperedOptions(PartOptions):
    name = "tempered"
    implementation = "Tempered"

    declared: bool = True


class Tempered(Part):
    def __init__(self, options):
        super().__init__(options)
        self.offsets = nn.Parameter(torch.zeros(6))

    def trained_parameters(self):
        return [self.offsets] if self.options.declared else []

    def losses(self, step):
        logits = step.student.logits + self.offsets[: step.ctx.classes.stop]
        return {"tempered": nn.functional.cross_entropy(logits, step.batch.labels)}


class UnstoredOptions(PartOptions):
    name = "unstored"
    implementation = "Unstored"
    first_task = False


class Unstored(Part):
    favourite = 0

    def end_task(self, ctx):
        self.favourite = ctx.classes[-1]

    def scores(self, output, scores):
        return scores + 1000 * (torch.arange(scores.shape[1]) == self.favourite)


class HoarderOptions(PartOptions):
    name = "hoarder"
    implementation = "cil_bench.api:Part"

    def memory_budget(self):
        return MemoryBudget(7, per_class=True)


plugin = Plugin(
    parts=[
        *(BystanderOptions, ScaledOptions, PairedOptions, PairedTrainerOptions, NamesakeOptions),
        *(GraftOptions, TemperedOptions, UnstoredOptions, HoarderOptions),
    ]
)
