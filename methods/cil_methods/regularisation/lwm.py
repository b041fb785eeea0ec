"""Learning without Memorizing: LwM (Dhar et al., 2019), which distils Grad-CAM maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.regularisation.options import AttentionDistillationOptions


@torch.enable_grad()
def grad_cam(head: nn.Module, feature_map: Tensor, labels: Tensor, at_add_on: bool = False) -> Tensor:
    """Returns a (batch, positions) Grad-CAM map for each of the (batch,) labels.

    It is taken at the (batch, channels, height, width) feature map, or else at a prototype head's add-on.
    The channels' weights are gradients that stay in the graph, so a loss on the maps trains the network.
    """
    if not feature_map.requires_grad:
        feature_map = feature_map.detach().requires_grad_()
    output = head(feature_map)
    layer = output.patches if at_add_on else feature_map
    label_logits = output.logits.gather(1, labels[:, None])
    (gradient,) = torch.autograd.grad(label_logits.sum(), layer, create_graph=True)
    if not at_add_on:
        layer = layer.permute(0, 2, 3, 1)
        gradient = gradient.permute(0, 2, 3, 1)
    channel_weights = gradient.mean((1, 2), keepdim=True)
    return (layer * channel_weights).sum(3).relu().flatten(1)


def attention_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """Returns LwM's loss: the mean L1 distance between (batch, positions) maps, each scaled to unit length."""
    return (functional.normalize(student) - functional.normalize(teacher)).abs().sum(1).mean()


class AttentionDistillation(Part):
    """Compares the student's and the teacher's maps for the old class that the student finds likeliest."""

    options: AttentionDistillationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        ctx = step.ctx
        at_add_on = self.options.layer == "add_on" and step.student.patches is not None
        labels = step.student.logits[:, : ctx.classes.start].argmax(1)
        student = grad_cam(ctx.network.head, step.student_map, labels, at_add_on)
        teacher = grad_cam(ctx.teacher.head, step.teacher_map, labels, at_add_on).detach()
        return {"attention_distillation": self.options.weight * attention_distillation(student, teacher)}
