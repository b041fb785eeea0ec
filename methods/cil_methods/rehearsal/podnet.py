"""PODNet (Douillard et al., 2020), as PyCIL runs it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.rehearsal.lucir import cosine_distillation
from cil_methods.rehearsal.options import PooledDistillationOptions


def neighbourhood_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns a cross-entropy of (batch, classes) logits whose denominator has the highest in place of the label's.

    That is what the code of the authors and of PyCIL computes. The paper's margin cancels there.
    """
    shifted = logits - logits.amax(1, keepdim=True)
    log_denominators = shifted.scatter(1, labels[:, None], 0.0).logsumexp(1)
    own = shifted.gather(1, labels[:, None])[:, 0]
    return (log_denominators - own).mean()


def _row_and_column_sums(maps: Tensor) -> Tensor:
    """Sums squared (batch, channels, height, width) maps along rows and along columns, into one unit vector each."""
    if maps.ndim != 4:
        raise ValueError("pooled_distillation needs stages that give feature maps, and one of these gives tokens.")
    squares = maps.square()
    return functional.normalize(torch.cat([squares.sum(3).flatten(1), squares.sum(2).flatten(1)], 1))


def spatial_distillation(student: Sequence[Tensor], teacher: Sequence[Tensor]) -> Tensor:
    """Returns PODNet's spatial loss, from a (batch, channels, height, width) map for each stage of the backbone.

    It is the distance between the maps' row and column sums, averaged over the stages and the batch.
    """
    distances = [
        (_row_and_column_sums(student_map) - _row_and_column_sums(teacher_map)).norm(dim=1)
        for student_map, teacher_map in zip(student, teacher, strict=True)
    ]
    return torch.stack(distances).mean()


class NeighbourhoodLoss(Part):
    """Adds `neighbourhood_loss` over all classes seen."""

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        return {"neighbourhood": neighbourhood_loss(step.student.logits, step.batch.labels)}


class PooledDistillation(Part):
    """Distils the stages' maps and the embedding's direction, the more firmly the more classes are old."""

    options: PooledDistillationOptions

    def attach(self, network: Network) -> None:
        self._stages = [name for pattern in self.options.stages for name in network.layers(pattern)]
        for name in self._stages:
            network.record(name)

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not step.ctx.task:
            return {}
        student = step.student
        teacher = step.teacher
        student_maps = [student.extras[name] for name in self._stages]
        teacher_maps = [teacher.extras[name] for name in self._stages]
        spatial = spatial_distillation(student_maps, teacher_maps)
        flat = cosine_distillation(student.embedding, teacher.embedding)
        classes = step.ctx.classes
        firmness = math.sqrt(classes.stop / len(classes))
        return {
            "pooled_distillation": self.options.weight * firmness * spatial,
            "flat_distillation": self.options.flat_weight * firmness * flat,
        }
