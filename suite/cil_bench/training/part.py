"""The hooks through which a method acts, and what one training step shows to them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from cil_bench.data.images import Batch
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.plugin import PartOptions
from cil_bench.training.feeder import CachedFeatures
from cil_bench.training.phase import Phase

if TYPE_CHECKING:
    from cil_bench.training.context import Context


@dataclass
class TrainingStep:
    """One batch. Each network runs at most once on it, however many parts ask."""

    ctx: "Context"
    batch: Batch
    _cached: CachedFeatures = field(default_factory=CachedFeatures)

    @cached_property
    def student(self) -> Output:
        return self.ctx.network.head(self.student_map)

    @cached_property
    def teacher(self) -> Output:
        with torch.no_grad():
            return self.ctx.teacher.head(self.teacher_map)

    @cached_property
    def student_map(self) -> Tensor:
        """The backbone's (batch, channels, height, width) feature map."""
        return self.ctx.network.feature_map(self._trunk)

    @cached_property
    def teacher_map(self) -> Tensor:
        with torch.no_grad():
            known = self._cached.teacher_map(self.ctx.teacher)
            return self.ctx.teacher.feature_map(self._trunk) if known is None else known

    @cached_property
    def _trunk(self) -> Tensor:
        return self.ctx.network.trunk(self.batch.images) if self._cached.trunk is None else self._cached.trunk


class Part(nn.Module):
    """One idea of a method. Every hook is optional.

    A part is built anew for every task and after every interruption, so whatever it must remember belongs in its
    state dict: in buffers, which may change shape, or in `get_extra_state`. Use torch's global random numbers,
    which are seeded before each hook and each epoch.
    """

    def __init__(self, options: PartOptions) -> None:
        super().__init__()
        self.options = options

    def attach(self, network: Network) -> None:
        """Configures the network, before it has any classes."""

    def begin_task(self, ctx: "Context") -> None:
        """Runs after the head has grown, and again if the task is resumed."""

    def phases(self, ctx: "Context", plan: list[Phase]) -> list[Phase]:
        return plan

    def prepare(self, batch: Batch) -> Batch:
        """Returns a changed copy of a training batch."""
        return batch

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        """Weighted scalar losses, which the loop sums, and logs by name."""
        return {}

    def end_epoch(self, ctx: "Context") -> None: ...

    def end_phase(self, ctx: "Context", phase: Phase) -> None:
        """Runs after the phase's last `end_epoch`, and after early stopping has restored the best state."""

    def end_task(self, ctx: "Context") -> None: ...

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        """Changes the (batch, classes) scores by which the method predicts. They start as the logits."""
        return scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        """Other (batch, classes) scores by name. Their accuracy is reported beside the method's, and never ranked."""
        return {}

    def estimated_means(self) -> Tensor | None:
        """Where the part takes each class's mean embedding to be. The evaluator holds that against the true means."""
        return None
