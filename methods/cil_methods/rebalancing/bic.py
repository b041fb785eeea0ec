"""Bias correction: BiC (Wu et al., 2019)."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Output, Part, Phase, TrainingStep
from cil_methods.rebalancing.options import BiasCorrectionOptions
from cil_methods.rebalancing.weight_alignment import old_share
from cil_methods.regularisation.distillation import logit_distillation

_CORRECTION = "correction"


def held_out(labels: Tensor, count: int, first_new: int) -> Tensor:
    """Returns a mask of `count` random images of each class. A new class keeps at least one to be learnt from."""
    mask = torch.zeros(len(labels), dtype=torch.bool)
    for label in labels.unique().tolist():
        rows = (labels == label).nonzero()[:, 0]
        available = len(rows) - 1 if label >= first_new else len(rows)
        shuffled = rows[torch.randperm(len(rows))]
        mask[shuffled[: min(count, available)]] = True
    return mask


class BiasCorrection(Part):
    """Trains each later task with distillation, and then fits one scale and one shift of the new classes' logits.

    They are fitted on equally many images of every class, which the task's training has not seen.
    """

    options: BiasCorrectionOptions
    earlier: Tensor
    """(2, old classes): their scales and shifts, which stay in force while later tasks train."""

    def __init__(self, options: BiasCorrectionOptions) -> None:
        super().__init__(options)
        self.register_buffer("earlier", torch.empty(2, 0))
        # The scale and the shift of this task's classes.
        self.newest = nn.Parameter(torch.tensor([[1.0], [0.0]]))

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return [self.newest]

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        options = self.options
        images = ctx.train + ctx.memory.images
        count = max(1, int(options.held_out * len(ctx.memory.images) / ctx.classes.start))
        is_held = held_out(images.labels, count, ctx.classes.start)
        kept = images.subset((~is_held).nonzero()[:, 0])
        held = images.subset(is_held.nonzero()[:, 0])
        correction = Phase(_CORRECTION, held, options.epochs, {"parts": options.lr}, "sgd", "cosine")
        correction = replace(correction, weight_decay=plan[-1].weight_decay, loss_weights={"*": 0, options.name: 1})
        # `losses` gives the cross-entropy on corrected logits, so the plain one is turned off.
        training = [replace(phase, data=kept).weighing({"cross_entropy": 0}) for phase in plan]
        return [*training, correction]

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        ctx = step.ctx
        labels = step.batch.labels
        if ctx.phase and ctx.phase.name == _CORRECTION:
            logits = self._corrected(step.student.logits, self.newest)
            logits = logits.softmax(1) if self.options.double_softmax else logits
            return {"bias_correction": functional.cross_entropy(logits, labels)}
        student_output = step.student
        teacher_output = step.teacher
        logits = self._corrected(student_output.logits, self.newest.detach())
        teacher_logits = self._corrected(teacher_output.logits, self.newest.detach())
        distillation = logit_distillation(logits[:, : ctx.classes.start], teacher_logits, self.options.temperature)
        return {
            "cross_entropy": (1 - old_share(ctx)) * functional.cross_entropy(logits, labels),
            "logit_distillation": old_share(ctx) * distillation,
        }

    @torch.no_grad()
    def end_task(self, ctx: Context) -> None:
        self.earlier = torch.cat([self.earlier, self.newest.expand(2, len(ctx.classes))], 1)
        self.newest[0] = 1
        self.newest[1] = 0

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return self._corrected(scores, self.newest)

    def variants(self, output: Output) -> dict[str, Tensor]:
        return {"uncorrected": output.logits}

    def _corrected(self, logits: Tensor, newest: Tensor) -> Tensor:
        """Applies each old class's scale and shift to (batch, classes) logits, and `newest` to the other classes."""
        new_classes = logits.shape[1] - self.earlier.shape[1]
        scales, shifts = torch.cat([self.earlier, newest.expand(2, new_classes)], 1)
        return scales * logits + shifts
