"""What one training step shows to the parts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from cil_bench.data.images import Batch
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.training.feeder import CachedFeatures

if TYPE_CHECKING:
    from cil_bench.training.context import Context


@dataclass
class TrainingStep:
    """One batch. Each network runs at most once on it, however many parts ask."""

    ctx: "Context"
    batch: Batch
    _cached: CachedFeatures = field(default_factory=CachedFeatures)
    _compiled: Callable[[Network, Tensor], Tensor] | None = None

    @cached_property
    def student(self) -> Output:
        stored = self._cached.stored
        return self.ctx.network._output(*self._student_features) if stored is None else self.ctx.network.head(stored)

    @cached_property
    def teacher(self) -> Output:
        with torch.no_grad():
            stored = self._cached.stored
            return (
                self.ctx.teacher._output(*self._teacher_features) if stored is None else self.ctx.teacher.head(stored)
            )

    @property
    def student_map(self) -> Tensor:
        """The backbone's (batch, channels, height, width) feature map."""
        return self._student_features[0]

    @property
    def teacher_map(self) -> Tensor:
        return self._teacher_features[0]

    @cached_property
    def _student_features(self) -> tuple[Tensor, dict[str, Tensor]]:
        return self._encode(self.ctx.network)

    @cached_property
    def _teacher_features(self) -> tuple[Tensor, dict[str, Tensor]]:
        with torch.no_grad():
            cached = self._cached.teacher_map(self.ctx.teacher)
            return self._encode(self.ctx.teacher) if cached is None else (cached, {})

    def _encode(self, network: Network) -> tuple[Tensor, dict[str, Tensor]]:
        return (self._compiled(network, self._trunk), {}) if self._compiled else network._encode(self._trunk)

    @cached_property
    def _trunk(self) -> Tensor:
        return self.ctx.network.trunk(self.batch.images) if self._cached.trunk is None else self._cached.trunk
