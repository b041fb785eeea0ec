"""ICICLE's compensation of the bias towards the newest task."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cil_bench.api import Context, Output, Part
from cil_methods.icicle.options import BiasCompensationOptions


def leads_of_newest_task(logits: Tensor, tasks: Sequence[range]) -> list[Tensor]:
    """Returns, for each task, how far the newest task's best logit is above its own, on the images where it is above.

    Raising a task changes nothing on the images that it already wins, so those do not count.
    """
    best = [logits[:, task.start : task.stop].amax(1) for task in tasks]
    gaps = [best[-1] - of_task for of_task in best]
    return [gap[gap > 0] for gap in gaps]


def task_offsets(logits: Tensor, tasks: Sequence[range], changed_share: float) -> Tensor:
    """Returns an offset for each class, from the (images, classes) logits of the newest task's images.

    An old task is raised until it wins that share of the images on which the newest task led it.
    """
    offsets = logits.new_zeros(logits.shape[1])
    for task, leads in zip(tasks, leads_of_newest_task(logits, tasks), strict=True):
        if len(leads):
            offsets[task.start : task.stop] = leads.quantile(changed_share)
    return offsets


class BiasCompensation(Part):
    """Measures `task_offsets` on the validation images after each task, and adds them to the scores."""

    options: BiasCompensationOptions
    offsets: Tensor

    def __init__(self, options: BiasCompensationOptions) -> None:
        super().__init__(options)
        self.register_buffer("offsets", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        images = ctx.validation if len(ctx.validation) else ctx.train
        logits = torch.cat([output.logits for _, output in ctx.outputs(images)])
        over_old_tasks = leads_of_newest_task(logits, ctx.network.tasks)[:-1]
        if not len(ctx.validation):
            ctx.notes.append("Bias compensation used training images, as there are no validation images.")
        elif any(len(leads) * self.options.changed_share < 1 for leads in over_old_tasks):
            ctx.notes.append("Bias compensation had too few validation images to measure its share, so it is rough.")
        self.offsets = task_offsets(logits, ctx.network.tasks, self.options.changed_share)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return scores + self.offsets if self.options.apply else scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        return {"uncompensated": output.logits, "compensated": output.logits + self.offsets}
