"""Weight aligning: WA (Zhao et al., 2020), with its distillation and our variant for heads without class weights."""

import torch
from torch import Tensor

from cil_bench.api import Context, Output, Part, Phase, TrainingStep
from cil_methods.heads.embedding import linear_head
from cil_methods.rebalancing.options import LogitAlignmentOptions, ProportionalDistillationOptions
from cil_methods.regularisation.distillation import logit_distillation


def old_share(ctx: Context) -> float:
    """Returns the share of the classes seen that are from earlier tasks."""
    return ctx.classes.start / ctx.classes.stop


class ProportionalDistillation(Part):
    """Weighs logit distillation by the old classes' share, and cross-entropy by the new classes'."""

    options: ProportionalDistillationOptions

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        return [phase.weighing({"cross_entropy": 1 - old_share(ctx)}) for phase in plan]

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        student = step.student.logits[:, : step.ctx.classes.start]
        loss = logit_distillation(student, step.teacher.logits, self.options.temperature)
        return {"logit_distillation": old_share(step.ctx) * loss}


class WeightAlignment(Part):
    """Scales the newest task's class weights to the mean length of the earlier tasks' weights."""

    @torch.no_grad()
    def end_task(self, ctx: Context) -> None:
        *old, new = (layer.get_parameter("weight") for layer in linear_head(ctx).layers)
        if old:
            old_length = torch.cat(tuple(old)).norm(dim=1).mean()
            new_length = new.norm(dim=1).mean()
            new.mul_(old_length / new_length)


class LogitAlignment(Part):
    """Scales each task's logits to the same root mean square on the stored images.

    For a linear head that size grows with the length of the weights, so this extends weight aligning to any head.
    """

    factors: Tensor

    def __init__(self, options: LogitAlignmentOptions) -> None:
        super().__init__(options)
        self.register_buffer("factors", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        logits = torch.cat([output.logits for _, output in ctx.outputs(ctx.memory.images)])
        sizes = logits.square().mean(0).sqrt().clamp(min=1e-12)
        by_task = [sizes[task.start : task.stop].mean().expand(len(task)) for task in ctx.network.tasks]
        self.factors = sizes.mean() / torch.cat(by_task)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return scores * self.factors

    def variants(self, output: Output) -> dict[str, Tensor]:
        return {"unaligned": output.logits}
