"""Each watches one learner as it trains, for one kind of fault."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.learner import Learner
from cil_bench.training.loop import VALIDATION
from cil_bench.training.phase import Phase


class GradientWatcher:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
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
        parameters = [p for group in self._learner.groups().values() for p in group if p.requires_grad]
        for name, loss in losses.items() if torch.is_grad_enabled() else ():
            # A loss that is 0 may rightly have no gradient.
            if loss.item() and (part, name) not in self._trained:
                self._counted[part, name] = None
                if loss.requires_grad:
                    gradients = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
                    self._trained |= {(part, name)} if any(gradient.any() for gradient in gradients) else set()
        return losses


class NameWatcher:
    """Parts' losses and variants count whatever they are called, but one name for two things misleads."""

    def __init__(self, learner: Learner) -> None:
        self._owners: dict[tuple[str, str, object], dict[str, None]] = defaultdict(dict)
        for name, part in learner.parts.items():
            part.losses = partial(self._named, "loss", name, part.losses)  # type: ignore[method-assign]
            part.variants = partial(self._named, "variant", name, part.variants)  # type: ignore[method-assign]

    def faults(self) -> Iterator[str]:
        yield from dict.fromkeys(
            f"{' and '.join(owners)} both have a {kind} named '{name}'. Both count, but rename one."
            for (kind, name, _), owners in self._owners.items()
            if len(owners) > 1
        )

    def _named(self, kind: str, part: str, hook: Callable[..., dict[str, Tensor]], shown: object) -> dict[str, Tensor]:
        named = hook(shown)
        # In a phase that switches one part's loss off, another may give its own form of it.
        ctx = shown.ctx if isinstance(shown, TrainingStep) else None
        when = (ctx.task, ctx.phase.name) if ctx and ctx.phase else None
        for name in named:
            owners = ["the loop"] * (kind == "loss" and name == VALIDATION) + [part]
            self._owners[kind, name, when] |= dict.fromkeys(owners)
        return named


class StepWatcher:
    """Finds weights that look as if they trained, and never move."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._start = {parameter: parameter.detach().clone() for parameter in self._own().values()}
        self._reached: set[nn.Parameter] = set()
        self._added = [*learner.network._added, *learner.network.encoder.adapters.parameters()]
        for parameter in [*self._start, *self._added]:
            if parameter.requires_grad:
                parameter.register_post_accumulate_grad_hook(self._reached.add)

    def faults(self) -> Iterator[str]:
        trained = set(self._learner.groups()["parts"])
        for name, parameter in self._own().items():
            if parameter in self._reached - trained and torch.equal(parameter, self._start[parameter]):
                yield f"{name} gets a gradient, but never moves. Return it from the part's trained_parameters."
        if self._added and not self._reached.intersection(self._added) and any(p.requires_grad for p in self._added):
            yield "the parameters that were added to the network get no gradient. Does its forward pass use them?"

    def _own(self) -> dict[str, nn.Parameter]:
        return dict(nn.ModuleDict(self._learner.parts).named_parameters())


class FrozenWatcher:
    """For one task. Build it before any part's hook has run."""

    def __init__(self, learner: Learner, ctx: Context, probe: Tensor) -> None:
        self._ctx = ctx
        self._stages = tuple(f"{stage}." for stage in learner.trial.backbone.frozen)
        self._probe = probe
        self._fitted = [group for part in learner.parts.values() for group in part.options.fits]
        self._meant_to_train = {id(p) for group in ctx.network.groups().values() for p in group}
        self._taught = self._teachers_logits()
        self._before = copy.deepcopy(self._always_frozen())
        self._weights = {parameter: parameter.detach().clone() for parameter in ctx.network.parameters()}

    def faults(self, phases: list[Phase]) -> Iterator[str]:
        now = self._always_frozen()
        if moved := [name for name, value in self._before.items() if not torch.equal(value, now[name])]:
            yield f"{moved[0]} is frozen, but it changed in task {self._ctx.task + 1}."
        elif not torch.equal(self._taught, self._teachers_logits()):
            yield "the teacher's outputs follow the student. A hook that is a closure does that: use an Adapter."
        # A part may set the new classes' weights itself, whether or not they train.
        trained = {"new_classes", *self._fitted, *(group for phase in phases for group in phase.rates)}
        for group, parameters in self._ctx.network.groups().items():
            if group not in trained and any(not torch.equal(p, self._weights.get(p, p)) for p in parameters):
                yield f"the group {group} is frozen in every phase, but it changed in task {self._ctx.task + 1}."

    @torch.no_grad()
    def _teachers_logits(self) -> Tensor:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return self._ctx._teacher(self._probe).logits if self._ctx._teacher else torch.empty(0)

    def _always_frozen(self) -> Mapping[str, Tensor]:
        backbone = self._ctx.network.encoder.model.state_dict(keep_vars=True)
        teacher = self._ctx._teacher
        stages = {
            f"the backbone's {name}": value.detach()
            for name, value in backbone.items()
            if name.startswith(self._stages) and id(value) not in self._meant_to_train
        }
        return stages | (teacher.state_dict(prefix="the teacher's ") if teacher else {})
