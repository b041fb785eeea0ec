"""End-to-end incremental learning (Castro et al., 2018).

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
    """The mean binary cross-entropy between each old task's softened predictions, summed over the tasks."""
    losses = []
    for task in tasks:
        own, taught = ((logits[:, task.start : task.stop] / temperature).softmax(1) for logits in (student, teacher))
        # Written out, because torch's own raises on NaN where the loop should report the divergence.
        losses.append(-(taught * own.clamp(min=1e-30).log() + (1 - taught) * (1 - own).clamp(min=1e-7).log()).mean())
    return torch.stack(losses).sum()


class TaskDistillation(Part):
    options: TaskDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        loss = task_distillation(
            step.student.logits, step.teacher.logits, step.ctx.teacher.tasks, self.options.temperature
        )
        return {"task_distillation": self.options.weight * loss}


class BalancedPhase(Part):
    options: BalancedPhaseOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        stored = ctx.memory.images
        labels = ctx.train.labels
        count = math.ceil(len(stored) / ctx.classes.start)
        members = [(labels == label).nonzero()[:, 0] for label in ctx.classes]
        sample = ctx.train.subset(torch.cat([rows[torch.randperm(len(rows))[:count]] for rows in members]))
        epochs = math.ceil(self.options.share * plan[-1].epochs)
        # Early stopping would judge this phase by the new classes' validation images alone, and undo it.
        balanced = replace(plan[-1], name="balanced", data=stored + sample, epochs=epochs, patience=None)
        return [*plan, balanced.scaled(self.options.lr_factor)]
