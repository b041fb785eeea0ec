from pydantic import Field, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions


class LowRankOptions(PartOptions):
    """LoRA: adds a trained product of two thin matrices to linear layers, by default a transformer's attention."""

    name = "low_rank"
    implementation = "cil_methods.adapters.low_rank:LowRank"
    first_task_loss = False

    rank: PositiveInt = 8  # PEFT
    alpha: PositiveFloat = 8.0  # PEFT
    targets: list[str] = Field(["*.attn.qkv"], min_length=1)

    def layers(self) -> list[str]:
        return self.targets


PARTS = (LowRankOptions,)
