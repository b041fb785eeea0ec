from dataclasses import replace

from torch.nn.modules.batchnorm import _BatchNorm

from cil_bench.api import Context, Part, Phase, TrainingStep
from cil_methods.frozen.options import LaterTasksOptions


class Freeze(Part):
    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [phase.only("new_classes", "parts") for phase in plan]


class NoTraining(Part):
    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return []


class LaterTasks(Part):
    options: LaterTasksOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        epochs = self.options.epochs
        factor = self.options.lr_factor
        return [replace(phase.scaled(factor), epochs=epochs or phase.epochs) for phase in plan]


class FixedBatchNorm(Part):
    def begin_task(self, ctx: Context) -> None:
        ctx.network.encoder.frozen_batch_norm = True
        norms = (module for module in ctx.network.encoder.modules() if isinstance(module, _BatchNorm))
        self._weights = [weight for norm in norms for weight in norm.parameters()]

    def before_step(self, step: TrainingStep) -> None:
        for weight in self._weights:
            weight.grad = None
