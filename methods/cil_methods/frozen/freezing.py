from dataclasses import replace

from cil_bench.api import Context, Part, Phase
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
        epochs, factor = self.options.epochs, self.options.lr_factor
        return [replace(phase.scaled(factor), epochs=epochs or phase.epochs) for phase in plan]
