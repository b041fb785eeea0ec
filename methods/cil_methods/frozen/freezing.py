from cil_bench.api import Context, Part, Phase


class Freeze(Part):
    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [phase.only("new_classes") for phase in plan]


class NoTraining(Part):
    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return []
