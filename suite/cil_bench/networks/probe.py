"""Tries a backbone before any training, and puts its pretrained weights in the cache."""

import math
from pathlib import Path
from typing import Any, cast

import torch

from cil_bench.errors import InputError
from cil_bench.files import cache_folder, replacing
from cil_bench.identity import digest
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.pretrained import weights_hash
from cil_bench.spec.schema import CIFAR_RESNETS, Backbone
from cil_bench.spec.trial import FROM_FILE, Probe


def probe_backbone(backbone: Backbone, image_size: int, weights_file: str | None) -> Probe:
    try:
        encoder = Encoder(backbone, image_size)
        probe = torch.rand(1, 3, image_size, image_size, generator=torch.Generator().manual_seed(0))
        pools_by_mean = backbone.name in CIFAR_RESNETS or cast(Any, encoder.model).pools_by_mean(probe)
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        problem = f"{backbone.name} does not run on images of {image_size} pixels ({error})."
        raise InputError(f"{problem} Change dataset.image_size or the backbone.") from None
    weights = None
    if weights_file:
        weights = _cached_file(encoder, backbone.name, Path(weights_file), image_size)
    elif backbone.pretrained:
        weights = _cached_weights(backbone.name, image_size)
    return Probe(
        weights=weights,
        positions=math.prod(encoder.map_size),
        layers=encoder.called_layers,
        pools_by_mean=pools_by_mean,
    )


def _cached_file(encoder: Encoder, name: str, file: Path, image_size: int) -> str:
    from cil_bench.networks.weights_file import load_weights_file

    load_weights_file(encoder.model, file, name)
    weights = encoder.model.state_dict()
    entry = f"{FROM_FILE}{weights_hash(weights)[:16]}-{digest(name, image_size)[:8]}.pt"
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
