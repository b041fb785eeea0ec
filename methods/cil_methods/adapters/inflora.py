"""Interference-free low-rank adaptation: InfLoRA (Liang and Li, 2024)."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Adapter, Context, Network, Part, in_float64
from cil_methods.adapters.options import InterferenceFreeOptions
from cil_methods.gaussians.class_gaussians import augmented_steps

# The rows of A have this length, as in the authors' code.
_ROW_LENGTH = 1 / math.sqrt(3)


def unprotected(protected: Tensor, columns: Tensor) -> Tensor:
    """Removes from (features, any) `columns` their part in the span of the orthonormal columns `protected`."""
    return columns - protected @ (protected.T @ columns)


def extended_basis(protected: Tensor, moments: Tensor, share: float) -> Tensor:
    """Adds directions of a layer's input to `protected`, the orthonormal columns that later tasks must leave alone.

    `moments` are the input's (features, features) second moments. The result holds `share` of their squared norm.
    """
    directions, values, _ = torch.linalg.svd(unprotected(protected, moments))
    # Entry n is the share of the energy that stays outside if only the first n directions are added.
    share_outside = values.square().flip(0).cumsum(0).flip(0) / moments.square().sum()
    count = int((share_outside > 1 - share).sum())
    if not protected.shape[1]:
        # The authors' code adds one direction fewer in the first task.
        count = max(count - 1, 1)
    return torch.cat([protected, directions[:, :count]], 1)


class TaskUpdates(Adapter):
    """Adds B A x for each task to the keys and values. A is chosen before the task, and B is trained."""

    down: Tensor
    protected: Tensor

    def __init__(self, layer: nn.Module, rank: int) -> None:
        super().__init__()
        outputs, features = layer.get_parameter("weight").shape
        self.rank = min(rank, features)
        self._queries = outputs // 3
        self.up = nn.ParameterList()
        self.register_buffer("down", torch.empty(0, features))
        self.register_buffer("protected", torch.empty(features, 0))
        self.moments: Tensor | None = None
        """While this is set, the inputs' outer products are added to it."""

    def grow(self, classes: int) -> None:
        self.up.append(torch.zeros(2 * self._queries, self.rank))
        self.down = functional.pad(self.down, (0, 0, 0, self.rank))

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return [self.up[-1]]

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        if self.moments is not None:
            tokens = inputs.flatten(0, -2).float()
            self.moments.addmm_(tokens.T, tokens)
        # The rows of zeros leave the queries as they are.
        up = functional.pad(torch.cat(list(self.up), 1), (0, 0, self._queries, 0))
        return output + functional.linear(functional.linear(inputs, self.down), up)


class InterferenceFree(Part):
    """Chooses each task's A outside the directions that earlier tasks' inputs use, which it calls protected."""

    options: InterferenceFreeOptions

    def attach(self, network: Network) -> None:
        self._updates = []
        for name, layer in network.layers("*.attn.qkv").items():
            self._updates.append(TaskUpdates(layer, self.options.rank))
            network.add_adapter(name, self._updates[-1])

    def begin_task(self, ctx: Context) -> None:
        for update, moments in zip(self._updates, self._moments(ctx), strict=True):
            protected = in_float64(update.protected)
            strongest = torch.linalg.svd(unprotected(protected, moments)).U[:, : update.rank]
            # If the inputs span too few free directions, the last of these are arbitrary.
            update.down[-update.rank :] = (_ROW_LENGTH * unprotected(protected, strongest).T).to(update.down)

    def end_task(self, ctx: Context) -> None:
        first = self.options.protected
        tasks = self.options.rising_tasks
        share = first + (1 - first) * min(ctx.task, tasks - 1) / tasks
        for update, moments in zip(self._updates, self._moments(ctx), strict=True):
            update.protected = extended_basis(in_float64(update.protected), moments, share).to(update.down)

    @torch.no_grad()
    def _moments(self, ctx: Context) -> list[Tensor]:
        """Returns XᵀX for each adapted layer, where X holds its inputs over one augmented pass of the task."""
        sums = [update.down.new_zeros(update.down.shape[1], update.down.shape[1]) for update in self._updates]
        for update, moments in zip(self._updates, sums, strict=True):
            update.moments = moments
        for step in augmented_steps(ctx):
            # Reading the map runs the backbone, and the adapters add to their moments as it runs.
            _ = step.student_map
        for update in self._updates:
            update.moments = None
        return [in_float64(moments) for moments in sums]
