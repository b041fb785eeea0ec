"""TesNet (Wang et al., 2021): a class's prototypes are a basis, onto which patches are projected."""

from torch import Tensor
from torch.nn import functional

from cil_methods.heads.options import TesNetOptions
from cil_methods.heads.patch_matching import LearnedAddOn, PatchMatchingHead


class TesNetHead(PatchMatchingHead):
    """Matches patches with prototypes by projection."""

    def __init__(self, options: TesNetOptions, channels: int) -> None:
        super().__init__(options, LearnedAddOn(options, channels), options.depth)

    def compare(self, patches: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the negative cosine as the distance, and the patch's length along the prototype as the similarity."""
        lengths = patches @ functional.normalize(prototypes).T
        return -lengths / patches.norm(dim=-1, keepdim=True).clamp(min=1e-12), lengths
