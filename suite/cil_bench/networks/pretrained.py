"""An encoder with pretrained weights. It is built once in a process, and every task starts from a copy."""

import copy
import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

import torch
from torch import Tensor

from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from cil_bench.spec.trial import FROM_FILE, Trial


class Pretrained:
    """Holds an encoder with the weights in `file`, whose name in the cache is `entry`."""

    def __init__(self, backbone: Backbone, image_size: int, entry: str, file: Path) -> None:
        self._encoder = Encoder(backbone, image_size)
        self._encoder.model.load_state_dict(torch.load(file, weights_only=True, mmap=True))
        self.weights: Mapping[str, Tensor] = self._encoder.model.state_dict()
        self.hash = weights_hash(self.weights)
        origin = "file" if entry.startswith(FROM_FILE) else PurePosixPath(entry).name.rpartition("-")[0]
        self.description = f"{origin} sha256:{self.hash[:16]}"

    def encoder(self) -> Encoder:
        """Returns a new copy of the encoder, which the caller may train."""
        return copy.deepcopy(self._encoder)

    def has(self, name: str, value: object) -> bool:
        """Tells whether `value` equals the pretrained tensor of this name."""
        return name in self.weights and isinstance(value, Tensor) and torch.equal(value.cpu(), self.weights[name])


def pretrained_for(trial: Trial, file: Path) -> Pretrained:
    """Returns the trial's pretrained backbone, which is built again only if it or its file has changed."""
    assert trial.weights
    return _built(trial.backbone.model_dump_json(), trial.image_size, trial.weights, file, file.stat().st_mtime_ns)


@lru_cache(1)
def _built(backbone: str, image_size: int, entry: str, file: Path, _modified: int) -> Pretrained:
    """Builds a backbone from its JSON. `_modified` is unused, and only makes a changed file miss the cache."""
    return Pretrained(Backbone.model_validate_json(backbone), image_size, entry, file)


def weights_hash(weights: Mapping[str, Tensor]) -> str:
    """Hashes the tensors' values, so the hash does not depend on the format of the file that they came in."""
    values = hashlib.sha256()
    for name in sorted(weights):
        values.update(weights[name].cpu().contiguous().numpy().data)
    return values.hexdigest()
