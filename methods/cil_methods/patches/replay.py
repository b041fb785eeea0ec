"""Keeps each class as a mixture of Gaussians over patches, from which feature maps are drawn in place of images."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Part, TrainingStep
from cil_methods.class_means import ClassMeans
from cil_methods.heads.patch_matching import PatchMatchingHead, matching_head, own_prototypes
from cil_methods.patches.options import PatchReplayOptions, ReplayCalibrationOptions
from cil_methods.patches.pursuit import class_patches
from cil_methods.prototypes.initialisation import cluster_centres

_MAPS_AT_ONCE = 64


def fit_mixture(patches: Tensor, components: int) -> tuple[Tensor, Tensor, Tensor]:
    """Fits a mixture to (patches, channels) by k-means.

    It returns the components' shares, their centres' offsets from the overall mean, and their standard deviations.
    """
    nearest = torch.cdist(patches, cluster_centres(patches, components)).argmin(1)
    members = functional.one_hot(nearest, components).T.float()
    averaging = members / members.sum(1, keepdim=True).clamp(min=1)
    centres = averaging @ patches
    deviations = (averaging @ (patches - centres[nearest]).square()).sqrt()
    return members.mean(1), centres - patches.mean(0), deviations


class PatchReplay(ClassMeans):
    """Stores a mixture for each class, and adds the head's cross-entropy on feature maps drawn from old classes.

    The components are kept as offsets from the class mean, so they go wherever a drift estimator moves it.
    """

    options: PatchReplayOptions
    shares: Tensor
    """(classes, components)."""
    offsets: Tensor
    """(classes, components, channels), as are the deviations."""
    deviations: Tensor

    def __init__(self, options: PatchReplayOptions) -> None:
        super().__init__(options)
        for name in ("shares", "offsets", "deviations"):
            self.register_buffer(name, torch.empty(0))

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        mixtures = []
        for label in ctx.classes:
            _, maps = class_patches(ctx, label)
            mixtures.append(fit_mixture(maps.flatten(0, 2), self.options.components))
        shares, offsets, deviations = zip(*mixtures, strict=True)
        device = ctx.network.device
        self.shares = torch.cat([self.shares, torch.stack(shares).to(device)])
        self.offsets = torch.cat([self.offsets, torch.stack(offsets).to(device)])
        self.deviations = torch.cat([self.deviations, torch.stack(deviations).to(device)])

    def sample(self, labels: Tensor, size: tuple[int, ...]) -> Tensor:
        """Draws a (batch, channels, height, width) feature map for each label. Its patches are independent."""
        bounds = self.shares[labels].cumsum(1)
        draws = torch.rand(len(labels), size[0] * size[1], device=labels.device) * bounds[:, -1:]
        components = torch.searchsorted(bounds, draws)
        drawn = (labels[:, None], components)
        centres = self.class_means[labels, None] + self.offsets[drawn]
        patches = centres + self.options.spread * self.deviations[drawn] * torch.randn_like(centres)
        return patches.mT.unflatten(2, size)

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not self.options.weight:
            return {}
        labels = torch.randint(len(self.shares), (self.options.samples,), device=self.shares.device)
        logits = step.ctx.network.head(self.sample(labels, step.ctx.network.encoder.map_size)).logits
        return {"patch_replay": self.options.weight * functional.cross_entropy(logits, labels)}


def calibrated_weights(activations: Tensor, labels: Tensor, start: Tensor, ridge: float) -> Tensor:
    """Fits (classes, prototypes) weights ≥ 0 to (maps, prototypes) activations by cross-entropy, near `start`."""
    weights = start.clone().requires_grad_()
    optimizer = torch.optim.Adam([weights], 0.03)
    for _ in range(300):
        optimizer.zero_grad()
        loss = functional.cross_entropy(activations @ weights.T, labels) + ridge * (weights - start).square().sum()
        loss.backward()
        optimizer.step()
        weights.detach().clamp_(min=0)
    return weights.detach()


class ReplayCalibration(Part):
    """Refits the head's last layer after each task, on equally many drawn feature maps of every class."""

    options: ReplayCalibrationOptions

    def attach(self, network: Network) -> None:
        assert isinstance(network.head, PatchMatchingHead)
        network.head.add_last_layer(0.0)

    def end_task(self, ctx: Context) -> None:
        head = matching_head(ctx)
        (replay,) = ctx.parts(PatchReplay)
        classes = ctx.classes.stop
        labels = torch.arange(classes, device=ctx.network.device).repeat(self.options.maps_per_class)
        with torch.no_grad():
            outputs = (head(replay.sample(some, ctx.network.encoder.map_size)) for some in labels.split(_MAPS_AT_ONCE))
            activations = torch.cat([output.similarities.amax((3, 4)).flatten(1) for output in outputs])
        start = own_prototypes(classes, head.options.prototypes_per_class, labels.device).float()
        head.last_layer = calibrated_weights(activations, labels, start, self.options.ridge)
