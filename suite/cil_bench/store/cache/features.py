"""The feature store: what frozen backbones made of images, in shards that all studies on a machine share."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, Timeout

from cil_bench.base.files import cache_folder, replacing, write_text
from cil_bench.base.hashing import digest
from cil_bench.base.locks import cache_lock
from cil_bench.base.zips import read_member

FEATURES = "features"
ABOUT = "about.json"

Shard = tuple[str, Callable[[], np.ndarray]]
"""A name that derives from the images, and what computes their features."""


class FeatureStore:
    """A folder for each extractor. A shard is whole or absent, and is computed under a lock that a kill frees."""

    def __init__(self, extractor: Mapping[str, object]) -> None:
        """`extractor` holds all that the features depend on, apart from the images."""
        self._extractor = extractor
        self.folder = cache_folder() / FEATURES / digest(extractor)

    def has(self, name: str) -> bool:
        return self._file(name).exists()

    def get(self, shard: Shard) -> np.ndarray:
        if (features := self.read(shard[0])) is not None:
            return features
        with self._lock(shard[0]):
            return self._read_or_compute(shard)

    def fill(self, shards: Sequence[Shard]) -> Iterator[None]:
        """Yields after each shard that it had to make or wait for. Workers that ask at once share the work."""
        for patience in (0, -1):
            for shard in shards:
                if not self.has(shard[0]):
                    try:
                        with self._lock(shard[0]).acquire(timeout=patience):
                            self._read_or_compute(shard)
                    except Timeout:
                        continue
                    yield

    def _read_or_compute(self, shard: Shard) -> np.ndarray:
        name, compute = shard
        if (features := self.read(name)) is None:
            features = compute()
            with replacing(self._file(name)) as scratch, scratch.open("wb") as file:
                np.savez(file, features=features)
        return features

    def read(self, name: str) -> np.ndarray | None:
        """`None` if it is missing, or fails its checksum."""
        try:
            content = self._file(name).read_bytes()
        except FileNotFoundError:
            return None
        # NumPy would trust the array's header, and stop before the checksum if that gave too small a shape.
        array = read_member(content, "features.npy")
        return None if array is None else np.load(io.BytesIO(array))

    def _lock(self, name: str) -> BaseFileLock:
        if not (self.folder / ABOUT).exists():
            write_text(self.folder / ABOUT, json.dumps(self._extractor))
        return cache_lock(self.folder / f"{name}.lock")

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.npz"
