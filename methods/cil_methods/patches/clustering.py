"""Describes each class by the averages of a few clusters of its most telling patches."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, float64_device
from cil_methods.covariances import covariance
from cil_methods.heads.averaged_parts import AveragedPartsHead
from cil_methods.patches.options import PartClusteringOptions
from cil_methods.prototypes.initialisation import cluster_centres


def mean_and_covariance(moments: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the patches' mean and covariance from `moments`, which is XᵀX of rows that are a patch and then a 1."""
    products = moments / moments[-1, -1]
    mean = products[-1, :-1]
    return mean.float(), products[:-1, :-1] - mean.outer(mean)


def whitening(spread: Tensor, shrinkage: float) -> Tensor:
    """Shrinks a (channels, channels) covariance, and raises it to the power −½."""
    variances, axes = torch.linalg.eigh(spread)
    variances = variances.clamp(min=0)
    shrunk = variances + shrinkage * variances.mean() + 1e-12
    return ((axes * shrunk.rsqrt()) @ axes.T).float()


def blended(spread: Tensor, scatter: Tensor, share: float) -> Tensor:
    """Mixes `share` of the within-class `scatter`, scaled to the same trace, into the covariance `spread`."""
    if scatter.trace() > 0:
        return spread.lerp(scatter * (spread.trace() / scatter.trace()), share)
    # Classes of one image have no scatter.
    return spread


def as_filters(directions: Tensor, mean: Tensor, whiten: Tensor) -> Tensor:
    """Returns (…, channels + 1) weights and biases that give a whitened patch's dot product with each direction.

    `directions` is (…, channels), and already whitened.
    """
    weights = directions @ whiten
    return torch.cat([weights, -(weights @ mean)[..., None]], -1)


def scorers(prototypes: Tensor, shares: Tensor, mean: Tensor, whiten: Tensor) -> Tensor:
    """Returns the filters that score (classes, prototypes, channels) prototypes.

    They are scaled so that a class's whitened prototypes, weighted by `shares`, sum to unit length.
    """
    terms = (prototypes - mean) @ whiten * shares[..., None]
    lengths = terms.sum(1).norm(dim=1).clamp(min=1e-12)
    return as_filters(terms / lengths[:, None, None], mean, whiten)


class _Clusters(NamedTuple):
    """One class's clusters of patches. Each tensor has a row for each cluster."""

    averages: Tensor
    shares: Tensor
    nearest_images: Tensor
    """Which of the class's images has the patch that is nearest to the cluster's centre."""
    nearest_cells: Tensor
    """The position of that patch in its flattened map."""


class PartClustering(Part):
    """Fits an `AveragedPartsHead`: the new classes' prototypes, and every class's scorers in the newest metric."""

    options: PartClusteringOptions
    moments: Tensor
    """The moments of all finished tasks' patches, as `mean_and_covariance` takes them."""
    scatter: Tensor
    """The scatter of their images' mean patches, around each class's own mean."""
    prototypes: Tensor
    """(classes, prototypes per class, channels): the clusters' averages."""
    shares: Tensor
    """(classes, prototypes per class): the clusters' sizes, which sum to 1."""

    def __init__(self, options: PartClusteringOptions) -> None:
        super().__init__(options)
        self.register_buffer("moments", torch.zeros(()))
        self.register_buffer("scatter", torch.zeros(()))
        self.register_buffer("prototypes", torch.empty(0))
        self.register_buffer("shares", torch.empty(0))

    def begin_task(self, ctx: Context) -> None:
        # A backbone that trains needs scores from the first step on.
        self._fit(ctx)

    def end_task(self, ctx: Context) -> None:
        moments, scatter, prototypes, shares = self._fit(ctx)
        device = ctx.network.device
        self.moments = moments.to(float64_device(device))
        self.scatter = scatter.to(float64_device(device))
        self.prototypes = prototypes.to(device)
        self.shares = shares.to(device)

    def _fit(self, ctx: Context) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Writes into the head. It returns this part's four buffers with the task included, and leaves its own."""
        head = ctx.network.head
        assert isinstance(head, AveragedPartsHead)
        # A network that has diverged is reported by the loop or the evaluator, not by a solver.
        batches = [
            out.patches.nan_to_num(0, 0, 0).cpu() for _, out in ctx.outputs(ctx.train) if out.patches is not None
        ]
        moments = self.moments.cpu()
        for batch in batches:
            rows = functional.pad(batch.flatten(0, 2), (0, 1), value=1).double()
            moments = moments + rows.T @ rows
        mean, spread = mean_and_covariance(moments)
        maps = torch.cat(batches)
        whiten = whitening(spread, self.options.shrinkage)
        scatter = self.scatter.cpu()
        prototypes = [self.prototypes.cpu()]
        shares = [self.shares.cpu()]
        for label in ctx.classes:
            images = (ctx.train.labels == label).nonzero()[:, 0]
            scatter = scatter + (len(images) - 1) * covariance(maps[images].mean((1, 2)).double())
            clusters = _clusters(maps[images].flatten(1, 2), mean, whiten, head)
            prototypes.append(clusters.averages[None])
            shares.append(clusters.shares[None])
            directions = functional.normalize((clusters.averages - mean) @ whiten)
            head.finders[label] = as_filters(directions, mean, whiten)
            cells = clusters.nearest_cells
            width = maps.shape[2]
            head.sources[label] = torch.stack([images[clusters.nearest_images], cells // width, cells % width], 1)
        whiten = whitening(blended(spread, scatter, self.options.within_class), self.options.shrinkage)
        head.scorers.copy_(scorers(torch.cat(prototypes), torch.cat(shares), mean, whiten))
        return moments, scatter, torch.cat(prototypes), torch.cat(shares)


def _clusters(patches: Tensor, mean: Tensor, whiten: Tensor, head: AveragedPartsHead) -> _Clusters:
    """Clusters those of a class's (images, positions, channels) patches that point most towards the class's mean."""
    towards_class = whiten @ whiten @ (patches.mean((0, 1)) - mean)
    cells = (patches @ towards_class).topk(head.region_size(patches.shape[1])).indices
    images = torch.arange(len(patches))[:, None].expand_as(cells).flatten()
    telling = patches[images, cells.flatten()]
    directions = functional.normalize((telling - mean) @ whiten)
    count = head.options.prototypes_per_class
    closeness = directions @ functional.normalize(cluster_centres(directions, count)).T
    members = functional.one_hot(closeness.argmax(1), count).T.float()
    nearest = closeness.argmax(0)
    sizes = members.sum(1, keepdim=True)
    # An empty cluster takes the patch that is nearest to its centre.
    averages = torch.where(sizes > 0, members @ telling / sizes.clamp(min=1), telling[nearest])
    return _Clusters(averages, members.mean(1), images[nearest], cells.flatten()[nearest])
