"""Starts a task's prototypes from its patches, which includes ICICLE's proximity initialisation."""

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
    """Returns the share of the (patches, depth) rows whose (patches,) `closeness` is highest."""
    return patches[closeness.topk(math.ceil(share * len(patches))).indices]


def cluster_centres(patches: Tensor, count: int) -> Tensor:
    """Returns (count, depth) centres of (patches, depth) by k-means++. With too few distinct patches, some coincide."""
    patches = patches.repeat(math.ceil(count / len(patches)), 1)
    k_means = KMeans(count, n_init=1, max_iter=50, random_state=int(torch.randint(2**31, ())))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return torch.from_numpy(k_means.fit(patches.numpy()).cluster_centers_)


class PrototypeInitialisation(Part):
    """Sets the new prototypes to the k-means centres of some of the task's patches."""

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
        # Each mask selects the images that are clustered together.
        masks = [labels == label for label in ctx.classes] if self.options.per_class else [labels >= 0]
        centres_per_mask = prototypes.shape[0] * prototypes.shape[1] // len(masks)
        centres = []
        for mask in masks:
            candidates = patches[mask].flatten(0, 2)
            if start != "all":
                candidates = self._near_or_far(candidates, closeness[mask].flatten(), start == "proximity", limit)
            centres.append(cluster_centres(candidates, centres_per_mask))
        prototypes.copy_(torch.cat(centres).view_as(prototypes))

    def _near_or_far(self, patches: Tensor, closeness: Tensor, wants_near: bool, limit: float | None) -> Tensor:
        """Keeps the patches that are near to the old prototypes, or else those that are far from them.

        They are those on that side of the distance `limit` if there are any, and otherwise the options' share.
        """
        sign = 1 if wants_near else -1
        preference = sign * closeness
        if limit is not None:
            is_within = preference >= -sign * limit
            if is_within.any():
                return patches[is_within]
        return nearest_share(patches, preference, self.options.share)

    def _patches(self, ctx: Context) -> tuple[Tensor, Tensor]:
        """Returns the task's (images, height, width, depth) patches, and how close each is to the old prototypes."""
        patches = []
        closeness = []
        for _, output in ctx.outputs(ctx.train):
            assert output.patches is not None
            patches.append(output.patches.cpu())
            closeness.append(self._closeness(output, ctx.classes.start).cpu() if ctx.task else torch.empty(0))
        return torch.cat(patches), torch.cat(closeness)

    def _distance_quantile(self, ctx: Context) -> float:
        """Returns the `share` quantile of the distances from all patches to all prototypes, the new random ones too."""
        maps = (output.distances for _, output in ctx.outputs(ctx.train))
        distances = torch.cat([batch.flatten().cpu() for batch in maps if batch is not None])
        return float(np.quantile(distances.numpy(), self.options.share))

    def _closeness(self, output: Output, old_classes: int) -> Tensor:
        """Returns each patch's highest similarity to an old prototype, or else minus its mean distance from them."""
        assert output.similarities is not None and output.distances is not None
        if self.options.closeness != "nearest":
            return -output.distances[:, :old_classes].mean((1, 2))
        return output.similarities[:, :old_classes].amax((1, 2))
