"""TesNet's costs (Wang et al., 2021). `bases` is (classes, prototypes, depth), with rows B of unit length."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Part, TrainingStep
from cil_methods.heads.patch_matching import matching_head
from cil_methods.prototypes.options import SubspaceCostsOptions


def orthogonality(bases: Tensor) -> Tensor:
    """Σ ‖BBᵀ − I‖₁ over the classes."""
    return (bases @ bases.mT - torch.eye(bases.shape[1], device=bases.device)).abs().sum()


def subspace_distance(bases: Tensor) -> Tensor:
    """Σ ‖BᵢᵀBᵢ − BⱼᵀBⱼ‖ / √2 over pairs of classes, from the small blocks BᵢBⱼᵀ alone."""
    overlaps = torch.einsum("ipd,jqd->ijpq", bases, bases).square().sum((2, 3))
    own = overlaps.diagonal()
    # The floor keeps the root's gradient finite where two subspaces coincide.
    return ((own[:, None] + own) / 2 - overlaps).clamp(min=1e-10).sqrt().triu(1).sum()


class SubspaceCosts(Part):
    options: SubspaceCostsOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        bases = functional.normalize(matching_head(step.ctx).prototypes[-1], dim=2)
        return {
            "orthogonality": self.options.orthogonality * orthogonality(bases),
            "subspace_separation": -self.options.separation * subspace_distance(bases),
        }
