"""Finds the loss or the hook from which the first number that is not finite came.

That takes a backward pass for every loss, which is too slow for ordinary training. So the loop only notices that an
epoch has diverged, and the epoch is then repeated under a `DivergenceWatcher`.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from cil_bench.base.errors import DivergedError
from cil_bench.training.context import TrainingStep
from cil_bench.training.learner import Learner
from cil_bench.training.part import watch_step_hooks


class DivergenceWatcher:
    """Wraps the hooks of a learner's parts, and raises `DivergedError` at the first one that is to blame.

    It lets the epochs before `from_epoch` pass unexamined. That counts from 0, as `Context.epoch` does.
    """

    def __init__(self, learner: Learner, from_epoch: int = 0) -> None:
        self._learner = learner
        self._from_epoch = from_epoch
        self._step: TrainingStep | None = None
        # These are the lengths of the losses' gradients, in this step and in the one before.
        self._lengths: dict[str, float] = {}
        self._earlier_lengths: dict[str, float] = {}
        for name, part in learner.parts.items():
            part.losses = partial(self._watched_losses, name, part.losses)  # type: ignore[method-assign]
            watch_step_hooks(name, part, self._watched_hook)

    def _watched_losses(
        self, part: str, hook: Callable[[TrainingStep], dict[str, Tensor]], step: TrainingStep
    ) -> dict[str, Tensor]:
        losses = hook(step)
        # Validation computes the losses without gradients.
        if step.ctx.epoch < self._from_epoch or not torch.is_grad_enabled():
            return losses
        if step is not self._step:
            self._step = step
            self._earlier_lengths = self._lengths
            self._lengths = {}
        for name, loss in losses.items():
            self._examine(f"the {name} loss" if name == part else f"the {name} loss of {part}", loss, step)
        return losses

    def _examine(self, subject: str, loss: Tensor, step: TrainingStep) -> None:
        """Raises if the loss or its gradient is not finite. `subject` is what a message calls it."""
        if not loss.isfinite():
            shown = "NaN" if loss.isnan() else "infinite"
            raise DivergedError(f"{subject} became {shown} in {_place(step)}. {self._advice_on_value(step)}")
        weights = [weight for weight in self._weights() if weight.requires_grad]
        if not loss.requires_grad or not weights:
            return
        gradients = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
        if not _are_finite(list(gradients)):
            problem = f"the gradient of {subject} is not finite in {_place(step)}, though its value is {loss.item():g}."
            advice = "Look for a root, a logarithm or a division at 0, also in a branch that `where` discards."
            raise DivergedError(f"{problem} {advice} If the value is huge, lower train.lr or the loss's weight.")
        self._lengths[subject] = get_total_norm(gradients).item()

    def _advice_on_value(self, step: TrainingStep) -> str:
        """Tells a loss that is at fault itself from one that was handed the outputs of a spoilt network."""
        if step.student.logits.isfinite().all():
            return "The network's logits were finite, so look at how it is computed, or lower train.lr or its weight."
        advice = "Lower train.lr or the loss's weight."
        if len(self._earlier_lengths) < 2:
            return advice
        steepest = max(self._earlier_lengths, key=self._earlier_lengths.__getitem__)
        return f"In the step before, {steepest} had the largest gradient. Lower train.lr or that loss's weight."

    def _watched_hook(self, title: str, hook: Callable[[TrainingStep], None], step: TrainingStep) -> None:
        is_examined = step.ctx.epoch >= self._from_epoch and not self._first_not_finite()
        hook(step)
        if is_examined and (spoilt := self._first_not_finite()):
            raise DivergedError(f"{title} left numbers that are not finite in {spoilt}, in {_place(step)}.")

    def _weights(self) -> list[nn.Parameter]:
        return [weight for group in self._learner.groups().values() for weight in group]

    def _first_not_finite(self) -> str | None:
        """Returns the name of the first weight or gradient that is not finite."""
        tensors = self._learner.named_tensors()
        return next((name for name, tensor in tensors.items() if not tensor.isfinite().all()), None)


def _are_finite(tensors: list[Tensor]) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in tensors)


def _place(step: TrainingStep) -> str:
    return f"task {step.ctx.task + 1}, epoch {step.ctx.epoch + 1}"
