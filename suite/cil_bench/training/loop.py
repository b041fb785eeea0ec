"""The one training loop, which takes a learner through the phases and epochs of a task."""

import copy
import math
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cil_bench.base.errors import DivergedError
from cil_bench.base.hashing import derive_seed
from cil_bench.data.augmentation.mixing import mixed_at_random
from cil_bench.data.images import Images
from cil_bench.networks.network import Network
from cil_bench.training.compiled import begin_step, compiled_feature_map, is_compilable
from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner, State
from cil_bench.training.part import merged_by_name, overrides
from cil_bench.training.phase import (
    Phase,
    cosine_factor,
    epochs_since_best,
    main_phase,
    make_optimizer,
    rate_factor,
    warm_up_factor,
)
from cil_bench.training.step_budget import within_budget

# The validation loss is logged under this name, beside the parts' losses.
VALIDATION = "validation"


class TaskTraining:
    """Trains one task, an epoch at a time. Between epochs, `state` is all that is needed to continue.

    Attributes:
        settings: The spec's `train` for this task.
        parts: The parts that have a say in this task's training, by name.
        losses: Each finished epoch's mean losses, by name.
    """

    def __init__(self, learner: Learner, ctx: Context) -> None:
        self.learner = learner
        self.ctx = ctx
        self.settings = learner.trial.train.of_task(ctx.task)
        self.parts = learner.training_parts()
        self.losses: list[dict[str, float]] = []
        # This picks the steps to take from those of an epoch. A real run takes all, and `estimate` times a few.
        self.choose_steps: Callable[[Iterator[TrainingStep]], Iterator[TrainingStep]] = iter
        self._phases: list[Phase] | None = None
        # These are the index of the current phase, and how many of the task's epochs came before it.
        self._phase = 0
        self._phase_start = 0
        self._optimizer: torch.optim.Optimizer | None = None
        # Under early stopping, this is the learner's state after the phase's best epoch so far.
        self._best: State | None = None

    def begin(self) -> list[Phase]:
        """Runs the hooks that open the task, unless they have run, and returns its phases."""
        if self._phases is None:
            self.learner.begin_task(self.ctx)
            self._phases = self._planned_phases()
            self.ctx._logbook.close(epoch=0)
        return self._phases

    def _planned_phases(self) -> list[Phase]:
        """Lets each part in turn change the plan, and returns the phases that have any epochs."""
        phases = [main_phase(self.settings, self.ctx.train)]
        for part in self.learner.seeded(self.parts, "phases"):
            phases = part.phases(self.ctx, phases)
        phases = within_budget([phase for phase in phases if phase.epochs], self.settings)
        if self.settings.online and not self.learner.trial.starts_over:
            _refuse_unless_one_pass(phases, self.ctx.train)
        self.ctx.epochs = sum(phase.epochs for phase in phases)
        if not len(self.ctx._validation) and any(phase.needs_validation for phase in phases):
            self.ctx.notes.append("Early stopping and plateaus were off, as there are no validation images.")
        return phases

    def epochs(self, resume: State | None = None) -> Iterator[None]:
        """Trains the task from its start, or from the `state` to `resume`, and yields after every epoch."""
        ctx = self.ctx
        phases = self.begin()
        if resume:
            self.load(resume)
        for phase in phases[self._phase :]:
            for part in self.learner.seeded(self.parts, "begin_phase", self._phase):
                phase = part.begin_phase(ctx, phase)
            ctx.phase = phase
            self.learner.unfreeze_only(phase.rates)
            self._optimizer = make_optimizer(phase, self.settings, self.learner.groups())
            is_within_phase = ctx.epoch > self._phase_start
            if resume and self._optimizer and is_within_phase:
                self._optimizer.load_state_dict(resume["optimizer"])
            elif self._optimizer:
                self.learner.moments.give_to(self._optimizer, ctx.network)
            while self._epoch_leaves_more(phase):
                yield
            # A phase ends before its last epoch yields, so that no stored state lies between the two.
            self._end_phase(phase)
            yield

    def end(self) -> None:
        """Runs the hooks that end the task."""
        self.learner.end_task(self.ctx)
        self.ctx._logbook.close(self.ctx.epoch)

    @property
    def logged(self) -> list[dict[str, Any]]:
        """The numbers that parts have logged so far, each with its `epoch`, `name` and `value`."""
        return self.ctx._logbook.entries

    @property
    def share_done(self) -> float:
        """The share of the task's training that is done. It counts images, as some phases have many epochs over few."""
        phases = self.begin()
        images_by_phase = [phase.epochs * len(phase.data) for phase in phases]
        done = sum(images_by_phase[: self._phase])
        if self._phase < len(phases):
            done += (self.ctx.epoch - self._phase_start) * len(phases[self._phase].data)
        return done / max(sum(images_by_phase), 1)

    def state(self) -> State:
        """Returns what a checkpoint within the task stores."""
        return {
            "learner": self.learner.state(self.parts),
            "optimizer": self._optimizer.state_dict() if self._optimizer else None,
            "best": self._best,
            "phase": [self._phase, self._phase_start],
            "epochs": self.ctx.epochs,
            "losses": self.losses,
            "logged": self.logged,
            "notes": self.ctx.notes,
            "restarts": self.ctx._restarts,
            "obstacles": self.learner.sharing.obstacles,
        }

    def load(self, state: State) -> None:
        """Takes over a `state`, except the optimiser's, which `epochs` loads once it has built one."""
        self.learner.load(state["learner"])
        self._best = state["best"]
        self._phase, self._phase_start = state["phase"]
        self.losses = state["losses"]
        self.ctx._logbook.entries = state.get("logged", [])
        self.ctx.notes = state["notes"]
        self.ctx.epoch = len(self.losses)
        self.ctx.epochs = state["epochs"]
        self.ctx._restarts = state["restarts"]
        self.learner.sharing.obstacles |= state["obstacles"]

    def _epoch_leaves_more(self, phase: Phase) -> bool:
        """Runs an epoch with its hooks and its validation, and returns whether the phase goes on."""
        ctx = self.ctx
        self.losses.append(self._train_epoch(phase))
        ctx.epoch += 1
        for part in self.learner.seeded(self.parts, "end_epoch", ctx.epoch):
            part.end_epoch(ctx)
        ctx._logbook.close(ctx.epoch)
        if phase.needs_validation and len(ctx._validation):
            self.losses[-1][VALIDATION] = self._validation_loss()
            stalled_epochs = epochs_since_best(self._validation_losses())
            if phase.patience and stalled_epochs == 0:
                self._best = copy.deepcopy(self.learner.state(self.parts))
            if stalled_epochs == phase.patience:
                return False
        return ctx.epoch < self._phase_start + phase.epochs

    def _end_phase(self, phase: Phase) -> None:
        """Goes back to the best epoch if the phase stops early, runs `end_phase`, and moves on to the next phase."""
        ctx = self.ctx
        if self._best:
            self.learner.load(self._best)
        if self._optimizer and self.settings.keep_optimizer:
            self.learner.moments.take_from(self._optimizer, ctx.network)
        skipped_epochs = self._phase_start + phase.epochs - ctx.epoch
        ctx.epochs -= skipped_epochs
        for part in self.learner.seeded(self.parts, "end_phase", self._phase):
            part.end_phase(ctx, phase)
        ctx._logbook.close(ctx.epoch)
        self._phase += 1
        self._phase_start = ctx.epoch
        self._optimizer = None
        self._best = None
        ctx.phase = None

    def _validation_losses(self) -> list[tuple[int, float]]:
        """Returns this phase's validation losses, each after minus the number of restarts up to its epoch.

        Compared as pairs, a loss after `ctx.restart_validation()` is then lower than any before it.
        """
        pairs = []
        for epoch, losses in enumerate(self.losses, 1):
            if epoch > self._phase_start and VALIDATION in losses:
                restarts = bisect(self.ctx._restarts, epoch)
                pairs.append((-restarts, losses[VALIDATION]))
        return pairs

    @torch.no_grad()
    def _validation_loss(self) -> float:
        """Returns the sum of all losses on the validation images, with the same random draws after every epoch."""
        ctx = self.ctx
        self.learner.seed(VALIDATION, ctx.task)
        # What a part logs in `losses` is about the training batches.
        with ctx._logbook.muted():
            steps = ctx.steps(ctx._validation)
            by_batch = [len(step.batch.labels) * sum(self._losses(step).values()) for step in steps]
        return self._finite(VALIDATION, float(sum(by_batch)) / len(ctx._validation), ctx.epoch)

    def _train_epoch(self, phase: Phase) -> dict[str, float]:
        """Takes one epoch's steps, and returns the mean of each loss. There are none if nothing trains."""
        ctx = self.ctx
        optimizer = self._optimizer
        if optimizer is None:
            return {}
        epoch = ctx.epoch - self._phase_start
        _scale_rates(optimizer, rate_factor(phase, self.settings, epoch, self._validation_losses()))
        steps_before = epoch * self.settings.steps_per_epoch(len(phase.data))
        steps_left = phase.steps - steps_before if phase.steps else None
        parameters = [*ctx.network.parameters(), *self.learner.groups()["parts"]]
        differentiated = self._differentiated_weights(optimizer)
        totals: dict[str, Tensor] = {}
        steps = 0
        ctx.network.train()
        for step in self.choose_steps(islice(self._steps(phase, ctx._feeder), steps_left)):
            if phase.steps and phase.schedule == "cosine":
                # A budget may be spent within one epoch, as an online task is, so the cosine falls with every step.
                share_done = (steps_before + steps) / phase.steps
                _scale_rates(optimizer, warm_up_factor(self.settings, epoch) * cosine_factor(share_done))
            losses = self._take_step(step, optimizer, parameters, differentiated)
            # They are summed on the device, because reading a loss here would make every step wait for the GPU.
            for name, loss in losses.items():
                totals[name] = loss.detach() + totals.get(name, 0)
            steps += 1
        ctx.network.eval()
        means = {name: self._finite(name, total.item() / steps, ctx.epoch + 1) for name, total in totals.items()}
        self._require_finite_weights(optimizer)
        return means

    def _require_finite_weights(self, optimizer: torch.optim.Optimizer) -> None:
        """Ends the trial if the epoch's last step spoilt a weight, which no loss shows and no checkpoint may store."""
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        if not torch.nn.utils.get_total_norm(weights).isfinite():
            where = f"task {self.ctx.task + 1}, epoch {self.ctx.epoch + 1}"
            raise DivergedError(f"the weights stopped being finite in {where}. Lower train.lr.")

    def _differentiated_weights(self, optimizer: torch.optim.Optimizer) -> list[Tensor] | None:
        """Returns the weights whose gradients a step needs, or None for all.

        A group at a rate of 0 needs none, unless clipping, a part or the next phase's optimiser would read them.
        """
        moving = [group for group in optimizer.param_groups if group["initial_lr"]]
        are_read = self.settings.clip_norm or self.settings.keep_optimizer or self._has_part_before_step()
        if are_read or not 0 < len(moving) < len(optimizer.param_groups):
            return None
        return [weight for group in moving for weight in group["params"] if weight.requires_grad]

    def _has_part_before_step(self) -> bool:
        return any(overrides(part, "before_step") for part in self.parts.values())

    def _take_step(
        self,
        step: TrainingStep,
        optimizer: torch.optim.Optimizer,
        parameters: list[torch.nn.Parameter],
        differentiated: list[Tensor] | None,
    ) -> dict[str, Tensor]:
        """Updates the weights on one batch, and returns its losses. `train.clip_norm` applies to all `parameters`."""
        losses = self._losses(step)
        torch.stack(list(losses.values())).sum().backward(inputs=differentiated)
        for part in self.parts.values():
            part.before_step(step)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(parameters, self.settings.clip_norm)
        optimizer.step()
        for part in self.parts.values():
            part.after_step(step)
        optimizer.zero_grad()
        return losses

    def _losses(self, step: TrainingStep) -> dict[str, Tensor]:
        """Returns all parts' losses by name, times the phase's `loss_weights`."""
        weights = self.ctx.phase.loss_weights if self.ctx.phase else {}
        default_weight = weights.get("*", 1)
        by_part = {}
        for part_name, part in self.parts.items():
            weight = weights.get(part_name, default_weight)
            if weight == 1:
                by_part[part_name] = part.losses(step)
            elif weight != 0:
                by_part[part_name] = {name: weight * loss for name, loss in part.losses(step).items()}
        losses = merged_by_name(by_part, reserved=[VALIDATION])
        if not losses:
            raise RuntimeError("No part of this method gives a loss.")
        return losses

    def _finite(self, name: str, loss: float, epoch: int) -> float:
        """Returns the loss, or ends the trial if it is NaN or infinite."""
        if not math.isfinite(loss):
            where = f"task {self.ctx.task + 1}, epoch {epoch}"
            shown = "NaN" if math.isnan(loss) else "infinite"
            raise DivergedError(f"the {name} loss became {shown} in {where}. Lower train.lr or the loss's weight.")
        return loss

    def _steps(self, phase: Phase, feeder: Feeder) -> Iterator[TrainingStep]:
        """Yields the next epoch's batches, shuffled, augmented and prepared by the parts."""
        ctx = self.ctx
        self.learner.seed("steps", ctx.task, ctx.epoch)
        # Batches have a generator of their own, so they are the same whatever random numbers the parts draw.
        generator = torch.Generator().manual_seed(derive_seed(self.learner.trial.seed, "batches", ctx.task, ctx.epoch))
        mixing = np.random.default_rng(derive_seed(self.learner.trial.seed, "mixing", ctx.task, ctx.epoch))
        preparing = [part for part in self.parts.values() if overrides(part, "prepare")]
        compiled = self._compiled_backbone()
        first_size = None
        for batch, cached in feeder.shuffled(phase.data, ctx.network, generator, may_cache=not preparing):
            if self.settings.augment.mixes:
                batch = mixed_at_random(batch, self.settings.augment, mixing)
            for part in preparing:
                batch = part.prepare(batch)
            if first_size is None:
                first_size = len(batch.labels)
            if compiled:
                begin_step()
            # Another size, as of an epoch's last batch, would be compiled anew for a single step.
            has_usual_size = len(batch.labels) == first_size
            yield TrainingStep(ctx, batch, cached, compiled if has_usual_size else None)

    def _compiled_backbone(self) -> Callable[[Network, Tensor], Tensor] | None:
        """Returns a compiled `Network.feature_map`, if the spec asks for one and the backbone allows it."""
        if not self.settings.compile or not is_compilable(self.ctx.network):
            return None
        # A part that acts between the backward pass and the update may run passes of its own.
        return partial(compiled_feature_map, graphs=not self._has_part_before_step())


def _refuse_unless_one_pass(phases: list[Phase], arriving: Images) -> None:
    """Stops a part that has broken its word, as the trial would pass for online and count other images as arrivals."""
    if sum(phase.epochs for phase in phases) > 1 or any(phase.data is not arriving for phase in phases):
        raise RuntimeError("A part declares `task_passes = 0`, but changes the epochs or images of an online task.")


def _scale_rates(optimizer: torch.optim.Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["initial_lr"] * factor
