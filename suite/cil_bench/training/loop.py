"""The one training loop."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from cil_bench.errors import DivergedError
from cil_bench.identity import derive_seed
from cil_bench.training.context import Context
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner, State
from cil_bench.training.part import Part, Step
from cil_bench.training.phase import Phase, main_phase, make_optimizer, rate_factor


class TaskTraining:
    """Trains one task, an epoch at a time. Between epochs, `state` is all that is needed to continue."""

    def __init__(self, learner: Learner, ctx: Context) -> None:
        self.learner, self.ctx = learner, ctx
        self.settings = learner.trial.train
        self.parts = learner.training_parts()
        self.losses: list[dict[str, float]] = []
        """Each finished epoch's mean losses."""
        self._optimizer: torch.optim.Optimizer | None = None

    def epochs(self, resume: State | None = None) -> Iterator[None]:
        """Yields after every epoch."""
        ctx = self.ctx
        phases = self._begin()
        if resume:
            self.load(resume)
        first = 0
        for phase in phases:
            ctx.network.unfreeze_only(phase.rates)
            self._optimizer = make_optimizer(phase, self.settings, ctx.network)
            if resume and self._optimizer and first < ctx.epoch < first + phase.epochs:
                self._optimizer.load_state_dict(resume["optimizer"])
            while ctx.epoch < first + phase.epochs:
                self.losses.append(self._train_epoch(phase, ctx.epoch - first))
                ctx.epoch += 1
                for part in self.learner.seeded(self.parts, "end_epoch", ctx.epoch):
                    part.end_epoch(ctx)
                yield
            first += phase.epochs
        self._optimizer = None

    def state(self) -> State:
        return {
            "learner": self.learner.state(self.parts),
            "optimizer": self._optimizer.state_dict() if self._optimizer else None,
            "losses": self.losses,
            "notes": self.ctx.notes,
        }

    def load(self, state: State) -> None:
        self.learner.load(state["learner"])
        self.losses, self.ctx.notes = state["losses"], state["notes"]
        self.ctx.epoch = len(self.losses)

    def _begin(self) -> list[Phase]:
        for part in self.learner.seeded(self.parts, "begin_task"):
            part.begin_task(self.ctx)
        phases = [main_phase(self.settings, self.ctx.train)]
        for part in self.learner.seeded(self.parts, "phases"):
            phases = part.phases(self.ctx, phases)
        self.ctx.epochs = sum(phase.epochs for phase in phases)
        return phases

    def _train_epoch(self, phase: Phase, epoch_in_phase: int) -> dict[str, float]:
        ctx, optimizer = self.ctx, self._optimizer
        if optimizer is None:
            return {}
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * rate_factor(phase, self.settings, epoch_in_phase)
        totals: dict[str, Tensor] = {}
        steps = 0
        ctx.network.train()
        for step in self._steps(phase, ctx._feeder):
            losses = {name: loss for part in self.parts.values() for name, loss in part.losses(step).items()}
            if not losses:
                raise RuntimeError("No part of this method gives a loss.")
            torch.stack(list(losses.values())).sum().backward()
            if self.settings.clip_norm:
                torch.nn.utils.clip_grad_norm_(ctx.network.parameters(), self.settings.clip_norm)
            optimizer.step()
            optimizer.zero_grad()
            # Summed on the device: reading a loss here would make every step wait for the GPU.
            for name, loss in losses.items():
                totals[name] = loss.detach() + totals.get(name, 0)
            steps += 1
        ctx.network.eval()
        means = {name: total.item() / steps for name, total in totals.items()}
        for name, mean in means.items():
            if not math.isfinite(mean):
                where = f"task {ctx.task + 1}, epoch {ctx.epoch + 1}"
                shown = "NaN" if math.isnan(mean) else "infinite"
                raise DivergedError(f"the {name} loss became {shown} in {where}. Lower train.lr or the loss's weight.")
        return means

    def _steps(self, phase: Phase, feeder: Feeder) -> Iterator[Step]:
        ctx = self.ctx
        self.learner.seed("steps", ctx.task, ctx.epoch)
        generator = torch.Generator().manual_seed(derive_seed(self.learner.trial.seed, "batches", ctx.task, ctx.epoch))
        preparing = [part for part in self.parts.values() if type(part).prepare is not Part.prepare]
        for batch, known in feeder.shuffled(phase.data, ctx.network, generator, may_cache=not preparing):
            for part in preparing:
                batch = part.prepare(batch)
            yield Step(ctx, batch, known)
