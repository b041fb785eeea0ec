"""How far explanations stay in place: the overlap of a prototype's strongest region, then and now."""

import torch
from torch import Tensor
from torch.nn import functional

MASK_SHARE = 0.05
# Maps are compared on this grid, not on the image's, so the cost does not grow with the resolution.
GRID = 64
_MAPS_AT_ONCE = 512


def top_masks(maps: Tensor) -> Tensor:
    """(maps, height, width) to (maps, pixels): true on the top 5% of the upsampled map."""
    side = max(GRID, *maps.shape[1:])
    pixels = functional.interpolate(maps[:, None], (side, side), mode="bicubic").flatten(1)
    strongest = pixels.topk(round(MASK_SHARE * side * side), sorted=False).values
    return pixels >= strongest.amin(1, keepdim=True)


def mean_iou(reference: Tensor, current: Tensor) -> tuple[float | None, int]:
    """The mean IoU of pairs of maps (…, height, width), and how many pairs were left out because one is constant."""
    reference, current = reference.flatten(0, -3), current.flatten(0, -3)
    varied = _varies(reference) & _varies(current)
    if not varied.any():
        return None, len(varied)
    overlaps = []
    for then, now in zip(reference[varied].split(_MAPS_AT_ONCE), current[varied].split(_MAPS_AT_ONCE), strict=True):
        then, now = top_masks(then), top_masks(now)
        overlaps.append((then & now).sum(1).double() / (then | now).sum(1))
    return torch.cat(overlaps).mean().item(), int((~varied).sum())


def _varies(maps: Tensor) -> Tensor:
    return maps.amax((1, 2)) > maps.amin((1, 2))
