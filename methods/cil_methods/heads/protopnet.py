"""ProtoPNet (Chen et al., 2019), which compares patches with prototypes by squared distance, and our variation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_methods.heads.options import ProtoPNetOptions, ProtoPNetPlusOptions
from cil_methods.heads.patch_matching import LearnedAddOn, PatchMatchingHead


def squared_distances(patches: Tensor, prototypes: Tensor, centre: float = 0.5) -> Tensor:
    """Returns the (…, prototypes) squared distances of (…, depth) patches from (prototypes, depth) prototypes.

    Both lie around `centre`. Subtracting it keeps the rounding error well below the similarity's 1e-4.
    """
    patches = patches - centre
    prototypes = prototypes - centre
    lengths = patches.square().sum(-1, keepdim=True) + prototypes.square().sum(-1)
    return (lengths - 2 * patches @ prototypes.T).clamp(min=0)


def similarity(distances: Tensor) -> Tensor:
    """Turns squared distances of any shape into similarities, which fall from 9.2 towards 0 (ICICLE, section 3.1)."""
    return torch.log((distances + 1) / (distances + 1e-4))


class ProtoPNetHead(PatchMatchingHead):
    """Matches patches with prototypes by their squared distance."""

    def __init__(self, options: ProtoPNetOptions, channels: int) -> None:
        super().__init__(options, LearnedAddOn(options, channels), options.depth)

    def compare(self, patches: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        distances = squared_distances(patches, prototypes)
        return distances, similarity(distances)


class UnitLength(nn.Module):
    """Centres (…, channels) features over their channels, and scales them to a length of 1."""

    def forward(self, features: Tensor) -> Tensor:
        return functional.normalize(features - features.mean(-1, keepdim=True), dim=-1)


class ProtoPNetPlusHead(PatchMatchingHead):
    """Matches the backbone's own features. A learned add-on would keep only what the first task's classes need."""

    def __init__(self, options: ProtoPNetPlusOptions, channels: int) -> None:
        super().__init__(options, UnitLength(), channels)

    def random_prototypes(self, *shape: int) -> Tensor:
        return self.add_on(torch.randn(*shape, self.depth))

    def compare(self, patches: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        distances = squared_distances(patches, prototypes, centre=0)
        return distances, similarity(distances)
