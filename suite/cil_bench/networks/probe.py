"""Tries a backbone before any training, and puts its pretrained weights in the cache."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import torch
from torch import Tensor

from cil_bench.errors import InputError
from cil_bench.files import cache_folder, replacing
from cil_bench.identity import digest
from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from cil_bench.spec.trial import FROM_FILE, Probe


def probe_backbone(backbone: Backbone, image_size: int, weights_file: str | None) -> Probe:
    try:
        encoder = Encoder(backbone, image_size)
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        problem = f"{backbone.name} does not run on images of {image_size} pixels ({error})."
        raise InputError(f"{problem} Change dataset.image_size or the backbone.") from None
    weights = None
    if weights_file:
        weights = _cached_file(encoder, backbone.name, Path(weights_file), image_size)
    elif backbone.pretrained:
        weights = _cached_weights(backbone.name, image_size)
    return Probe(weights=weights, positions=math.prod(encoder.map_size), layers=encoder.called_layers)


def describe_weights(entry: str, weights: Mapping[str, Tensor]) -> str:
    origin = "file" if entry.startswith(FROM_FILE) else PurePosixPath(entry).name.rpartition("-")[0]
    return f"{origin} sha256:{_hash(weights)[:16]}"


def _hash(weights: Mapping[str, Tensor]) -> str:
    """Of the values, so it does not depend on the format of the file that they came in."""
    values = hashlib.sha256()
    for name in sorted(weights):
        values.update(weights[name].contiguous().numpy().data)
    return values.hexdigest()


def _cached_file(encoder: Encoder, name: str, file: Path, image_size: int) -> str:
    from cil_bench.networks.weights_file import load_weights_file

    load_weights_file(encoder.model, file, name)
    weights = encoder.model.state_dict()
    entry = f"{FROM_FILE}{_hash(weights)[:16]}-{digest(name, image_size)[:8]}.pt"
    with replacing(cache_folder() / entry) as scratch:
        torch.save(weights, scratch)
    return entry


def _cached_weights(name: str, image_size: int) -> str:
    from cil_bench.networks.timm_backbone import TimmBackbone, full_name

    entry = f"weights/{full_name(name)}-{digest(image_size)[:8]}.pt"
    if not (cache_folder() / entry).exists():
        weights = TimmBackbone(name, image_size, download=True).state_dict()
        with replacing(cache_folder() / entry) as scratch:
            torch.save(weights, scratch)
    return entry
