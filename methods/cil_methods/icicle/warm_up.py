from dataclasses import replace

from cil_bench.api import Context, Part, Phase
from cil_methods.icicle.options import WarmUpOptions


class WarmUp(Part):
    options: WarmUpOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        main, *later = plan
        epochs = int(self.options.share * main.epochs)
        warm_up = replace(main.without("backbone"), name="warm-up", epochs=epochs, schedule="constant")
        return [warm_up, replace(main, epochs=main.epochs - epochs), *later]
