"""ProtoPNet's last layer (Chen et al., 2019), with a block for each task. ICICLE does without it."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Part, Phase
from cil_methods.heads.patch_matching import PatchMatchingHead, matching_head, own_prototypes
from cil_methods.prototypes.options import LastLayerOptions


def last_layer_loss(weights: Tensor, best: Tensor, labels: Tensor, sparsity: float) -> Tensor:
    """Returns ProtoPNet's loss for its last layer: cross-entropy, plus the L1 norm of the weights between classes.

    `weights` is (classes, prototypes), and `best` has the (images, prototypes) best similarities.
    """
    classes, prototypes = weights.shape
    between_classes = weights.masked_fill(own_prototypes(classes, prototypes // classes, weights.device), 0)
    return functional.cross_entropy(best @ weights.T, labels) + sparsity * between_classes.abs().sum()


class LastLayer(Part):
    """Gives the head a last layer, and fits the task's block of it once the task's last epoch has ended."""

    options: LastLayerOptions

    def attach(self, network: Network) -> None:
        assert isinstance(network.head, PatchMatchingHead)
        network.head.add_last_layer(self.options.rival_weight)

    def end_phase(self, ctx: Context, phase: Phase) -> None:
        if ctx.epoch == ctx.epochs:
            self._fit(ctx)

    def _fit(self, ctx: Context) -> None:
        """Fits the task's block. With everything else fixed the problem is convex, and needs one pass of the images."""
        first = ctx.classes.start
        layer = matching_head(ctx).last_layer
        assert layer is not None
        maps = (output.similarities for _, output in ctx.outputs(ctx.train))
        best = torch.cat([batch[:, first:].amax((3, 4)).flatten(1) for batch in maps if batch is not None])
        labels = ctx.train.labels.to(best.device) - first
        block = layer[first:, -best.shape[1] :]
        weights = block.clone().requires_grad_()
        optimizer = torch.optim.Adam([weights], self.options.lr)
        for _ in range(self.options.iterations):
            optimizer.zero_grad()
            last_layer_loss(weights, best, labels, self.options.sparsity).backward()
            optimizer.step()
        block.copy_(weights.detach())
