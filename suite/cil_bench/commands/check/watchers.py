"""Each class here watches one learner as it trains, for one kind of fault."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.learner import Learner
from cil_bench.training.loop import VALIDATION
from cil_bench.training.phase import Phase

_Hook = Callable[..., dict[str, Tensor]]


class GradientWatcher:
    """Finds losses that never give a gradient to any weight that trains. It wraps each part's `losses`."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        # The keys are a part's name and a loss's name. A loss that is always 0 may rightly have no gradient.
        self._has_gradient: dict[tuple[str, str], bool] = {}
        for name, part in learner.parts.items():
            part.losses = partial(self._watched_losses, name, part.losses)  # type: ignore[method-assign]

    def faults(self) -> Iterator[str]:
        for (part, loss), has_gradient in self._has_gradient.items():
            if not has_gradient:
                yield f"{part}'s loss '{loss}' has no gradient, so it trains nothing. Look for detach, item or no_grad."

    def _watched_losses(self, part: str, hook: _Hook, step: TrainingStep) -> dict[str, Tensor]:
        losses = hook(step)
        # Validation computes the losses without gradients.
        if torch.is_grad_enabled():
            for name, loss in losses.items():
                if loss.item() != 0 and not self._has_gradient.get((part, name)):
                    self._has_gradient[part, name] = self._reaches_a_weight(loss)
        return losses

    def _reaches_a_weight(self, loss: Tensor) -> bool:
        if not loss.requires_grad:
            return False
        groups = self._learner.groups().values()
        weights = [weight for group in groups for weight in group if weight.requires_grad]
        gradients = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
        return any(gradient.any() for gradient in gradients)


class _NameUse(NamedTuple):
    """A loss's or variant's name. A loss's counts for one phase of one task."""

    kind: str
    name: str
    task_and_phase: tuple[int, str] | None


class NameWatcher:
    """Finds two losses, or two variants, of one name. Both count, but the name misleads whoever reads the logs."""

    def __init__(self, learner: Learner) -> None:
        self._owners: dict[_NameUse, list[str]] = defaultdict(list)
        for name, part in learner.parts.items():
            part.losses = partial(self._watched_hook, "loss", name, part.losses)  # type: ignore[method-assign]
            part.variants = partial(self._watched_hook, "variant", name, part.variants)  # type: ignore[method-assign]

    def faults(self) -> Iterator[str]:
        for use, owners in self._owners.items():
            if len(owners) > 1:
                yield f"{' and '.join(owners)} both have a {use.kind} named '{use.name}'. Both count, but rename one."

    def _watched_hook(self, kind: str, part: str, hook: _Hook, argument: object) -> dict[str, Tensor]:
        tensors = hook(argument)
        # In a phase that switches one part's loss off, another may give its own form of it.
        task_and_phase = None
        if isinstance(argument, TrainingStep) and argument.ctx.phase:
            task_and_phase = (argument.ctx.task, argument.ctx.phase.name)
        for name in tensors:
            owners = self._owners[_NameUse(kind, name, task_and_phase)]
            if not owners and kind == "loss" and name == VALIDATION:
                owners.append("the loop")
            if part not in owners:
                owners.append(part)
        return tensors


class UnmovedWatcher:
    """Finds weights that look as if they trained, and never move: parts' own, and those added to the network."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._first_values = {weight: weight.detach().clone() for weight in self._parts_weights().values()}
        self._added = [*learner.network._added, *learner.network.encoder.adapters.parameters()]
        self._with_gradient: set[nn.Parameter] = set()
        for weight in [*self._first_values, *self._added]:
            if weight.requires_grad:
                weight.register_post_accumulate_grad_hook(self._with_gradient.add)

    def faults(self) -> Iterator[str]:
        left_out = self._with_gradient - set(self._learner.groups()["parts"])
        for name, weight in self._parts_weights().items():
            if weight in left_out and torch.equal(weight, self._first_values[weight]):
                yield f"{name} gets a gradient, but never moves. Return it from the part's trained_parameters."
        should_train = any(weight.requires_grad for weight in self._added)
        if should_train and self._with_gradient.isdisjoint(self._added):
            yield "the parameters that were added to the network get no gradient. Does its forward pass use them?"

    def _parts_weights(self) -> dict[str, nn.Parameter]:
        return dict(nn.ModuleDict(self._learner.parts).named_parameters())


class FrozenWatcher:
    """Finds frozen weights that change during one task. Build it before any of the task's hooks has run."""

    def __init__(self, learner: Learner, ctx: Context, test_batch: Tensor) -> None:
        self._ctx = ctx
        self._frozen_prefixes = tuple(f"{stage}." for stage in learner.trial.backbone.frozen)
        self._test_batch = test_batch
        self._fitted_groups = [group for part in learner.parts.values() for group in part.options.fits]
        self._trainable_ids = {id(weight) for group in ctx.network.groups().values() for weight in group}
        self._teacher_logits_before = self._teacher_logits()
        self._frozen_before = copy.deepcopy(self._always_frozen())
        self._weights_before = {weight: weight.detach().clone() for weight in ctx.network.parameters()}

    def faults(self, phases: list[Phase]) -> Iterator[str]:
        task_number = self._ctx.task + 1
        frozen_now = self._always_frozen()
        moved = [name for name, value in self._frozen_before.items() if not torch.equal(value, frozen_now[name])]
        if moved:
            yield f"{moved[0]} is frozen, but it changed in task {task_number}."
        elif not torch.equal(self._teacher_logits_before, self._teacher_logits()):
            yield "the teacher's outputs follow the student. A hook that is a closure does that: use an Adapter."
        # A part may set the new classes' weights itself, whether or not they train.
        may_change = {"new_classes", *self._fitted_groups}
        for phase in phases:
            may_change.update(phase.rates)
        for group, weights in self._ctx.network.groups().items():
            if group not in may_change and any(map(self._has_changed, weights)):
                yield f"the group {group} is frozen in every phase, but it changed in task {task_number}."

    def _has_changed(self, weight: nn.Parameter) -> bool:
        return weight in self._weights_before and not torch.equal(weight, self._weights_before[weight])

    @torch.no_grad()
    def _teacher_logits(self) -> Tensor:
        """Returns the teacher's logits for the test batch, always with the same random draws."""
        teacher = self._ctx._teacher
        if teacher is None:
            return torch.empty(0)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return teacher(self._test_batch).logits

    def _always_frozen(self) -> dict[str, Tensor]:
        """Returns the weights and statistics of the frozen stages and the teacher, by the names that a fault shows."""
        frozen = {}
        for name, value in self._ctx.network.encoder.model.state_dict(keep_vars=True).items():
            if name.startswith(self._frozen_prefixes) and id(value) not in self._trainable_ids:
                frozen[f"the backbone's {name}"] = value.detach()
        if self._ctx._teacher is not None:
            frozen |= self._ctx._teacher.state_dict(prefix="the teacher's ")
        return frozen
