"""Dynamically expandable representation: DER (Yan et al., 2021), as PyCIL runs it, without masks and pruning.

Its head is in `heads/expanding.py`. Dark Experience Replay is another method, in `reservoir/derpp.py`.
"""

from torch import Tensor
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.heads.expanding import ExpandingHead
from cil_methods.rehearsal.options import AuxiliaryLossOptions


def auxiliary_loss(logits: Tensor, labels: Tensor, old_classes: int) -> Tensor:
    """Returns DER's cross-entropy of (batch, 1 + new classes) logits, whose first column stands for all old classes."""
    targets = (labels - old_classes + 1).clamp(min=0)
    return functional.cross_entropy(logits, targets)


class AuxiliaryLoss(Part):
    """Adds `auxiliary_loss` on the newest encoder's share of the embedding."""

    options: AuxiliaryLossOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        head = step.ctx.network.head
        assert isinstance(head, ExpandingHead)
        newest_embedding = step.student.embedding[:, -head.auxiliary.in_features :]
        loss = auxiliary_loss(head.auxiliary(newest_embedding), step.batch.labels, step.ctx.classes.start)
        return {"auxiliary": self.options.weight * loss}
