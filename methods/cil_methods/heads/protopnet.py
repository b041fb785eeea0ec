"""ProtoPNet (Chen et al., 2019): patches are compared with prototypes by squared distance."""

import torch
from torch import Tensor

from cil_methods.heads.patch_matching import PatchMatchingHead


def squared_distances(patches: Tensor, prototypes: Tensor) -> Tensor:
    """Returns the (…, prototypes) squared distances of (…, depth) patches from (prototypes, depth) prototypes."""
    # Both lie around 0.5. Centring them keeps the rounding error well below the similarity's 1e-4.
    patches = patches - 0.5
    prototypes = prototypes - 0.5
    lengths = patches.square().sum(-1, keepdim=True) + prototypes.square().sum(-1)
    return (lengths - 2 * patches @ prototypes.T).clamp(min=0)


def similarity(distances: Tensor) -> Tensor:
    """Turns squared distances of any shape into similarities, which fall from 9.2 towards 0 (ICICLE, section 3.1)."""
    return torch.log((distances + 1) / (distances + 1e-4))


class ProtoPNetHead(PatchMatchingHead):
    """Matches patches with prototypes by their squared distance."""

    def compare(self, patches: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        distances = squared_distances(patches, prototypes)
        return distances, similarity(distances)
