"""Elastic weight consolidation (Kirkpatrick et al., 2017), with one running Fisher estimate as in FACIL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Part, TrainingStep
from cil_methods.regularisation.held import held_parameters
from cil_methods.regularisation.options import FisherPenaltyOptions


def fisher_penalty(parameters: Sequence[Tensor], anchors: Sequence[Tensor], fisher: Sequence[Tensor]) -> Tensor:
    """½ Σ F (θ − θ*)²."""
    triples = zip(parameters, anchors, fisher, strict=True)
    return torch.stack([(weight * (now - then).square()).sum() for now, then, weight in triples]).sum() / 2


def diagonal_fisher(ctx: Context, images_per_gradient: int | None) -> list[Tensor]:
    """The mean squared gradient of the log-probability of the predicted class, over this task's images."""
    parameters = held_parameters(ctx.network)
    fisher = [torch.zeros_like(parameter) for parameter in parameters]
    # Shuffled, or each batch would hold one class and its gradients would not cancel as they do in training.
    shuffled = ctx.train.subset(torch.randperm(len(ctx.train)))
    size = images_per_gradient or len(shuffled)
    for indices in torch.arange(len(shuffled)).split(size):
        for step in ctx.steps(shuffled.subset(indices)):
            with _as_in_training(ctx.network, images_per_gradient is None and len(step.batch.labels) > 1):
                logits = step.student.logits
            loss = functional.cross_entropy(logits, logits.argmax(1))
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            for total, gradient in zip(fisher, gradients, strict=True):
                total.addcmul_(gradient, gradient, value=len(logits) / len(shuffled))
    return fisher


@contextmanager
def _as_in_training(network: Network, mode: bool) -> Iterator[None]:
    """Batch norm uses the batch's statistics, and updates none of its own.

    With running statistics, directions that it cancels in training get a Fisher large enough to make SGD oscillate.
    """
    norms = [module for module in network.modules() if getattr(module, "track_running_stats", False)]
    network.train(mode)
    for norm in norms:
        norm.track_running_stats = False  # type: ignore[assignment]
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True  # type: ignore[assignment]
        network.eval()


class FisherPenalty(Part):
    options: FisherPenaltyOptions

    def __init__(self, options: FisherPenaltyOptions) -> None:
        super().__init__(options)
        self.fisher: list[Tensor] = []
        self._device = torch.device("cpu")

    def begin_task(self, ctx: Context) -> None:
        self._device = ctx.network.device
        if ctx.task:
            self.set_extra_state(self.fisher)
            self._parameters_now = held_parameters(ctx.network)
            self._anchors = held_parameters(ctx.teacher)

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not self.fisher:
            return {}
        return {
            "fisher_penalty": self.options.weight * fisher_penalty(self._parameters_now, self._anchors, self.fisher)
        }

    def end_task(self, ctx: Context) -> None:
        if not held_parameters(ctx.network):
            return
        keep = self.options.keep
        new = [(1 - keep) * weight for weight in diagonal_fisher(ctx, self.options.images_per_gradient)]
        self.fisher = [now + keep * old for now, old in zip(new, self.fisher, strict=True)] if self.fisher else new

    def get_extra_state(self) -> list[Tensor]:
        return self.fisher

    def set_extra_state(self, state: list[Tensor]) -> None:
        """Checkpoints load onto the CPU: before the task begins, and once more if it is resumed."""
        self.fisher = [weight.to(self._device) for weight in state]
