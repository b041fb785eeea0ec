"""PODNet (Douillard et al., 2020), as PyCIL runs it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.rehearsal.options import PooledDistillationOptions


def neighbourhood_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy with the highest logit in place of the class's own in the denominator.

    That is what the code of the authors and of PyCIL computes. The paper's margin cancels there.
    """
    shifted = logits - logits.amax(1, keepdim=True)
    return (shifted.scatter(1, labels[:, None], 0.0).logsumexp(1) - shifted.gather(1, labels[:, None])[:, 0]).mean()


def profile(maps: Tensor) -> Tensor:
    """Of (batch, channels, height, width), at unit length."""
    if maps.ndim != 4:
        raise ValueError("pooled_distillation needs stages that give feature maps, and one of these gives tokens.")
    squares = maps.square()
    return functional.normalize(torch.cat([squares.sum(3).flatten(1), squares.sum(2).flatten(1)], 1))


class NeighbourhoodLoss(Part):
    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        return {"neighbourhood": neighbourhood_loss(step.student.logits, step.batch.labels)}


class PooledDistillation(Part):
    options: PooledDistillationOptions

    def attach(self, network: Network) -> None:
        self._stages = [name for pattern in self.options.stages for name in network.layers(pattern)]
        for name in self._stages:
            network.record(name)

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not step.ctx.task:
            return {}
        own = step.student
        taught = step.teacher
        classes = step.ctx.classes
        gaps = [(profile(own.extras[name]) - profile(taught.extras[name])).norm(dim=1) for name in self._stages]
        turned = 1 - torch.cosine_similarity(own.embedding, taught.embedding).mean()
        firmness = math.sqrt(classes.stop / len(classes))
        return {
            "pooled_distillation": self.options.weight * firmness * torch.stack(gaps).mean(),
            "flat_distillation": self.options.flat_weight * firmness * turned,
        }
