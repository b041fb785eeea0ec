"""Elastic weight consolidation: EWC (Kirkpatrick et al., 2017), with one running Fisher estimate as in FACIL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Network, Part, TrainingStep
from cil_methods.regularisation.options import FisherPenaltyOptions


def shared_parameters(network: Network) -> list[nn.Parameter]:
    """Returns the parameters that all tasks share, which are the ones that a penalty on weights holds in place."""
    groups = network.groups()
    return groups["backbone"] + groups["shared"] + groups["adapter"]


def fisher_penalty(parameters: Sequence[Tensor], anchors: Sequence[Tensor], fisher: Sequence[Tensor]) -> Tensor:
    """Returns EWC's penalty ½ Σ F (θ − θ*)². Each list has one tensor for each parameter, in that parameter's shape."""
    terms = [
        (importance * (parameter - anchor).square()).sum()
        for parameter, anchor, importance in zip(parameters, anchors, fisher, strict=True)
    ]
    return torch.stack(terms).sum() / 2


def diagonal_fisher(ctx: Context, images_per_gradient: int | None) -> list[Tensor]:
    """Returns each shared parameter's mean squared gradient of the predicted class's log-probability.

    The mean is over this task's images. A gradient is of `images_per_gradient` images, or else of a whole batch.
    """
    parameters = shared_parameters(ctx.network)
    fisher = [torch.zeros_like(parameter) for parameter in parameters]
    # Shuffled, or each batch would hold one class and its gradients would not cancel as they do in training.
    shuffled = ctx.train.subset(torch.randperm(len(ctx.train)))
    size = images_per_gradient or len(shuffled)
    for indices in torch.arange(len(shuffled)).split(size):
        for step in ctx.steps(shuffled.subset(indices)):
            uses_batch_statistics = images_per_gradient is None and len(step.batch.labels) > 1
            with _as_in_training(ctx.network, uses_batch_statistics):
                logits = step.student.logits
            loss = functional.cross_entropy(logits, logits.argmax(1))
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            for total, gradient in zip(fisher, gradients, strict=True):
                total.addcmul_(gradient, gradient, value=len(logits) / len(shuffled))
    return fisher


@contextmanager
def _as_in_training(network: Network, mode: bool) -> Iterator[None]:
    """If `mode` is true, makes batch norm use the batch's statistics without updating its own.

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
    """Pulls the shared parameters towards the teacher's, and updates their Fisher information after each task."""

    options: FisherPenaltyOptions

    def __init__(self, options: FisherPenaltyOptions) -> None:
        super().__init__(options)
        self.fisher: list[Tensor] = []
        self._device = torch.device("cpu")

    def begin_task(self, ctx: Context) -> None:
        self._device = ctx.network.device
        if ctx.task:
            # This moves the Fisher information to the network's device.
            self.set_extra_state(self.fisher)
            self._parameters_now = shared_parameters(ctx.network)
            self._anchors = shared_parameters(ctx.teacher)

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not self.fisher:
            return {}
        return {
            "fisher_penalty": self.options.weight * fisher_penalty(self._parameters_now, self._anchors, self.fisher)
        }

    def end_task(self, ctx: Context) -> None:
        if not shared_parameters(ctx.network):
            return
        keep = self.options.keep
        new = [(1 - keep) * weight for weight in diagonal_fisher(ctx, self.options.images_per_gradient)]
        if self.fisher:
            new = [now + keep * old for now, old in zip(new, self.fisher, strict=True)]
        self.fisher = new

    def get_extra_state(self) -> list[Tensor]:
        return self.fisher

    def set_extra_state(self, state: list[Tensor]) -> None:
        """Moves the state to the network's device, because checkpoints load onto the CPU."""
        self.fisher = [weight.to(self._device) for weight in state]
