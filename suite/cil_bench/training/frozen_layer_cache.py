"""Hands what frozen layers made of a set of images from one trial to the next in the same process."""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor

from cil_bench.base.hashing import digest
from cil_bench.data.images import Images
from cil_bench.networks.network import Network
from cil_bench.networks.pretrained import weights_hash

RECENT_TRUNK_BYTES = 2**30

# The features by name. The one that has gone unused for longest comes first.
_recent: OrderedDict[str, Tensor] = OrderedDict()


def trunk_name(network: Network, images: Images, flipped: bool, batch_size: int) -> str | None:
    """Returns a name for the trunk's features of these images, which covers all that they or their rounding depend on.

    Returns `None` if they cannot be named, or are cheap to compute again, as on a GPU.
    """
    is_from_cache = images._framing and all(array.name for array in images._arrays)
    if network.device.type != "cpu" or not is_from_cache or not network.encoder.is_as_built:
        return None
    array_names = [array.name for array in images._arrays]
    members = [array_names, images._array_of.tolist(), images.rows.tolist()]
    arithmetic = [network._mixed_precision, batch_size, torch.get_num_threads(), torch.backends.mkldnn.enabled]
    structure, tensors = network.encoder.trunk_identity()
    return digest(structure, weights_hash(tensors), members, images._framing, flipped, arithmetic)


def recalled(name: str | None, compute: Callable[[], Tensor | None]) -> Tensor | None:
    """Returns the features of this name if they are still held. Otherwise it computes them, and holds them."""
    if name is None:
        return compute()
    features = _recent.pop(name) if name in _recent else compute()
    if features is not None:
        _recent[name] = features
    while sum(kept.nbytes for kept in _recent.values()) > RECENT_TRUNK_BYTES:
        _recent.popitem(last=False)
    return features
