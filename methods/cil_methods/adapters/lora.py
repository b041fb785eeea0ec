"""Low-rank adaptation: LoRA (Hu et al., 2022)."""

from torch import Tensor, nn

from cil_bench.api import Adapter, Network, Part
from cil_methods.adapters.options import LowRankOptions


class LowRankUpdate(Adapter):
    """Makes a linear layer compute W x + (alpha / rank) B A x (equation 3). B starts at 0, and so changes nothing."""

    def __init__(self, layer: nn.Linear, rank: int, alpha: float) -> None:
        super().__init__()
        self.down = nn.Linear(layer.in_features, rank, bias=False)
        self.up = nn.Linear(rank, layer.out_features, bias=False)
        nn.init.zeros_(self.up.weight)
        self.scale = alpha / rank

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        return output + self.scale * self.up(self.down(inputs))


class LowRank(Part):
    """Adds a `LowRankUpdate` to every linear layer that matches one of the `targets`."""

    options: LowRankOptions

    def attach(self, network: Network) -> None:
        layers: dict[str, nn.Module] = {}
        for pattern in self.options.targets:
            layers |= network.layers(pattern)
        for name, layer in layers.items():
            if not isinstance(layer, nn.Linear):
                raise TypeError(f"low_rank adapts linear layers, and {name} is a {type(layer).__name__}.")
            network.add_adapter(name, LowRankUpdate(layer, self.options.rank, self.options.alpha))
