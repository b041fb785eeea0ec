"""Tries a backbone before any training, and puts its pretrained weights in the cache."""

import hashlib
from collections.abc import Mapping
from pathlib import PurePosixPath

import torch
from torch import Tensor

from cil_bench.errors import InputError
from cil_bench.files import cache_folder, replacing
from cil_bench.identity import digest
from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from cil_bench.spec.trial import Probe


def probe_backbone(backbone: Backbone, image_size: int) -> Probe:
    try:
        height, width = Encoder(backbone, image_size).map_size
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        problem = f"{backbone.name} does not run on images of {image_size} pixels ({error})."
        raise InputError(f"{problem} Change dataset.image_size or the backbone.") from None
    weights = _cached_weights(backbone.name, image_size) if backbone.pretrained else None
    return Probe(weights=weights, positions=height * width)


def describe_weights(entry: str, weights: Mapping[str, Tensor]) -> str:
    """The hash is of the values, so it does not depend on the format of the file that they came in."""
    values = hashlib.sha256()
    for name in sorted(weights):
        values.update(weights[name].contiguous().numpy().data)
    return f"{PurePosixPath(entry).name.rpartition('-')[0]} sha256:{values.hexdigest()[:16]}"


def _cached_weights(name: str, image_size: int) -> str:
    from cil_bench.networks.timm_backbone import TimmBackbone, full_name

    entry = f"weights/{full_name(name)}-{digest(image_size)[:8]}.pt"
    if not (cache_folder() / entry).exists():
        weights = TimmBackbone(name, image_size, download=True).state_dict()
        with replacing(cache_folder() / entry) as scratch:
            torch.save(weights, scratch)
    return entry
