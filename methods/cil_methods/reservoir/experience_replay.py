"""Experience replay from a reservoir: ER (Chaudhry et al., 2019), which is what `replay` means on an online stream."""

import torch
from torch import Tensor

from cil_bench.api import Batch, Context, Phase, TrainingStep
from cil_methods.classification.cross_entropy import CrossEntropy
from cil_methods.reservoir.reservoir import Reservoir


class ExperienceReplay(Reservoir):
    """Takes the cross-entropy of each batch together with as many stored images, in one pass of the network."""

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        (self._loss,) = ctx.parts(CrossEntropy)
        return [phase.weighing({"cross_entropy": 0}) for phase in plan]

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        further = {}
        if self._rows:
            _, replayed = self.replayed(step)
            further = self.losses_on_replayed(replayed)
            images = torch.cat([step.batch.images, replayed.batch.images])
            labels = torch.cat([step.batch.labels, replayed.batch.labels])
            step = TrainingStep(step.ctx, Batch(images, labels))
        return {"cross_entropy": self._loss.loss(step), **further}

    def losses_on_replayed(self, replayed: TrainingStep) -> dict[str, Tensor]:
        """Lets a subclass add losses on the replayed batch."""
        return {}
