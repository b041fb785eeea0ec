"""ICICLE's compensation of the bias towards the newest task."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cil_bench.api import Context, Output, Part
from cil_methods.icicle.options import BiasCompensationOptions


def task_offsets(logits: Tensor, tasks: Sequence[range], changed_share: float) -> Tensor:
    """Returns an offset for each class, from the (images, classes) logits of the newest task's images.

    An old task is raised until it wins that share of the images on which the newest task led it.
    """
    best = [logits[:, task.start : task.stop].amax(1) for task in tasks]
    offsets = [_offset(best[-1] - of_task, changed_share) for of_task in best]
    return torch.cat([offset.expand(len(task)) for offset, task in zip(offsets, tasks, strict=True)])


def _offset(leads: Tensor, changed_share: float) -> Tensor:
    # Images that the old task already wins do not change. Counting them would lower a task that wins many.
    to_overcome = leads[leads > 0]
    if not len(to_overcome):
        return leads.new_zeros(())
    return to_overcome.quantile(changed_share)


class BiasCompensation(Part):
    """Measures `task_offsets` on the validation images after each task, and adds them to the scores."""

    options: BiasCompensationOptions
    offsets: Tensor

    def __init__(self, options: BiasCompensationOptions) -> None:
        super().__init__(options)
        self.register_buffer("offsets", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        images = ctx.validation
        if not len(images):
            images = ctx.train
            ctx.notes.append("Bias compensation used training images, as there are no validation images.")
        elif ctx.task and len(images) * self.options.changed_share < 1:
            ctx.notes.append("Bias compensation had too few validation images to measure its share, so it is rough.")
        logits = torch.cat([output.logits for _, output in ctx.outputs(images)])
        self.offsets = task_offsets(logits, ctx.network.tasks, self.options.changed_share)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return scores + self.offsets if self.options.apply else scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        return {"uncompensated": output.logits, "compensated": output.logits + self.offsets}
