from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, Phase
from cil_methods.rehearsal.options import RehearsalOptions


def herding(embeddings: Tensor, count: int) -> Tensor:
    """iCaRL's order: each next row brings the mean of the chosen unit-length rows nearest to the mean of all."""
    unit = functional.normalize(embeddings.double().cpu())
    target = unit.mean(0)
    total = torch.zeros_like(unit[0])
    chosen: list[int] = []
    for size in range(1, min(count, len(unit)) + 1):
        errors = (target - (total + unit) / size).norm(dim=1)
        errors[chosen] = torch.inf
        chosen.append(int(errors.argmin()))
        total += unit[chosen[-1]]
    return torch.tensor(chosen, dtype=torch.long)


class Rehearsal(Part):
    options: RehearsalOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [replace(phase, data=phase.data + ctx.memory.images) for phase in plan]

    def end_task(self, ctx: Context) -> None:
        count = ctx.memory.allowance(ctx.classes.stop)
        embeddings = ctx.embeddings(ctx.train).cpu() if self.options.selection == "herding" else None
        ranked = []
        for label in ctx.classes:
            rows = (ctx.train.labels == label).nonzero()[:, 0]
            ranked.append(rows[torch.randperm(len(rows)) if embeddings is None else herding(embeddings[rows], count)])
        ctx.memory.add(ctx.train.subset(torch.cat(ranked)), ctx.classes.stop)
