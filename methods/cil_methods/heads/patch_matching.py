"""The base of the heads that match patches with prototypes, as ICICLE changes ProtoPNet and TesNet."""

from abc import abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Output, PrototypeHead
from cil_methods.heads.options import AddOnOptions, PatchMatchingOptions


def own_prototypes(classes: int, per_class: int, device: torch.device) -> Tensor:
    """Returns a (classes, classes × per_class) mask that is true where the prototype belongs to the class."""
    return torch.eye(classes, dtype=torch.bool, device=device).repeat_interleave(per_class, 1)


class LearnedAddOn(nn.Sequential):
    """The papers' add-on: two layers and a sigmoid, on (…, channels) features."""

    def __init__(self, options: AddOnOptions, channels: int) -> None:
        # Linear layers on the last axis are the paper's 1×1 convolutions.
        layers = [nn.Linear(channels, options.depth), nn.Linear(options.depth, options.depth)]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            nn.init.zeros_(layer.bias)
        super().__init__(layers[0], nn.ReLU(), layers[1], nn.Sigmoid())
        self.options = options

    def forward(self, features: Tensor) -> Tensor:
        if self.options.layer_norm:
            features = self.options.layer_norm_scale * functional.layer_norm(features, features.shape[-1:])
        return super().forward(features)


class PatchMatchingHead(PrototypeHead):
    """Compares each position of the feature map with prototypes, of which every task adds a block.

    The *add-on* turns a position's features into a *patch*, which has the prototypes' length, `depth`.
    """

    last_layer: Tensor | None
    """(classes, all prototypes). Without one, a class's logit is the plain sum over its own prototypes."""

    def __init__(self, options: PatchMatchingOptions, add_on: nn.Module, depth: int) -> None:
        super().__init__()
        self.options = options
        self.depth = depth
        self.add_on = add_on
        self.prototypes = nn.ParameterList()
        """For each task, (classes, prototypes per class, depth)."""
        self.register_buffer("last_layer", None)
        self._rival_weight = 0.0

    def add_last_layer(self, rival_weight: float) -> None:
        """Makes each logit a weighted sum over all prototypes, in place of a plain sum over the class's own.

        Each task's block starts at 1 for a class's own prototypes, and at `rival_weight` for the task's others.
        """
        self.last_layer = self.sources.new_empty((0, 0), dtype=torch.float32)
        self._rival_weight = rival_weight

    @abstractmethod
    def compare(self, patches: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the (…, prototypes) distances and similarities of (…, depth) patches to (prototypes, depth)."""

    def random_prototypes(self, *shape: int) -> Tensor:
        """Returns (*shape, depth) prototypes from the range that patches lie in."""
        return torch.rand(*shape, self.depth)

    def grow(self, classes: int) -> None:
        shape = classes, self.options.prototypes_per_class
        self.prototypes.append(nn.Parameter(self.random_prototypes(*shape)))
        self.sources = torch.cat([self.sources, self.sources.new_full((*shape, 3), -1)])
        if self.last_layer is not None:
            is_own = own_prototypes(*shape, self.last_layer.device)
            self.last_layer = torch.block_diag(self.last_layer, torch.where(is_own, 1.0, self._rival_weight))

    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        return [self.prototypes[task]]

    def forward(self, feature_map: Tensor) -> Output:
        patches = self.add_on(feature_map.permute(0, 2, 3, 1))
        # Each task is computed apart, so that adding prototypes cannot change the rounding of the old ones' maps.
        blocks = [self.compare(patches, block.flatten(0, 1)) for block in self.prototypes]
        distances = self._as_maps([distance for distance, _ in blocks])
        similarities = self._as_maps([similarity for _, similarity in blocks])
        best = similarities.amax((3, 4))
        return Output(
            logits=best.sum(2) if self.last_layer is None else best.flatten(1) @ self.last_layer.T,
            embedding=feature_map.mean((2, 3)),
            patches=patches,
            distances=distances,
            similarities=similarities,
        )

    def contributions(self, output: Output, label: int) -> Tensor:
        assert output.similarities is not None
        best = output.similarities.amax((3, 4))
        if self.last_layer is None:
            is_own = torch.arange(best.shape[1], device=best.device) == label
            return best * is_own[:, None]
        return best * self.last_layer[label].view(best.shape[1:])

    def _as_maps(self, blocks: list[Tensor]) -> Tensor:
        """Joins the tasks' (batch, height, width, prototypes) into (batch, classes, prototypes, height, width)."""
        maps = torch.cat(blocks, -1).permute(0, 3, 1, 2)
        return maps.unflatten(1, (-1, self.options.prototypes_per_class))


def matching_head(ctx: Context) -> PatchMatchingHead:
    """Returns the network's head, for a part whose options have made sure that it matches patches."""
    assert isinstance(ctx.network.head, PatchMatchingHead)
    return ctx.network.head
