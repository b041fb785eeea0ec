"""ProtoPNet (Chen et al., 2019) as ICICLE changes it: a block of prototypes per task, and no trained last layer."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Head, Output
from cil_methods.heads.options import ProtoPNetOptions


def squared_distances(patches: Tensor, prototypes: Tensor) -> Tensor:
    """(…, depth) and (prototypes, depth) to (…, prototypes)."""
    # Both lie around 0.5. Centring them keeps the rounding error well below the similarity's 1e-4.
    patches, prototypes = patches - 0.5, prototypes - 0.5
    lengths = patches.square().sum(-1, keepdim=True) + prototypes.square().sum(-1)
    return (lengths - 2 * patches @ prototypes.T).clamp(min=0)


def similarity(distances: Tensor) -> Tensor:
    """ICICLE, section 3.1."""
    return torch.log((distances + 1) / (distances + 1e-4))


class ProtoPNetHead(Head):
    def __init__(self, options: ProtoPNetOptions, channels: int) -> None:
        super().__init__()
        self.options = options
        # Linear layers on the last axis are the paper's 1×1 convolutions.
        layers = [nn.Linear(channels, options.depth), nn.Linear(options.depth, options.depth)]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            nn.init.zeros_(layer.bias)
        self.add_on = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.Sigmoid())
        self.prototypes = nn.ParameterList()
        """For each task, (classes, prototypes per class, depth)."""

    def grow(self, classes: int) -> None:
        self.prototypes.append(nn.Parameter(torch.rand(classes, self.options.prototypes_per_class, self.options.depth)))

    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        return [self.prototypes[task]]

    def forward(self, feature_map: Tensor) -> Output:
        features = feature_map.permute(0, 2, 3, 1)
        if self.options.layer_norm:
            features = self.options.layer_norm_scale * functional.layer_norm(features, features.shape[-1:])
        patches = self.add_on(features)
        # Task by task, so that adding prototypes cannot change the rounding of the old ones' maps.
        blocks = [squared_distances(patches, block.flatten(0, 1)) for block in self.prototypes]
        distances = torch.cat(blocks, -1).permute(0, 3, 1, 2).unflatten(1, (-1, self.options.prototypes_per_class))
        similarities = similarity(distances)
        return Output(
            logits=similarities.amax((3, 4)).sum(2),
            embedding=feature_map.mean((2, 3)),
            patches=patches,
            distances=distances,
            similarities=similarities,
        )
