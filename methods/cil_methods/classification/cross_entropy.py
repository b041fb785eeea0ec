"""The classification loss that nearly every method trains with."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.classification.options import CrossEntropyOptions
from cil_methods.heads.reserved import all_logits


def view_cross_entropy(view_logits: Tensor, labels: Tensor, views: Tensor | None = None) -> Tensor:
    """Returns the cross-entropy of (batch, classes, views) logits, under one softmax over all classes and views.

    A view is a transformation, such as a quarter turn, that has an output of its own (as in PASS). `labels` and
    `views` are (batch,). Without `views`, the target is each label's first view.
    """
    targets = labels * view_logits.shape[2]
    if views is not None:
        targets = targets + views
    return functional.cross_entropy(view_logits.flatten(1), targets)


class CrossEntropy(Part):
    """Adds the cross-entropy among this task's classes, or among all classes seen."""

    options: CrossEntropyOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        output = step.student
        logits = all_logits(output)[..., None] if output.view_logits is None else output.view_logits
        labels = step.batch.labels
        ctx = step.ctx
        # A softmax over one class is 1 whatever the network does.
        has_rivals = len(ctx.returning_classes) + len(ctx.classes) > 1
        is_within_task = ctx.task and self.options.classes == "task" and has_rivals
        if is_within_task and ctx.returning_classes:
            is_absent = torch.ones(logits.shape[1], dtype=torch.bool)
            is_absent[[*ctx.returning_classes, *ctx.classes]] = False
            logits = logits.masked_fill(is_absent.to(logits.device)[:, None], -torch.inf)
        elif is_within_task:
            logits = logits[:, ctx.classes.start :]
            labels = labels - ctx.classes.start
        return {"cross_entropy": view_cross_entropy(logits / self.options.temperature, labels, step.batch.views)}
