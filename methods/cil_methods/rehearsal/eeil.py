"""End-to-end incremental learning: EEIL (Castro et al., 2018).

Unlike FACIL's, it distils every old task in both phases, and balances class by class.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from cil_bench.api import Context, Part, Phase, TrainingStep
from cil_methods.rehearsal.options import BalancedPhaseOptions, TaskDistillationOptions
from cil_methods.rehearsal.rehearsal import herding


def task_distillation(student: Tensor, teacher: Tensor, tasks: Sequence[range], temperature: float) -> Tensor:
    """Returns EEIL's loss on (batch, classes) logits, summed over the old `tasks`.

    A task's term is the mean binary cross-entropy between the softened predictions among its own classes.
    """
    losses = []
    for task in tasks:
        predicted = (student[:, task.start : task.stop] / temperature).softmax(1)
        target = (teacher[:, task.start : task.stop] / temperature).softmax(1)
        # It is written out, because torch's own raises on NaN where the loop should report the divergence.
        for_class = target * predicted.clamp(min=1e-30).log()
        against_class = (1 - target) * (1 - predicted).clamp(min=1e-7).log()
        losses.append(-(for_class + against_class).mean())
    return torch.stack(losses).sum()


class TaskDistillation(Part):
    """Adds `task_distillation` over all of the teacher's tasks."""

    options: TaskDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        loss = task_distillation(
            step.student.logits, step.teacher.logits, step.ctx.teacher.tasks, self.options.temperature
        )
        return {"task_distillation": self.options.weight * loss}


class BalancedPhase(Part):
    """Adds a last phase on the memory, and on as many herded images of each new class as it has of an old one."""

    options: BalancedPhaseOptions
    herded: Tensor
    """The rows of the task's images that the phase trains on, from its start until the task ends."""

    def __init__(self, options: BalancedPhaseOptions) -> None:
        super().__init__(options)
        self.register_buffer("herded", torch.empty(0, dtype=torch.long))

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        # Herding needs the trained network. Until then, each class's first images give the phase its size.
        first_rows = torch.cat([rows[: _images_per_class(ctx)] for rows in _rows_by_class(ctx)])
        self._planned = ctx.memory.images + ctx.train.subset(first_rows)
        epochs = math.ceil(self.options.share * plan[-1].epochs)
        # Early stopping would judge this phase by the new classes' validation images alone, and undo it.
        balanced = replace(plan[-1], name="balanced", data=self._planned, epochs=epochs, patience=None)
        return [*plan, balanced.scaled(self.options.lr_factor)]

    def begin_phase(self, ctx: Context, phase: Phase) -> Phase:
        if phase.data is not self._planned:
            return phase
        if not len(self.herded):
            embeddings = ctx.embeddings(ctx.train).cpu()
            by_class = [rows[herding(embeddings[rows], _images_per_class(ctx))] for rows in _rows_by_class(ctx)]
            self.herded = torch.cat(by_class).to(ctx.network.device)
        return replace(phase, data=ctx.memory.images + ctx.train.subset(self.herded.cpu()))

    def end_task(self, ctx: Context) -> None:
        self.herded = self.herded[:0]


def _images_per_class(ctx: Context) -> int:
    return math.ceil(len(ctx.memory.images) / ctx.classes.start)


def _rows_by_class(ctx: Context) -> list[Tensor]:
    return [(ctx.train.labels == label).nonzero()[:, 0] for label in ctx.classes]
