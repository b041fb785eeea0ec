"""Experience replay with complementary learning systems: CLS-ER (Arani et al., 2022)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Network, NetworkCopy, Output, TrainingStep
from cil_methods.heads.reserved import all_logits
from cil_methods.reservoir.experience_replay import ExperienceReplay
from cil_methods.reservoir.options import DualMemoryOptions


def surer_logits(stable: Tensor, plastic: Tensor, labels: Tensor) -> Tensor:
    """Takes for each image the (batch, classes) logits of the copy that gives its label the higher probability."""
    of_stable = stable.softmax(1).gather(1, labels[:, None])
    of_plastic = plastic.softmax(1).gather(1, labels[:, None])
    return torch.where(of_stable > of_plastic, stable, plastic)


class DualMemory(ExperienceReplay):
    """Keeps two moving averages of the network, holds replayed images to their logits, and predicts by the slower."""

    options: DualMemoryOptions

    def attach(self, network: Network) -> None:
        self.stable = NetworkCopy()
        self.plastic = NetworkCopy()
        self._steps = 0

    def losses_on_replayed(self, replayed: TrainingStep) -> dict[str, Tensor]:
        # As in the authors' code, the copies' batch norm learns its statistics from the replayed images alone.
        network = replayed.ctx.network
        stable = all_logits(self.stable.in_mode_of(network, replayed.batch.images))
        plastic = all_logits(self.plastic.in_mode_of(network, replayed.batch.images))
        target = surer_logits(stable, plastic, replayed.batch.labels)
        return {"consistency": self.options.weight * functional.mse_loss(all_logits(replayed.student), target)}

    def after_step(self, step: TrainingStep) -> None:
        super().after_step(step)
        self._steps += 1
        decay = min(1 - 1 / (self._steps + 1), self.options.decay)
        for average, rate in ((self.plastic, self.options.plastic_rate), (self.stable, self.options.stable_rate)):
            if torch.rand(()) < rate:
                average.update(step.ctx.network, decay, statistics=False)

    def output_for(self, network: Network, images: Tensor) -> Output:
        return self.stable(images)

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"steps": self._steps}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self._steps = state["steps"]
