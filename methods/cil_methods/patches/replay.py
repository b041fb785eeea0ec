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
    """Of (patches, channels), by k-means: the components' shares, offsets from the overall mean, and deviations."""
    nearest = torch.cdist(patches, cluster_centres(patches, components)).argmin(1)
    members = functional.one_hot(nearest, components).T.float()
    averaging = members / members.sum(1, keepdim=True).clamp(min=1)
    centres = averaging @ patches
    return members.mean(1), centres - patches.mean(0), (averaging @ (patches - centres[nearest]).square()).sqrt()


class PatchReplay(ClassMeans):
    """The components are kept as offsets from the class mean, so they go wherever a drift estimator moves it."""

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
        components = self.options.components
        fits = [fit_mixture(class_patches(ctx, label)[1].flatten(0, 2), components) for label in ctx.classes]
        for name, values in zip(("shares", "offsets", "deviations"), zip(*fits, strict=True), strict=True):
            setattr(self, name, torch.cat([getattr(self, name), torch.stack(values).to(ctx.network.device)]))

    def sample(self, labels: Tensor, size: tuple[int, ...]) -> Tensor:
        """A (batch, channels, height, width) feature map for each label, its patches drawn independently."""
        bounds = self.shares[labels].cumsum(1)
        draws = torch.rand(len(labels), size[0] * size[1], device=labels.device) * bounds[:, -1:]
        drawn = labels[:, None], torch.searchsorted(bounds, draws)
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
    """The (classes, prototypes) weights ≥ 0 of least cross-entropy on (maps, prototypes), held near `start`."""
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
