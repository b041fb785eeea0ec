"""The warm-up of prototype heads, in which the backbone does not yet train."""

from dataclasses import replace

from cil_bench.api import Context, Part, Phase
from cil_methods.prototypes.options import WarmUpOptions


class WarmUp(Part):
    """Splits the first epochs off the main phase, and trains neither the backbone nor its adapters in them."""

    options: WarmUpOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        main, *later = plan
        asked = int(self.options.share * main.epochs) if self.options.epochs is None else self.options.epochs
        epochs = min(asked, main.epochs - 1)
        rates = main.without("backbone", "adapter").rates
        warm_up = Phase("warm-up", main.data, epochs, rates, main.optimizer, schedule="constant")
        if self.options.holds_only_weights:
            # A group with a rate of 0 stays in training mode.
            at_zero = {group: 0.0 for group in main.rates if group not in rates}
            warm_up = replace(warm_up, rates=rates | at_zero, weight_decay=main.weight_decay)
        return [warm_up, replace(main, epochs=main.epochs - epochs), *later]
