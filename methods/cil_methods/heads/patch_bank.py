"""Prototypes that are patches of the backbone's own feature map, with no layer in between to learn or to drift."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Output, PrototypeHead
from cil_methods.heads.options import PatchBankOptions


class PatchBankHead(PrototypeHead):
    """Scores a class by a weighted sum of its prototypes' matches. `patches/pursuit.py` chooses the prototypes."""

    prototypes: Tensor
    """(classes, prototypes per class, channels), of unit length."""
    weights: Tensor
    """(classes, prototypes per class), never negative."""

    def __init__(self, options: PatchBankOptions, channels: int) -> None:
        super().__init__()
        self.options = options
        self._channels = channels
        self._task_sizes: list[int] = []
        self.register_buffer("prototypes", torch.empty(0))
        self.register_buffer("weights", torch.empty(0))

    def grow(self, classes: int) -> None:
        shape = classes, self.options.prototypes_per_class
        self._task_sizes.append(classes)
        self.prototypes = torch.cat([self.prototypes, self.prototypes.new_zeros(*shape, self._channels)])
        self.weights = torch.cat([self.weights, self.weights.new_zeros(shape)])
        self.sources = torch.cat([self.sources, self.sources.new_full((*shape, 3), -1)])

    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        return []

    def forward(self, feature_map: Tensor) -> Output:
        embedding = feature_map.mean((2, 3))
        # Patches are in units of the image's mean patch, so that averaging a prototype's whole map gives a cosine.
        mean_length = embedding.norm(dim=1).clamp(min=1e-12)
        patches = feature_map.permute(0, 2, 3, 1) / mean_length[:, None, None, None]
        # Each task is computed apart, so that adding prototypes cannot change the rounding of the old ones' maps.
        blocks = [patches @ block.flatten(0, 1).T for block in self.prototypes.split(self._task_sizes)]
        similarities = torch.cat(blocks, -1).permute(0, 3, 1, 2).unflatten(1, self.weights.shape)
        return Output(
            logits=self._points(similarities).sum(2),
            embedding=embedding,
            patches=patches,
            distances=-similarities,
            similarities=similarities,
        )

    def contributions(self, output: Output, label: int) -> Tensor:
        assert output.similarities is not None
        is_own = functional.one_hot(torch.tensor(label), len(self.weights)).to(self.weights)
        return self._points(output.similarities) * is_own[:, None]

    def _points(self, similarities: Tensor) -> Tensor:
        """Returns what each prototype adds to its class's logit, as (batch, classes, prototypes)."""
        maps = similarities.flatten(3)
        region_size = max(1, round(self.options.region_share * maps.shape[3]))
        strongest = maps.topk(region_size, sorted=False).values
        return self.options.scale * self.weights * strongest.mean(3)
