"""Parts that stop, shorten or slow the training of later tasks."""

from dataclasses import replace

from torch.nn.modules.batchnorm import _BatchNorm

from cil_bench.api import Context, Part, Phase, TrainingStep
from cil_methods.frozen.options import LaterTasksOptions


class Freeze(Part):
    """Trains only the new classes' weights, and the parts' own."""

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [phase.only("new_classes", "parts") for phase in plan]


class NoTraining(Part):
    """Removes every phase of training."""

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return []


class LaterTasks(Part):
    """Scales every phase's learning rates, and sets its number of epochs if the options give one."""

    options: LaterTasksOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        epochs = self.options.epochs
        factor = self.options.lr_factor
        return [replace(phase.scaled(factor), epochs=epochs or phase.epochs) for phase in plan]


class HeldBackbone(Part):
    """Gives the backbone a rate of 0. Unlike a frozen one, it then stays in training mode."""

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [
            replace(phase, rates={group: 0.0 if group == "backbone" else rate for group, rate in phase.rates.items()})
            for phase in plan
        ]


class FixedBatchNorm(Part):
    """Freezes the backbone's batch norm. Its weights' gradients are dropped before each step, so they stay too."""

    def begin_task(self, ctx: Context) -> None:
        ctx.network.encoder.frozen_batch_norm = True
        norms = (module for module in ctx.network.encoder.modules() if isinstance(module, _BatchNorm))
        self._weights = [weight for norm in norms for weight in norm.parameters()]

    def before_step(self, step: TrainingStep) -> None:
        for weight in self._weights:
            weight.grad = None
