"""Experience replay with an asymmetric cross-entropy: ER-ACE (Caccia et al., 2022), as Mammoth runs it."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Phase, TrainingStep
from cil_methods.heads.reserved import all_logits
from cil_methods.reservoir.reservoir import Reservoir, replay_loss


def asymmetric_cross_entropy(logits: Tensor, labels: Tensor, classes_seen: int) -> Tensor:
    """Returns the cross-entropy of (batch, classes) logits, among only the classes in the (batch,) labels.

    As in the authors' code, the last class seen and any outputs reserved for later classes always compete too.
    """
    classes = torch.arange(logits.shape[1], device=logits.device)
    is_in_batch = (classes == labels[:, None]).any(0)
    competes = is_in_batch | (classes >= classes_seen - 1)
    return functional.cross_entropy(logits.masked_fill(~competes, -torch.inf), labels)


class AsymmetricReplay(Reservoir):
    """After the first task, it replaces the cross-entropy by the asymmetric one, and replays stored images."""

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [phase.weighing({"cross_entropy": 0}) for phase in plan] if ctx.task else plan

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not step.ctx.task:
            return {}
        on_new_images = asymmetric_cross_entropy(all_logits(step.student), step.batch.labels, step.ctx.classes.stop)
        _, replayed = self.replayed(step)
        return {"cross_entropy": on_new_images, "replay": replay_loss(replayed)}
