"""Class means under several sets of adapters: APER (Zhou et al., 2025) and EASE (Zhou et al., 2024)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output, Part
from cil_bench.plugin import PartOptions
from cil_methods.adapters.adaptformer import BRANCHES
from cil_methods.adapters.options import SubspaceMeansOptions


class BranchMeans(Part):
    """Stores each class's mean embedding under every set of adapters. Each set is one pass of the backbone."""

    means: Tensor
    """(classes, passes, features)."""

    def __init__(self, options: PartOptions) -> None:
        super().__init__(options)
        self.register_buffer("means", torch.empty(0))

    def new_means(self, ctx: Context) -> Tensor:
        """Returns the (new classes, passes, features) means of this task's training images."""
        embeddings = torch.cat([output.extras[BRANCHES] for _, output in ctx.outputs(ctx.train)])
        labels = ctx.train.labels.to(embeddings.device)
        return torch.stack([embeddings[labels == label].mean(0) for label in ctx.classes])


class JoinedMeans(BranchMeans):
    """Scores a class by the cosine with its mean, with the embeddings of all passes side by side (APER)."""

    def end_task(self, ctx: Context) -> None:
        self.means = torch.cat([self.means, self.new_means(ctx)])

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        joined = output.extras[BRANCHES].flatten(1)
        return functional.normalize(joined) @ functional.normalize(self.means.flatten(1)).T


def fill_in_missing_means(means: Tensor, tasks: list[range]) -> None:
    """Estimates, in place, the (classes, passes, features) means of old classes under later tasks' adapters.

    An old class's images are gone, so its mean is a blend of the later classes that it resembles (EASE, equation 9).
    """
    for own, task in enumerate(tasks):
        for later in range(own + 1, len(tasks)):
            old = means[task.start : task.stop]
            known = means[tasks[later].start :]
            resemblance = functional.normalize(old[:, own]) @ functional.normalize(known[:, own]).T
            old[:, later] = resemblance.softmax(1) @ known[:, later]


class SubspaceMeans(BranchMeans):
    """Scores a class by a weighted sum of its cosines under each task's adapters (EASE)."""

    options: SubspaceMeansOptions
    weights: Tensor
    """(classes, passes)."""

    def __init__(self, options: SubspaceMeansOptions) -> None:
        super().__init__(options)
        self.register_buffer("weights", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        # The old classes get an empty place for the new task's pass.
        old = functional.pad(self.means, (0, 0, 0, 1)) if ctx.task else self.means
        self.means = torch.cat([old, self.new_means(ctx)])
        fill_in_missing_means(self.means, ctx.network.tasks)
        self.weights = torch.full_like(self.means[..., 0], self.options.others_weight / max(ctx.task, 1))
        for own, task in enumerate(ctx.network.tasks):
            self.weights[task.start : task.stop, own] = 1

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        weighted = functional.normalize(self.means, dim=2) * self.weights[..., None]
        return functional.normalize(output.extras[BRANCHES], dim=2).flatten(1) @ weighted.flatten(1).T
