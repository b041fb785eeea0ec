"""AdaptFormer's bottleneck adapters (Chen et al., 2022), as one set or as one set for each task."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from cil_bench.api import Adapter, Network, Part
from cil_methods.adapters.options import BottleneckAdaptersOptions

BRANCHES = "branches"
"""The extra that has the (batch, passes, features) embeddings of all passes, outside training."""


class _Residual(Adapter):
    """Holds what goes into a block's second norm until the block ends."""

    tokens: Tensor | None = None

    def before(self, inputs: Tensor) -> Tensor:
        self.tokens = inputs
        return inputs

    def deciding_tensors(self) -> Iterable[Tensor]:
        return ()


class Bottlenecks(Adapter):
    """Adds a narrow perceptron's output to that of one transformer block.

    `active` is the index of the perceptron in use. It is -1 for the newest, and None for the pretrained block alone.
    """

    def __init__(self, residual: _Residual, options: BottleneckAdaptersOptions, features: int) -> None:
        super().__init__()
        self.residual = residual
        self.options = options
        self._features = features
        self.perceptrons = nn.ModuleList()
        self.active: int | None = -1

    def grow(self, classes: int) -> None:
        if self.options.branches == "per_task" or not self.perceptrons:
            down = nn.Linear(self._features, self.options.width)
            up = nn.Linear(self.options.width, self._features)
            for zeroed in (down.bias, up.weight, up.bias):
                nn.init.zeros_(zeroed)
            self.perceptrons.append(nn.Sequential(down, nn.ReLU(), nn.Dropout(self.options.dropout), up))

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return self.perceptrons[-1].parameters()

    def deciding_tensors(self) -> Iterable[Tensor] | None:
        if self.active is None:
            return ()
        # In training, dropout makes every pass differ.
        return None if self.training else self.perceptrons[self.active].parameters()

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        tokens = self.residual.tokens
        self.residual.tokens = None
        if self.active is None:
            return output
        return output.add(self.perceptrons[self.active](tokens), alpha=self.options.scale)


class _Branches(Adapter):
    """Outside training, it runs the backbone once for each set of adapters, and offers all the embeddings.

    The head reads the last pass, which has the newest adapters. The other passes serve only `branch_means`.
    """

    def __init__(self, blocks: list[Bottlenecks], is_per_task: bool) -> None:
        super().__init__()
        self._blocks = blocks
        self._is_per_task = is_per_task

    def deciding_tensors(self) -> Iterable[Tensor]:
        return ()

    def around(self, backbone: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        if self.training:
            return backbone(inputs)
        earlier_sets = range(len(self._blocks[0].perceptrons) - 1) if self._is_per_task else [None]
        maps = []
        for active in (*earlier_sets, -1):
            for block in self._blocks:
                block.active = active
            maps.append(backbone(inputs))
        embeddings = [feature_map.float().mean((2, 3)) for feature_map in maps]
        self.offer(BRANCHES, torch.stack(embeddings, 1))
        return maps[-1]


class BottleneckAdapters(Part):
    """Puts `Bottlenecks` beside the perceptron of every transformer block."""

    options: BottleneckAdaptersOptions

    def attach(self, network: Network) -> None:
        blocks = []
        for name, norm in network.layers("blocks.*.norm2").items():
            residual = _Residual()
            features = len(norm.get_parameter("weight"))
            blocks.append(Bottlenecks(residual, self.options, features))
            network.add_adapter(name, residual)
            network.add_adapter(name.removesuffix(".norm2"), blocks[-1])
        if self.options.branches != "one":
            network.wrap_backbone(_Branches(blocks, self.options.branches == "per_task"))
