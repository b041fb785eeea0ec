"""Gradient episodic memory: GEM (Lopez-Paz and Ranzato, 2017)."""

from dataclasses import replace

import torch
from scipy.optimize import nnls
from torch import Tensor, nn

from cil_bench.api import Context, Images, Part, Phase, TrainingStep
from cil_methods.classification.cross_entropy import CrossEntropy
from cil_methods.rehearsal.flat_gradients import gradient_of, present_gradient, set_gradient, trained_weights
from cil_methods.rehearsal.options import GradientConstraintsOptions
from cil_methods.rehearsal.rehearsal import repeated_memory

# The authors add this to the diagonal, which keeps the dual problem strictly convex.
_RIDGE = 1e-3
# Each stored image remembers the number of its task under this name.
_TASK = "task"


def constrained(gradient: Tensor, references: Tensor, margin: float) -> Tensor | None:
    """Returns the nearest vector to the (weights,) gradient that opposes none of the (tasks, weights) references.

    It is g + Gᵀv, where v ≥ `margin` minimises ½ vᵀGGᵀv + gᵀGᵀv (equation 11). If the gradient already opposes none,
    the result is `None`.
    """
    agreements = (references @ gradient).cpu().double()
    # A gradient that is not finite is left for the loop to report.
    if not (agreements < 0).any() or not agreements.isfinite().all():
        return None
    gram = (references @ references.T).cpu().double()
    eigenvalues, eigenvectors = torch.linalg.eigh(gram)
    scales = (eigenvalues.clamp(min=0) + _RIDGE).sqrt()
    # With R as the root of the ridged Gram matrix, v = margin + u makes this a least-squares problem in u ≥ 0.
    root = scales[:, None] * eigenvectors.T
    target = -(eigenvectors.T @ agreements) / scales - margin * root.sum(1)
    above_margin, _ = nnls(root.numpy(), target.numpy())
    multipliers = torch.from_numpy(margin + above_margin).to(gradient)
    return gradient + multipliers @ references


class GradientConstraints(Part):
    """Changes each step's gradient so that it raises the loss on no earlier task's stored images."""

    options: GradientConstraintsOptions

    def begin_task(self, ctx: Context) -> None:
        (self._loss,) = ctx.parts(CrossEntropy)
        # The memory is sorted by class, and batch norm would otherwise see one class at a time.
        stored = ctx.memory.images.subset(torch.randperm(len(ctx.memory.images)))
        tasks = stored.remembered[_TASK]
        self._by_task = [stored.subset((tasks == task).nonzero()[:, 0]) for task in tasks.unique()]

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        if not self.options.rehearse:
            return plan
        return [replace(phase, data=phase.data + repeated_memory(ctx)) for phase in plan]

    def before_step(self, step: TrainingStep) -> None:
        weights = trained_weights(step.ctx.network)
        if not weights:
            return
        references = torch.stack([self._gradient_on(images, step.ctx, weights) for images in self._by_task])
        gradient = constrained(present_gradient(weights), references, self.options.margin)
        if gradient is not None:
            set_gradient(weights, gradient)

    def _gradient_on(self, images: Images, ctx: Context, weights: list[nn.Parameter]) -> Tensor:
        """Returns the gradient of the mean loss on all these images, which are not augmented."""
        by_batch = []
        for stored in ctx.steps(images, self.options.batch_size):
            share = len(stored.batch.labels) / len(images)
            by_batch.append(gradient_of(share * self._loss.loss(stored), weights))
        return sum(by_batch[1:], start=by_batch[0])

    def end_task(self, ctx: Context) -> None:
        shuffled = ctx.train.subset(torch.randperm(len(ctx.train)))
        shuffled.remembered = {_TASK: torch.full((len(shuffled),), float(ctx.task))}
        ctx.memory.add(shuffled, ctx.classes.stop)
