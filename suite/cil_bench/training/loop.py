"""The one training loop."""

import copy
import math
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from cil_bench.base.errors import DivergedError
from cil_bench.base.hashing import derive_seed
from cil_bench.networks.network import Network
from cil_bench.training.compiled import begin_step, compiled_feature_map, is_compilable
from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner, State
from cil_bench.training.part import merged_by_name, overrides
from cil_bench.training.phase import Phase, epochs_since_best, main_phase, make_optimizer, rate_factor

VALIDATION = "validation"


class TaskTraining:
    """Trains one task, an epoch at a time. Between epochs, `state` is all that is needed to continue."""

    def __init__(self, learner: Learner, ctx: Context) -> None:
        self.learner = learner
        self.ctx = ctx
        self.settings = learner.trial.train.of_task(ctx.task)
        self.parts = learner.training_parts()
        self.losses: list[dict[str, float]] = []
        """Each finished epoch's mean losses."""
        # This picks the steps to take from those of an epoch. A real run takes all, and `estimate` times a few.
        self.choose_steps: Callable[[Iterator[TrainingStep]], Iterator[TrainingStep]] = iter
        self._phases: list[Phase] | None = None
        self._phase = self._phase_start = 0
        self._optimizer: torch.optim.Optimizer | None = None
        self._best: State | None = None

    def begin(self) -> list[Phase]:
        """Runs the hooks that open the task, unless they have run, and returns its phases."""
        if self._phases is None:
            self._phases = self._planned_phases()
        return self._phases

    def _planned_phases(self) -> list[Phase]:
        self.learner.begin_task(self.ctx)
        phases = [main_phase(self.settings, self.ctx.train)]
        for part in self.learner.seeded(self.parts, "phases"):
            phases = part.phases(self.ctx, phases)
        self.ctx.epochs = sum(phase.epochs for phase in phases)
        if not len(self.ctx._validation) and any(phase.needs_validation for phase in phases):
            self.ctx.notes.append("Early stopping and plateaus were off, as there are no validation images.")
        return [phase for phase in phases if phase.epochs]

    def epochs(self, resume: State | None = None) -> Iterator[None]:
        """Yields after every epoch."""
        ctx = self.ctx
        phases = self.begin()
        if resume:
            self.load(resume)
        for phase in phases[self._phase :]:
            ctx.phase = phase
            self.learner.unfreeze_only(phase.rates)
            self._optimizer = make_optimizer(phase, self.settings, self.learner.groups())
            if resume and self._optimizer and ctx.epoch > self._phase_start:
                self._optimizer.load_state_dict(resume["optimizer"])
            while self._epoch_leaves_more(phase):
                yield
            self._end_phase(phase)
            yield

    @property
    def share_done(self) -> float:
        """By images, as some phases have many epochs over a few."""
        phases = self.begin()
        sizes = [phase.epochs * len(phase.data) for phase in phases]
        done = sum(sizes[: self._phase])
        if self._phase < len(phases):
            done += (self.ctx.epoch - self._phase_start) * len(phases[self._phase].data)
        return done / max(sum(sizes), 1)

    def state(self) -> State:
        return {
            "learner": self.learner.state(self.parts),
            "optimizer": self._optimizer.state_dict() if self._optimizer else None,
            "best": self._best,
            "phase": [self._phase, self._phase_start],
            "epochs": self.ctx.epochs,
            "losses": self.losses,
            "notes": self.ctx.notes,
            "restarts": self.ctx._restarts,
            "obstacles": self.learner.sharing.obstacles,
        }

    def load(self, state: State) -> None:
        self.learner.load(state["learner"])
        self._best = state["best"]
        (self._phase, self._phase_start) = state["phase"]
        self.losses = state["losses"]
        self.ctx.notes = state["notes"]
        self.ctx.epoch = len(self.losses)
        self.ctx.epochs = state["epochs"]
        self.ctx._restarts = state["restarts"]
        self.learner.sharing.obstacles |= state["obstacles"]

    def _epoch_leaves_more(self, phase: Phase) -> bool:
        """Runs an epoch, and says whether the phase goes on."""
        ctx = self.ctx
        self.losses.append(self._train_epoch(phase))
        ctx.epoch += 1
        for part in self.learner.seeded(self.parts, "end_epoch", ctx.epoch):
            part.end_epoch(ctx)
        if phase.needs_validation and len(ctx._validation):
            self.losses[-1][VALIDATION] = self._validation_loss()
            stalled = epochs_since_best(self._validation_losses())
            if phase.patience and not stalled:
                self._best = copy.deepcopy(self.learner.state(self.parts))
            if stalled == phase.patience:
                return False
        return ctx.epoch < self._phase_start + phase.epochs

    def _end_phase(self, phase: Phase) -> None:
        ctx = self.ctx
        if self._best:
            self.learner.load(self._best)
        ctx.epochs -= self._phase_start + phase.epochs - ctx.epoch
        for part in self.learner.seeded(self.parts, "end_phase", self._phase):
            part.end_phase(ctx, phase)
        self._phase = self._phase + 1
        self._phase_start = ctx.epoch
        self._optimizer = self._best = ctx.phase = None

    def _validation_losses(self) -> list[tuple[int, float]]:
        """This phase's. One after a restart counts as lower than any before it."""
        epochs = list(enumerate(self.losses, 1))[self._phase_start :]
        return [(-bisect(self.ctx._restarts, n), losses[VALIDATION]) for n, losses in epochs if VALIDATION in losses]

    @torch.no_grad()
    def _validation_loss(self) -> float:
        """The whole training loss, with the same random draws after every epoch."""
        ctx = self.ctx
        self.learner.seed(VALIDATION, ctx.task)
        sums = [len(step.batch.labels) * sum(self._losses(step).values()) for step in ctx.steps(ctx._validation)]
        return self._finite(VALIDATION, float(sum(sums)) / len(ctx._validation), ctx.epoch)

    def _train_epoch(self, phase: Phase) -> dict[str, float]:
        ctx = self.ctx
        optimizer = self._optimizer
        if optimizer is None:
            return {}
        factor = rate_factor(phase, self.settings, ctx.epoch - self._phase_start, self._validation_losses())
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * factor
        totals: dict[str, Tensor] = {}
        steps = 0
        clipped = [*ctx.network.parameters(), *self.learner.groups()["parts"]]
        ctx.network.train()
        for step in self.choose_steps(self._steps(phase, ctx._feeder)):
            losses = self._losses(step)
            torch.stack(list(losses.values())).sum().backward()
            for part in self.parts.values():
                part.before_step(step)
            if self.settings.clip_norm:
                torch.nn.utils.clip_grad_norm_(clipped, self.settings.clip_norm)
            optimizer.step()
            for part in self.parts.values():
                part.after_step(step)
            optimizer.zero_grad()
            # Summed on the device: reading a loss here would make every step wait for the GPU.
            for name, loss in losses.items():
                totals[name] = loss.detach() + totals.get(name, 0)
            steps += 1
        ctx.network.eval()
        return {name: self._finite(name, total.item() / steps, ctx.epoch + 1) for name, total in totals.items()}

    def _losses(self, step: TrainingStep) -> dict[str, Tensor]:
        weights = self.ctx.phase.loss_weights if self.ctx.phase else {}
        by_part = {}
        for name, part in self.parts.items():
            weight = weights.get(name, weights.get("*", 1))
            own = part.losses(step) if weight else {}
            by_part[name] = own if weight == 1 else {kind: weight * loss for kind, loss in own.items()}
        losses = merged_by_name(by_part, reserved=[VALIDATION])
        if not losses:
            raise RuntimeError("No part of this method gives a loss.")
        return losses

    def _finite(self, name: str, loss: float, epoch: int) -> float:
        if not math.isfinite(loss):
            where = f"task {self.ctx.task + 1}, epoch {epoch}"
            shown = "NaN" if math.isnan(loss) else "infinite"
            raise DivergedError(f"the {name} loss became {shown} in {where}. Lower train.lr or the loss's weight.")
        return loss

    def _steps(self, phase: Phase, feeder: Feeder) -> Iterator[TrainingStep]:
        ctx = self.ctx
        self.learner.seed("steps", ctx.task, ctx.epoch)
        generator = torch.Generator().manual_seed(derive_seed(self.learner.trial.seed, "batches", ctx.task, ctx.epoch))
        preparing = [part for part in self.parts.values() if overrides(part, "prepare")]
        compiled = self._compiler()
        full_size = None
        for batch, cached in feeder.shuffled(phase.data, ctx.network, generator, may_cache=not preparing):
            for part in preparing:
                batch = part.prepare(batch)
            # Each other size, as of an epoch's last batch, would be compiled anew for one step.
            full_size = full_size or len(batch.labels)
            if compiled:
                begin_step()
            yield TrainingStep(ctx, batch, cached, compiled if len(batch.labels) == full_size else None)

    def _compiler(self) -> Callable[[Network, Tensor], Tensor] | None:
        if not self.settings.compile or not is_compilable(self.ctx.network):
            return None
        # A part that acts between the backward pass and the update may run passes of its own.
        graphs = not any(overrides(part, "before_step") for part in self.parts.values())
        return partial(compiled_feature_map, graphs=graphs)
