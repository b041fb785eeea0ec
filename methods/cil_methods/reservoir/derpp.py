"""Dark Experience Replay++: DER++ (Buzzega et al., 2020), as Mammoth runs it."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import TrainingStep, to_device
from cil_methods.heads.reserved import all_logits
from cil_methods.reservoir.options import DarkReplayOptions
from cil_methods.reservoir.reservoir import Reservoir, replay_loss


def logit_error(logits: Tensor, stored: Tensor) -> Tensor:
    """Returns DER++'s mean squared error between (batch, classes) logits and those stored with the images.

    `stored` has NaN for the classes that came after an image was stored, and those are left out.
    """
    is_known = ~stored.isnan()
    return ((logits - stored.nan_to_num()).square() * is_known).sum() / is_known.sum()


class DarkReplay(Reservoir):
    """Replays two batches at each step: one against its stored logits, and one against its labels."""

    options: DarkReplayOptions
    logits: Tensor
    """(places, classes)."""

    def __init__(self, options: DarkReplayOptions) -> None:
        super().__init__(options)
        self.register_buffer("logits", torch.empty(0, 0))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not self._rows:
            return {}
        places, dark = self.replayed(step)
        _, labelled = self.replayed(step)
        # This runs the task's own batch first, so that batch norm meets the batches in Mammoth's order.
        self._widen(step)
        stored_logits = self.logits[to_device(places, self.logits.device)]
        error = logit_error(all_logits(dark.student), stored_logits)
        return {
            "dark_logits": self.options.logit_weight * error,
            "replay": self.options.label_weight * replay_loss(labelled),
        }

    def keep_only(self, places: Tensor) -> None:
        super().keep_only(places)
        self.logits = self.logits[places.to(self.logits.device)]

    def stored(self, step: TrainingStep, places: Tensor, images: Tensor) -> None:
        self._widen(step)
        places = to_device(places, self.logits.device)
        images = to_device(images, self.logits.device)
        self.logits[places] = all_logits(step.student).detach()[images]

    def _widen(self, step: TrainingStep) -> None:
        """Pads the stored logits with NaN, to a row for each filled place and a column for each of the head's."""
        more_places = len(self._rows) - self.logits.shape[0]
        more_classes = all_logits(step.student).shape[1] - self.logits.shape[1]
        if more_places or more_classes:
            self.logits = functional.pad(self.logits, (0, more_classes, 0, more_places), value=torch.nan)
