"""Scalable decoupled low-rank adaptation: SD-LoRA (Wu et al., 2025)."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Adapter, Network, Part
from cil_methods.adapters.options import DecoupledLowRankOptions


class Magnitudes(Adapter):
    """Holds one factor for each task's update, which all layers share. Every task trains them all, from the start."""

    def __init__(self, initial: float) -> None:
        super().__init__()
        self._initial = initial
        self._tasks = 0

    def grow(self, classes: int) -> None:
        self._tasks += 1
        self.values = nn.Parameter(torch.full((self._tasks,), self._initial))


class TaskDirections(Adapter):
    """Adds a sum over tasks of magnitude × B A x to the queries and the values. Only the newest A and B train.

    As in the authors' code, an earlier task's update is divided by the norms of its A and its B, and the newest is not.
    """

    def __init__(self, features: int, rank: int, magnitudes: Magnitudes) -> None:
        super().__init__()
        self._features = features
        self._rank = rank
        # It is in a tuple, or torch would store it again with every layer.
        self._magnitudes = (magnitudes,)
        # A task's entries are (2, rank, features) and (2, features, rank), for the queries and then the values.
        self.down = nn.ParameterList()
        self.up = nn.ParameterList()

    def grow(self, classes: int) -> None:
        bound = 1 / math.sqrt(self._features)
        self.down.append(torch.empty(2, self._rank, self._features).uniform_(-bound, bound))
        self.up.append(torch.zeros(2, self._features, self._rank))

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return [self.down[-1], self.up[-1]]

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        *earlier, newest = self.up
        directions = [up / _norms(up, down) for up, down in zip(earlier, self.down, strict=False)]
        (magnitudes,) = self._magnitudes
        up = torch.cat([*directions, newest], 2) * magnitudes.values.repeat_interleave(self._rank)
        down = torch.cat(list(self.down), 1)
        queries = functional.linear(functional.linear(inputs, down[0]), up[0])
        values = functional.linear(functional.linear(inputs, down[1]), up[1])
        return output + torch.cat([queries, torch.zeros_like(queries), values], -1)


def _norms(up: Tensor, down: Tensor) -> Tensor:
    """Returns |B| |A| as (2, 1, 1). The floor keeps a task that trained nothing from dividing 0 by 0."""
    norms = up.norm(dim=(1, 2), keepdim=True) * down.norm(dim=(1, 2), keepdim=True)
    return norms.clamp(min=1e-30)


class DecoupledLowRank(Part):
    """Adds `TaskDirections` to every attention of a transformer."""

    options: DecoupledLowRankOptions

    def attach(self, network: Network) -> None:
        magnitudes = Magnitudes(self.options.magnitude)
        layers = network.layers("*.attn.qkv")
        # It changes no layer itself. As an adapter it grows, trains and is stored with the network.
        network.add_adapter(next(iter(layers)), magnitudes)
        for name, layer in layers.items():
            features = layer.get_parameter("weight").shape[1]
            network.add_adapter(name, TaskDirections(features, self.options.rank, magnitudes))
