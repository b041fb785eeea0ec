"""Each watches one learner as it trains, for one kind of fault."""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import torch
from torch import Tensor

from cil_bench.training.context import Context
from cil_bench.training.learner import Learner
from cil_bench.training.part import TrainingStep
from cil_bench.training.phase import Phase


class GradientWatcher:
    def __init__(self, learner: Learner) -> None:
        self._counted: dict[tuple[str, str], None] = {}
        self._trained: set[tuple[str, str]] = set()
        for name, part in learner.parts.items():
            part.losses = partial(self._losses, name, part.losses)  # type: ignore[method-assign]

    def faults(self) -> Iterator[str]:
        for part, loss in self._counted.keys() - self._trained:
            yield f"{part}'s loss '{loss}' has no gradient, so it trains nothing. Look for detach, item or no_grad."

    def _losses(
        self, part: str, losses_of: Callable[[TrainingStep], dict[str, Tensor]], step: TrainingStep
    ) -> dict[str, Tensor]:
        losses = losses_of(step)
        parameters = [parameter for parameter in step.ctx.network.parameters() if parameter.requires_grad]
        for name, loss in losses.items() if torch.is_grad_enabled() else ():
            # A loss that is 0 may rightly have no gradient.
            if loss.item() and (part, name) not in self._trained:
                self._counted[part, name] = None
                if loss.requires_grad:
                    gradients = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
                    self._trained |= {(part, name)} if any(gradient.any() for gradient in gradients) else set()
        return losses


class FrozenWatcher:
    """For one task. Build it before any part's hook has run."""

    def __init__(self, learner: Learner, ctx: Context) -> None:
        self._ctx, self._stages = ctx, tuple(f"{stage}." for stage in learner.trial.backbone.frozen)
        self._before = copy.deepcopy(self._always_frozen())
        self._weights = {parameter: parameter.detach().clone() for parameter in ctx.network.parameters()}

    def faults(self, phases: list[Phase]) -> Iterator[str]:
        now = self._always_frozen()
        if moved := [name for name, value in self._before.items() if not torch.equal(value, now[name])]:
            yield f"{moved[0]} is frozen, but it changed in task {self._ctx.task + 1}."
        # A part may set the new classes' weights itself, whether or not they train.
        trained = {"new_classes", *(group for phase in phases for group in phase.rates)}
        for group, parameters in self._ctx.network.groups().items():
            if group not in trained and any(not torch.equal(p, self._weights.get(p, p)) for p in parameters):
                yield f"the group {group} is frozen in every phase, but it changed in task {self._ctx.task + 1}."

    def _always_frozen(self) -> Mapping[str, Tensor]:
        backbone, teacher = self._ctx.network.encoder.model.state_dict(), self._ctx._teacher
        stages = {f"the backbone's {name}": value for name, value in backbone.items() if name.startswith(self._stages)}
        return stages | (teacher.state_dict(prefix="the teacher's ") if teacher else {})
