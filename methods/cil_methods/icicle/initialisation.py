import math
import warnings

import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from cil_bench.api import Context, Part
from cil_methods.heads.protopnet import ProtoPNetHead
from cil_methods.icicle.options import PrototypeInitialisationOptions


def nearest_share(patches: Tensor, closeness: Tensor, share: float) -> Tensor:
    """The share of (patches, depth) with the highest closeness: ICICLE's candidates for new prototypes."""
    return patches[closeness.topk(math.ceil(share * len(patches))).indices]


def cluster_centres(patches: Tensor, count: int) -> Tensor:
    """(count, depth) centres by k-means++. With too few distinct patches, some centres coincide."""
    patches = patches.repeat(math.ceil(count / len(patches)), 1)
    k_means = KMeans(count, n_init=1, max_iter=50, random_state=int(torch.randint(2**31, ())))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return torch.from_numpy(k_means.fit(patches.numpy()).cluster_centers_)


class PrototypeInitialisation(Part):
    options: PrototypeInitialisationOptions

    @torch.no_grad()
    def begin_task(self, ctx: Context) -> None:
        assert isinstance(ctx.network.head, ProtoPNetHead)
        prototypes = ctx.network.head.prototypes[-1]
        patches, closeness = self._patches(ctx)
        labels = ctx.train.labels
        pools = [labels == label for label in ctx.classes] if self.options.per_class else [labels >= 0]
        centres = []
        for pool in pools:
            candidates = patches[pool].flatten(0, 2)
            if closeness is not None:
                candidates = nearest_share(candidates, closeness[pool].flatten(), self.options.share)
            centres.append(cluster_centres(candidates, prototypes.shape[0] * prototypes.shape[1] // len(pools)))
        prototypes.copy_(torch.cat(centres).view_as(prototypes))

    def _patches(self, ctx: Context) -> tuple[Tensor, Tensor | None]:
        """Every patch of the task and, if it matters, its similarity to the nearest old prototype."""
        patches, closeness = [], []
        for _, output in ctx.outputs(ctx.train):
            assert output.patches is not None and output.similarities is not None
            patches.append(output.patches.cpu())
            if ctx.task and self.options.patches == "proximity":
                closeness.append(output.similarities[:, : ctx.classes.start].amax((1, 2)).cpu())
        return torch.cat(patches), torch.cat(closeness) if closeness else None
