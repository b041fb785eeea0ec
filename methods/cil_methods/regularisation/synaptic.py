"""Synaptic intelligence (Zenke et al., 2017). Every tensor here is flat, with an entry for each held weight."""

import torch
from torch import Tensor

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.regularisation.held import held_parameters
from cil_methods.regularisation.options import PathPenaltyOptions


def _flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


class PathPenalty(Part):
    options: PathPenaltyOptions
    importance: Tensor
    anchor: Tensor
    path: Tensor
    """Equation 3: each weight's share in the fall of this task's loss."""

    def __init__(self, options: PathPenaltyOptions) -> None:
        super().__init__(options)
        for name in ("importance", "anchor", "path"):
            self.register_buffer(name, torch.empty(0))

    def begin_task(self, ctx: Context) -> None:
        self._weights: list[Tensor] = [*held_parameters(ctx.network)] or [self.path[:0]]
        self.anchor = _flat(self._weights).detach()
        self.path = torch.zeros_like(self.anchor)
        self.importance = self.importance if ctx.task else torch.zeros_like(self.anchor)

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not step.ctx.task:
            return {}
        return {"path_penalty": self.options.weight * self.importance @ (_flat(self._weights) - self.anchor).square()}

    @torch.no_grad()
    def before_step(self, step: TrainingStep) -> None:
        self._before = _flat(self._weights)
        self._gradient = _flat([torch.zeros_like(w) if w.grad is None else w.grad for w in self._weights])
        if step.ctx.task:
            # The path follows the task's own loss, so the penalty's gradient is taken out again.
            self._gradient -= 2 * self.options.weight * self.importance * (self._before - self.anchor)

    @torch.no_grad()
    def after_step(self, step: TrainingStep) -> None:
        self.path += self._gradient * (self._before - _flat(self._weights))

    @torch.no_grad()
    def end_task(self, ctx: Context) -> None:
        """Equation 5."""
        self.importance += self.path / ((_flat(self._weights) - self.anchor) ** 2 + self.options.damping)
        self.anchor = self.path = self.path.new_empty(0)
