"""The classification loss that nearly every method trains with."""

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
        # A softmax over one class is 1 whatever the network does.
        has_rivals = len(step.ctx.classes) > 1
        is_within_task = step.ctx.task and self.options.classes == "task" and has_rivals
        first = step.ctx.classes.start if is_within_task else 0
        logits = logits[:, first:] / self.options.temperature
        return {"cross_entropy": view_cross_entropy(logits, step.batch.labels - first, step.batch.views)}
