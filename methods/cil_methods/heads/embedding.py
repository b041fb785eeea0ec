"""Heads that classify the averaged feature map."""

from abc import abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Head, Output
from cil_methods.heads.options import CosineOptions, LinearOptions


class EmbeddingHead(Head):
    """Has a layer per task, so that old classes can be frozen, and `views` outputs per class."""

    def __init__(self, channels: int, bias: bool) -> None:
        super().__init__()
        self.channels, self.bias = channels, bias
        self.views = 1
        self.layers = nn.ModuleList()

    def grow(self, classes: int) -> None:
        self.layers.append(nn.Linear(self.channels, classes * self.views, bias=self.bias))

    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        return self.layers[task].parameters()

    def forward(self, feature_map: Tensor) -> Output:
        embedding = feature_map.mean((2, 3))
        view_logits = self.classify(embedding)
        return Output(view_logits[..., 0], embedding, view_logits)

    def classify(self, embedding: Tensor) -> Tensor:
        """(batch, features) to (batch, classes, views)."""
        logits = torch.cat([self._logits(layer, embedding) for layer in self.layers], 1)
        return logits.unflatten(1, (-1, self.views))

    @abstractmethod
    def _logits(self, layer: nn.Module, embedding: Tensor) -> Tensor: ...


class LinearHead(EmbeddingHead):
    def __init__(self, options: LinearOptions, channels: int) -> None:
        super().__init__(channels, bias=True)

    def _logits(self, layer: nn.Module, embedding: Tensor) -> Tensor:
        return layer(embedding)


class CosineHead(EmbeddingHead):
    def __init__(self, options: CosineOptions, channels: int) -> None:
        super().__init__(channels, bias=False)
        self.scale = nn.Parameter(torch.tensor(options.initial_scale))

    def _logits(self, layer: nn.Module, embedding: Tensor) -> Tensor:
        return self.scale * functional.normalize(embedding) @ functional.normalize(layer.get_parameter("weight")).T
