"""TesNet's costs (Wang et al., 2021). They treat each class's prototypes, at unit length, as the rows of a basis B."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.heads.patch_matching import matching_head
from cil_methods.prototypes.options import SubspaceCostsOptions


def orthogonality(bases: Tensor) -> Tensor:
    """Returns Σ ‖BBᵀ − I‖₁ over the classes, from (classes, prototypes, depth) bases."""
    return (bases @ bases.mT - torch.eye(bases.shape[1], device=bases.device)).abs().sum()


def subspace_distance(bases: Tensor) -> Tensor:
    """Returns Σ ‖BᵢᵀBᵢ − BⱼᵀBⱼ‖ / √2 over pairs of classes, from (classes, prototypes, depth) bases.

    It is computed from the small blocks BᵢBⱼᵀ alone.
    """
    overlaps = torch.einsum("ipd,jqd->ijpq", bases, bases).square().sum((2, 3))
    own = overlaps.diagonal()
    # The floor keeps the root's gradient finite where two subspaces coincide.
    return ((own[:, None] + own) / 2 - overlaps).clamp(min=1e-10).sqrt().triu(1).sum()


class SubspaceCosts(Part):
    """Adds `orthogonality`, and subtracts `subspace_distance`, for this task's classes."""

    options: SubspaceCostsOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        bases = functional.normalize(matching_head(step.ctx).prototypes[-1], dim=2)
        return {
            "orthogonality": self.options.orthogonality * orthogonality(bases),
            "subspace_separation": -self.options.separation * subspace_distance(bases),
        }
