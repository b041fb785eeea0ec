"""The memory-efficient expandable model: MEMO (Zhou et al., 2023). Its head is in `heads/expanding.py`."""

import copy
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from cil_bench.api import Adapter, Network, Part
from cil_methods.rehearsal.options import StageCopiesOptions


class EarlierStages(Adapter):
    """Keeps a frozen copy of one stage from each earlier task, and runs them all on that stage's input.

    Their outputs pass through the rest of the backbone as further images of the batch.
    """

    def __init__(self, stage: nn.Module) -> None:
        super().__init__()
        self.copies = nn.ModuleList()
        self._tasks = 0
        # They are in a tuple, or torch would store them. The blank is copied now, before the stage has any hooks.
        self._stage_and_blank = (stage, copy.deepcopy(stage))

    def grow(self, classes: int) -> None:
        if self._tasks:
            stage, blank = self._stage_and_blank
            frozen = copy.deepcopy(blank).requires_grad_(False).eval()
            frozen.load_state_dict(stage.state_dict())
            self.copies.append(frozen)
        self._tasks += 1

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return ()

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        return torch.cat([*(stage(inputs) for stage in self.copies), output])


class _SideBySide(Adapter):
    """Turns the further images that `EarlierStages` has made into further channels of the feature map."""

    def around(self, backbone: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        return torch.cat(backbone(inputs).split(len(inputs)), 1)


class StageCopies(Part):
    """Gives every task a last stage of its own, which starts as the task before left it."""

    options: StageCopiesOptions

    def attach(self, network: Network) -> None:
        *_, (name, stage) = network.layers(self.options.stage).items()
        network.add_adapter(name, EarlierStages(stage))
        network.wrap_backbone(_SideBySide())
