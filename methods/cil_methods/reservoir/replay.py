"""Dark Experience Replay++ (Buzzega et al., 2020) and ER-ACE (Caccia et al., 2022), as Mammoth runs them."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Phase, TrainingStep
from cil_methods.heads.reserved import all_logits
from cil_methods.reservoir.options import DarkReplayOptions
from cil_methods.reservoir.reservoir import Reservoir


def logit_error(logits: Tensor, stored: Tensor) -> Tensor:
    """The mean squared error. `stored` has NaN for the classes that came after an image was stored."""
    is_known = ~stored.isnan()
    return ((logits - stored.nan_to_num()).square() * is_known).sum() / is_known.sum()


def _cross_entropy(step: TrainingStep) -> Tensor:
    return functional.cross_entropy(all_logits(step.student), step.batch.labels)


class DarkReplay(Reservoir):
    options: DarkReplayOptions
    logits: Tensor
    """(places, classes)."""

    def __init__(self, options: DarkReplayOptions) -> None:
        super().__init__(options)
        self.register_buffer("logits", torch.empty(0, 0))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not self._rows:
            return {}
        (places, dark) = self.replayed(step)
        (_, labelled) = self.replayed(step)
        # First, so that batch norm meets the batches in Mammoth's order.
        self._widen(step)
        error = logit_error(all_logits(dark.student), self.logits[places.to(self.logits.device, non_blocking=True)])
        return {
            "dark_logits": self.options.logit_weight * error,
            "replay": self.options.label_weight * _cross_entropy(labelled),
        }

    def keep_only(self, places: Tensor) -> None:
        super().keep_only(places)
        self.logits = self.logits[places.to(self.logits.device)]

    def stored(self, step: TrainingStep, places: Tensor, images: Tensor) -> None:
        self._widen(step)
        places, images = (rows.to(self.logits.device, non_blocking=True) for rows in (places, images))
        self.logits[places] = all_logits(step.student).detach()[images]

    def _widen(self, step: TrainingStep) -> None:
        shape = len(self._rows), all_logits(step.student).shape[1]
        if shape != self.logits.shape:
            more_places, more_classes = (new - old for new, old in zip(shape, self.logits.shape, strict=True))
            self.logits = functional.pad(self.logits, (0, more_classes, 0, more_places), value=torch.nan)


class AsymmetricReplay(Reservoir):
    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [phase.weighing({"cross_entropy": 0}) for phase in plan] if ctx.task else plan

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not step.ctx.task:
            return {}
        logits = all_logits(step.student)
        labels = step.batch.labels
        classes = torch.arange(logits.shape[1], device=logits.device)
        # The last class seen always competes, as in the authors' code.
        competes = (classes == labels[:, None]).any(0) | (classes >= step.ctx.classes.stop - 1)
        own = functional.cross_entropy(logits.masked_fill(~competes, -torch.inf), labels)
        return {"cross_entropy": own, "replay": _cross_entropy(self.replayed(step)[1])}
