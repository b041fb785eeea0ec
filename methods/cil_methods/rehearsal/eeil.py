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
    """Adds a last phase on the memory, and on as many images of each new class as it has of an old one."""

    options: BalancedPhaseOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        stored = ctx.memory.images
        labels = ctx.train.labels
        count = math.ceil(len(stored) / ctx.classes.start)
        chosen = []
        for label in ctx.classes:
            rows = (labels == label).nonzero()[:, 0]
            chosen.append(rows[torch.randperm(len(rows))[:count]])
        sample = ctx.train.subset(torch.cat(chosen))
        epochs = math.ceil(self.options.share * plan[-1].epochs)
        # Early stopping would judge this phase by the new classes' validation images alone, and undo it.
        balanced = replace(plan[-1], name="balanced", data=stored + sample, epochs=epochs, patience=None)
        return [*plan, balanced.scaled(self.options.lr_factor)]
