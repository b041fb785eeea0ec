"""Chooses the images that the memory stores, by herding or at random, and mixes them into later tasks."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Images, Part, Phase
from cil_methods.rehearsal.options import RehearsalOptions


def herding(embeddings: Tensor, count: int) -> Tensor:
    """Returns the indices of `count` of the (images, features) embeddings, in the order of iCaRL's herding.

    Each next one brings the mean of the chosen unit-length embeddings nearest to the mean of all.
    """
    unit = functional.normalize(embeddings.cpu().double())
    target = unit.mean(0)
    total = torch.zeros_like(unit[0])
    chosen: list[int] = []
    for size in range(1, min(count, len(unit)) + 1):
        errors = (target - (total + unit) / size).norm(dim=1)
        errors[chosen] = torch.inf
        chosen.append(int(errors.argmin()))
        total += unit[chosen[-1]]
    return torch.tensor(chosen, dtype=torch.long)


def repeated_memory(ctx: Context) -> Images:
    """Returns the stored images, as many times over as a full memory fits into the task's own, and at least once."""
    stored = ctx.memory.images
    times = max(len(ctx.train) // ctx.memory.capacity(ctx.classes.start), 1)
    return stored.subset(torch.arange(len(stored)).repeat(times))


class Rehearsal(Part):
    """Adds the memory to every phase's data, and offers it each class's images, best first, when a task ends."""

    options: RehearsalOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        stored = repeated_memory(ctx) if self.options.repeat_memory else ctx.memory.images
        return [replace(phase, data=phase.data + stored) for phase in plan]

    def end_task(self, ctx: Context) -> None:
        count = ctx.memory.allowance(ctx.classes.stop)
        embeddings = ctx.embeddings(ctx.train).cpu() if self.options.selection == "herding" else None
        ranked = []
        for label in [*ctx.returning_classes, *ctx.classes]:
            rows = (ctx.train.labels == label).nonzero()[:, 0]
            order = torch.randperm(len(rows)) if embeddings is None else herding(embeddings[rows], count)
            ranked.append(rows[order])
        ctx.memory.add(ctx.train.subset(torch.cat(ranked)), ctx.classes.stop)
