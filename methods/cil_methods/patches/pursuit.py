"""Describes each class by a few of its own patches."""

import math

import torch
from scipy.optimize import nnls
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part
from cil_methods.heads.patch_bank import PatchBankHead
from cil_methods.patches.options import PatchPursuitOptions


def pursue(candidates: Tensor, target: Tensor, count: int) -> tuple[list[int], Tensor]:
    """Chooses `count` unit `candidates` and weights ≥ 0, whose weighted sum is near `target`, by matching pursuit.

    `candidates` is (patches, channels), and `target` is (channels,). It returns the chosen rows and their weights,
    which are scaled to give that sum unit length. Rows repeat only if there are too few.
    """
    chosen: list[int] = []
    residual = target
    weights = target[:0]
    for _ in range(count):
        gains = candidates @ residual
        gains[chosen] = -torch.inf
        chosen.append(int(gains.argmax()))
        solution, _ = nnls(candidates[chosen].T.numpy(), target.numpy(), maxiter=100 * count)
        weights = torch.from_numpy(solution).float()
        residual = target - weights @ candidates[chosen]
    return chosen, weights / (weights @ candidates[chosen]).norm().clamp(min=1e-12)


def class_patches(ctx: Context, label: int) -> tuple[Tensor, Tensor]:
    """Returns a class's rows of `ctx.train`, and their (images, height, width, channels) patches on the CPU."""
    rows = (ctx.train.labels == label).nonzero()[:, 0]
    with torch.no_grad():
        maps = [step.student_map.permute(0, 2, 3, 1).cpu() for step in ctx.steps(ctx.train.subset(rows))]
    # A network that has diverged is reported by the loop or the evaluator, not by a solver.
    return rows, torch.cat(maps).nan_to_num(0, 0, 0)


class PatchPursuit(Part):
    """Fills a `PatchBankHead` with the new classes' patches, before the task's training and again after it."""

    options: PatchPursuitOptions

    def begin_task(self, ctx: Context) -> None:
        self._choose(ctx)

    def end_task(self, ctx: Context) -> None:
        self._choose(ctx)

    def _choose(self, ctx: Context) -> None:
        head = ctx.network.head
        assert isinstance(head, PatchBankHead)
        for label in ctx.classes:
            rows, maps = class_patches(ctx, label)
            patches = maps.flatten(1, 2)
            width = maps.shape[2]
            candidates_per_image = math.ceil(self.options.candidate_share * patches.shape[1])
            cells = patches.norm(dim=2).topk(candidates_per_image).indices
            images = torch.arange(len(rows))[:, None].expand_as(cells).flatten()
            cells = cells.flatten()
            candidates = functional.normalize(patches[images, cells])
            chosen, weights = pursue(candidates, patches.mean((0, 1)), head.weights.shape[1])
            head.prototypes[label] = candidates[chosen]
            head.weights[label] = weights
            head.sources[label] = torch.stack([rows[images], cells // width, cells % width], 1)[chosen]
