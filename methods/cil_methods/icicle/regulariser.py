"""ICICLE's interpretability regulariser, which keeps old prototypes responding to the same parts of an image."""

import torch
from torch import Tensor

from cil_bench.api import Output, Part, TrainingStep
from cil_methods.icicle.options import InterpretabilityRegulariserOptions


def masked_change(change: Tensor, teacher_similarities: Tensor, mask_share: float, norm: str) -> Tensor:
    """Returns the size of `change` at each prototype's strongest positions under the teacher (ICICLE, equation 1).

    Both are (batch, old classes, prototypes, height, width). `l1` sums over prototypes and averages over images.
    `l2`, as in the authors' code, sums each image's Euclidean norm.
    """
    similarities = teacher_similarities.flatten(3)
    mask_size = max(1, round(mask_share * similarities.shape[3]))
    strongest = similarities.topk(mask_size).indices
    masked = change.flatten(3).gather(3, strongest).flatten(1)
    return masked.abs().sum(1).mean() if norm == "l1" else torch.linalg.vector_norm(masked, dim=1).sum()


def change_of(target: str, student: Output, teacher: Output) -> Tensor:
    """Returns the (batch, old classes, prototypes, height, width) change from the teacher to the student.

    It is that of the `similarities` or the `distances`, or for `features` how far each patch has moved.
    """
    assert student.patches is not None and teacher.patches is not None and teacher.similarities is not None
    if target == "features":
        moved = torch.linalg.vector_norm(student.patches - teacher.patches, dim=3)
        return moved[:, None, None].expand_as(teacher.similarities)
    before = getattr(teacher, target)
    return getattr(student, target)[:, : before.shape[1]] - before


class InterpretabilityRegulariser(Part):
    """Adds `masked_change` of the old prototypes' maps."""

    options: InterpretabilityRegulariserOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        options = self.options
        similarities = step.teacher.similarities
        assert similarities is not None
        change = change_of(options.target, step.student, step.teacher)
        loss = masked_change(change, similarities, options.mask_share, options.norm)
        return {"interpretability": options.weight * loss}
