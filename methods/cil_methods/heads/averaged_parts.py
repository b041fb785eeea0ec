"""Our head with a few prototypes a class, each the average of similar patches. `patches/clustering.py` fits it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Output, PrototypeHead
from cil_methods.heads.options import AveragedPartsOptions


def filter_responses(patches: Tensor, filters: Tensor) -> Tensor:
    """Applies (classes, prototypes, channels + 1) filters, which end in their bias, to (…, channels) patches.

    It returns (…, classes, prototypes).
    """
    flat = filters.flatten(0, 1)
    return functional.linear(patches, flat[:, :-1], flat[:, -1]).unflatten(-1, filters.shape[:2])


class AveragedPartsHead(PrototypeHead):
    """A prototype finds its region in the metric in which it was taught, and scores that region in the newest one.

    So later tasks improve how classes are told apart, and leave each explanation where it was.
    """

    finders: Tensor
    """(classes, prototypes per class, channels + 1): the filters that choose each prototype's region."""
    scorers: Tensor
    """The filters that score those regions, in the same shape."""

    def __init__(self, options: AveragedPartsOptions, channels: int) -> None:
        super().__init__()
        self.options = options
        self._channels = channels
        self._task_sizes: list[int] = []
        self.register_buffer("finders", torch.empty(0))
        self.register_buffer("scorers", torch.empty(0))

    def grow(self, classes: int) -> None:
        shape = classes, self.options.prototypes_per_class
        self._task_sizes.append(classes)
        blank = self.finders.new_zeros(*shape, self._channels + 1)
        self.finders = torch.cat([self.finders, blank])
        self.scorers = torch.cat([self.scorers, blank])
        self.sources = torch.cat([self.sources, self.sources.new_full((*shape, 3), -1)])

    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        return []

    def region_size(self, positions: int) -> int:
        """Returns how many of a map's positions make up a prototype's region."""
        return max(1, round(self.options.region_share * positions))

    def forward(self, feature_map: Tensor) -> Output:
        patches = feature_map.permute(0, 2, 3, 1)
        # Each task is computed apart, so that adding prototypes cannot change the rounding of the old ones' maps.
        blocks = [filter_responses(patches, block) for block in self.finders.split(self._task_sizes)]
        similarities = torch.cat(blocks, 3).permute(0, 3, 4, 1, 2)
        return Output(
            logits=self._points(patches, similarities, slice(None)).sum(2),
            embedding=feature_map.mean((2, 3)),
            patches=patches,
            distances=-similarities,
            similarities=similarities,
        )

    def contributions(self, output: Output, label: int) -> Tensor:
        assert output.patches is not None and output.similarities is not None
        points = output.logits.new_zeros(output.similarities.shape[:3])
        own = slice(label, label + 1)
        points[:, own] = self._points(output.patches, output.similarities, own)
        return points

    def _points(self, patches: Tensor, similarities: Tensor, classes: slice) -> Tensor:
        """Returns the (batch, classes, prototypes) mean score of each prototype's region, for these classes."""
        maps = similarities[:, classes].flatten(3)
        regions = maps.topk(self.region_size(maps.shape[3]), sorted=False).indices
        scores = filter_responses(patches.flatten(1, 2), self.scorers[classes]).permute(0, 2, 3, 1)
        return scores.gather(3, regions).mean(3)
