"""Feature boosting and compression: FOSTER (Wang et al., 2022), as PyCIL runs it."""

import copy
from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Part, Phase, TrainingStep, in_float64
from cil_methods.heads.embedding import linear_head
from cil_methods.rebalancing.options import BoostingOptions
from cil_methods.regularisation.distillation import logit_distillation

_BOOSTING = "boosting"


def class_weights(counts: Tensor, beta: float) -> Tensor:
    """Returns the inverse of each class's effective number of images (Cui et al., 2019), scaled to a mean of 1."""
    weights = (1 - beta) / (1 - beta ** in_float64(counts.clamp(min=1)))
    return (weights / weights.mean()).to(counts.device, torch.float32)


class Boosting(Part):
    """Trains each later task in two phases, boosting and compression.

    In boosting, the network is trained as a second backbone beside the teacher, under the classifier `joint`. It is
    then swapped with `set_aside`, its copy from the start of the task. In compression, that copy learns to predict
    what the two backbones predict together.
    """

    options: BoostingOptions

    def begin_task(self, ctx: Context) -> None:
        if not ctx.task:
            return
        head = linear_head(ctx).as_layer()
        old = ctx.classes.start
        device = ctx.network.device
        # It classifies the teacher's embedding and the network's, side by side.
        self.joint = nn.Linear(2 * head.in_features, ctx.classes.stop).to(device)
        with torch.no_grad():
            self.joint.weight[:old, : head.in_features] = head.weight[:old]
            self.joint.bias[:old] = head.bias[:old]
        self.enhancement = nn.Linear(head.in_features, ctx.classes.stop).to(device)
        self.set_aside = copy.deepcopy(ctx.network).requires_grad_(False).eval()
        counts = (ctx.train + ctx.memory.images).labels.bincount()
        self._boosting_weights = class_weights(counts, self.options.boosting_beta).to(device)
        self._compression_weights = class_weights(counts, self.options.compression_beta).to(device)

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return [*self.joint.parameters(), *self.enhancement.parameters()] if "joint" in self._modules else []

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        main, *later = plan
        without_cross_entropy = main.weighing({"cross_entropy": 0})
        epochs = max(1, round(self.options.compression_share * main.epochs))
        # Early stopping would judge the student by the new classes' validation images alone.
        compression = replace(without_cross_entropy, name="compression", epochs=epochs, weight_decay=0.0, patience=None)
        boosting = replace(without_cross_entropy, name=_BOOSTING).without("old_classes", "new_classes")
        return [boosting, compression, *later]

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        phase = step.ctx.phase.name if step.ctx.phase else None
        if phase == _BOOSTING:
            return self._boosting_losses(step)
        return {"compression": self._compression_loss(step)} if phase == "compression" else {}

    def end_phase(self, ctx: Context, phase: Phase) -> None:
        if phase.name == _BOOSTING:
            boosted = copy.deepcopy(ctx.network.state_dict())
            ctx.network.load_state_dict(self.set_aside.state_dict())
            self.set_aside.load_state_dict(boosted)

    def end_task(self, ctx: Context) -> None:
        if ctx.task:
            del self.joint, self.enhancement, self.set_aside

    def _boosting_losses(self, step: TrainingStep) -> dict[str, Tensor]:
        """Returns the losses of the joint classifier, and that of the new backbone's own classifier."""
        embedding = step.student.embedding
        labels = step.batch.labels
        options = self.options
        logits = self.joint(torch.cat([step.teacher.embedding, embedding], 1))
        distillation = logit_distillation(logits[:, : step.ctx.classes.start], step.teacher.logits, options.temperature)
        return {
            "boosting": functional.cross_entropy(logits / self._boosting_weights, labels),
            "enhancement": functional.cross_entropy(self.enhancement(embedding), labels),
            "logit_distillation": options.weight * distillation,
        }

    def _compression_loss(self, step: TrainingStep) -> Tensor:
        """Returns the cross-entropy from the two backbones' class-balanced, softened predictions to the student's."""
        with torch.no_grad():
            old_embedding = step.teacher.embedding
            boosted_embedding = self.set_aside(step.batch.images).embedding
            logits = self.joint(torch.cat([old_embedding, boosted_embedding], 1))
            targets = (logits / self.options.temperature + self._compression_weights.log()).softmax(1)
        return functional.cross_entropy(step.student.logits / self.options.temperature, targets)
