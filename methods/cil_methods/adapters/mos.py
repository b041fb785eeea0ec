"""Model surgery: MOS (Sun et al., 2025). It has adapters for each task, and finds out which of them an image needs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Output, Part, TrainingStep
from cil_methods.adapters.adaptformer import BRANCHES, Bottlenecks
from cil_methods.adapters.branch_means import BranchMeans
from cil_methods.adapters.options import AdapterMergingOptions, AdapterRetrievalOptions
from cil_methods.heads.embedding import linear_head


class AdapterMerging(Part):
    """Starts a task's adapters as the last task's, and after every step moves them towards the mean of all earlier."""

    options: AdapterMergingOptions

    @torch.no_grad()
    def begin_task(self, ctx: Context) -> None:
        self._weights: list[Tensor] = []
        self._earlier_means: list[Tensor] = []
        for block in ctx.network.encoder.adapters:
            if isinstance(block, Bottlenecks):
                for *earlier, newest in zip(*map(nn.Module.parameters, block.perceptrons), strict=True):
                    newest.copy_(earlier[-1])
                    self._weights.append(newest)
                    self._earlier_means.append(torch.stack(earlier).mean(0))

    @torch.no_grad()
    def after_step(self, step: TrainingStep) -> None:
        for weight, earlier_mean in zip(self._weights, self._earlier_means, strict=True):
            weight.lerp_(earlier_mean, self.options.share)


def refined_logits(logits: Tensor, first_guess: Tensor, task_of_class: Tensor, rounds: int) -> Tensor:
    """Picks for each image the adapters of the class that it seems to be, and asks those again, for some `rounds`.

    `logits` is (batch, tasks, classes), under each task's adapters, and `first_guess` is (batch,) labels. An image
    whose adapters predict a class of their own task stays with them. It returns (batch, classes).
    """
    images = torch.arange(len(logits), device=logits.device)
    guess = first_guess
    for _ in range(rounds):
        chosen = logits[images, task_of_class[guess]]
        guess = chosen.argmax(1)
    return chosen


class AdapterRetrieval(BranchMeans):
    """Guesses a class by the nearest mean under the first task's adapters, refines that, and adds both softmaxes."""

    options: AdapterRetrievalOptions
    means: Tensor
    """(classes, features), under the first task's adapters."""
    task_of_class: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, options: AdapterRetrievalOptions) -> None:
        super().__init__(options)
        for name in ("weight", "bias"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("task_of_class", torch.empty(0, dtype=torch.long))

    def end_task(self, ctx: Context) -> None:
        self.means = torch.cat([self.means, self.new_means(ctx)[:, 0]])
        self.task_of_class = functional.pad(self.task_of_class, (0, len(ctx.classes)), value=ctx.task)
        layer = linear_head(ctx).as_layer()
        self.weight = layer.weight.detach()
        self.bias = layer.bias.detach()

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        by_task = output.extras[BRANCHES]
        cosines = functional.normalize(by_task[:, 0]) @ functional.normalize(self.means).T
        logits = functional.linear(by_task, self.weight, self.bias)
        refined = refined_logits(logits, cosines.argmax(1), self.task_of_class, self.options.rounds)
        tasks = by_task.shape[1]
        return refined.softmax(1) + (tasks * cosines).softmax(1)
