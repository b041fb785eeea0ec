"""Class means under several sets of adapters: APER (Zhou et al., 2025) and EASE (Zhou et al., 2024)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output, Part
from cil_bench.plugin import PartOptions
from cil_methods.adapters.bottleneck import BRANCHES
from cil_methods.adapters.options import SubspaceMeansOptions


class BranchMeans(Part):
    means: Tensor
    """(classes, passes, features)."""

    def __init__(self, options: PartOptions) -> None:
        super().__init__(options)
        self.register_buffer("means", torch.empty(0))

    def new_means(self, ctx: Context) -> Tensor:
        embeddings = torch.cat([output.extras[BRANCHES] for _, output in ctx.outputs(ctx.train)])
        labels = ctx.train.labels.to(embeddings.device)
        return torch.stack([embeddings[labels == label].mean(0) for label in ctx.classes])


class JoinedMeans(BranchMeans):
    def end_task(self, ctx: Context) -> None:
        self.means = torch.cat([self.means, self.new_means(ctx)])

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.normalize(output.extras[BRANCHES].flatten(1)) @ functional.normalize(self.means.flatten(1)).T


def complete(means: Tensor, tasks: list[range]) -> None:
    """Equation 9: under a later task's adapters, an old class is a blend of the later classes that it resembles."""
    for own, task in enumerate(tasks):
        for later in range(own + 1, len(tasks)):
            old = means[task.start : task.stop]
            known = means[tasks[later].start :]
            resemblance = functional.normalize(old[:, own]) @ functional.normalize(known[:, own]).T
            old[:, later] = resemblance.softmax(1) @ known[:, later]


class SubspaceMeans(BranchMeans):
    options: SubspaceMeansOptions
    weights: Tensor
    """(classes, passes)."""

    def __init__(self, options: SubspaceMeansOptions) -> None:
        super().__init__(options)
        self.register_buffer("weights", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        old = functional.pad(self.means, (0, 0, 0, 1)) if ctx.task else self.means
        self.means = torch.cat([old, self.new_means(ctx)])
        complete(self.means, ctx.network.tasks)
        self.weights = torch.full_like(self.means[..., 0], self.options.others_weight / max(ctx.task, 1))
        for own, task in enumerate(ctx.network.tasks):
            self.weights[task.start : task.stop, own] = 1

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        weighted = functional.normalize(self.means, dim=2) * self.weights[..., None]
        return functional.normalize(output.extras[BRANCHES], dim=2).flatten(1) @ weighted.flatten(1).T
