import math
import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from cil_bench.api import Context, Output, Part
from cil_methods.heads.patch_matching import matching_head
from cil_methods.prototypes.options import PrototypeInitialisationOptions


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
        start = self.options.start if ctx.task else self.options.first_start
        if start == "random":
            return
        prototypes = matching_head(ctx).prototypes[-1]
        labels = ctx.train.labels
        patches, closeness = self._patches(ctx)
        has_limit = start != "all" and self.options.closeness == "mean_under_quantile"
        limit = self._distance_quantile(ctx) if has_limit else None
        pools = [labels == label for label in ctx.classes] if self.options.per_class else [labels >= 0]
        centres = []
        for pool in pools:
            candidates = patches[pool].flatten(0, 2)
            if start != "all":
                sign = 1 if start == "proximity" else -1
                nearness = sign * closeness[pool].flatten()
                if limit is not None and (is_within := nearness >= -sign * limit).any():
                    candidates = candidates[is_within]
                else:
                    candidates = nearest_share(candidates, nearness, self.options.share)
            centres.append(cluster_centres(candidates, prototypes.shape[0] * prototypes.shape[1] // len(pools)))
        prototypes.copy_(torch.cat(centres).view_as(prototypes))

    def _patches(self, ctx: Context) -> tuple[Tensor, Tensor]:
        """Every patch of the task, and how close it is to the old prototypes."""
        patches = []
        closeness = []
        for _, output in ctx.outputs(ctx.train):
            assert output.patches is not None
            patches.append(output.patches.cpu())
            closeness.append(self._closeness(output, ctx.classes.start).cpu() if ctx.task else torch.empty(0))
        return torch.cat(patches), torch.cat(closeness)

    def _distance_quantile(self, ctx: Context) -> float:
        """Of the distances from every patch to every prototype, the new and still random ones too."""
        maps = (output.distances for _, output in ctx.outputs(ctx.train))
        distances = torch.cat([batch.flatten().cpu() for batch in maps if batch is not None])
        return float(np.quantile(distances.numpy(), self.options.share))

    def _closeness(self, output: Output, old_classes: int) -> Tensor:
        assert output.similarities is not None and output.distances is not None
        if self.options.closeness != "nearest":
            return -output.distances[:, :old_classes].mean((1, 2))
        return output.similarities[:, :old_classes].amax((1, 2))
